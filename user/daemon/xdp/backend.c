/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device on XDP, for every user of the host. */
#include "daemon/backend.h"
#include "daemon/ring_pairs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/device.h"
#include "daemon/gids.h"
#include "daemon/log.h"
#include "daemon/qpn.h"
#include "daemon/report.h"
#include "daemon/server.h"
#include "daemon/xdp/attachment.h"
#include "daemon/xdp/capture.h"
#include "daemon/xdp/hub.h"
#include "daemon/xdp/members.h"
#include "daemon/xdp/ports.h"
#include "daemon/xdp/privileges.h"
#include "daemon/xdp/programs.h"
#include "daemon/xdp/queue_filters.h"
#include "daemon/xdp/state_file.h"
#include "daemon/xdp/next_hop.h"
#include "daemon/xdp/next_hop_monitor.h"
#include "host/ethtool.h"
#include "host/xdp/program.h"
#include "link/xdp/xdp_link.h"

/* The interface, as it was before anything was attached. */
static struct interface found;

static int check_queues(void)
{
	uint32_t queues = MIN(ethtool_receive_queues(found.ifindex), XROCE_MAX_DIRECT_QUEUES);

	if (daemon_options.first_zero_copy_queue + daemon_options.zero_copy_queues > queues)
		return log_error(EINVAL,
				 "only queues 0 to %u of %s can be set aside.\n"
				 "       Name those, or add queues with `ethtool -L`.",
				 queues - 1, found.name);
	return 0;
}

static int claim(bool *adopted)
{
	xdp_quiet_libraries();

	int error = check_kernel_and_privilege();

	if (error)
		return error;
	error = device_find_interface(&found);
	if (error)
		return error;
	error = check_queues();
	if (error)
		return error;
	return state_claim(found.ifindex, found.name, adopted);
}

static int prepare(void)
{
	int error = attachment_make(&found);

	if (error)
		return error;
	error = drop_privileges();
	if (error)
		return error;
	error = xdp_ports_start() ?: next_hop_monitor_start();
	if (error)
		return log_error(error, "cannot start: %s", strerror(error));
	xdp_capture_forget();
	steering_table = programs.steering;
	qpns_adopt();
	ring_pairs_adopt();
	return 0;
}

/* It replaces a dead daemon's socket at one stroke: to a client, none means no device. */
static int listen_at(int fd, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int error = protocol_path(address.sun_path, device.name, ".new");

	if (error)
		return error;
	unlink(address.sun_path);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    chmod(address.sun_path, 0666) || listen(fd, SOMAXCONN) ||
	    rename(address.sun_path, path)) {
		error = errno;
		unlink(address.sun_path);
	}
	return error;
}

static int make_socket(const char *path)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return errno;

	int error = listen_at(fd, path);

	if (error)
		close(fd);
	else
		server_listen(0, fd);
	return error;
}

static int open_to_clients(void)
{
	char path[PROTOCOL_PATH_SIZE];
	int error = protocol_path(path, device.name, ".sock");

	hub_adopt_groups();
	xdp_ports_forget_gone(0);
	return error ? error : make_socket(path);
}

/* Polled: inotify would take one of root's 128 instances for each namespace's daemon. */
static void keep_files(void)
{
	char path[PROTOCOL_PATH_SIZE];

	if (!state_is_in_place()) {
		if (state_put_back())
			return;
		log_error(0, "the files of %s in " XROCE_RUN_DIR " were deleted, and are back",
			  device.name);
	}
	if (!protocol_path(path, device.name, ".sock") && access(path, F_OK))
		make_socket(path);
}

static void keep_up(void)
{
	keep_files();
	queue_filters_keep_up();
}

static void close_to_clients(void)
{
	char path[PROTOCOL_PATH_SIZE];

	next_hop_monitor_stop();
	if (state_is_in_place() && !protocol_path(path, device.name, ".sock"))
		unlink(path);
}

static int refresh(void)
{
	struct interface interface;
	int error = interface_query(device.ifindex, &interface);

	if (error)
		return error;
	device_describe(&interface);
	next_hop_follow_interface(&interface);
	error = gids_refresh(&interface, NULL);
	programs_set_addresses(&device);
	memcpy(programs.config->mac, device.mac, sizeof(device.mac));
	programs.config->mtu = interface.mtu;
	programs.config->priority_tag = daemon_options.priority_tag;
	programs.config->ifindex = device.ifindex;
	next_hop_monitor_invalidate_all();
	return error ?: members_follow(&interface) ?: queue_filters_follow();
}

/* Not through libxdp, whose version 1.3 leaks a descriptor with each look. */
static void put_attachment(struct json_object *object)
{
	uint32_t id = 0;

	bpf_xdp_query_id((int)saved->ifindex,
			 saved->generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE, &id);

	bool attached = saved->dispatcher ? id : id == saved->program_id;
	const char *mode = saved->generic ? "generic" : "native";
	const char *attacher = saved->detach_program ? "xroce" : "ip link";

	put_text(object, "xdp_mode", attached ? mode : "detached");
	put_text(object, "attached_by", saved->dispatcher ? "dispatcher" : attacher);
}

#define ADD_VERDICT(name, help) report_add_counter(object, #name, help, counts.of[VERDICT_##name]);

static void report(struct json_object *object)
{
	struct xroce_verdict_counts counts;

	put_text(object, "link", "xdp");
	put_attachment(object);
	programs_read_counts(&counts);
	XROCE_VERDICTS(ADD_VERDICT)
}

const struct backend xdp_backend = {
	.link = XROCE_LINK_XDP,
	.link_kind = &xdp_link_kind,
	.ports = &xdp_port_ops,
	.serves_everyone = true,
	.claim = claim,
	.prepare = prepare,
	.open = open_to_clients,
	.keep_up = keep_up,
	.close = close_to_clients,
	.restore = attachment_undo,
	.refresh = refresh,
	.interface_gone = xdp_ports_forget_gone,
	.find_route = xdp_find_route,
	.set_group = hub_set_group,
	.start_capture = xdp_capture_start,
	.stop_capture = xdp_capture_stop,
	.report = report,
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device on UDP sockets, for one user. It changes nothing on the host, and has no files. */
#include "daemon/backend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/ring_pairs.h"
#include "daemon/core/quota.h"
#include "daemon/device.h"
#include "daemon/faults.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/qpn.h"
#include "daemon/report.h"
#include "daemon/server.h"
#include "daemon/socket/host.h"
#include "daemon/socket/network.h"
#include "daemon/socket/owner.h"
#include "daemon/socket/ports.h"
#include "daemon/socket/handover.h"
#include "daemon/store.h"
#include "link/socket/socket_link.h"
#include "link/socket/sockets.h"
#include "protocol/socket.h"

/* Its program would take our packets, and does so even while its daemon is dead. */
static int refuse_xdp_device(const char *name, const struct interface *interface)
{
	struct xroce_reply reply;
	int fd, error = protocol_connect(name, &fd);

	if (error == ENOENT)
		return 0;
	if (!error) {
		error = protocol_call(fd, &(struct xroce_request){ .op = XROCE_OP_QUERY }, NULL,
				      &reply, NULL);
		close(fd);
	}
	if (error)
		return log_error(error,
				 "cannot ask the XDP device %s whether it is on %s.\n"
				 "       `xroce status` says what is wrong with it.",
				 name, interface->name);
	if (reply.device.ifindex != interface->ifindex)
		return 0;
	return log_error(EBUSY,
			 "%s is already up, as %s, for every user.\n"
			 "       To change it, run `sudo xroce down %s` first.",
			 interface->name, name, name);
}

static int refuse_xdp_devices(const struct interface *interface)
{
	char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE];
	unsigned int count = interface->ethernet ? protocol_list_shared_devices(names) : 0;
	int error = 0;

	while (count && !error)
		error = refuse_xdp_device(names[--count], interface);
	return error;
}

/* All that is in STORED_STATE. */
static struct {
	struct saved_state state;
	union xroce_steering steering_table[XROCE_STEERING_SIZE];
	uint8_t mac[sizeof(device.mac)];
} * kept;

static int keep_state(void)
{
	int error = handover_start();

	if (!error)
		kept = store_map(STORED_STATE, "xroce-state", sizeof(*kept));
	if (!kept) {
		error = error ?: errno;
		return log_error(error, "cannot make the device's shared memory: %s",
				 strerror(error));
	}
	saved = &kept->state;
	return 0;
}

static int claim(bool *adopted)
{
	struct interface interface = { 0 };
	int error = daemon_options.interface ? device_find_interface(&interface) : 0;

	*adopted = store_count();
	if (!error && daemon_options.interface)
		error = refuse_xdp_devices(&interface) ?: owner_become();
	if (daemon_options.is_private)
		error = owner_become() ?: owner_check_limits();
	error = error ?: keep_state();
	if (error || *adopted)
		return error;
	saved->ifindex = interface.ifindex;
	memcpy(saved->ifname, interface.name, sizeof(saved->ifname));
	/* For an interface that has none: the GUID and GID 0 come from it. */
	arc4random_buf(kept->mac, sizeof(kept->mac));
	kept->mac[0] = 2;
	/* No other user's programs can change their user. */
	if (!daemon_options.owner)
		arc4random_buf(&saved->pass, sizeof(saved->pass));
	if (!daemon_options.is_private)
		return owner_claim(saved->name);
	strcpy(saved->name, "the network");
	return 0;
}

static int prepare(void)
{
	if (daemon_options.is_private)
		udp_sockets_stay_on_loopback();

	int error = socket_ports_start();

	if (error)
		return log_error(error, "cannot make the device's UDP sockets: %s",
				 strerror(error));
	steering_table = kept->steering_table;
	/* No other user needs a share of them. */
	quota_lift_default(QUOTA_PORTS);
	quota_lift_default(QUOTA_CONNECTIONS);
	device.automatic = daemon_options.automatic;
	device.local_only = !daemon_options.is_private && socket_ports_udp_port() != ROCE_UDP_PORT;
	memcpy(device.mac, kept->mac, sizeof(device.mac));
	qpns_adopt();
	ring_pairs_adopt();
	faults_adopt();
	return daemon_options.is_private ? network_start() : 0;
}

static int open_to_clients(void)
{
	if (daemon_options.is_private)
		return network_listen();

	int fd, error = owner_listen(device.name, &fd);

	if (!error)
		server_listen(0, fd);
	/* Daemons may follow each other faster than their upkeep. */
	socket_ports_forget_gone();
	return error;
}

static void close_to_clients(void)
{
	/* The standbys' copies would keep it listening. */
	shutdown(store_get(STORED_LISTENER), SHUT_RDWR);
	handover_end();
}

/* The next daemon may start as soon as it has the place, and needs the UDP port. */
static void restore(void)
{
	socket_ports_stop();
	store_close(STORED_LOCK_SOCKET);
}

static int refresh(void)
{
	int error = host_refresh();

	saved->ifindex = device.ifindex;
	memcpy(kept->mac, device.mac, sizeof(kept->mac));
	return error;
}

static void ignore_interface(__attribute__((unused)) uint32_t ifindex)
{
}

static void report(struct json_object *object)
{
	put_text(object, "link", "sockets");
	put_text(object, "why_sockets", daemon_options.why_sockets);
	put_number(object, "owner", daemon_options.owner);
	put_flag(object, "local_only", device.local_only);
}

const struct backend socket_backend = {
	.link = XROCE_LINK_SOCKET,
	.link_kind = &socket_link_kind,
	.ports = &socket_port_ops,
	.claim = claim,
	.prepare = prepare,
	.open = open_to_clients,
	.keep_up = socket_ports_forget_gone,
	.close = close_to_clients,
	.restore = restore,
	.refresh = refresh,
	.interface_gone = ignore_interface,
	.find_route = host_find_route,
	.set_group = socket_ports_set_group,
	.start_capture = socket_ports_start_capture,
	.stop_capture = socket_ports_stop_capture,
	.report = report,
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device on UDP sockets, for one user. It changes nothing on the host, and has no files. */
#include "daemon/backend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/core/quota.h"
#include "daemon/device.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/qpn.h"
#include "daemon/report.h"
#include "daemon/server.h"
#include "daemon/socket/host.h"
#include "daemon/socket/owner.h"
#include "daemon/socket/ports.h"
#include "link/socket/socket_link.h"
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

static int claim(__attribute__((unused)) bool *adopted)
{
	static struct saved_state state;
	struct interface interface = { 0 };
	int error = daemon_options.interface ? device_find_interface(&interface) : 0;

	if (error)
		return error;
	error = refuse_xdp_devices(&interface) ?: owner_become();
	if (error)
		return error;
	saved = &state;
	state.ifindex = interface.ifindex;
	memcpy(state.ifname, interface.name, sizeof(state.ifname));
	return owner_claim(state.name);
}

static int prepare(void)
{
	static union xroce_steering table[XROCE_STEERING_SIZE];
	int error = socket_ports_start();

	if (error)
		return log_error(error, "cannot make the device's UDP sockets: %s",
				 strerror(error));
	steering_table = table;
	/* No other user needs a share of them. */
	quota_lift_default(QUOTA_PORTS);
	quota_lift_default(QUOTA_CONNECTIONS);
	device.automatic = !daemon_options.interface;
	device.local_only = socket_ports_udp_port() != ROCE_UDP_PORT;
	/* For an interface that has none: the GUID and GID 0 come from it. */
	arc4random_buf(device.mac, sizeof(device.mac));
	device.mac[0] = 2;
	return 0;
}

static int open_to_clients(void)
{
	int fd, error = owner_listen(device.name, &fd);

	if (!error)
		server_listen(fd);
	return error;
}

/* The next daemon may start as soon as it has the place, and needs the UDP port. */
static void restore(void)
{
	socket_ports_stop();
	owner_let_go();
}

static void nothing(void)
{
}

static void ignore_interface(__attribute__((unused)) uint32_t ifindex)
{
}

static void report(struct json_object *object)
{
	put_text(object, "link", "sockets");
	put_text(object, "why_sockets", daemon_options.why_sockets);
	put_number(object, "owner", daemon_options.owner);
	put_flag(object, "local_only", socket_ports_udp_port() != ROCE_UDP_PORT);
}

const struct backend socket_backend = {
	.link = XROCE_LINK_SOCKET,
	.link_kind = &socket_link_kind,
	.ports = &socket_port_ops,
	.claim = claim,
	.prepare = prepare,
	.open = open_to_clients,
	.keep_up = nothing,
	.close = nothing,
	.restore = restore,
	.refresh = host_refresh,
	.interface_gone = ignore_interface,
	.find_way = host_find_way,
	.set_group = socket_ports_set_group,
	.start_capture = socket_ports_start_capture,
	.stop_capture = socket_ports_stop_capture,
	.report = report,
};

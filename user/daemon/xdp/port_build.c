/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/port_build.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/options.h"
#include "daemon/xdp/ports.h"
#include "daemon/xdp/programs.h"
#include "daemon/xdp/state_file.h"
#include "host/interface.h"
#include "host/ethtool.h"
#include "host/route.h"
#include "host/xdp/veth.h"
#include "link/xdp/sockets.h"

static int add_queue(struct port *port, unsigned int index, uint32_t ifindex, uint32_t queue,
		     bool zero_copy)
{
	struct queue_fds made;
	int error = queue_socket_create(&made, (int)ifindex, queue, zero_copy);

	if (!error) {
		port->fds.fds[xroce_socket_fd(index)] = made.socket;
		port->fds.fds[xroce_umem_fd(index)] = made.umem;
	}
	return error;
}

/*
 * The socket can reach nothing but the guard. Without scatter-gather on its route's interface, the
 * kernel copies what splice() and MSG_ZEROCOPY would lend, so nothing changes after the check.
 */
static int add_gso_socket(struct port *port, uint32_t ifindex)
{
	static const uint8_t gateway_v4[GID_SIZE] = { [10] = 0xff, 0xff, 169, 254, 0, 1 };
	static const uint8_t gateway_v6[GID_SIZE] = { 0xfe, 0x80, [15] = 1 };
	struct xroce_port_layout layout = xdp_port_ops.layout(port);

	port->failed_step = "make a socket for trains";
	if (!ethtool_stop_scatter_gather(ifindex))
		return EOPNOTSUPP;

	/* One gateway stands for all peers, who would otherwise fill the host's neighbour table. */
	int error = route_add_default(ifindex, gateway_v4);

	if (error)
		return error;
	/* Where IPv6 is off, IPv6 packets leave as single frames. */
	route_add_default(ifindex, gateway_v6);
	return gso_socket_create(&port->fds.fds[xroce_gso_fd(&layout)], (int)ifindex);
}

static int build_inner_end(struct port *port, int home_namespace)
{
	const struct veth_end inner = { "port", XROCE_INNER_IFINDEX + port->slot,
					saved->port_rings };
	char outer_name[XROCE_NAME_SIZE];
	socklen_t size = sizeof(port->record.socket_cookie);
	struct interface interface;

	snprintf(outer_name, sizeof(outer_name), "%.8sp%%d", veth_prefix);
	port->failed_step = "make a veth pair";

	int error = veth_create(&inner, &(struct veth_end){ .name = outer_name }, home_namespace);

	if (error)
		return error;
	error = interface_query(inner.ifindex, &interface);
	if (error)
		return error;
	port->record.ifindex = interface.lower_ifindex;

	port->failed_step = "make an AF_XDP socket";
	error = veth_start(inner.ifindex,
			   &(struct veth_setup){ programs.port_program, .egress = programs.label,
						 .generic = programs.config->generic_ports,
						 .sends_ipv6 = true });
	if (error)
		return error;
	error = add_queue(port, 0, inner.ifindex, 0, false);
	if (error)
		return error;
	if (getsockopt(port_socket(port), SOL_SOCKET, SO_COOKIE, &port->record.socket_cookie,
		       &size))
		return errno;
	return port->record.uses_gso ? add_gso_socket(port, inner.ifindex) : 0;
}

static int bind_interface_queues(struct port *port)
{
	uint64_t deadline = clock_now() + 5 * SECOND;
	bool zero_copy = daemon_options.zero_copy_queues;
	int error = 0;

	port->failed_step = zero_copy ? "bind the interface's queues for zero-copy"
				      : "bind the interface's queues";
	for (uint32_t i = 0; !error && i < port->record.direct_queues; i++) {
		uint32_t queue = daemon_options.first_zero_copy_queue + i;

		/* The kernel frees the last owner's queues a while after it has exited. */
		while ((error = add_queue(port, 1 + i, saved->ifindex, queue, zero_copy)) ==
			       EBUSY &&
		       clock_now() < deadline)
			usleep(5000);
	}
	return error;
}

/* The inner end gets a new network namespace, which lasts as long as a socket in it. */
int port_build(struct port *port, int home_namespace)
{
	struct xroce_port_layout layout = xdp_port_ops.layout(port);

	for (port->fds.count = 0; port->fds.count < xroce_port_fds(&layout);)
		port->fds.fds[port->fds.count++] = -1;
	port->failed_step = "make a network namespace";
	if (unshare(CLONE_NEWNET))
		return errno;

	int error = build_inner_end(port, home_namespace);
	int inner_namespace = error ? -1 : ioctl(port_socket(port), SIOCGSKNS);

	if (!error && inner_namespace < 0)
		error = errno;
	if (setns(home_namespace, CLONE_NEWNET))
		abort();
	if (error)
		return error;

	port->failed_step = "attach the guard";
	error = veth_start(
		port->record.ifindex,
		&(struct veth_setup){ .ingress = programs.guard, .egress = programs.drop_host });
	/* The end that came up first drops frames until the kernel has noticed its carrier. */
	if (!error && setns(inner_namespace, CLONE_NEWNET))
		error = errno;
	if (!error)
		error = interface_wait_until_running(XROCE_INNER_IFINDEX + port->slot);
	close(inner_namespace);
	if (setns(home_namespace, CLONE_NEWNET))
		abort();
	return error ?: bind_interface_queues(port);
}

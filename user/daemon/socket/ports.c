/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/ports.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/shared_memory.h"
#include "link/capture_ring.h"
#include "link/socket/parcel.h"
#include "link/socket/sockets.h"
#include "link/socket/steering.h"

static struct {
	struct xroce_port_layout layout;
	uint32_t count;
	int sockets[STEERING_SLOTS];
	struct watch vacant[STEERING_SLOTS];
	uint32_t earlier_drops[STEERING_SLOTS];
	int capture_fd;
	struct capture_ring *capture;
} shared;

/* Peers go on sending to a process that has ended. */
static void discard_datagrams(struct watch *watch)
{
	int socket = shared.sockets[watch - shared.vacant];

	for (int i = 0; i < LINK_BATCH && recv(socket, NULL, 0, MSG_DONTWAIT) >= 0; i++)
		saved->finished.link.drop_unknown_qp++;
}

static void vacate(uint32_t slot)
{
	watch_readable(&shared.vacant[slot], shared.sockets[slot], discard_datagrams);
}

static int add_sockets(uint32_t count)
{
	for (; shared.count < count; shared.count++) {
		int error = udp_socket_join_group(&shared.sockets[shared.count],
						  shared.layout.udp_port);

		if (error)
			return error;
		vacate(shared.count);
	}
	return 0;
}

static int found_group(void)
{
	struct xroce_port_layout *layout = &shared.layout;

	layout->udp_port = ROCE_UDP_PORT;

	int error = udp_socket_found_group(&shared.sockets[DAEMON_SLOT], &layout->udp_port);

	if (error == EADDRINUSE) {
		layout->udp_port = 0;
		error = udp_socket_found_group(&shared.sockets[DAEMON_SLOT], &layout->udp_port);
	}
	if (error)
		return error;
	shared.count = 1;
	/* It takes two to make a group that a program can be attached to. */
	return add_sockets(2);
}

int socket_ports_start(void)
{
	const struct ip_mreqn parcels = { .imr_multiaddr.s_addr = htonl(PARCEL_GROUP),
					  .imr_ifindex = LOOPBACK_IFINDEX };
	int error = shared_memory_create("xroce-capture", sizeof(struct capture_ring),
					 &shared.capture_fd);

	if (error)
		return error;
	shared.capture = capture_ring_map(shared.capture_fd);
	if (!shared.capture)
		return errno;
	shared.layout.scramble = arc4random() | 1;
	arc4random_buf(&shared.layout.secret, sizeof(shared.layout.secret));
	error = found_group();
	if (error)
		return error;

	/* On a socket that is not bound, so that it gets none of them. */
	int member = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (member < 0 || setsockopt(member, SOL_IP, IP_ADD_MEMBERSHIP, &parcels, sizeof(parcels)))
		return errno;
	return steering_attach(shared.sockets[DAEMON_SLOT], shared.layout.scramble);
}

void socket_ports_stop(void)
{
	while (shared.count) {
		watch_stop(&shared.vacant[--shared.count]);
		close(shared.sockets[shared.count]);
	}
}

uint32_t socket_ports_udp_port(void)
{
	return shared.layout.udp_port;
}

static int admit(__attribute__((unused)) struct port *port, bool direct,
		 struct xroce_reply *refusal)
{
	return direct ? refuse(refusal, EOPNOTSUPP,
			       "direct mode needs XDP, and %s uses UDP sockets; drop --direct",
			       saved->name)
		      : 0;
}

static int build(struct port *port)
{
	struct fd_list *fds = &port->fds;

	port->failed_step = "make the port's sockets";
	port->record.id = port->slot + 1;
	*fds = (struct fd_list){ XROCE_UDP_FDS, { -1, -1, -1 } };
	fds->fds[XROCE_UDP_FD_CAPTURE] = shared.capture_fd;
	return udp_socket_create_sender(&fds->fds[XROCE_UDP_FD_SEND]);
}

static uint32_t drops_of(uint32_t slot)
{
	uint32_t counts[SK_MEMINFO_VARS] = { 0 };
	socklen_t size = sizeof(counts);

	getsockopt(shared.sockets[slot], SOL_SOCKET, SO_MEMINFO, counts, &size);
	return counts[SK_MEMINFO_DROPS];
}

static int connect_port(struct port *port)
{
	int error = add_sockets(port->slot + 1);

	if (error)
		return error;
	port->fds.fds[XROCE_UDP_FD_RECEIVE] = shared.sockets[port->slot];
	shared.earlier_drops[port->slot] = drops_of(port->slot);
	watch_stop(&shared.vacant[port->slot]);
	return 0;
}

static void disconnect(struct port *port)
{
	if (port->slot != DAEMON_SLOT && port->slot < shared.count)
		vacate(port->slot);
}

/* The other descriptors are the device's. */
static void destroy(struct port *port)
{
	close(port->fds.fds[XROCE_UDP_FD_SEND]);
}

static void release(struct port *port)
{
	free(port);
}

static struct xroce_port_layout layout(const struct port *port)
{
	struct xroce_port_layout layout = shared.layout;

	layout.trains = port->record.trains;
	return layout;
}

static void add_drops(const struct port *port, struct port_drops *drops)
{
	drops->socket_drop_no_buffer += drops_of(port->slot) - shared.earlier_drops[port->slot];
}

static uint32_t pick_qpn(const struct port *port, uint32_t random)
{
	return steering_qpn(shared.layout.scramble, port->slot, random);
}

const struct port_ops socket_port_ops = {
	.slots = STEERING_SLOTS,
	.admit = admit,
	.build = build,
	.connect = connect_port,
	.disconnect = disconnect,
	.destroy = destroy,
	.release = release,
	.layout = layout,
	.add_drops = add_drops,
	.pick_qpn = pick_qpn,
};

/* A socket can join only 20 groups, so a member of any hears all, and its engine picks. */
int socket_ports_set_group(__attribute__((unused)) const uint8_t *gid,
			   __attribute__((unused)) const struct xroce_group *members,
			   const struct port *port)
{
	udp_socket_hear_multicast(port_socket(port), port->group_count);
	return 0;
}

int socket_ports_start_capture(struct fd_list *fds)
{
	struct capture_ring *ring = shared.capture;

	ring->missed = 0;
	ring->tail = ring->head;
	__atomic_store_n(&ring->on, true, __ATOMIC_RELEASE);
	*fds = (struct fd_list){ 1, { [XROCE_CAPTURE_FD_SHARED_RING] = shared.capture_fd } };
	return 0;
}

void socket_ports_stop_capture(void)
{
	__atomic_store_n(&shared.capture->on, false, __ATOMIC_RELAXED);
	madvise(shared.capture->slots, sizeof(shared.capture->slots), MADV_REMOVE);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/ports.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/core/refusal.h"
#include "daemon/options.h"
#include "daemon/own_link.h"
#include "daemon/socket/handover.h"
#include "daemon/store.h"
#include "link/capture_ring.h"
#include "link/socket/encap.h"
#include "link/socket/socket_link.h"
#include "link/socket/sockets.h"
#include "link/socket/steering.h"

/* In STORED_PORTS. */
static struct {
	struct xroce_port_layout layout;
	uint32_t earlier_drops[STEERING_SLOTS];
	uint32_t sender_udp_ports[STEERING_SLOTS];
} * shared;

static struct loop_source vacant[STEERING_SLOTS];
static struct capture_ring *capture;

/* -1 if no port has had the slot yet. */
static int socket_of(uint32_t slot)
{
	return store_get(STORED_SOCKETS + slot);
}

/* Peers go on sending to a process that has ended. */
static void discard_datagrams(struct loop_source *source)
{
	if (own_bare_link)
		socket_link_drain(own_bare_link, socket_of(source - vacant), clock_now());
}

static void vacate(uint32_t slot)
{
	loop_on_readable(&vacant[slot], socket_of(slot), discard_datagrams);
}

static int add_sockets(uint32_t count)
{
	for (uint32_t slot = store_count() - STORED_SOCKETS; slot < count; slot++) {
		int fd, error = udp_socket_join_group(&fd, shared->layout.udp_port);

		if (error)
			return error;
		store_put(STORED_SOCKETS + slot, fd);
		handover_share_store();
		vacate(slot);
	}
	return 0;
}

static int found_group(void)
{
	struct xroce_port_layout *layout = &shared->layout;

	layout->scramble = arc4random() | 1;
	arc4random_buf(&layout->secret, sizeof(layout->secret));
	layout->udp_port = daemon_options.is_private ? 0 : ROCE_UDP_PORT;

	int fd, error = udp_socket_found_group(&fd, &layout->udp_port);

	if (error == EADDRINUSE) {
		layout->udp_port = 0;
		error = udp_socket_found_group(&fd, &layout->udp_port);
	}
	if (error)
		return error;
	store_put(STORED_SOCKETS + DAEMON_SLOT, fd);
	return add_sockets(STEERING_FEWEST_SOCKETS) ?: steering_attach(fd, layout->scramble);
}

static int adopt_group(void)
{
	socket_ports_stop_capture();
	for (uint32_t slot = DAEMON_SLOT + 1; socket_of(slot) >= 0; slot++) {
		if (!saved->ports[slot].id)
			vacate(slot);
		else if (!port_adopt(slot))
			return ENOMEM;
	}
	return 0;
}

int socket_ports_start(void)
{
	const struct ip_mreqn encap_group = { .imr_multiaddr.s_addr = htonl(ENCAP_GROUP),
					      .imr_ifindex = LOOPBACK_IFINDEX };

	shared = store_map(STORED_PORTS, "xroce-ports", sizeof(*shared));
	capture = shared ? store_map(STORED_CAPTURE, "xroce-capture", sizeof(*capture)) : NULL;
	if (!capture)
		return errno;

	/* On a socket that is not bound, so that it gets none of them. */
	int member = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (member < 0 ||
	    setsockopt(member, SOL_IP, IP_ADD_MEMBERSHIP, &encap_group, sizeof(encap_group)))
		return errno;
	return socket_of(DAEMON_SLOT) < 0 ? found_group() : adopt_group();
}

void socket_ports_stop(void)
{
	for (uint32_t slot = 0; slot < STEERING_SLOTS; slot++)
		loop_remove(&vacant[slot]);
}

/* An orphan's process has no connection to lose, but it alone keeps its sending socket open. */
void socket_ports_forget_gone(void)
{
	struct port *port;
	int fd;

	for (uint32_t slot = 0; (port = port_next(&slot));) {
		if (!port_is_orphan(port) ||
		    udp_socket_found_group(&fd, &shared->sender_udp_ports[port->slot]))
			continue;
		close(fd);
		port_close(port);
	}
}

uint32_t socket_ports_udp_port(void)
{
	return shared->layout.udp_port;
}

static int admit(struct port *port, bool direct, struct xroce_reply *refusal)
{
	if (direct)
		return refuse(refusal, EOPNOTSUPP,
			      "direct mode needs XDP, and %s uses UDP sockets; drop --direct",
			      saved->name);
	if (socket_of(port->slot) < 0 && !handover_lets_store_grow())
		return refuse(refusal, EAGAIN, "the new daemon waits for its standbys");
	return 0;
}

static int build(struct port *port)
{
	struct fd_list *fds = &port->fds;

	port->failed_step = "make the port's sockets";
	port->record.id = port->slot + 1;
	*fds = (struct fd_list){ XROCE_UDP_FDS, { -1, -1, -1 } };
	fds->fds[XROCE_UDP_FD_CAPTURE] = store_get(STORED_CAPTURE);
	return udp_socket_create_sender(&fds->fds[XROCE_UDP_FD_SEND]);
}

static uint32_t drops_of(uint32_t slot)
{
	uint32_t counts[SK_MEMINFO_VARS] = { 0 };
	socklen_t size = sizeof(counts);

	getsockopt(socket_of(slot), SOL_SOCKET, SO_MEMINFO, counts, &size);
	return counts[SK_MEMINFO_DROPS];
}

/* What a successor knows the port by. */
static void note_identity(struct port *port)
{
	struct sockaddr_in6 sender = { 0 };
	socklen_t size = sizeof(port->record.socket_cookie);

	getsockopt(port_socket(port), SOL_SOCKET, SO_COOKIE, &port->record.socket_cookie, &size);
	size = sizeof(sender);
	getsockname(port->fds.fds[XROCE_UDP_FD_SEND], (struct sockaddr *)&sender, &size);
	shared->sender_udp_ports[port->slot] = ntohs(sender.sin6_port);
}

static int connect_port(struct port *port)
{
	int error = add_sockets(port->slot + 1);

	if (error)
		return error;
	port->fds.fds[XROCE_UDP_FD_RECEIVE] = socket_of(port->slot);
	shared->earlier_drops[port->slot] = drops_of(port->slot);
	note_identity(port);
	/* Its last process may have ended while no daemon knew of its groups. */
	udp_socket_hear_multicast(port_socket(port), false);
	loop_remove(&vacant[port->slot]);
	return 0;
}

static void close_sender(struct port *port)
{
	close(port->fds.fds[XROCE_UDP_FD_SEND]);
	port->fds.fds[XROCE_UDP_FD_SEND] = -1;
}

static void disconnect(struct port *port)
{
	if (port->slot != DAEMON_SLOT && socket_of(port->slot) >= 0)
		vacate(port->slot);
}

/* A resumed port has only the socket that its process brought. Any others are the device's. */
static void destroy(struct port *port)
{
	if (port->fds.count == XROCE_UDP_FDS)
		close_sender(port);
	else
		fd_list_close(&port->fds);
}

static void release(struct port *port)
{
	free(port);
}

static struct xroce_port_layout layout(const struct port *port)
{
	struct xroce_port_layout layout = shared->layout;

	layout.uses_gso = port->record.uses_gso;
	return layout;
}

static void add_drops(const struct port *port, struct port_drops *drops)
{
	drops->socket_drop_no_buffer += drops_of(port->slot) - shared->earlier_drops[port->slot];
}

static uint32_t pick_qpn(const struct port *port, uint32_t random)
{
	return steering_qpn(shared->layout.scramble, port->slot, random);
}

const struct port_ops socket_port_ops = {
	.slots = STEERING_SLOTS,
	.admit = admit,
	.build = build,
	.connect = connect_port,
	.handed_over = close_sender,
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
	struct capture_ring *ring = capture;

	ring->missed = 0;
	ring->tail = ring->head;
	__atomic_store_n(&ring->on, true, __ATOMIC_RELEASE);
	*fds = (struct fd_list){ 1,
				 { [XROCE_CAPTURE_FD_SHARED_RING] = store_get(STORED_CAPTURE) } };
	return 0;
}

void socket_ports_stop_capture(void)
{
	__atomic_store_n(&capture->on, false, __ATOMIC_RELAXED);
	madvise(capture->slots, sizeof(capture->slots), MADV_REMOVE);
}

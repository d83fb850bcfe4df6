/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/ports.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_xdp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/core/quota.h"
#include "daemon/core/refusal.h"
#include "daemon/options.h"
#include "daemon/xdp/members.h"
#include "daemon/xdp/port_build.h"
#include "daemon/xdp/programs.h"
#include "daemon/xdp/state_file.h"
#include "daemon/xdp/next_hop.h"
#include "host/ethtool.h"
#include "host/xdp/veth.h"
#include "link/xdp/sockets.h"

static struct port *direct_port;
static int home_namespace;

/* Deleted ports whose sockets, and so whose locked memory, some process still holds. */
static struct list retired = { &retired, &retired };
static uint64_t last_retirement;
static struct loop_source sweep;

static uint64_t locked_mib(const struct port *port)
{
	return (1 + port->record.direct_queues) * howmany(queue_locked_bytes(), 1 << 20);
}

static struct xroce_port_layout layout(const struct port *port)
{
	return (struct xroce_port_layout){
		.uses_gso = port->record.uses_gso,
		.direct_queues = port->record.direct_queues,
		.zero_copy = port->record.direct_queues && daemon_options.zero_copy_queues,
		.keeps_gso_whole =
			next_hop_is_over_virtual_link() && programs.config->relay_ifindex,
	};
}

static void add_socket_drops(int socket, struct port_drops *drops)
{
	struct xdp_statistics counts;
	socklen_t size = sizeof(counts);

	if (getsockopt(socket, SOL_XDP, XDP_STATISTICS, &counts, &size))
		return;
	drops->socket_drop_no_buffer += counts.rx_dropped;
	drops->socket_drop_ring_full += counts.rx_ring_full;
	drops->socket_drop_bad_descriptor += counts.tx_invalid_descs;
}

static void add_drops(const struct port *port, struct port_drops *drops)
{
	struct interface interface;

	if (!interface_query(port->record.ifindex, &interface))
		drops->port_drop_queue_full += interface.tx_dropped;
	for (unsigned int i = 0;
	     i <= port->record.direct_queues && xroce_socket_fd(i) < port->fds.count; i++)
		add_socket_drops(port->fds.fds[xroce_socket_fd(i)], drops);
}

/* An epoll set lists a socket without keeping it open, until its last holder closes it. */
static bool socket_is_held(int probe)
{
	char path[64], text[512] = "";

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", probe);

	int fd = probe < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool held = read(fd, text, sizeof(text) - 1) > 0 && strstr(text, "tfd:");

	close(fd);
	return held;
}

static void free_if_released(struct port *port)
{
	if (socket_is_held(port->socket_probe))
		return;
	if (port->socket_probe >= 0)
		close(port->socket_probe);
	quota_give(port->record.peer.uid, QUOTA_LOCKED_MIB, locked_mib(port));
	list_remove(&port->retired);
	free(port);
}

/* The kernel does not tell when a socket goes, so look, ever more rarely. */
static void sweep_retired(struct loop_source *source)
{
	list_for_each(struct port, port, &retired, retired)
		free_if_released(port);

	uint64_t now = clock_now();

	loop_on_deadline(source,
			 list_empty(&retired) ? NEVER : 2 * now - last_retirement + SECOND / 10,
			 sweep_retired);
}

static int admit(struct port *port, bool direct, struct xroce_reply *refusal)
{
	uid_t uid = port->record.peer.uid;

	if (direct && uid)
		return refuse(refusal, EPERM, "direct mode needs root; use sudo, or drop --direct");
	/* A socket takes frames only from the interface that it is bound to. */
	if (direct && !saved->generic && members_exist())
		return refuse(
			refusal, EOPNOTSUPP,
			"%s receives through its members, as a bond does, so it has no queues for "
			"direct mode; drop --direct",
			saved->ifname);
	if (direct && direct_port)
		return refuse(
			refusal, EBUSY,
			"process %d has %s in direct mode, which is for one process at a time",
			direct_port->record.peer.pid, saved->name);
	if (direct)
		port->record.direct_queues = daemon_options.zero_copy_queues
						     ?: MIN(ethtool_receive_queues(saved->ifindex),
							    XROCE_MAX_DIRECT_QUEUES);

	list_for_each(struct port, old, &retired, retired)
		if (old->record.peer.uid == uid)
			free_if_released(old);
	if (!quota_take(uid, QUOTA_LOCKED_MIB, locked_mib(port)))
		return quota_refuse(refusal, QUOTA_LOCKED_MIB);
	if (direct)
		direct_port = port;
	return 0;
}

static int build(struct port *port)
{
	return port_build(port, home_namespace);
}

static int steer_to(struct port *port)
{
	uint32_t ifindex = port->record.ifindex;
	int error = bpf_map_update_elem(programs.sockets, &port->slot,
					&port->fds.fds[xroce_socket_fd(0)], BPF_ANY);

	if (!error)
		error = bpf_map_update_elem(programs.ports, &ifindex, &ifindex, BPF_ANY);
	port->failed_step = "steer frames to the port";
	for (uint32_t i = 0; !error && i < port->record.direct_queues; i++)
		error = bpf_map_update_elem(programs.direct,
					    &(uint32_t){ daemon_options.first_zero_copy_queue + i },
					    &port->fds.fds[xroce_socket_fd(1 + i)], BPF_ANY);
	return -error;
}

static void disconnect(struct port *port)
{
	if (port != direct_port)
		return;
	for (uint32_t queue = 0; queue < XROCE_MAX_DIRECT_QUEUES; queue++)
		bpf_map_delete_elem(programs.direct, &queue);
	direct_port = NULL;
}

static void destroy(struct port *port)
{
	port->socket_probe = port->fds.count ? epoll_create1(EPOLL_CLOEXEC) : -1;
	if (port->socket_probe >= 0)
		epoll_ctl(port->socket_probe, EPOLL_CTL_ADD, port_socket(port),
			  &(struct epoll_event){ 0 });
	/* The direct queues first, as the next direct client may be waiting for them. */
	while (port->fds.count > 1)
		close(port->fds.fds[--port->fds.count]);
	/* A forked child would keep the namespace, and so the veth pair, alive. */
	if (port->record.ifindex)
		veth_delete(port->record.ifindex);
	fd_list_close(&port->fds);
}

static void release(struct port *port)
{
	list_append(&retired, &port->retired);
	free_if_released(port);
	last_retirement = clock_now();
	if (!list_empty(&retired))
		loop_on_deadline(&sweep, last_retirement + SECOND / 10, sweep_retired);
}

static uint32_t pick_qpn(__attribute__((unused)) const struct port *port, uint32_t random)
{
	return random & ROCE_QPN_MASK;
}

const struct port_ops xdp_port_ops = {
	.slots = XROCE_MAX_PORTS,
	.admit = admit,
	.build = build,
	.connect = steer_to,
	.disconnect = disconnect,
	.destroy = destroy,
	.release = release,
	.layout = layout,
	.add_drops = add_drops,
	.pick_qpn = pick_qpn,
};

int xdp_ports_start(void)
{
	home_namespace = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	if (home_namespace < 0)
		return errno;
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++) {
		struct saved_port *record = &saved->ports[slot];
		struct port *port = record->ifindex && veth_exists(record->ifindex, veth_prefix)
					    ? port_adopt(slot)
					    : NULL;

		if (!port) {
			memset(record, 0, sizeof(*record));
			continue;
		}
		if (record->direct_queues)
			direct_port = port;
		quota_adopt(record->peer.uid, QUOTA_LOCKED_MIB, locked_mib(port));
	}
	return 0;
}

void ports_delete_saved(void)
{
	for (struct saved_port *record = saved->ports; record < saved->ports + XROCE_MAX_PORTS;
	     record++) {
		if (record->ifindex && veth_exists(record->ifindex, veth_prefix))
			veth_delete(record->ifindex);
		memset(record, 0, sizeof(*record));
	}
}

/* An orphan's client has no connection to lose. Its death takes the veth pair away instead. */
void xdp_ports_forget_gone(uint32_t ifindex)
{
	struct port *port;

	for (uint32_t slot = 0; (port = port_next(&slot));)
		if (port_is_orphan(port) &&
		    (ifindex ? port->record.ifindex == ifindex
			     : !veth_exists(port->record.ifindex, veth_prefix)))
			port_close(port);
}

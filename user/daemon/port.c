/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/port.h"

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
#include "daemon/core/connection.h"
#include "daemon/core/loop.h"
#include "daemon/core/quota.h"
#include "daemon/device.h"
#include "daemon/groups.h"
#include "daemon/options.h"
#include "daemon/port_build.h"
#include "daemon/programs.h"
#include "daemon/qpn.h"
#include "host/ethtool.h"
#include "host/interface.h"
#include "host/veth.h"
#include "link/xdp/sockets.h"

static struct port *slots[XROCE_MAX_PORTS];
static struct table open_ports;
static struct port *direct_port;
static int home_namespace;

/* Deleted ports whose sockets, and so whose locked memory, some process still holds. */
static struct list retired = { &retired, &retired };
static uint64_t last_retirement;
static struct watch sweep;

int ports_start(void)
{
	home_namespace = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	return home_namespace < 0 ? errno : 0;
}

struct port *port_by_ifindex(uint32_t ifindex)
{
	return (struct port *)table_find(&open_ports, ifindex);
}

struct port *port_next(uint32_t *slot)
{
	while (*slot < XROCE_MAX_PORTS) {
		struct port *port = slots[(*slot)++];

		if (port && port->entry.key)
			return port;
	}
	return NULL;
}

static uint64_t locked_mib(const struct port *port)
{
	return (1 + port->record.direct_queues) * howmany(queue_locked_bytes(), 1 << 20);
}

struct xroce_port_layout port_layout(const struct port *port)
{
	return (struct xroce_port_layout){ port->record.trains, port->record.direct_queues,
					   port->record.direct_queues &&
						   daemon_options.zero_copy_queues };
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

void port_add_drops(const struct port *port, struct port_drops *drops)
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
static void sweep_retired(struct watch *watch)
{
	list_for_each(struct port, port, &retired, retired)
		free_if_released(port);

	uint64_t now = clock_now();

	watch_deadline(watch,
		       list_empty(&retired) ? NEVER : 2 * now - last_retirement + SECOND / 10,
		       sweep_retired);
}

static void delete_port(struct job *job)
{
	struct port *port = container_of(job, struct port, job);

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

static void retire(struct job *job)
{
	struct port *port = container_of(job, struct port, job);

	memset(&saved->ports[port->slot], 0, sizeof(port->record));
	slots[port->slot] = NULL;
	quota_give(port->record.peer.uid, QUOTA_PORTS, 1);
	list_append(&retired, &port->retired);
	free_if_released(port);
	last_retirement = clock_now();
	if (!list_empty(&retired))
		watch_deadline(&sweep, last_retirement + SECOND / 10, sweep_retired);
}

void port_close(struct port *port)
{
	if (port->entry.key) {
		groups_leave_all(port);
		qpn_free_all(port);
		port_add_drops(port, &saved->finished.drops);
		table_remove(&open_ports, &port->entry);
		port->entry.key = 0;
	}
	if (port == direct_port) {
		for (uint32_t queue = 0; queue < XROCE_MAX_DIRECT_QUEUES; queue++)
			bpf_map_delete_elem(programs.direct, &queue);
		direct_port = NULL;
	}
	job_start(&port->job, delete_port, retire);
}

void ports_finish(void)
{
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++)
		while (slots[slot] && !slots[slot]->entry.key)
			loop_turn(true);
}

static void build(struct job *job)
{
	struct port *port = container_of(job, struct port, job);

	port->record.trains = port->connection && !daemon_options.no_trains;
	port->error = port_build(port, home_namespace);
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
	return -error ?: table_insert(&open_ports, &port->entry, ifindex);
}

static void built(struct job *job)
{
	struct port *port = container_of(job, struct port, job);
	struct xroce_reply reply = { .version = XROCE_VERSION };
	int error = port->error ?: steer_to(port);

	if (error) {
		refuse(&reply, error, "the daemon could not %s: %s", port->failed_step,
		       strerror(error));
		port->opened(port->context, NULL, &reply);
		port_close(port);
		return;
	}
	if (port->connection)
		saved->ports[port->slot] = port->record;
	reply.port = port_layout(port);
	port->opened(port->context, port, &reply);
}

/* Making or deleting a port can outlast its process, and the start of the next. */
static bool has_unsettled_port(uid_t uid)
{
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++)
		if (slots[slot] && !slots[slot]->entry.key && slots[slot]->record.peer.uid == uid)
			return true;
	return false;
}

static int admit(struct port *port, struct xroce_reply *refusal)
{
	uid_t uid = port->record.peer.uid;

	if (port->record.direct_queues && uid)
		return refuse(refusal, EPERM, "direct mode needs root; use sudo, or drop --direct");
	if (port->record.direct_queues && direct_port)
		return refuse(
			refusal, EBUSY,
			"process %d has %s in direct mode, which is for one process at a time",
			direct_port->record.peer.pid, saved->name);
	while (port->slot < XROCE_MAX_PORTS && slots[port->slot])
		port->slot++;
	if (port->slot == XROCE_MAX_PORTS)
		return refuse(refusal, ENOSPC, "all %d ports of %s are in use; end some programs",
			      XROCE_MAX_PORTS, saved->name);

	list_for_each(struct port, old, &retired, retired)
		if (old->record.peer.uid == uid)
			free_if_released(old);
	if (!quota_take(uid, QUOTA_PORTS, 1))
		return quota_refuse(refusal, QUOTA_PORTS);
	if (!quota_take(uid, QUOTA_LOCKED_MIB, locked_mib(port))) {
		quota_give(uid, QUOTA_PORTS, 1);
		return quota_refuse(refusal, QUOTA_LOCKED_MIB);
	}
	return 0;
}

static void take_slot(struct port *port)
{
	slots[port->slot] = port;
	if (port->record.direct_queues)
		direct_port = port;
}

int port_open(const struct connection *connection, bool direct, struct xroce_reply *refusal,
	      void (*opened)(void *context, struct port *port, struct xroce_reply *reply),
	      void *context)
{
	struct port *port = calloc(1, sizeof(*port));

	if (!port)
		return refuse(refusal, ENOMEM, "the daemon is out of memory");
	port->connection = connection;
	port->opened = opened;
	port->context = context;
	if (connection)
		port->record.peer = connection->peer;
	if (direct)
		port->record.direct_queues = daemon_options.zero_copy_queues
						     ?: MIN(ethtool_receive_queues(saved->ifindex),
							    XROCE_MAX_DIRECT_QUEUES);

	int error = admit(port, refusal);

	if (error == EDQUOT && has_unsettled_port(port->record.peer.uid))
		error = refusal->error = EAGAIN;
	if (error) {
		free(port);
		return error;
	}
	take_slot(port);
	job_start(&port->job, build, built);
	return 0;
}

void ports_adopt(void)
{
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++) {
		struct saved_port *record = &saved->ports[slot];
		struct port *port = record->ifindex && veth_exists(record->ifindex, veth_prefix)
					    ? calloc(1, sizeof(*port))
					    : NULL;

		if (!port || table_insert(&open_ports, &port->entry, record->ifindex)) {
			free(port);
			memset(record, 0, sizeof(*record));
			continue;
		}
		port->record = *record;
		port->slot = slot;
		take_slot(port);
		quota_adopt(record->peer.uid, QUOTA_PORTS, 1);
		quota_adopt(record->peer.uid, QUOTA_LOCKED_MIB, locked_mib(port));
	}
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

struct port *port_find_orphan(int socket, uid_t uid)
{
	uint64_t cookie;
	socklen_t size = sizeof(cookie);
	struct port *port;

	if (getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &size))
		return NULL;
	/* Root's process may have given up its privilege since. */
	for (uint32_t slot = 0; (port = port_next(&slot));)
		if (port_is_orphan(port) && port->record.socket_cookie == cookie &&
		    (port->record.peer.uid == uid || !port->record.peer.uid))
			return port;
	return NULL;
}

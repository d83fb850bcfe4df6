/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/stand_in.h"

#include <infiniband/verbs.h>
#include <linux/futex.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/task.h"
#include "daemon/cm/qp1.h"
#include "daemon/directory.h"
#include "daemon/options.h"
#include "daemon/own_link.h"
#include "daemon/qpn.h"
#include "daemon/session.h"
#include "transport/stand_in.h"
#include "wire/untrusted.h"

enum {
	/* In a row, a STAND_IN_PERIOD apart. */
	LOOKS_UNTIL_STAND_IN = 2,
	LOOKS_UNTIL_STOPPED = 64,
	LOOKS_UNTIL_IDLE = 8,

	/* What all stopped processes together may cost the loop each period, in slots read. */
	BUDGET = XROCE_MAX_QP,
	PACKET_COST = 16,
	SLOTS_PER_READ = 16,

	MOST_SOCKETS = 1 + XROCE_MAX_DIRECT_QUEUES
};

static unsigned int stopped_processes;

#define session_of(pointer) container_of(pointer, struct session, stand_in.source)

static unsigned int list_sockets(const struct port *port, struct pollfd sockets[MOST_SOCKETS])
{
	unsigned int count = 0;

	for (; count <= port->record.direct_queues && xroce_socket_fd(count) < port->fds.count;
	     count++)
		sockets[count] =
			(struct pollfd){ port->fds.fds[xroce_socket_fd(count)], POLLIN, 0 };
	return count;
}

static bool packets_wait(const struct port *port)
{
	struct pollfd sockets[MOST_SOCKETS];

	return poll(sockets, list_sockets(port, sockets), 0) > 0;
}

static uint32_t read_word(const struct session *session, size_t offset)
{
	uint32_t word;

	return pread(session->stats, &word, sizeof(word), (off_t)offset) == sizeof(word) ? word : 0;
}

static bool is_responder(const struct xroce_qp_stats *qp)
{
	return (qp->type == IBV_QPT_RC || qp->type == IBV_QPT_XRC_RECV) &&
	       qp->state >= IBV_QPS_RTR && qp->state <= IBV_QPS_SQD;
}

/* False if the link has no room. */
static bool answer_for(const struct xroce_qp_stats *qp, const struct peer *peer)
{
	struct path path;
	struct tx_packet packet = { stand_in_headers(qp->type == IBV_QPT_RC ? ROCE_RC : ROCE_XRC,
						     !qp->peer_counts_rnr, qp->expected_psn,
						     qp->msn),
				    &path, .local_qp = qp->qpn };

	packet.headers.dest_qp = qp->dest_qpn;
	memcpy(&path, qp->path, sizeof(path));
	/* The user's own processes on this host ask instead. */
	if ((path.local && qpn_belongs_to(qp->dest_qpn, peer->uid)) ||
	    !untrusted_packet_is_sound(&packet))
		return true;
	if (link_transmit(own_link, &packet))
		return false;
	own_link->counters->sent_stand_ins++;
	saved->devices[peer->device].finished.qp.sent_pkts++;
	return true;
}

/* It goes once round the slots, or as far as its share reaches, and on from there the next time. */
static void answer(struct session *session)
{
	uint32_t used = MIN(read_word(session, offsetof(struct xroce_client_stats, slots_used)),
			    XROCE_MAX_QP);
	uint32_t *slot = &session->stand_in.next_slot;
	int share = (int)MAX(BUDGET / stopped_processes, 1);
	struct xroce_qp_stats qps[SLOTS_PER_READ];

	for (uint32_t left = used, count; left && share > 0; left -= count) {
		*slot %= used;
		count = MIN(MIN(left, used - *slot), SLOTS_PER_READ);
		if (pread(session->stats, qps, count * sizeof(*qps),
			  offsetof(struct xroce_client_stats, qps) + *slot * sizeof(*qps)) < 0)
			return;
		for (const struct xroce_qp_stats *qp = qps; qp < qps + count; qp++, ++*slot) {
			share--;
			/* In the middle of a move, another lane's port has the number. */
			if (!is_responder(qp) ||
			    !ports_are_of_one_process(session->port,
						      port_by_id(qpn_holder(qp->qpn))))
				continue;
			if (!answer_for(qp, &session->port->record.peer))
				return;
			share -= PACKET_COST;
		}
	}
}

/* Packets for the QPs of its process's idle lanes may be among those that wait at its port. */
static void answer_for_process(struct session *stopped)
{
	list_for_each(struct session, session, &sessions, node)
		if (session == stopped || (session->stand_in.idle_looks &&
					   ports_are_of_one_process(stopped->port, session->port)))
			answer(session);
	cm_qp1_flush();
}

static bool seems_stopped(const struct stand_in *self)
{
	return self->stalled_looks >= LOOKS_UNTIL_STAND_IN;
}

static void set_stalled_looks(struct stand_in *self, unsigned int looks)
{
	stopped_processes -= seems_stopped(self);
	self->stalled_looks = MIN(looks, LOOKS_UNTIL_STOPPED);
	stopped_processes += seems_stopped(self);
}

static void disarm(struct stand_in *self)
{
	loop_remove(&self->source);
	if (self->alarm >= 0)
		close(self->alarm);
	self->alarm = -1;
}

static void look(struct loop_source *source);

/* A busy process is looked at now and then. Waiting on its sockets would cost each packet a
 * wake-up. */
static void wake(struct loop_source *source)
{
	struct stand_in *self = &session_of(source)->stand_in;

	disarm(self);
	self->idle_looks = 0;
	loop_on_deadline(source, clock_now() + STAND_IN_PERIOD, look);
}

/* With EPOLLOUT, an edge is reported even if the process has taken the packet by then. */
static bool sleep_until_a_packet(struct session *session)
{
	struct stand_in *self = &session->stand_in;
	struct epoll_event first_edges[MOST_SOCKETS];
	struct pollfd sockets[MOST_SOCKETS];
	unsigned int count = list_sockets(session->port, sockets), added = 0;

	self->alarm = epoll_create1(EPOLL_CLOEXEC);
	while (added < count &&
	       !epoll_ctl(self->alarm, EPOLL_CTL_ADD, sockets[added].fd,
			  &(struct epoll_event){ .events = EPOLLIN | EPOLLOUT | EPOLLET }))
		added++;
	if (added < count || epoll_wait(self->alarm, first_edges, MOST_SOCKETS, 0) < 0 ||
	    packets_wait(session->port)) {
		disarm(self);
		return false;
	}
	loop_on_readable(&self->source, self->alarm, wake);
	return true;
}

static bool has_counted_more(struct session *session)
{
	struct totals before = session->stand_in.totals, *now = &session->stand_in.totals;

	*now = (struct totals){ 0 };
	stats_add_totals(session->stats, now);
	return memcmp(&before, now, sizeof(before)) != 0;
}

/* Its connection may outlast it, in a child or while gigabytes are unmapped. */
static bool has_died(const struct session *session)
{
	return read_word(session, offsetof(struct xroce_client_stats, life)) & FUTEX_OWNER_DIED;
}

static bool has_further_lanes(const struct session *own)
{
	list_for_each(struct session, session, &sessions, node)
		if (session != own && ports_are_of_one_process(own->port, session->port))
			return true;
	return false;
}

/*
 * And not merely starved, in which case dropping its requests would only add to the load. Only time
 * tells of a frozen cgroup, or of a process whose first thread has ended.
 */
static bool is_stopped(const struct session *session)
{
	return session->stand_in.stalled_looks == LOOKS_UNTIL_STOPPED ||
	       task_is_stopped(session->peer.pid);
}

static void look(struct loop_source *source)
{
	struct session *session = session_of(source);
	struct stand_in *self = &session->stand_in;
	bool ran = has_counted_more(session), stalled = !ran && packets_wait(session->port);

	if (ran)
		gso_monitor_review(session, &self->totals);
	/* One that runs may not know yet that the program has closed its descriptors. */
	if (stalled && self->stalled_looks == LOOKS_UNTIL_STAND_IN - 1)
		session_signal(session);
	set_stalled_looks(self, stalled ? self->stalled_looks + 1 : 0);
	self->idle_looks = ran || stalled ? 0 : self->idle_looks + 1;
	if (seems_stopped(self) && has_died(session)) {
		stand_in_stop(session);
		return;
	}
	if (seems_stopped(self) && has_further_lanes(session) && is_stopped(session))
		directory_count_stop(session->port);
	if (seems_stopped(self) && own_link && !daemon_options.no_stand_ins)
		answer_for_process(session);
	if (self->idle_looks < LOOKS_UNTIL_IDLE || !sleep_until_a_packet(session))
		loop_on_deadline(source, clock_now() + STAND_IN_PERIOD, look);
}

static bool is_behind(const struct session *session)
{
	uint64_t emptied_at = 0;

	return packets_wait(session->port) && !has_died(session) &&
	       pread(session->stats, &emptied_at, sizeof(emptied_at),
		     offsetof(struct xroce_client_stats, emptied_at)) > 0 &&
	       clock_now() - emptied_at > STAND_IN_PERIOD;
}

bool stand_in_sees_backlog(const struct port *port)
{
	list_for_each(struct session, session, &sessions, node)
		if (ports_are_of_one_process(port, session->port) && is_behind(session))
			return true;
	return false;
}

void stand_in_start(struct session *session)
{
	session->stand_in = (struct stand_in){ .alarm = -1 };
	wake(&session->stand_in.source);
}

void stand_in_stop(struct session *session)
{
	set_stalled_looks(&session->stand_in, 0);
	disarm(&session->stand_in);
}

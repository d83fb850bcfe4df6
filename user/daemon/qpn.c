/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/qpn.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/backend.h"
#include "daemon/core/connection.h"
#include "daemon/core/quota.h"
#include "daemon/core/refusal.h"
#include "daemon/directory.h"
#include "xroce/roce.h"

enum {
	/* The oldest of so many is in the newer half of the free numbers once in 2^64 times. */
	CANDIDATES = 64,
	/* Each of so many draws, so enough for the candidates while a tenth of the table is free.
	 */
	MOST_ROUNDS = 16,
	/* A number cannot be given out while a process that may list it has yet to rejoin. */
	MOST_TRIES = 64
};

union xroce_steering *steering_table;

static union xroce_steering load(uint32_t qpn)
{
	__u64 *word = &steering_table[qpn % XROCE_STEERING_SIZE].word;

	return (union xroce_steering){ .word = __atomic_load_n(word, __ATOMIC_RELAXED) };
}

static void store(uint32_t qpn, union xroce_steering entry)
{
	__atomic_store_n(&steering_table[qpn % XROCE_STEERING_SIZE].word, entry.word,
			 __ATOMIC_RELAXED);
}

uint32_t qpn_holder(uint32_t qpn)
{
	union xroce_steering entry = load(qpn);

	return entry.qpn == qpn ? entry.ifindex : 0;
}

bool qpn_belongs_to(uint32_t qpn, uid_t uid)
{
	const struct port *port = port_by_id(qpn_holder(qpn));

	return port && qpn != ROCE_CM_QPN && port->record.peer.uid == uid;
}

void qpn_assign(struct port *port, uint32_t qpn)
{
	store(qpn, (union xroce_steering){ .qpn = qpn,
					   .direct = port->record.direct_queues != 0,
					   .ifindex = port->record.id });
}

static uint32_t time_free(uint32_t qpn)
{
	uint32_t freed_at = saved->qpn_freed_at[qpn % XROCE_STEERING_SIZE];

	return freed_at ? saved->qpns_freed - freed_at : UINT32_MAX;
}

/*
 * A peer may go on sending to a number for as long as its retries last, so it must come back late.
 * Sampling comes close to taking the least recently used, and keeps the numbers hard to guess.
 */
static uint32_t draw_oldest_qpn(const struct port *port)
{
	uint32_t random[CANDIDATES], oldest = 0, candidates = 0;

	for (int round = 0; round < MOST_ROUNDS && candidates < CANDIDATES; round++) {
		arc4random_buf(random, sizeof(random));
		for (int i = 0; i < CANDIDATES; i++) {
			uint32_t qpn = backend->ports->pick_qpn(port, random[i]);

			if (qpn <= ROCE_CM_QPN || qpn == ROCE_MULTICAST_QPN || load(qpn).ifindex)
				continue;
			if (time_free(qpn) == UINT32_MAX)
				return qpn;
			if (!candidates++ || time_free(qpn) > time_free(oldest))
				oldest = qpn;
		}
	}
	return oldest;
}

static uint32_t draw_free_qpn(const struct port *port)
{
	for (int try = 0; try < MOST_TRIES; try++) {
		uint32_t qpn = draw_oldest_qpn(port);

		if (!qpn || directories_forget_qp(qpn))
			return qpn;
	}
	return 0;
}

static void release(uint32_t qpn)
{
	saved->qpn_freed_at[qpn % XROCE_STEERING_SIZE] = ++saved->qpns_freed;
	store(qpn, (union xroce_steering){ .word = 0 });
}

int qpn_allocate_for_wakeups(struct port *port)
{
	port->record.wakeup_qpn = draw_free_qpn(port);
	if (!port->record.wakeup_qpn)
		return ENOMEM;
	qpn_assign(port, port->record.wakeup_qpn);
	return 0;
}

int qpn_allocate(struct port *port, struct xroce_reply *reply)
{
	if (port->qpn_count >= XROCE_MAX_QP)
		return refuse(reply, ENOMEM, "a process has at most %d QPs on a device",
			      XROCE_MAX_QP);
	reply->qpn = draw_free_qpn(port);
	if (!reply->qpn)
		return refuse(reply, ENOMEM, "the device has no free QP number; end some programs");
	if (!quota_take(port->record.peer.uid, QUOTA_QPNS, 1))
		return quota_refuse(reply, QUOTA_QPNS);
	qpn_assign(port, reply->qpn);
	port->qpn_count++;
	return 0;
}

static void free_held(struct port *port, uint32_t qpn)
{
	if (qpn == port->record.wakeup_qpn)
		return;
	release(qpn);
	port->qpn_count--;
	quota_give(port->record.peer.uid, QUOTA_QPNS, 1);
}

/* NULL, with the refusal, unless that is a port of the asking one's process. */
static struct port *find_own_holder(const struct port *asking, uint32_t qpn,
				    struct xroce_reply *reply)
{
	struct port *holder = port_by_id(qpn_holder(qpn));

	if (ports_are_of_one_process(asking, holder) && qpn != holder->record.wakeup_qpn)
		return holder;
	refuse(reply, EINVAL, "the process does not hold QP number 0x%06x", qpn);
	return NULL;
}

void qpn_give_back(const struct port *asking, uint32_t qpn, struct xroce_reply *reply)
{
	struct port *holder = find_own_holder(asking, qpn, reply);

	if (holder)
		free_held(holder, qpn);
}

int qpns_move(const struct port *asking, const struct xroce_move *move, struct xroce_reply *reply)
{
	struct port *to = port_by_number(move->port);

	if (!ports_are_of_one_process(asking, to) || move->list.count > XROCE_MAX_LISTED_QPNS)
		return refuse(reply, EINVAL,
			      "the port is not the process's, or the list is too long");
	/* Its rejoining would free the numbers that it does not list yet. */
	if (port_is_orphan(to))
		return refuse(reply, EBUSY, "the lane has yet to rejoin the daemon");
	for (uint32_t i = 0; i < move->list.count; i++)
		if (!find_own_holder(asking, move->list.qpns[i], reply))
			return reply->error;
	for (uint32_t i = 0; i < move->list.count; i++) {
		directories_forget_qp(move->list.qpns[i]);
		port_by_id(qpn_holder(move->list.qpns[i]))->qpn_count--;
		qpn_assign(to, move->list.qpns[i]);
		to->qpn_count++;
	}
	return 0;
}

void qpn_free_except(struct port *port, const uint8_t *kept)
{
	for (uint32_t index = 0; port->qpn_count && index < XROCE_STEERING_SIZE; index++)
		if (load(index).ifindex == port->record.id && !(kept && isset(kept, index)))
			free_held(port, load(index).qpn);
}

void qpn_free_all(struct port *port)
{
	qpn_free_except(port, NULL);
	if (port->record.wakeup_qpn)
		release(port->record.wakeup_qpn);
}

void qpns_adopt(void)
{
	for (uint32_t index = 0; index < XROCE_STEERING_SIZE; index++) {
		struct port *port = port_by_id(load(index).ifindex);

		if (!port && load(index).ifindex) {
			release(index);
		} else if (port && load(index).qpn != port->record.wakeup_qpn) {
			port->qpn_count++;
			quota_adopt(port->record.peer.uid, QUOTA_QPNS, 1);
		}
	}
}

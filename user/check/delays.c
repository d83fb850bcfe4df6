/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/delays.h"

#include "transport/psn.h"

enum {
	/* What a delay costs though it ends at once, in nanoseconds. */
	DELAY_COST = 2000,
	/* Fewer may be those of a program that looks once more before it sleeps. */
	POLLS_OF_A_WAIT = 8
};

#define LEAST_DELAY (128 * MICROSECOND)
#define LONGEST_STUBBORN_DELAY (256 * MICROSECOND)

static void await_all_delays(void)
{
	clock_sleep(LONGEST_DELAY);
}

static void begin(struct tracked_qp *tracked, uint64_t length)
{
	static bool has_delayed;
	struct qp *qp = tracked->sends.qp;

	qp->requester.paced_until = qp->engine->now + length;
	tracked->delayed_until = qp->requester.paced_until;
	qp_update_timer(qp);
	/* So late that it runs before the library's destructor, which sends what is left. */
	if (!__atomic_load_n(&has_delayed, __ATOMIC_RELAXED) &&
	    !__atomic_exchange_n(&has_delayed, true, __ATOMIC_RELAXED))
		atexit(await_all_delays);
}

static void begin_until_polled(struct tracked_qp *tracked, enum expense expense, unsigned int polls)
{
	struct list *delays = &tracked->sends.cq->delays;
	uint64_t length = random_time(LEAST_DELAY, LONGEST_DELAY);

	spend(expense, (int64_t)length + DELAY_COST);
	tracked->delay_expense = expense;
	tracked->polls_to_delay = polls;
	list_append(random_below(2) ? delays : delays->next, &tracked->delay);
	begin(tracked, length);
}

static void end(struct tracked_qp *tracked)
{
	struct qp *qp = tracked->sends.qp;

	list_remove(&tracked->delay);
	/* A QP that is being destroyed has no listed queue, and may be gone. */
	if (!list_linked(&tracked->sends.link) ||
	    qp->requester.paced_until != tracked->delayed_until)
		return;
	spend(tracked->delay_expense, MIN((int64_t)(qp->engine->now - tracked->delayed_until), 0));
	tracked->delayed_until = 0;
	qp->requester.paced_until = 0;
	qp_update_timer(qp);
	qp_wake_sending(qp);
}

void delay_sends(struct tracked_qp *tracked)
{
	const struct qp *qp = tracked->sends.qp;

	tracked->is_settling = false;
	if (list_linked(&tracked->delay))
		end(tracked);
	if (qp->requester.paced_until)
		return;

	uint64_t stubborn = random_delay(qp->engine->now, LONGEST_STUBBORN_DELAY);

	if (stubborn)
		begin(tracked, stubborn);
	else if (can_afford(EXPENSE_DELAYED_SENDS, qp->engine->now))
		begin_until_polled(tracked, EXPENSE_DELAYED_SENDS, 1);
}

static bool acknowledges_all(const struct qp *qp, const struct rx_packet *ack)
{
	const struct requester *requester = &qp->requester;

	return qp->state == IBV_QPS_RTS && qp->type == IBV_QPT_RC && !ack->headers.ack_request &&
	       !(ack->headers.syndrome & SYNDROME_KIND) && qp_has_packets_in_flight(qp) &&
	       !memcmp(ack->sgid, qp->attr.ah_attr.grh.dgid.raw, GID_SIZE) &&
	       !qp_unsent_requests(qp) && !requester->open_reads &&
	       psn_distance(requester->unused, ack->headers.psn) == -1;
}

/* The requester learns that all has been executed, and acts on that at its next turn. */
bool delay_last_ack(struct engine *engine, const struct rx_packet *ack)
{
	struct qp *qp = engine_find_qp(engine, ack->headers.dest_qp);

	if (!qp || !acknowledges_all(qp, ack) || qp->requester.paced_until ||
	    !tracked_qp_of(qp)->sends.signalled || tracked_qp_of(qp)->is_settling ||
	    !can_afford(EXPENSE_DELAYED_ACKS, engine->now) || random_below(2))
		return false;
	qp_count(qp, rcvd_pkts);
	qp->requester.peer_next = qp->requester.unused;
	qp->requester.recovery.timed_at = 0;
	recovery_stop(qp);
	list_remove(&tracked_qp_of(qp)->delay);
	begin_until_polled(tracked_qp_of(qp), EXPENSE_DELAYED_ACKS, POLLS_OF_A_WAIT);
	return true;
}

void delays_note_empty_poll(struct tracked_cq *cq)
{
	list_for_each(struct tracked_qp, tracked, &cq->delays, delay)
		if (!--tracked->polls_to_delay)
			end(tracked);
	pump_send(&lane_of_engine(cq->cq->engine)->pump);
}

void delay_await_end(struct tracked_qp *qp)
{
	struct lane *lane = lane_enter_holding(qp->sends.engine);
	uint64_t until = qp->delayed_until, now = lane->engine.now;

	qp->is_settling = true;
	lane_leave(lane);
	if (until > now)
		clock_sleep(until - now);
}

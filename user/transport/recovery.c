/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Loss recovery on the standard wire. The requester first sends only the missing packet again. A
 * peer that kept the later ones then acknowledges them all. If it acknowledges just that one, it
 * dropped the rest, and the requester goes back as the specification describes.
 */
#include "transport/recovery.h"

#include "transport/qp.h"
#include "transport/stand_in.h"

/* Adapters have such a floor too. A software peer cannot answer while it is off its CPU. */
#define SHORTEST_TIMEOUT (16 * MILLISECOND)
/* A process that runs gets to its timers well within this, however busy its link. */
#define STOPPED_AFTER (20 * MILLISECOND)
/* Once the daemon has seen a backlog: until the QP asks again, and until the engine probes again.
 */
#define BACKLOG_INTERVAL (250 * MILLISECOND)
#define BACKLOG_MEMORY (2 * SECOND)
#define TIMEOUT_UNIT UINT64_C(4096)
/* Silence means little until a packet has been lost, since the peer may just be off its CPU. */
#define PROBE_FLOOR_UNMEASURED (20 * MILLISECOND)
#define PROBE_FLOOR_CLEAN (8 * MILLISECOND)
#define PROBE_FLOOR_LOSSY (200 * MICROSECOND)
#define PROBE_CEILING SECOND
#define LOSS_MEMORY SECOND

enum {
	MOST_ADJACENT_REPAIRS = 2,
	MOST_FLIGHT_REPAIRS = 2
};

/* Up to a sixteenth more. Senders that lost together would otherwise collide at every retry. */
static uint64_t scattered(const struct qp *qp, uint64_t delay)
{
	uint32_t noise = (qp_number(qp) + (uint32_t)qp->engine->now) * 2654435761U;

	return delay + (delay / 16 * (noise >> 24) >> 8);
}

/* The specification allows four times the QP's timeout, which a long path's first try needs. */
static uint64_t timeout_deadline(const struct qp *qp)
{
	const struct recovery *recovery = &qp->requester.recovery;
	uint64_t timeout = TIMEOUT_UNIT << qp->attr.timeout;
	uint64_t needed = recovery->retries ? 0 : 2 * round_trip_patience(&recovery->round_trip);

	if (!qp->attr.timeout)
		return NEVER;
	return qp->engine->now +
	       scattered(qp, MAX(MAX(timeout, SHORTEST_TIMEOUT), MIN(needed, 3 * timeout)));
}

static uint64_t probe_deadline(const struct qp *qp)
{
	const struct recovery *recovery = &qp->requester.recovery;
	uint64_t now = qp->engine->now, floor = PROBE_FLOOR_UNMEASURED;

	if (recovery->round_trip.smoothed)
		floor = now < recovery->lossy_until ? PROBE_FLOOR_LOSSY : PROBE_FLOOR_CLEAN;

	uint64_t first = MAX(round_trip_patience(&recovery->round_trip), floor);

	return now + scattered(qp, MIN(first << MIN(recovery->probes, 16), PROBE_CEILING));
}

static void restart_timers(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;
	bool waiting = requester->oldest < requester->unused;

	recovery->probe_at = waiting ? probe_deadline(qp) : NEVER;
	recovery->timeout_at = waiting ? timeout_deadline(qp) : NEVER;
	qp_update_timer(qp);
}

void recovery_start_timers(struct qp *qp)
{
	if (qp->requester.recovery.probe_at == NEVER)
		restart_timers(qp);
}

void recovery_stop(struct qp *qp)
{
	struct recovery *recovery = &qp->requester.recovery;

	recovery->probe_at = recovery->timeout_at = NEVER;
	recovery->rnr_until = 0;
	recovery->timeout_check = TIMEOUT_UNCHECKED;
	qp_update_timer(qp);
}

/* Whether a timer is so overdue that the process cannot have been running. */
static bool was_stopped(const struct qp *qp)
{
	const struct recovery *recovery = &qp->requester.recovery;
	uint64_t due = MIN(recovery->probe_at, recovery->timeout_at);

	return due < qp->engine->now && qp->engine->now - due > STOPPED_AFTER;
}

void recovery_time_packet(struct qp *qp, int64_t psn)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;

	if (recovery->timed_at)
		return;
	recovery->timed_psn = psn;
	recovery->timed_at = qp->engine->now;
	recovery->timed_twice = false;
	recovery->timed_alone = qp->engine->in_flight <= requester->charged + WIN_THRESH;
}

static void stop_timing(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;
	struct round_trip *trip = &recovery->round_trip;
	uint64_t now = qp->engine->now, time = now - recovery->timed_at;

	recovery->timed_at = 0;
	if (was_stopped(qp))
		return;
	if (recovery->timed_twice) {
		round_trip_bounded(trip, time);
		return;
	}
	congestion_measured(&requester->congestion, &qp->engine->base_rtts,
			    qp->attr.ah_attr.grh.dgid.raw, now, round_trip_measured(trip, time),
			    recovery->timed_alone);
	qp->stats->rtt_ns = trip->smoothed;
}

void recovery_resent(struct qp *qp, const struct send_wqe *wqe, int64_t psn, int64_t end)
{
	struct recovery *recovery = &qp->requester.recovery;

	qp_count(qp, retransmitted_pkts);
	/* Nobody could tell which copy an answer is for. */
	recovery->timed_twice |= round_trip_wants_bounds(&recovery->round_trip);
	if (!recovery->timed_twice)
		recovery->timed_at = 0;
	if (wqe->opcode != IBV_WR_RDMA_READ)
		return;
	if (!starts_read_part(wqe, psn))
		recovery->reread_start = psn;
	if (end < read_part_end(wqe, psn))
		recovery->reread_end = MAX(recovery->reread_end, end);
}

void recovery_gap_named(struct qp *qp, int64_t psn)
{
	struct recovery *recovery = &qp->requester.recovery;

	recovery->nak_psn = MAX(recovery->nak_psn, psn);
}

void recovery_progressed(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;

	if (recovery->timed_at && requester->oldest > recovery->timed_psn)
		stop_timing(qp);
	/* An ACK that is too early for the repair is for the first copy, which was only late. */
	if (unlikely(qp->engine->now < recovery->repair_lands_at)) {
		congestion_undo(&requester->congestion);
		recovery->repair_horizon = recovery->adjacent_repairs = 0;
	}
	recovery->repair_lands_at = 0;
	recovery->retries = recovery->rnr_retries = recovery->probes = 0;
	recovery->probe_due = recovery->after_rnr = false;
	recovery->timeout_check = TIMEOUT_UNCHECKED;
	recovery->rnr_until = 0;
	restart_timers(qp);
}

static void go_back(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;

	recovery->resent_end = requester->unused;
	/* This repairs every gap that is known so far. */
	recovery->repair_end = MAX(requester->peer_next, requester->oldest + 1);
	recovery->repair_horizon = recovery->nak_psn = 0;
	recovery->adjacent_repairs = recovery->flight_repairs = 0;
	recovery->probe_due = false;
	/* Until its next turn, which may be far off: the peer cannot answer what was not sent. */
	recovery_stop(qp);
	requester_rewind(qp);
}

/* Code 1 is 10 µs, and each two codes after it double the time. Code 0 stands for 32. */
static uint64_t rnr_delay(uint8_t code)
{
	unsigned int step = code ?: 32;

	return step == 1 ? 10 * MICROSECOND : (step % 2 ? 15 : 10) * MICROSECOND << step / 2;
}

void recovery_wait_for_receiver(struct qp *qp, uint8_t timer_code)
{
	struct recovery *recovery = &qp->requester.recovery;

	qp_count(qp, rcvd_rnr_err);
	if (recovery->rnr_until)
		return;
	if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER &&
	    recovery->rnr_retries++ >= qp->attr.rnr_retry) {
		qp_count(qp, retry_rnr_exceeded_err);
		wqe_fail(ring_at(&qp->sq.ring, qp->sq.ring.head), IBV_WC_RNR_RETRY_EXC_ERR,
			 CAUSE_PEER_NO_RECEIVE);
		return;
	}
	go_back(qp);
	recovery->retries = recovery->probes = 0;
	/* The peer has kept nothing, so its next NAK is news. */
	recovery->resent_end = 0;
	recovery->timed_at = 0;
	recovery->after_rnr = true;
	recovery->rnr_until = qp->engine->now + rnr_delay(timer_code);
	qp_update_timer(qp);
}

static void note_loss(struct qp *qp, enum congestion_sign sign)
{
	struct requester *requester = &qp->requester;

	requester->recovery.lossy_until = qp->engine->now + LOSS_MEMORY;
	congestion_decrease(&requester->congestion, sign, requester->oldest, requester->unused);
}

static enum cause cause_of_silence(struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	const struct engine_ops *ops = qp->engine->ops;
	enum cause last = psn_distance(qp->attr.sq_psn, requester->oldest) ? CAUSE_NONE
									   : qp->stats->last_error;

	if (last == CAUSE_PEER_EXPECTS_LATER || last == CAUSE_PEER_EXPECTS_EARLIER)
		return last;
	if (last == CAUSE_WRONG_GID)
		return CAUSE_ANSWERS_FROM_OTHER_GID;
	if (requester->recovery.timeout_check == TIMEOUT_CONFIRMED && ops->is_vacant &&
	    ops->is_vacant(qp->engine, qp->attr.dest_qp_num))
		return CAUSE_NO_PEER_QP;
	return CAUSE_NO_ANSWER;
}

static void time_out(struct qp *qp)
{
	struct recovery *recovery = &qp->requester.recovery;

	qp_count(qp, local_ack_timeout_err);
	if (recovery->retries++ >= qp->attr.retry_cnt) {
		qp_count(qp, retry_exceeded_err);
		wqe_fail(ring_at(&qp->sq.ring, qp->sq.ring.head), IBV_WC_RETRY_EXC_ERR,
			 cause_of_silence(qp));
		completer_retire(qp);
		return;
	}
	/* Behind a full queue, the few retries that are left may all be lost. So probe anew. */
	if (recovery->retries > qp->attr.retry_cnt / 2)
		recovery->probes = 0;
	congestion_timed_out(&qp->requester.congestion);
	recovery->timed_twice = true;
	go_back(qp);
}

static void restart_timeout(struct qp *qp)
{
	struct recovery *recovery = &qp->requester.recovery;

	if (recovery->timeout_at != NEVER)
		recovery->timeout_at = timeout_deadline(qp);
}

static void excuse_peer(struct qp *qp)
{
	struct recovery *recovery = &qp->requester.recovery;

	qp_count(qp, rcvd_stand_ins);
	recovery->retries = 0;
	recovery->timeout_check = TIMEOUT_UNCHECKED;
	recovery->timed_at = 0;
	recovery->excused_psn = 0;
	restart_timeout(qp);
	requester_discharge(qp, 0);
}

/* The requests wait in the peer's link, unless it was full. A probe finds out once it goes on. */
void recovery_peer_is_stopped(struct qp *qp)
{
	struct recovery *recovery = &qp->requester.recovery;

	excuse_peer(qp);
	recovery->probes = 0;
	if (recovery->probe_at != NEVER)
		recovery->probe_at = qp->engine->now + 2 * STAND_IN_PERIOD;
	qp_update_timer(qp);
}

/* On a starved host, stand-ins and repeated packets would only add to the load. */
static bool starts_timeout_check(struct qp *qp)
{
	struct recovery *recovery = &qp->requester.recovery;

	if (!qp->path.local || !qp->engine->ops->check_timeout ||
	    recovery->timeout_check == TIMEOUT_CONFIRMED)
		return false;
	recovery->timeout_check = TIMEOUT_BEING_CHECKED;
	restart_timeout(qp);
	qp->engine->ops->check_timeout(qp->engine);
	return true;
}

uint32_t recovery_list_timeout_checks(const struct engine *engine, struct qp **qps, uint32_t most)
{
	uint32_t count = 0;

	table_for_each(entry, &engine->qps) {
		struct qp *qp = container_of(entry, struct qp, entry);

		if (qp->requester.recovery.timeout_check == TIMEOUT_BEING_CHECKED && count < most)
			qps[count++] = qp;
	}
	return count;
}

void recovery_answer_timeout_check(struct qp *qp, bool is_backlog)
{
	struct recovery *recovery = &qp->requester.recovery;
	uint64_t now = qp->engine->now;

	if (recovery->timeout_check != TIMEOUT_BEING_CHECKED)
		return;
	if (is_backlog) {
		excuse_peer(qp);
		recovery->timeout_at = MAX(recovery->timeout_at, now + BACKLOG_INTERVAL);
		qp->engine->backlog_until = now + BACKLOG_MEMORY;
	} else {
		recovery->timeout_check = TIMEOUT_CONFIRMED;
		recovery->timeout_at = now;
	}
	qp_update_timer(qp);
}

/* Silence then says nothing of loss, and the timeout will ask. */
static bool host_is_starved(const struct qp *qp)
{
	return qp->path.local && qp->attr.timeout && qp->engine->now < qp->engine->backlog_until;
}

void recovery_timer_expired(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;
	uint64_t now = qp->engine->now;

	/*
	 * The request may not have left, or its answer found the link full. Only once, so that a
	 * process that is always late still notices a dead peer.
	 */
	if (was_stopped(qp) && recovery->excused_psn != requester->oldest) {
		recovery->excused_psn = requester->oldest;
		recovery->probe_at = now;
		restart_timeout(qp);
	}
	if (recovery->rnr_until) {
		if (now < recovery->rnr_until)
			return;
		recovery->rnr_until = 0;
		qp_wake_sending(qp);
	} else if (now >= recovery->timeout_at) {
		if (!starts_timeout_check(qp))
			time_out(qp);
	} else if (now >= recovery->probe_at && host_is_starved(qp)) {
		recovery->probe_at = qp->engine->backlog_until;
	} else if (now >= recovery->probe_at) {
		/* What was sent again has arrived or is lost, so a NAK means what it says. */
		recovery->resent_end = 0;
		recovery->probes++;
		recovery->probe_due = recovery->timed_twice = true;
		if (congestion_hides_losses(&requester->congestion))
			note_loss(qp, CONGESTION_LOSS);
		recovery->probe_at = probe_deadline(qp);
		/* A silent peer must not use up the window that all QPs share. */
		requester_discharge(qp, 0);
		qp_wake_replying(qp);
	}
}

static bool has_new_gap(const struct requester *requester)
{
	const struct recovery *recovery = &requester->recovery;

	/* After going back, the peer names each gap just before the packet for it arrives. */
	bool named =
		requester->oldest == recovery->nak_psn && requester->oldest >= recovery->resent_end;

	return (named || requester->oldest < requester->peer_next) &&
	       requester->oldest >= recovery->repair_end;
}

static bool peer_dropped_the_rest(const struct requester *requester)
{
	const struct recovery *recovery = &requester->recovery;

	return requester->oldest == recovery->repair_end &&
	       requester->oldest < recovery->repair_horizon;
}

bool recovery_has_work(const struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	const struct recovery *recovery = &requester->recovery;

	return requester->oldest < requester->next &&
	       (recovery->probe_due || has_new_gap(requester) || peer_dropped_the_rest(requester));
}

static int repair(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;
	struct send_wqe *wqe = ring_at(&qp->sq.ring, qp->sq.ring.head);
	int64_t oldest = requester->oldest, end = oldest + 1;

	if (operations[wqe->opcode].answered) {
		const struct rx_packet *kept = reorder_buffer_peek(&requester->responses, end);

		end = read_part_end(wqe, oldest);
		if (kept)
			end = MIN(end, oldest + psn_distance(oldest, kept->headers.psn));
	}

	int error = requester_send(qp, wqe, oldest, end, true);

	if (error == EAGAIN)
		return error;
	qp_count_many(qp, loss_probes, recovery->probe_due);
	qp_count_many(qp, implied_nak_seq_err,
		      !recovery->probe_due && oldest < requester->peer_next);
	recovery->adjacent_repairs =
		oldest == recovery->repair_end ? recovery->adjacent_repairs + 1 : 0;
	recovery->flight_repairs = oldest < recovery->repair_horizon
					   ? MIN(recovery->flight_repairs + 1, MOST_FLIGHT_REPAIRS)
					   : 0;
	recovery->repair_end = end;
	recovery->repair_horizon = requester->next;
	recovery->probe_due = false;
	recovery->probe_at = probe_deadline(qp);
	qp_update_timer(qp);
	completer_retire(qp);
	return 0;
}

/* Each repair takes a round trip, in which a long path could carry the whole window again. */
static bool gaps_are_many(const struct requester *requester)
{
	const struct recovery *recovery = &requester->recovery;

	if (requester->oldest == recovery->repair_end)
		return recovery->adjacent_repairs + 1 >= MOST_ADJACENT_REPAIRS;
	return requester->oldest < recovery->repair_horizon &&
	       recovery->flight_repairs + 1 >= MOST_FLIGHT_REPAIRS &&
	       requester->next - requester->oldest > WINDOW_SHORT_PATH;
}

/* Runs after a whole batch of answers, so that one which is merely overtaken causes nothing. */
int recovery_transmit(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct recovery *recovery = &requester->recovery;

	if (!qp_can_send(qp) || !recovery_has_work(qp))
		return 0;
	if (recovery->probe_due && !has_new_gap(requester))
		return repair(qp);

	/* Before a measurement, a probe may just have been early, or the peer not yet ready. */
	if (!has_new_gap(requester) && !recovery->round_trip.smoothed) {
		go_back(qp);
		return 0;
	}
	if (has_new_gap(requester) && !gaps_are_many(requester)) {
		recovery->repair_lands_at = qp->engine->now + requester->congestion.base_rtt / 2;
		note_loss(qp, CONGESTION_LOSS);
		return repair(qp);
	}
	note_loss(qp, CONGESTION_OVERFLOW);
	go_back(qp);
	return 0;
}

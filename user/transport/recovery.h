/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a reliable QP sends again, and when. */
#pragma once

#include "transport/round_trip.h"

struct engine;
struct qp;
struct send_wqe;

/* Whether a timeout within the host is a loss, or the mark of a process that lacks CPU time. */
enum timeout_check {
	TIMEOUT_UNCHECKED,
	TIMEOUT_BEING_CHECKED,
	TIMEOUT_CONFIRMED
};

/* Only recovery.c writes it. PSNs are the requester's, where 0 means none. */
struct recovery {
	/* Gaps. A repair sends the oldest packet again on its own; going back sends all. */
	int64_t nak_psn; /* the furthest gap that the peer has named */
	int64_t repair_end; /* the end of the last repair */
	int64_t repair_horizon; /* the requester's next, at that time */
	int64_t resent_end; /* its unused, when it last went back after a loss */
	/* Within a READ's part: the latest start of a repeated request, and the furthest end. */
	int64_t reread_start, reread_end;
	uint64_t repair_lands_at; /* no answer to it can come earlier; 0 after progress */
	uint8_t adjacent_repairs; /* each began where the last had ended */
	uint8_t flight_repairs; /* of gaps that were all in flight together */

	/* Silence. The counts are since the last progress. */
	uint8_t retries, rnr_retries;
	uint16_t probes; /* repairs on suspicion, which use up no retry */
	bool probe_due;
	bool after_rnr; /* one packet at a time, until the peer takes it */
	uint64_t probe_at, timeout_at; /* NEVER while no answer is awaited */
	uint64_t lossy_until; /* probes come sooner until then */
	uint64_t rnr_until; /* 0 when not waiting */
	/* Its timeout was started again because this process had been stopped. */
	int64_t excused_psn;
	uint8_t timeout_check; /* enum timeout_check */

	/* One packet at a time measures the round trip. */
	bool timed_twice; /* it was sent again, and gives only a bound */
	bool timed_alone; /* see congestion_measured() */
	int64_t timed_psn;
	uint64_t timed_at; /* 0 while none does */
	struct round_trip round_trip;
};

static inline uint64_t recovery_deadline(const struct recovery *recovery)
{
	return recovery->rnr_until ?: MIN(recovery->probe_at, recovery->timeout_at);
}

/* Ends every wait. */
void recovery_stop(struct qp *qp);

/* A packet that was never sent before has asked for an ACK of psn. */
void recovery_time_packet(struct qp *qp, int64_t psn);
void recovery_resent(struct qp *qp, const struct send_wqe *wqe, int64_t psn, int64_t end);
/* After a turn, which may have sent the first packets in flight. */
void recovery_start_timers(struct qp *qp);

/* The requester's oldest has moved on. */
void recovery_progressed(struct qp *qp);
void recovery_gap_named(struct qp *qp, int64_t psn);
void recovery_wait_for_receiver(struct qp *qp, uint8_t timer_code);
/* The peer's daemon says that the process lives, and is stopped. */
void recovery_peer_is_stopped(struct qp *qp);
void recovery_timer_expired(struct qp *qp);

bool recovery_has_work(const struct qp *qp);
/* Returns 0 or EAGAIN. */
int recovery_transmit(struct qp *qp);

/* Gives up to so many of the QPs that have called ops->check_timeout(), and returns their count. */
uint32_t recovery_list_timeout_checks(const struct engine *engine, struct qp **qps, uint32_t most);
/* is_backlog: either end's process has packets that it has not got to. */
void recovery_answer_timeout_check(struct qp *qp, bool is_backlog);

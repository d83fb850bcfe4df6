/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The sending half of a QP: requester.c turns work requests into packets, completer.c takes the
 * answers, and recovery.c decides what to send again. Its PSNs are 64 bits wide and never wrap.
 */
#pragma once

#include "transport/congestion.h"
#include "transport/recovery.h"
#include "transport/send_queue.h"

/* What one QP may send before the next gets its turn. */
enum {
	TURN_PACKETS = XROCE_MAX_GSO_PACKETS,
	TURN_BYTES = 64 << 10
};

enum turn {
	TURN_DONE,
	TURN_MORE,
	TURN_NO_ROOM,
	TURN_STARVED /* its first READ did not fit the engine's window */
};

/*
 * Nothing paces a READ's responses, so a long one is asked for in parts of this many packets.
 * The parts never move, since a repeated request must lie within the first.
 */
enum {
	READ_PART_PACKETS = 64
};

struct requester {
	/* Indexes of the send queue: its head <= cursor <= started <= its tail. */
	uint32_t cursor; /* holds next */
	uint32_t started; /* the first request without PSNs */

	int64_t oldest; /* the first PSN that is not done */
	int64_t next; /* to be sent; behind unused after going back */
	int64_t unused; /* the first that was never sent */
	int64_t unassigned; /* the first that no request has */
	int64_t peer_next; /* the peer has executed all before it, though responses may be lost */
	uint32_t open_reads; /* READ parts and atomics between oldest and next */
	uint32_t since_ack_request;
	uint32_t awaited; /* packets in flight, without those that it has given up waiting for */
	uint32_t charged; /* their share of the engine's in_flight */
	uint64_t paced_until; /* 0 when not waiting */

	struct recovery recovery;
	struct congestion congestion;
	struct reorder_buffer responses;
};

static inline bool starts_read_part(const struct send_wqe *wqe, int64_t psn)
{
	return (psn - wqe->first_psn) % READ_PART_PACKETS == 0;
}

static inline int64_t read_part_end(const struct send_wqe *wqe, int64_t psn)
{
	return MIN(wqe->first_psn + ((psn - wqe->first_psn) | (READ_PART_PACKETS - 1)) + 1,
		   wqe_end(wqe));
}

void requester_start(struct qp *qp, uint32_t psn);
/* Forgets what is in flight. The send queue must be empty. */
void requester_stop(struct qp *qp);
/* Sends the packet at psn, or for a READ the request for psn up to end. Returns as ops->transmit.
 */
int requester_send(struct qp *qp, struct send_wqe *wqe, int64_t psn, int64_t end, bool ack_request);
/* For a request whose SGEs could not be read or written. */
void requester_fail_memory(struct qp *qp, struct send_wqe *wqe);
enum turn requester_take_turn(struct qp *qp, uint32_t *sent);
/* Everything in flight is to be sent again. */
void requester_rewind(struct qp *qp);
/* Lowers the QP's share of the engine's in_flight to that of at most so many packets. */
void requester_discharge(struct qp *qp, int64_t most);

void completer_receive(struct qp *qp, const struct rx_packet *packet);
/* Completes the requests that are done, and fails the oldest if it has an error. */
void completer_retire(struct qp *qp);

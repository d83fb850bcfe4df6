/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The receiving half of a QP: responder.c puts requests in order, execute.c carries them out,
 * replies.c answers them, and receive.c fills receive work requests. Error classes, and rules such
 * as C9-105, are those of the InfiniBand specification, as Linux's rxe driver cites them.
 */
#pragma once

#include "transport/psn.h"
#include "transport/recv_queue.h"
#include "transport/requester.h"

/* The responses that a READ, an atomic, an ATOMIC WRITE or a FLUSH is still owed. */
struct reply {
	struct remote_access source; /* what is left to read */
	uint64_t original;
	uint32_t psn, msn;
	bool atomic;
	bool begun;
	bool repeated;
	bool counted; /* against max_dest_rd_atomic, until its last response has left */
};

/* Taken from the engine's pool on first use, since most QPs never need it. */
struct replies {
	uint32_t head, tail;
	uint32_t counted;
	uint64_t next_part; /* where the last READ goes on, if it had the length of a part */
	uint64_t atomics;
	struct reply queue[2 * XROCE_MAX_RD_ATOMIC];
	/* A repeated atomic gets its first result and never runs again. */
	struct {
		uint64_t position;
		uint64_t original;
	} results[XROCE_MAX_RD_ATOMIC];
};

struct responder {
	uint64_t expected; /* a PSN in its low 24 bits */
	uint32_t msn;

	/* The message that is under way. */
	uint32_t kind; /* IS_SEND, IS_WRITE or 0 */
	uint32_t offset;
	uint32_t srq_number;
	struct remote_access target; /* a WRITE's whole range */
	struct recv_wqe *receive; /* a copy: other QPs go on taking from a shared queue */
	bool has_receive;

	uint8_t syndrome; /* how things stand: SYNDROME_ACK, or the NAK that was or will be sent */
	bool ack_due, cnp_due;
	bool established;
	/* Of the last SEND or WRITE: rxe takes an ACK of a READ's or atomic's PSN for its response.
	 */
	uint32_t ack_psn;
	uint32_t failed_psn; /* for a NAK that ends the connection */
	uint64_t reported_gap; /* expected, at the last sequence NAK */
	uint64_t nak_missed_before; /* a duplicate before this shows that the peer did not get it */
	uint64_t next_cnp_at;

	struct replies *replies;
	struct reorder_buffer requests;
};

/* How a request ended. The failures are NAK syndromes. */
enum outcome {
	EXECUTED = 0,
	NO_RECEIVE = SYNDROME_RNR,
	INVALID_REQUEST = NAK_INVALID_REQUEST,
	ACCESS_DENIED = NAK_REMOTE_ACCESS,
	OPERATION_FAILED = NAK_REMOTE_OPERATION,
};

struct result {
	enum outcome outcome;
	enum cause cause;
	enum ibv_wc_status receive_status; /* if set, it is reported in an event's place */
};

void responder_receive_reliable(struct qp *qp, const struct rx_packet *packet);
void responder_receive_unreliable(struct qp *qp, const struct rx_packet *packet);
/* Sends the NAK, if the service has them, and puts the QP in the error state. */
void responder_fail(struct qp *qp, uint32_t psn, struct result result);

/* The range that a request's headers name. */
struct remote_access request_access(const struct qp *qp, const struct rx_packet *packet,
				    uint32_t rights);
/* The packet is the expected one. On success, expected has moved past it. */
struct result execute_request(struct qp *qp, const struct rx_packet *packet);
/* Answers a READ, atomic, ATOMIC WRITE or FLUSH that was executed before. */
void execute_again(struct qp *qp, const struct rx_packet *packet);

/* False when the requester has more open than it may. Decides reply->counted. */
bool replies_admit(struct qp *qp, struct reply *reply);
void replies_forget(struct qp *qp);
void replies_add(struct qp *qp, const struct reply *reply);
void replies_repeat(struct qp *qp, const struct reply *reply);
bool replies_pending(const struct qp *qp);
/* Sends what must not wait: a CNP, responses, and then a NAK. */
enum turn replies_take_turn(struct qp *qp, uint32_t *sent);
/* False if none is due, or while responses are pending, since it must follow them. */
bool replies_make_ack(const struct qp *qp, struct tx_packet *packet);
/* Returns 0 or EAGAIN. */
int replies_send_ack(struct qp *qp);

/* The protection domain that requests act in; NULL if XRC's SRQ number names nothing. */
const void *receive_domain(const struct qp *qp, uint32_t srq_number);
/* Takes the next receive request, unless one is held. False if there is none. */
bool receive_take(struct qp *qp);
/* The SGEs of the one that is held. */
struct sge_list receive_list(const struct qp *qp);
struct result receive_place(struct qp *qp, uint32_t offset, const void *bytes, uint32_t length);
/* False if the CQ had no room. */
bool receive_complete(struct qp *qp, const struct rx_packet *packet, uint32_t length);
void receive_fail(struct qp *qp, enum ibv_wc_status status);
void receive_flush(struct qp *qp);

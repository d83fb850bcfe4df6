/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* `xroce run --trace`. Each function keeps errno, and may be called with a lane's lock held. */
#pragma once

#include "runtime/entry.h"

bool call_has_failed(const struct call *call);

/* Reads the environment, before the program starts. Unless it is true, call nothing below. */
bool trace_start(void);

/*
 * Around each call of the program's own. On the data path the names are ibv_post_send,
 * ibv_wr_complete, ibv_post_recv, ibv_post_srq_recv (each with its queue and wr) and
 * ibv_req_notify_cq. If the call was refused, reason may say why; it is "" otherwise.
 */
void trace_call_begins(const struct call *call);
void trace_call_ends(const struct call *call, const char *reason);
/* In place of the second, if the call never returns to the program. */
void trace_call_is_abandoned(void);
/* Between the two: a destroy is about to wait for so many acknowledgements, which may be none. */
void trace_call_awaits_acks(unsigned int count);

/* The program has polled it, in either way. Empty polls are not shown. */
void trace_completion(struct ibv_cq *cq, const struct ibv_wc *wc);

struct traced_request {
	uint64_t wr_id;
	uint64_t posted_at; /* clock_now() */
	uint64_t length;
	struct ibv_qp *qp; /* or NULL, and then it is an SRQ's */
	struct ibv_srq *srq;
	bool is_send;
	enum ibv_wr_opcode opcode; /* of a send */
};

/*
 * A request is the program's again. wc is its completion, or a later one if it was unsignalled, or
 * NULL if its queue was reset or destroyed or the process is ending.
 */
void trace_request_ends(const struct traced_request *request, const struct ibv_wc *wc);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Delays a QP's requester for a while, by its pacing timer. New sends then start late, or the last
 * completes late though the peer has it. A program that waits by polling ends the delay.
 */
#pragma once

#include "check/queues.h"

/* From within the lane. The first is for sends that have just come to an idle queue. */
void delay_sends(struct tracked_qp *qp);
/* For an RC ACK. True if it has taken it, and will complete the requests later. */
bool delay_last_ack(struct engine *engine, const struct rx_packet *ack);
/* For a poll that finds nothing. */
void delays_note_empty_poll(struct tracked_cq *cq);

/* From outside: returns once the QP is no longer delayed, until its next post. */
void delay_await_end(struct tracked_qp *qp);

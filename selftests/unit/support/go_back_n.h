/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An RC peer that keeps no packet out of order and only ever goes back, as Linux's rxe behaves. It
 * shares no protocol code with the engine. Addresses are pointers, and a request has one SGE.
 */
#pragma once

#include "fabric.h"

enum {
	GO_BACK_N_DEPTH = 64
};

struct gbn_request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
	uint32_t first_psn, last_psn;
};

/* What the responder remembers of a READ or an atomic. */
struct gbn_resource {
	uint32_t first_psn, packets;
	uint64_t start, end, original;
};

struct gbn_requester {
	struct cq *cq;
	struct gbn_request requests[GO_BACK_N_DEPTH];
	uint32_t head, cursor, tail;
	uint32_t psn, completed_psn, unassigned_psn;
	uint32_t retried_at; /* where the oldest READ was last asked for */
	uint32_t unacknowledged;
	bool retrying, within_read, waiting_for_receiver;
	uint64_t deadline;
};

struct gbn_responder {
	struct cq *cq;
	struct recv_queue *receives;
	struct gbn_resource resources[XROCE_MAX_RD_ATOMIC];
	uint32_t resources_made;
	uint32_t psn, ack_psn;
	bool nak_sent;
	bool restarts_with_first; /* when a READ is repeated from its middle */
	uint64_t wr_id;
	uint8_t *start, *at;
};

struct go_back_n {
	struct host *host;
	uint32_t qpn, mtu;
	struct ibv_qp_attr attr;
	struct gbn_requester requester;
	struct gbn_responder responder;
};

/* The caller sets the two CQs and the receive queue. */
void go_back_n_init(struct go_back_n *peer, struct host *host, const struct ibv_qp_attr *attr);
void go_back_n_post(struct go_back_n *peer, const struct ibv_send_wr *wr);
/* Sends what it can, and returns when it next needs to run. */
uint64_t go_back_n_run(struct go_back_n *peer);
void go_back_n_take_response(struct go_back_n *peer, const struct rx_packet *packet);
void go_back_n_take_request(struct go_back_n *peer, const struct rx_packet *packet);

void go_back_n_send(struct go_back_n *peer, struct headers headers, uint64_t address,
		    uint32_t length);

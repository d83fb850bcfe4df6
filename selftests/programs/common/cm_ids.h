/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The usual steps with librdmacm. Any failure ends the program. */
#pragma once

#include <rdma/rdma_verbs.h>

#include "programs/common/queue_pair.h"

enum {
	RESOLVE_MS = 10000
};

/* The result lasts until this thread's next call but one. */
struct sockaddr *address_of(const char *host, unsigned int port);

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space);
struct rdma_cm_id *listen_on(struct rdma_event_channel *channel, const char *host,
			     unsigned int port, int backlog);
unsigned int port_of(struct rdma_cm_id *id);

/* Skips RDMA_CM_EVENT_TIMEWAIT_EXIT. The caller acknowledges the event. */
struct rdma_cm_event *next_event(struct rdma_event_channel *channel);
struct rdma_cm_event *expect_event(struct rdma_event_channel *channel,
				   enum rdma_cm_event_type type);
/* Acknowledges the event, and gives its id. */
struct rdma_cm_id *pass_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type);

/* Resolves the address and the route. No other event may come on the id's channel meanwhile. */
struct rdma_cm_id *resolve(struct rdma_cm_id *id, const char *host, unsigned int port);

/* With cq NULL, the id gets CQs of its own. */
struct ibv_qp_init_attr small_qp(enum ibv_qp_type type, struct ibv_cq *cq);
void give_qp(struct rdma_cm_id *id, struct ibv_cq *cq);

/* Prints the word, and waits for SIGUSR1 while the test does something. */
void pause_at(const char *word);

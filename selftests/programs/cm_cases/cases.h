/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Stories about librdmacm, with both ends in this process. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "programs/common/cm_ids.h"

#define check(condition) \
	((condition) ? (void)0 : errx(1, "%s:%d: not so: %s", __FILE__, __LINE__, #condition))
#define fails_with(error, call) check((call) == -1 && errno == (error))

/* Defines a story, which the command line can then name. */
#define STORY(name)                                                 \
	static void name(void);                                     \
	__attribute__((constructor)) static void offer_##name(void) \
	{                                                           \
		offer_story(#name, name);                           \
	}                                                           \
	static void name(void)

void offer_story(const char *name, void (*tell)(void));

/* From the command line: one of this host's addresses, unless the story says otherwise. */
extern const char *host;
/* The connecting ends' channel, and the listeners'. */
extern struct rdma_event_channel *clients, *servers;

struct connection {
	struct rdma_cm_id *active, *passive;
};

/* An id with a QP that is ready to connect to the listener's port at this address. */
struct rdma_cm_id *aim_at(struct rdma_cm_id *listener, const char *address);
/* Gives the next request on servers a QP, accepts it, and waits for both ends. */
struct connection complete(struct rdma_cm_id *active);
struct connection connect_to(struct rdma_cm_id *listener, const char *address);
/* Sends a message each way. */
void expect_traffic(struct connection connection);
/* Returns the status of the event, which must come next on clients. */
int failure_status(enum rdma_cm_event_type type);
bool has_event(struct rdma_event_channel *channel, int wait_ms);
struct ibv_qp_attr attributes_of(struct ibv_qp *qp);

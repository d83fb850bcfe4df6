/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the daemon does for each request of xroce/protocol.h. */
#pragma once

#include "base/list.h"
#include "daemon/core/connection.h"
#include "daemon/core/loop.h"

/* While a job works on its request, a client is out of the event loop, and so not closed. */
struct client {
	struct list node;
	struct connection *connection;
	struct loop_source source;
	struct session *session;
	/* For a reply that waits until the sessions have heard of a rule. */
	struct loop_source timer;
	uint32_t fault_id;
	uint64_t waits_until;
	bool capturing;
	bool is_other_user; /* another user's, on a socket device. Each request needs the pass. */
};

struct call {
	struct client *client;
	struct xroce_request request;
	struct fd_list received;
	struct xroce_reply reply;
	struct fd_list fds;
	struct fd_list gifts; /* those of them that the daemon does not keep */
	enum {
		REPLY_NOW,
		REPLY_LATER,
		REPLY_FROM_LOOP,
		STOP_THE_DAEMON,
		HAND_TO_CM,
		HAND_TO_HANDOVER
	} next;
};

/* Fills in the reply, or a refusal. size is 0 for a request that was too long. */
void request_execute(struct call *call, size_t size);

/* The server's, for a reply that was put off. It may close the client. */
void client_reply_late(void *context, struct xroce_reply *reply, const struct fd_list *fds);

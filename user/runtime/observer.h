/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the checker puts between the program and the library, for `check`, --like and --trace. */
#pragma once

#include <pthread.h>
#include <stdlib.h>

#include "base/util.h"
#include "xroce/check_rules.h"

struct call;
struct lane;
struct qp;

struct observer {
	/*
	 * These three are for runtime/entry.h. begin returns whether the call may run. cleanup is
	 * room in the call's own frame, for learning that the thread has left it without returning.
	 */
	bool (*is_outer_call)(void);
	bool (*begin)(struct call *call, struct _pthread_cleanup_buffer *cleanup);
	void (*end)(struct call *call, struct _pthread_cleanup_buffer *cleanup);

	/* With RULE_REFUSED_CALL it picks the rule. With the error 0, the call goes on. */
	void (*refused)(enum check_rule rule, int error, const char *reason);
	/* The program's handle has ended. Takes over the memory, which may be NULL. */
	void (*handle_ended)(const void *handle, void *memory);
	/* A destroy is about to wait for so many acknowledgements, which may be none. */
	void (*awaits_acks)(const void *handle, unsigned int count);

	/* For a new lane, whose ops it may wrap. */
	void (*adopt_lane)(struct lane *lane);
	/* From within a lane: the engine turns to a send request's buffers, or else a receive's. */
	void (*request_starts)(struct qp *qp, bool is_send);
};

/* NULL in a plain run. It is set before the program starts, and never changes. */
extern const struct observer *observer __attribute__((visibility("hidden")));

/* In place of free(), for the memory behind a handle. */
static inline void free_handle_memory(const void *handle, void *memory)
{
	if (unlikely(observer))
		observer->handle_ended(handle, memory);
	else
		free(memory);
}

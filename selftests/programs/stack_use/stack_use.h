/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/util.h"
#include "programs/common/queue_pair.h"
#include "programs/common/stack.h"

/* Each gives the call's value, and notes its stack under the function's name. */
#define data_path(call) measured(#call, DATA_PATH_STACK, call)
#define other(call) measured(#call, OTHER_STACK, call)
#define measured(text, limit, call)                                 \
	({                                                          \
		typeof(call) value_;                                \
		note(text, limit, stack_taken_by(value_ = (call))); \
		value_;                                             \
	})
/* The same for a call without a value. */
#define data_path_void(call) note(#call, DATA_PATH_STACK, stack_taken_by(call))
#define other_void(call) note(#call, OTHER_STACK, stack_taken_by(call))

void note(const char *call, size_t limit, size_t bytes);

extern int gid_index;

/* Each needs a peer that does the same, at the other end of the side socket. */
void move_data(struct ibv_context *context, int peer, bool is_server);
void connect_by_cm(const char *server, int peer);

void use_other_verbs(struct ibv_context *context);

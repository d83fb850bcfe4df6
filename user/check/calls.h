/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The beginning and end of each call: its handles, its trace, and what a refusal means. */
#pragma once

#include "check/tracked.h"

/* As the observer's members of these names. */
bool call_is_outer(void);
bool call_begin(struct call *call, struct _pthread_cleanup_buffer *cleanup);
void call_end(struct call *call, struct _pthread_cleanup_buffer *cleanup);
void call_refused(enum check_rule rule, int error, const char *reason);
void call_awaits_acks(const void *handle, unsigned int count);

void calls_forget(void);

/* Whether the present call is one that the library makes for another. */
bool call_is_nested(void);
/* Takes a provisional finding, which the end of the program's call withdraws. */
void call_withdraws_at_end(uint32_t finding);

/* The data path's pair. They do next to nothing unless there is a trace or a mistake. */
bool data_call_begin(struct call *call, const struct tracked *queue);
int data_call_end(struct call *call, int result);

/* Returns step's value, or refusal's if the queue has been destroyed. The rest is traced. */
#define DATA_CALL(name, queue, step, refusal, ...)     \
	VERB_NAMED(name);                              \
	DECLARE_CALL(name, TYPE_INTEGER, __VA_ARGS__); \
	return data_call_end(&call, data_call_begin(&call, queue) ? (step) : (refusal))

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A lane is inside its gate for each batch that may touch registered memory, and a thread that
 * takes memory away waits for those batches. It cannot take the lane's lock instead: it may be
 * within free(), whose lock a holder of that one may want.
 */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

struct span {
	uintptr_t start, end;
};

struct gate {
	uint32_t passes; /* odd while the lane is inside */
	bool closed; /* only while news of an unmapping is read */
	pid_t thread; /* that runs the batch */
	struct span reach; /* around all the memory that the batch has been given */

	/* Under the watches' lock. */
	struct gate *next;
	uint32_t halted_pass;

	/* The run of pages that the kernel last vouched for, which holds for one pass. */
	struct probed_run {
		uintptr_t start, end;
		uint32_t pass;
		bool writable;
	} probed;
};

/* For a signal handler that unmaps memory. It is set for longer than passes is odd. */
extern __thread struct gate *gate_entered __attribute__((tls_model("initial-exec")));
extern __thread pid_t gate_own_thread __attribute__((tls_model("initial-exec")));

static inline bool gate_is_open(const struct gate *gate)
{
	return !__atomic_load_n(&gate->closed, __ATOMIC_SEQ_CST);
}

static inline void gate_begin_batch(struct gate *gate)
{
	if (unlikely(!gate_own_thread))
		gate_own_thread = (pid_t)syscall(SYS_gettid);
	__atomic_store_n(&gate->thread, gate_own_thread, __ATOMIC_RELAXED);
	__atomic_store_n(&gate->reach.start, UINTPTR_MAX, __ATOMIC_RELAXED);
	__atomic_store_n(&gate->reach.end, 0, __ATOMIC_RELAXED);
}

/* False if it is closed, and then the caller must leave. */
static inline bool gate_step_in(struct gate *gate)
{
	gate_entered = gate;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	/* A full barrier: either the other thread sees this, or the batch sees its news. */
	__atomic_store_n(&gate->passes, gate->passes + 1, __ATOMIC_SEQ_CST);
	return gate_is_open(gate);
}

static inline void gate_leave(struct gate *gate)
{
	__atomic_store_n(&gate->passes, gate->passes + 1, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	gate_entered = NULL;
}

/* Returns whether the batch had been given no memory before. */
static inline bool gate_reach_for(struct gate *gate, uintptr_t start, size_t length)
{
	bool is_first = gate->reach.start >= gate->reach.end;

	__atomic_store_n(&gate->reach.start, MIN(gate->reach.start, start), __ATOMIC_RELAXED);
	__atomic_store_n(&gate->reach.end, MAX(gate->reach.end, start + length), __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return is_first;
}

/*
 * Before a wait for any thread that may itself wait for the gates. If a signal handler has
 * interrupted a batch, it leaves its gate and returns it, and otherwise NULL.
 */
struct gate *gate_step_out(void);

/*
 * Waits until the batch that is under way cannot touch the span, whose loss must have been
 * announced, or the gate closed. It gives up on a thread that a signal handler or a debugger has
 * halted, and otherwise only when the patience has run out. Returns the part that may still be
 * touched, or an empty span.
 */
struct span gate_await(struct gate *gate, struct span span, uint64_t patience);

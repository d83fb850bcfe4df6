/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A lane is inside its gate for each batch that may touch registered memory, and a thread that
 * takes memory away waits for those batches. It cannot take the lane's lock instead: it may be
 * within free(), whose lock a holder of that one may want.
 */
#pragma once

#include "base/clock.h"

struct gate {
	uint32_t passes; /* odd while the lane is inside */
	bool closed; /* only while news of an unmapping is read */
	struct gate *next;

	/* The run of pages that the kernel last vouched for, which holds for one pass. */
	struct probed_run {
		uintptr_t start, end;
		uint32_t pass;
		bool writable;
	} probed;
};

/* The gate that this thread is inside, for a signal handler that unmaps memory. */
extern __thread struct gate *gate_entered __attribute__((tls_model("initial-exec")));

static inline void gate_leave(struct gate *gate)
{
	gate_entered = NULL;
	__atomic_store_n(&gate->passes, gate->passes + 1, __ATOMIC_RELEASE);
}

static inline void gate_enter(struct gate *gate)
{
	for (;;) {
		/* A full barrier: either the other thread sees this, or the batch sees its news. */
		__atomic_store_n(&gate->passes, gate->passes + 1, __ATOMIC_SEQ_CST);
		gate_entered = gate;
		if (likely(!__atomic_load_n(&gate->closed, __ATOMIC_SEQ_CST)))
			return;
		gate_leave(gate);
		clock_sleep(10 * MICROSECOND);
	}
}

/* Returns once the batch that is under way has ended, or at the deadline. */
void gate_await(const struct gate *gate, uint64_t deadline);

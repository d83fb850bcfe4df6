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

/* For a signal handler that unmaps memory. It is set for longer than passes is odd. */
extern __thread struct gate *gate_entered __attribute__((tls_model("initial-exec")));

static inline void gate_leave(struct gate *gate)
{
	__atomic_store_n(&gate->passes, gate->passes + 1, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	gate_entered = NULL;
}

static inline void gate_enter(struct gate *gate)
{
	for (;;) {
		gate_entered = gate;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		/* A full barrier: either the other thread sees this, or the batch sees its news. */
		__atomic_store_n(&gate->passes, gate->passes + 1, __ATOMIC_SEQ_CST);
		if (likely(!__atomic_load_n(&gate->closed, __ATOMIC_SEQ_CST)))
			return;
		gate_leave(gate);
		clock_sleep(10 * MICROSECOND);
	}
}

/*
 * Around a wait for any thread that may itself wait for the gates. If a signal handler has
 * interrupted a batch, the first leaves its gate and returns it, and otherwise NULL.
 */
struct gate *gate_step_out(void);
void gate_step_back(struct gate *gate);

/* Returns once the batch that is under way has ended, or at the deadline. */
void gate_await(const struct gate *gate, uint64_t deadline);

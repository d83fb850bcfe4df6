/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/gate.h"

#include <errno.h>

__thread struct gate *gate_entered;

struct gate *gate_step_out(void)
{
	struct gate *gate = gate_entered;

	if (!gate || gate->passes % 2 == 0)
		return NULL;
	gate_leave(gate);
	return gate;
}

void gate_step_back(struct gate *gate)
{
	if (!gate)
		return;

	int saved = errno;

	gate_enter(gate);
	errno = saved;
}

void gate_await(const struct gate *gate, uint64_t deadline)
{
	uint32_t passes = __atomic_load_n(&gate->passes, __ATOMIC_SEQ_CST);

	/* It sleeps after a while, since the lane's thread may need this CPU. */
	for (unsigned int tries = 0;
	     passes % 2 && __atomic_load_n(&gate->passes, __ATOMIC_ACQUIRE) == passes; tries++) {
		if (tries < 4096)
			continue;
		if (deadline != NEVER && clock_now() > deadline)
			return;
		clock_sleep(10 * MICROSECOND);
	}
}

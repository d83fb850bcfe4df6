/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/gate.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/decimal.h"
#include "base/task.h"

/* Far longer than a store takes to be seen, which saves each packet a barrier. */
#define REACH_IS_SETTLED MILLISECOND
/* No batch sleeps or computes for so long. */
#define HALT (200 * MILLISECOND)

enum {
	SPINS = 4096
};

__thread struct gate *gate_entered;
__thread pid_t gate_own_thread;

static void forget_thread(void)
{
	gate_own_thread = 0;
}

__attribute__((constructor(101))) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_thread);
}

struct gate *gate_step_out(void)
{
	struct gate *gate = gate_entered;

	if (!gate || gate->passes % 2 == 0)
		return NULL;
	gate_leave(gate);
	return gate;
}

static bool awaits_cpu_or_disk(pid_t thread)
{
	char path[32] = "/proc/self/task/", name[TASK_NAME_SIZE];

	append_decimal(path, thread);

	char state = task_state(AT_FDCWD, path, name);

	return state == 'R' || state == 'D';
}

/* By the kernel's name for its clock, since a pthread_t is not safe once the thread has ended. */
static uint64_t cpu_time(pid_t thread)
{
	struct timespec time = { 0 };

	syscall(SYS_clock_gettime, (clockid_t)(~(unsigned int)thread << 3 | 6), &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

struct observation {
	uint64_t first_cpu_time;
	uint64_t asleep; /* in a row */
};

/* A thread that is merely kept from running will end its batch, so no clock on the wall counts. */
static bool is_halted(pid_t thread, struct observation *seen)
{
	uint64_t used = cpu_time(thread);

	seen->first_cpu_time = MIN(seen->first_cpu_time, used);
	seen->asleep = awaits_cpu_or_disk(thread) ? 0 : seen->asleep + MILLISECOND;
	return seen->asleep >= HALT || used - seen->first_cpu_time >= HALT;
}

static bool is_in_pass(const struct gate *gate, uint32_t pass)
{
	return pass % 2 && __atomic_load_n(&gate->passes, __ATOMIC_ACQUIRE) == pass;
}

struct span gate_await(struct gate *gate, struct span span, uint64_t patience)
{
	uint32_t pass = __atomic_load_n(&gate->passes, __ATOMIC_SEQ_CST);

	for (int spins = 0; spins < SPINS; spins++)
		if (!is_in_pass(gate, pass))
			return (struct span){ 0 };

	struct stopwatch waiting = stopwatch_start();
	struct observation seen = { .first_cpu_time = NEVER };

	/* It sleeps, since the lane's thread may need this CPU. */
	while (is_in_pass(gate, pass) && stopwatch_read(&waiting) < REACH_IS_SETTLED)
		clock_sleep(10 * MICROSECOND);
	for (; is_in_pass(gate, pass); clock_sleep(MILLISECOND)) {
		struct span left = {
			MAX(span.start, __atomic_load_n(&gate->reach.start, __ATOMIC_SEQ_CST)),
			MIN(span.end, __atomic_load_n(&gate->reach.end, __ATOMIC_SEQ_CST))
		};

		if (left.start >= left.end)
			break;
		if (gate->halted_pass != pass &&
		    is_halted(__atomic_load_n(&gate->thread, __ATOMIC_RELAXED), &seen))
			gate->halted_pass = pass;
		if (gate->halted_pass == pass || stopwatch_read(&waiting) > patience)
			return left;
	}
	return (struct span){ 0 };
}

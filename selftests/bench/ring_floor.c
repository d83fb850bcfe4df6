/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The floor under the memory link: two processes and a ring each way, with the copy in and the copy
 * out, and no transport. The parent runs on CPU 0 and the child on CPU 1.
 *
 *   ring_floor bandwidth|latency PAYLOAD    prints Gb/s, or microseconds one way
 */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "xroce/directory.h"

enum {
	LINE = 64,
	BUFFER_SIZE = 64 << 10,
};

struct ring {
	_Alignas(128) atomic_ulong written;
	_Alignas(128) atomic_ulong read;
	_Alignas(128) uint8_t bytes[XROCE_RING_SIZE];
};

/* One end's view of a ring. It counts packets. */
struct end {
	struct ring *ring;
	unsigned long own, others;
	_Alignas(4096) uint8_t buffer[BUFFER_SIZE];
	size_t in_ring, in_buffer;
};

static struct end in, out;
static size_t payload, slot_size, slots;

static void advance(struct end *end, atomic_ulong *count)
{
	end->in_ring = end->in_ring + 1 == slots ? 0 : end->in_ring + 1;
	end->in_buffer = end->in_buffer + 2 * payload > BUFFER_SIZE ? 0 : end->in_buffer + payload;
	atomic_store_explicit(count, ++end->own, memory_order_release);
}

static void put(void)
{
	while (out.own - out.others == slots)
		out.others = out.ring->read;
	memcpy(out.ring->bytes + out.in_ring * slot_size + LINE, out.buffer + out.in_buffer,
	       payload);
	advance(&out, &out.ring->written);
}

static void get(void)
{
	while (in.own == in.others)
		in.others = in.ring->written;
	memcpy(in.buffer + in.in_buffer, in.ring->bytes + in.in_ring * slot_size + LINE, payload);
	advance(&in, &in.ring->read);
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);
}

/* Returns nanoseconds a packet, or a round trip. */
static double run_for(uint64_t duration, bool asks)
{
	uint64_t start = clock_now(), count = 0;

	while (clock_now() - start < duration) {
		for (int i = 0; i < 256; i++, count++) {
			if (asks)
				put();
			get();
		}
	}
	return (double)(clock_now() - start) / (double)count;
}

int main(int argc, char **argv)
{
	payload = argc == 3 ? strtoul(argv[2], NULL, 0) : 0;
	if (!payload || payload > XROCE_MAX_MTU)
		errx(2, "usage: ring_floor bandwidth|latency PAYLOAD");

	bool asks = !strcmp(argv[1], "latency");
	struct ring *rings = mmap(NULL, 2 * sizeof(*rings), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	pid_t child = rings == MAP_FAILED ? -1 : fork();

	if (child < 0)
		err(1, "cannot start");
	slot_size = LINE + roundup(payload, LINE);
	slots = XROCE_RING_SIZE / slot_size;
	in.ring = &rings[!child];
	out.ring = &rings[!!child];
	memset(out.buffer, 1, sizeof(out.buffer));
	pin(!child);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;; put())
			if (asks)
				get();
	}
	run_for(SECOND / 10, asks);

	double time = run_for(SECOND / 2, asks);

	kill(child, SIGKILL);
	printf("%.3f\n", asks ? time / 2000 : (double)payload * 8 / time);
	return 0;
}

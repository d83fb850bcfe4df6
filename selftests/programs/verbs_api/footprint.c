/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory that objects take. */
#include <ctype.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

enum {
	QPS = 1024
};

struct footprint {
	long allocated, resident;
};

static long allocated_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (long)(heap.uordblks + heap.hblkhd);
}

/* Of the heap, the pools and the counters that the daemon reads. The port's rings are no QP's. */
static long resident_bytes(void)
{
	FILE *file = made(fopen("/proc/self/smaps", "re"));
	const char *field = "";
	char line[512];
	long bytes = 0;

	malloc_trim(0);
	while (fgets(line, sizeof(line), file))
		if (!isupper(*line))
			field = strstr(line, "xroce-stats") || strstr(line, "xroce-directory")
					? "Rss:"
					: "Anonymous:";
		else if (!strncmp(line, field, strlen(field)))
			bytes += strtol(line + strlen(field), NULL, 10) << 10;
	fclose(file);
	return bytes;
}

/* What each of many QPs adds, once it has carried a message. */
static struct footprint add_idle_qps(uint32_t depth)
{
	struct footprint before = { allocated_bytes(), resident_bytes() };

	for (int i = 0; i < QPS; i += 2) {
		struct ibv_qp_init_attr a = qp_settings(&the.a, IBV_QPT_RC);
		struct ibv_qp_init_attr b = qp_settings(&the.b, IBV_QPT_RC);

		a.cap = b.cap = (struct ibv_qp_cap){ depth, depth, 1, 1, 0 };
		the.a.qp = made(ibv_create_qp(the.pd, &a));
		the.b.qp = made(ibv_create_qp(the.pd, &b));
		connect_pair_with(path_to(&the.b));
		expect_traffic();
	}
	return (struct footprint){ (allocated_bytes() - before.allocated) / QPS,
				   (resident_bytes() - before.resident) / QPS };
}

TEST(an_idle_qp_takes_at_most_2_kib_beyond_its_queues)
{
	/* The first ones also pay for the port and the thread. */
	add_idle_qps(1);

	struct footprint one = add_idle_qps(1), two = add_idle_qps(2);
	long queues = two.allocated - one.allocated;

	assert_in_range(queues, 1, 512);
	assert_in_range(one.allocated - queues, 1, 2048);
	assert_in_range(one.resident - queues, 1, 2048);
}

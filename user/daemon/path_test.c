/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/path_test.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/cm/qp1.h"
#include "daemon/core/loop.h"
#include "daemon/device.h"
#include "daemon/own_link.h"
#include "daemon/resolve.h"

#define ROUND_GAP (2 * MILLISECOND)
#define PATIENCE SECOND
/* Once the last round is being answered, what is still missing is late by no more than this. */
#define STRAGGLING (50 * MILLISECOND)

enum {
	/* gve has dropped GSO buffers whose segments are below 88 bytes. */
	SMALL_PAYLOAD = ECHO_HEADER_SIZE,
	WHOLE_GROUP = (1 << XROCE_TEST_GROUP) - 1
};

union echo_id {
	struct {
		uint32_t test;
		uint8_t size, round, with_gso, nth;
	};
	uint64_t word;
};

/* A stage sends the sizes from first_size on. Only xroce is sure to bear those of the second. */
static struct test {
	path_test_done *done; /* NULL while none runs */
	void *context;
	enum path_test_extent extent;
	struct xroce_route route;
	uint32_t number, first_size, round;
	uint8_t answered[XROCE_TEST_SIZES][2][XROCE_TEST_ROUNDS]; /* a bit for each packet */
	struct xroce_path_test result;
} test;

static struct loop_source timer;

static void step(struct loop_source *source);

static void send_group(uint8_t size, bool with_gso)
{
	for (unsigned int nth = 0; nth < XROCE_TEST_GROUP; nth++) {
		union echo_id id = { { test.number, size, test.round, with_gso, nth } };

		cm_qp1_send_echo(&test.route, &(struct echo){ .id = id.word },
				 test.result.sizes[size].payload);
		if (!with_gso || nth == XROCE_TEST_GROUP - 1)
			cm_qp1_flush();
	}
}

static void send_round(void)
{
	own_link_configure(true);
	for (uint32_t size = test.first_size; size < test.result.size_count; size++) {
		send_group(size, true);
		send_group(size, false);
	}
	own_link_configure(false);
	test.round++;
	loop_on_deadline(&timer,
			 clock_now() + (test.round < XROCE_TEST_ROUNDS ? ROUND_GAP : PATIENCE),
			 step);
}

static void start_second_stage(void)
{
	struct xroce_path_test *result = &test.result;

	test.first_size = result->size_count;
	test.round = 0;
	result->sizes[result->size_count++].payload = SMALL_PAYLOAD;
	for (uint32_t payload = 2 * ECHO_MAD_SIZE; payload <= device.mtu; payload *= 2)
		result->sizes[result->size_count++].payload = payload;
	send_round();
}

static bool needs_second_stage(void)
{
	return !test.first_size && test.result.peer_is_xroce &&
	       (test.extent == EVERY_SIZE || !xroce_only_gso_fails(test.result.sizes));
}

static void finish(void)
{
	path_test_done *done = test.done;

	test.done = NULL;
	done(test.context, device.removed ? NULL : &test.result);
}

static void step(__attribute__((unused)) struct loop_source *source)
{
	if (!device.removed && test.round < XROCE_TEST_ROUNDS)
		send_round();
	else if (!device.removed && needs_second_stage())
		start_second_stage();
	else
		finish();
}

void path_test_take_answer(const struct echo *echo)
{
	union echo_id id = { .word = echo->id };

	if (!test.done || id.test != test.number || id.size >= test.result.size_count ||
	    id.round >= XROCE_TEST_ROUNDS || id.with_gso > 1 || id.nth >= XROCE_TEST_GROUP)
		return;

	struct xroce_test_size *size = &test.result.sizes[id.size];
	struct xroce_test_tally *tally = id.with_gso ? &size->gso_buffers : &size->singles;
	uint8_t *answered = &test.answered[id.size][id.with_gso][id.round];

	if (*answered >> id.nth & 1)
		return;
	*answered |= 1 << id.nth;
	tally->packets++;
	tally->whole_groups += *answered == WHOLE_GROUP;
	test.result.peer_is_xroce = !echo->refused;
	if (test.round == XROCE_TEST_ROUNDS && id.round == XROCE_TEST_ROUNDS - 1 &&
	    id.size >= test.first_size)
		loop_on_deadline(&timer, clock_now() + STRAGGLING, step);
}

int path_test_start(const struct xroce_device_info *info, uint32_t sgid_index, const uint8_t *dgid,
		    enum path_test_extent extent, path_test_done *done, void *context)
{
	struct xroce_route route;

	if (test.done)
		return EAGAIN;

	int error = gid_is_multicast(dgid) ? EINVAL : resolve_route(info, sgid_index, dgid, &route);

	if (error)
		return error;
	test = (struct test){ .done = done,
			      .context = context,
			      .extent = extent,
			      .route = route,
			      .number = arc4random(),
			      .result = { .size_count = 1, .sizes[0].payload = ECHO_MAD_SIZE } };
	send_round();
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A completion queue against a plain array, under random pushes, polls, purges and resizes. */
#include "transport/cq.h"

#include "unit/support/seeded.h"
#include "unit/support/unit.h"

enum {
	SOURCES = 5, /* the last stands for none */
	LARGEST = 24
};

struct trial {
	struct engine engine;
	struct cq cq;
	struct cq_source sources[SOURCES];
	struct ibv_wc expected[LARGEST];
	uint32_t count;
};

static void forget(struct trial *trial, uint32_t index)
{
	for (trial->count--; index < trial->count; index++)
		trial->expected[index] = trial->expected[index + 1];
}

static void push(struct trial *trial, uint32_t source, uint64_t id)
{
	struct ibv_wc wc = { .wr_id = id, .qp_num = source };

	if (trial->count == trial->cq.capacity)
		forget(trial, 0);
	trial->expected[trial->count++] = wc;
	assert_true(cq_push(&trial->cq, &wc, false,
			    source < SOURCES - 1 ? &trial->sources[source] : NULL));
}

static void pop(struct trial *trial)
{
	const struct completion *completion = cq_pop(&trial->cq);

	assert_int_equal(!completion, !trial->count);
	if (!completion)
		return;
	assert_int_equal(completion->wc.wr_id, trial->expected[0].wr_id);
	forget(trial, 0);
}

static void purge(struct trial *trial, uint32_t source)
{
	uint32_t before = trial->count;

	for (uint32_t i = trial->count; i--;)
		if (trial->expected[i].qp_num == source)
			forget(trial, i);
	assert_int_equal(trial->sources[source].unpolled, before - trial->count);
	cq_purge(&trial->cq, &trial->sources[source]);
}

static void resize(struct trial *trial, uint32_t capacity)
{
	assert_int_equal(cq_resize(&trial->cq, capacity), capacity < trial->count ? EINVAL : 0);
}

static void what_is_not_purged_comes_out_in_order(NO_STATE)
{
	struct trial trial = { 0 };
	uint64_t seed = 1;

	assert_int_equal(cq_init(&trial.cq, &trial.engine, LARGEST), 0);
	trial.cq.ignore_overrun = true;
	for (uint64_t step = 0; step < 200000; step++) {
		uint32_t choice = seeded_below(&seed, 100);

		if (choice < 60)
			push(&trial, seeded_below(&seed, SOURCES), step);
		else if (choice < 88)
			pop(&trial);
		else if (choice < 98)
			purge(&trial, seeded_below(&seed, SOURCES - 1));
		else
			resize(&trial, 1 + seeded_below(&seed, LARGEST));
		assert_int_equal(trial.cq.count, trial.count);
	}
	cq_free(&trial.cq);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_not_purged_comes_out_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

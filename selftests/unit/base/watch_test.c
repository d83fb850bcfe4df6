/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* News of a raw call comes while a batch is under way that has touched no memory yet. */
#include "base/watch.h"

#include <pthread.h>
#include <semaphore.h>

#include "unit/support/unit.h"

static char memory[8];
static struct watch *watch;
static struct gate gate;

static int make_watch(NO_STATE)
{
	watch = watch_create((uintptr_t)memory, sizeof(memory), false);
	return !watch || watch_add_gate(&gate);
}

static int destroy_watch(NO_STATE)
{
	watch_remove_gate(&gate);
	watch_destroy(watch);
	return 0;
}

static enum loss end_batch_at_the_memory(void)
{
	enum loss loss = LOSS_NONE;

	watch_reach_for((uintptr_t)memory, sizeof(memory));
	if (watch_needs_check(watch))
		loss = watch_check(watch, (uintptr_t)memory, sizeof(memory), true);
	gate_leave(&gate);
	return loss;
}

static void lose_the_memory(__attribute__((unused)) const struct uffd_msg *event)
{
	watch_lose(LOSS_RAW_UNMAP, (uintptr_t)memory, sizeof(memory));
}

/* Reading the event lets the call return, and the reader may then lose its CPU. */
static void read_slowly(void *returned)
{
	sem_post(returned);
	clock_sleep(100 * MILLISECOND);
	lose_the_memory(NULL);
}

static void *run_reader(void *returned)
{
	watch_hold_lanes(NEVER, read_slowly, returned);
	return NULL;
}

static void batch_waits_for_news_that_is_being_read(NO_STATE)
{
	pthread_t reader;
	sem_t returned;

	assert_int_equal(sem_init(&returned, 0, 0), 0);
	watch_enter_gate(&gate);
	assert_int_equal(pthread_create(&reader, NULL, run_reader, &returned), 0);
	assert_int_equal(sem_wait(&returned), 0);

	enum loss loss = end_batch_at_the_memory();

	assert_int_equal(pthread_join(reader, NULL), 0);
	assert_int_equal(loss, LOSS_RAW_UNMAP);
}

static void batch_takes_news_that_the_daemon_has_read(NO_STATE)
{
	static struct xroce_unmap_backlog backlog;

	watch_follow_backlog(&backlog, lose_the_memory);
	watch_enter_gate(&gate);
	backlog.written += XROCE_BACKLOG_STEP;
	assert_int_equal(end_batch_at_the_memory(), LOSS_RAW_UNMAP);
}

static void backlog_that_was_emptied_while_it_was_taken_has_no_news(NO_STATE)
{
	static struct xroce_unmap_backlog backlog = { .taken = XROCE_BACKLOG_STEP };

	watch_follow_backlog(&backlog, lose_the_memory);
	watch_enter_gate(&gate);
	assert_int_equal(end_batch_at_the_memory(), LOSS_NONE);
	assert_false(watch_has_backlog());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(batch_waits_for_news_that_is_being_read, make_watch,
						destroy_watch),
		cmocka_unit_test_setup_teardown(batch_takes_news_that_the_daemon_has_read,
						make_watch, destroy_watch),
		cmocka_unit_test_setup_teardown(
			backlog_that_was_emptied_while_it_was_taken_has_no_news, make_watch,
			destroy_watch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

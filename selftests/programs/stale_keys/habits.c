/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What watching memory must not get in the way of. */
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/mappings.h"
#include "stale_keys.h"

static bool count_mapping(const struct mapping *mapping, void *count)
{
	(void)mapping;
	return ++*(size_t *)count;
}

static size_t mapping_count(void)
{
	size_t count = 0;

	mappings_walk(0, count_mapping, &count);
	return count;
}

/* A process may have only so many mappings. */
static void register_every_other_page(void)
{
	static struct ibv_mr *mrs[1000];
	uint8_t *bytes = map_anywhere(2 * ARRAY_SIZE(mrs) * PAGE);
	size_t before = mapping_count();

	story = __func__;
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++)
		mrs[i] = made(ibv_reg_mr(pd, bytes + 2 * i * PAGE, PAGE, FULL_ACCESS));
	require(mapping_count() < before + 10);
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++)
		done(ibv_dereg_mr(mrs[i]));
}

/* These would merge into one mapping, but not once a userfaultfd has come between them. */
void run_many_mappings(void)
{
	enum {
		USUAL_LIMIT = 65530,
		COUNT = 45000
	};

	story = __func__;
	for (size_t i = 0; i < COUNT; i++)
		done(ibv_dereg_mr(made(ibv_reg_mr(pd, map_anywhere(PAGE), PAGE, FULL_ACCESS))));
	require(mapping_count() < USUAL_LIMIT * 2 / 3);
}

static void map_and_unmap(int signal_number)
{
	(void)signal_number;
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): as garbage collectors do */
	munmap(map_anywhere(PAGE), PAGE);
}

/* Each thread soon gets the addresses that another has just given up, and its key must work. */
static void *churn(void *on_demand)
{
	struct connection connection = connection_open();
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	for (int round = 0; round < 300; round++) {
		uint8_t *bytes = map_anywhere(MESSAGE);
		struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, MESSAGE, FULL_ACCESS));
		uint32_t key = round % 2 ? mr->rkey : ((struct ibv_mr *)on_demand)->rkey;

		post(connection, IBV_WR_RDMA_WRITE, (struct place){ bytes, key }, 64, false);
		require(next_status(connection) == IBV_WC_SUCCESS);
		require(is_all(bytes, SENT, 64));
		require(!munmap(bytes, MESSAGE));
		done(ibv_dereg_mr(mr));
	}
	connection_close(connection);
	return NULL;
}

static void reuse_addresses_among_threads_signals_and_forks(void)
{
	struct ibv_mr *all =
		made(ibv_reg_mr(pd, NULL, SIZE_MAX, FULL_ACCESS | IBV_ACCESS_ON_DEMAND));
	pthread_t threads[3];
	int status;

	story = __func__;
	signal(SIGALRM, map_and_unmap);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 2000 }, { 0, 2000 } }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		done(pthread_create(&threads[i], NULL, churn, all));
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();

		if (!child)
			_exit(munmap(map_anywhere(PAGE), PAGE));
		require(waitpid(child, &status, 0) == child && !status);
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		done(pthread_join(threads[i], NULL));
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	done(ibv_dereg_mr(all));
}

enum {
	PAGES_TO_UNMAP = 300,
	RAW_ONE_IN = 100
};

static uint8_t *doomed;
static volatile sig_atomic_t unmapped;

static void unmap_the_next_page(int signal_number)
{
	/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): as a handler that calls exit() does */
	uint8_t *page = doomed + unmapped * PAGE;

	(void)signal_number;
	if (unmapped == PAGES_TO_UNMAP)
		return;
	if (++unmapped % RAW_ONE_IN)
		munmap(page, PAGE);
	else
		raw_call(SYS_munmap, (long)page, (long)PAGE, 0, 0, 0);
	/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */
}

/* Half of the pages are registered, and the others only share their mapping. */
static void unmap_in_a_handler_that_interrupts_a_batch(void)
{
	struct connection connection = connection_open();
	struct ibv_mr *target = made(ibv_reg_mr(pd, map_anywhere(MESSAGE), MESSAGE, FULL_ACCESS));

	story = __func__;
	doomed = map_anywhere(PAGES_TO_UNMAP * PAGE);

	struct ibv_mr *mr = made(ibv_reg_mr(pd, doomed, PAGES_TO_UNMAP / 2 * PAGE, FULL_ACCESS));

	signal(SIGALRM, unmap_the_next_page);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	while (unmapped < PAGES_TO_UNMAP) {
		post(connection, IBV_WR_RDMA_WRITE, (struct place){ target->addr, target->rkey },
		     MESSAGE, false);
		require(next_status(connection) == IBV_WC_SUCCESS);
	}
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	connection_close(connection);
	expect_lost((struct place){ doomed, mr->rkey });
	done(ibv_dereg_mr(mr));
	done(ibv_dereg_mr(target));
}

/* Such a child runs no fork handler, and so keeps every descriptor. */
static void unmap_after_closing_while_a_clone_lives(void)
{
	uint8_t *page = map_anywhere(PAGE);

	story = __func__;
	made(ibv_reg_mr(pd, page, PAGE, FULL_ACCESS));

	pid_t child = (pid_t)raw_call(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(pause());
	done(ibv_close_device(pd->context));
	require(!munmap(page, PAGE));
	require(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	requests_start();
}

void run_habits(void)
{
	register_every_other_page();
	reuse_addresses_among_threads_signals_and_forks();
	unmap_in_a_handler_that_interrupts_a_batch();
	unmap_after_closing_while_a_clone_lives();
}

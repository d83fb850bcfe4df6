/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process is stopped again and again while it gives memory back, and each stop must complete. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "stale_keys.h"

enum {
	STOPS = 100,
	BREAKPOINTS = 60,
	FEW_DESCRIPTORS = 64,
	BLOCK = 100000
};

/* Shared with the process that stops this one. */
static struct progress {
	atomic_uint rounds;
	atomic_bool ends;
} * progress;

static void trim_the_heap(void)
{
	static struct ibv_mr *mr;
	void *volatile blocks[4];

	if (!mr)
		mr = made(ibv_reg_mr(pd, made(malloc(PAGE)), PAGE, FULL_ACCESS));
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = made(malloc(BLOCK));
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		free(blocks[i]);
}

static void unmap_registered_pages(void)
{
	struct ibv_mr *mr = made(ibv_reg_mr(pd, map_anywhere(2 * PAGE), 2 * PAGE, FULL_ACCESS));

	require(!madvise(mr->addr, PAGE, MADV_DONTNEED) && !munmap(mr->addr, 2 * PAGE));
	done(ibv_dereg_mr(mr));
}

static void give_back_by_the_library(void)
{
	trim_the_heap();
	unmap_registered_pages();
}

/* A key must die whoever reads the news, and the next at its address must not. */
static void replace_by_raw_calls(void)
{
	enum {
		PAGES = 16
	};
	static uint8_t *bytes;
	static struct connection connection;
	struct ibv_mr *mr;

	if (!bytes) {
		bytes = map_anywhere(PAGES * PAGE);
		connection = connection_open();
	}
	mr = made(ibv_reg_mr(pd, bytes, PAGES * PAGE, FULL_ACCESS));
	post(connection, IBV_WR_RDMA_WRITE, (struct place){ bytes, mr->rkey }, 8, false);
	require(next_status(connection) == IBV_WC_SUCCESS);
	for (size_t i = 0; i < PAGES; i++)
		require(raw_call(SYS_mmap, (long)(bytes + i * PAGE), (long)PAGE,
				 PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
				 -1) > 0);
	for (size_t i = 0; i < PAGES; i++) {
		post(connection, IBV_WR_RDMA_WRITE, (struct place){ bytes + i * PAGE, mr->rkey }, 8,
		     false);
		require(next_status(connection) == IBV_WC_REM_ACCESS_ERR && !bytes[i * PAGE]);
		connection_reset(connection);
	}
	done(ibv_dereg_mr(mr));
}

static void *repeat(void *round)
{
	for (; !progress->ends; progress->rounds++)
		((void (*)(void))round)();
	return NULL;
}

static pthread_t start_repeating(void (*round)(void))
{
	pthread_t thread;

	done(pthread_create(&thread, NULL, repeat, round));
	return thread;
}

static void share_progress(void)
{
	progress = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	require(progress != MAP_FAILED);
}

static void await_stop(pid_t child)
{
	int status = 0;

	for (int tries = 0; !waitpid(child, &status, WUNTRACED | WNOHANG); tries++) {
		if (tries == 50000) {
			kill(child, SIGKILL);
			errx(1, "%s: a stop never completed", story);
		}
		usleep(200);
	}
	require(WIFSTOPPED(status));
}

/* Two are enough for the userfaultfd, but not for handing it to the daemon. */
static void start_short_of_descriptors(void)
{
	int fillers[FEW_DESCRIPTORS], count = 0;
	struct rlimit usual;

	pd = made(ibv_alloc_pd(open_device(NULL)));
	/* The first QP wakes the control thread, which would hand it over too. */
	connection_open();
	require(!getrlimit(RLIMIT_NOFILE, &usual));
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FEW_DESCRIPTORS, usual.rlim_max }));
	while ((fillers[count] = dup(STDERR_FILENO)) >= 0)
		count++;
	require(count > 2 && !close(fillers[--count]) && !close(fillers[--count]));
	made(ibv_reg_mr(pd, map_anywhere(PAGE), PAGE, FULL_ACCESS));
	require(!setrlimit(RLIMIT_NOFILE, &usual));
}

static void stop_while_repeating(void (*start)(void), void (*round)(void))
{
	int status;

	share_progress();

	pid_t child = fork();

	if (!child) {
		start();
		done(pthread_join(start_repeating(round), NULL));
		_exit(ibv_close_device(pd->context));
	}
	for (int i = 0; i < STOPS; i++) {
		for (unsigned int before = progress->rounds; progress->rounds == before;
		     usleep(random() % 500))
			require(!waitpid(child, &status, WNOHANG));
		require(!kill(child, SIGSTOP));
		await_stop(child);
		require(!kill(child, SIGCONT));
	}
	progress->ends = true;
	require(waitpid(child, &status, 0) == child && !status);
}

void run_stops(void)
{
	story = "stops while the C library gives memory back";
	stop_while_repeating(requests_start, give_back_by_the_library);
}

void run_stops_after_a_shortage(void)
{
	story = "stops after a shortage of descriptors";
	stop_while_repeating(start_short_of_descriptors, give_back_by_the_library);
}

void run_raw_stops(void)
{
	story = "stops during raw calls";
	stop_while_repeating(requests_start, replace_by_raw_calls);
}

/* For a test that stops it from outside. */
void run_churn(void)
{
	story = "churn";
	share_progress();
	give_back_by_the_library();
	warnx("ready");
	repeat(give_back_by_the_library);
}

/* For a debugger. */
static __attribute__((noinline)) void await_next_round(void)
{
	for (unsigned int before = progress->rounds; progress->rounds == before;)
		usleep(100);
}

void run_breakpoints(void)
{
	story = "breakpoints";
	share_progress();

	pthread_t thread = start_repeating(give_back_by_the_library);

	for (int i = 0; i < BREAKPOINTS; i++)
		await_next_round();
	progress->ends = true;
	done(pthread_join(thread, NULL));
}

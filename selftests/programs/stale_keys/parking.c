/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A signal handler parks a thread within a batch, as a collector does, while memory is unmapped. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "stale_keys.h"

enum {
	MOST_ROUNDS = 2000,
	CATCHES = 2
};

static struct stream {
	struct connection connection;
	struct ibv_mr *mr;
	atomic_uint writes;
	atomic_bool ends, parked;
	enum ibv_wc_status status;
	pthread_t thread;
} stream;

static sem_t release;
static bool spins;

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): as garbage collectors do */
static void park(int signal_number)
{
	int saved = errno;

	(void)signal_number;
	stream.parked = true;
	while (spins ? sem_trywait(&release) : sem_wait(&release))
		;
	stream.parked = false;
	errno = saved;
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

static void *write_on(void *unused)
{
	struct place place = { stream.mr->addr, stream.mr->rkey };
	sigset_t parking;

	sigemptyset(&parking);
	sigaddset(&parking, SIGUSR1);
	pthread_sigmask(SIG_UNBLOCK, &parking, NULL);
	for (; !stream.status && !stream.ends; stream.writes++) {
		post(stream.connection, IBV_WR_RDMA_WRITE, place, MESSAGE, false);
		stream.status = next_status(stream.connection);
	}
	/* It must be there to take the signal. */
	while (!stream.ends)
		usleep(100);
	return unused;
}

static void start_and_park(void)
{
	stream =
		(struct stream){ connection_open(), .mr = made(ibv_reg_mr(pd, map_anywhere(MESSAGE),
									  MESSAGE, FULL_ACCESS)) };
	done(pthread_create(&stream.thread, NULL, write_on, NULL));
	while (stream.writes < 4)
		usleep(50);
	done(pthread_kill(stream.thread, SIGUSR1));
	while (!stream.parked)
		usleep(50);
}

static void resume_and_end(void)
{
	stream.ends = true;
	require(!sem_post(&release));
	done(pthread_join(stream.thread, NULL));
	connection_close(stream.connection);
	done(ibv_dereg_mr(stream.mr));
}

static void unmap_other_memory(void)
{
	uint8_t *pages = map_anywhere(2 * PAGE);
	struct ibv_mr *mr = made(ibv_reg_mr(pd, pages, 2 * PAGE, FULL_ACCESS));

	start_and_park();
	require(!munmap(pages, PAGE));
	require(!raw_call(SYS_munmap, (long)(pages + PAGE), (long)PAGE, 0, 0, 0));
	resume_and_end();
	require(stream.status == IBV_WC_SUCCESS);
	expect_unreadable((struct place){ pages, mr->rkey });
	done(ibv_dereg_mr(mr));
}

/* Returns whether the thread was caught within a batch, which keeps the pages that it was given. */
static bool unmap_the_target(void)
{
	bool is_new[MESSAGE / 4096] = { 0 }, caught = false;

	start_and_park();

	uint8_t *bytes = stream.mr->addr;

	require(!munmap(bytes, MESSAGE));
	for (size_t i = 0; i < MESSAGE / PAGE; i++) {
		is_new[i] = mmap(bytes + i * PAGE, PAGE, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
				 0) != MAP_FAILED;
		caught |= !is_new[i];
	}
	resume_and_end();
	for (size_t i = 0; i < MESSAGE / PAGE; i++)
		require(!is_new[i] || is_all(bytes + i * PAGE, 0, PAGE));
	return caught;
}

void run_parking(void)
{
	signal(SIGUSR1, park);
	require(!sem_init(&release, 0, 0));
	for (int way = 0; way < 2; way++) {
		spins = way;
		story = spins ? "a parked thread that spins" : "a parked thread that sleeps";
		for (int round = 0, catches = 0; catches < CATCHES; round++) {
			require(round < MOST_ROUNDS);
			catches += unmap_the_target();
		}
		unmap_other_memory();
		unmap_other_memory();
	}
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One thread takes memory away while another keeps WRITEs flowing into it. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "stale_keys.h"

#define OVER (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)

enum {
	ROUNDS = 60
};

struct race {
	struct connection connection;
	struct ibv_mr *mr;
	atomic_uint writes;
	atomic_bool ends;
	enum ibv_wc_status status;
};

static void *stream(void *argument)
{
	struct race *race = argument;
	struct place place = { race->mr->addr, race->mr->rkey };

	for (int i = 1; i < QUEUE_DEPTH; i++)
		post(race->connection, IBV_WR_RDMA_WRITE, place, MESSAGE, false);
	for (; !race->status && !race->ends; race->writes++) {
		post(race->connection, IBV_WR_RDMA_WRITE, place, MESSAGE, false);
		race->status = next_status(race->connection);
	}
	return NULL;
}

/* Returns how the stream ended: by itself, or if the memory survives, some WRITEs later. */
static enum ibv_wc_status race_against(void (*act)(uint8_t *bytes), uint8_t *bytes, int more_access,
				       bool survives)
{
	struct race race = { connection_open(), .mr = made(ibv_reg_mr(pd, bytes, MESSAGE,
								      FULL_ACCESS | more_access)) };
	pthread_t thread;

	claim_faults();
	done(pthread_create(&thread, NULL, stream, &race));
	while (!race.writes)
		usleep(10);
	usleep(random() % 300);
	act(bytes);
	race.ends = survives;
	done(pthread_join(thread, NULL));
	connection_close(race.connection);
	done(ibv_dereg_mr(race.mr));
	return race.status;
}

static void unmap_and_map(uint8_t *bytes)
{
	require(!munmap(bytes, MESSAGE));
	require(mmap(bytes, MESSAGE, PROT_READ | PROT_WRITE, OVER, -1, 0) == bytes);
}

static void map_over(uint8_t *bytes)
{
	require(mmap(bytes, MESSAGE, PROT_READ | PROT_WRITE, OVER, -1, 0) == bytes);
}

static void unmap(uint8_t *bytes)
{
	require(!munmap(bytes, MESSAGE));
}

/* What the call leaves may be touched until it returns. */
static void raw_map_over(uint8_t *bytes)
{
	require(raw_call(SYS_mmap, (long)bytes, MESSAGE, PROT_READ | PROT_WRITE, OVER, -1) ==
		(long)bytes);
	memset(bytes, 0, MESSAGE);
}

static void grow_in_place(uint8_t *bytes)
{
	for (int i = 0; i < 20; i++) {
		require(mremap(bytes, 2UL * MESSAGE, MESSAGE, MREMAP_MAYMOVE) == bytes);
		require(mremap(bytes, MESSAGE, 2UL * MESSAGE, MREMAP_MAYMOVE) == bytes);
	}
}

static void expect_new_memory_untouched(void (*replace)(uint8_t *bytes))
{
	uint8_t *bytes = map_anywhere(MESSAGE);

	for (int round = 0; round < ROUNDS; round++) {
		require(race_against(replace, bytes, 0, false) == IBV_WC_REM_ACCESS_ERR);
		require(is_all(bytes, 0, MESSAGE));
	}
}

void run_races(void)
{
	story = "unmapping in a race";
	expect_new_memory_untouched(unmap_and_map);
	story = "mapping over in a race";
	expect_new_memory_untouched(map_over);
	story = "a hole in a race";
	for (int round = 0; round < ROUNDS; round++)
		require(race_against(unmap, map_anywhere(MESSAGE),
				     round % 2 ? IBV_ACCESS_ON_DEMAND : 0,
				     false) == IBV_WC_REM_ACCESS_ERR);
	story = "a race that takes nothing";
	for (int round = 0; round < ROUNDS / 4; round++) {
		require(!race_against(grow_in_place, map_anywhere(2UL * MESSAGE), 0, true));
		require(!race_against(map_over, map_anywhere(MESSAGE), IBV_ACCESS_ON_DEMAND, true));
	}
}

void run_raw_races(void)
{
	story = "a raw system call in a race";
	expect_new_memory_untouched(raw_map_over);
}

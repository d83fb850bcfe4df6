/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/standby.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/core/loop.h"
#include "daemon/lifetime.h"
#include "daemon/socket/succession.h"
#include "daemon/state.h"
#include "daemon/store.h"
#include "host/confinement.h"

/* How long a standby of a higher rank has to take the lock. */
#define HEAD_START (300 * MILLISECOND)
/* Longer than the other daemon waits for a lull. */
#define TAKEOVER_PATIENCE (5 * SECOND)

static int leader = -1;
static enum {
	STANDING_BY,
	LEADER_HAS_GONE,
	NOT_NEEDED
} state;

/* False if no automatic device answers. */
static bool enlist(uint64_t rank, struct xroce_reply *reply)
{
	struct xroce_request request = { .op = XROCE_OP_STAND_BY, .rank = rank };
	char name[XROCE_NAME_SIZE], path[PROTOCOL_PATH_SIZE];

	if (!protocol_find_user_device(geteuid(), name) ||
	    protocol_user_path(path, geteuid(), name) || protocol_connect_at(path, &leader))
		return false;
	if (!protocol_call(leader, &request, NULL, reply, NULL))
		return true;
	close(leader);
	return false;
}

static void take_descriptors(__attribute__((unused)) struct watch *watch)
{
	struct fd_list fds;
	char byte;
	size_t size = sizeof(byte);
	int error = protocol_receive(leader, &byte, &size, &fds);

	/* With too few descriptors for the device, it could never serve it. */
	if (error)
		state = error == EMFILE ? NOT_NEEDED : LEADER_HAS_GONE;
	for (unsigned int i = 0; !error && i < fds.count; i++)
		store_put(store_count(), fds.fds[i]);
}

static void keep_up(struct watch *watch)
{
	watch_deadline(watch, clock_now() + UPKEEP_INTERVAL, keep_up);
	if (lifetime_of_standby_is_over())
		state = NOT_NEEDED;
}

static void follow_leader(uint64_t ready_at, void (*ready)(void))
{
	struct watch messages = { 0 }, upkeep = { 0 };

	state = STANDING_BY;
	/* It is of no use before the first of them. */
	take_descriptors(NULL);
	watch_readable(&messages, leader, take_descriptors);
	watch_deadline(&upkeep, clock_now() + UPKEEP_INTERVAL, keep_up);
	while (state == STANDING_BY) {
		if (clock_now() >= ready_at)
			ready();
		loop_turn(true);
	}
	watch_stop(&messages);
	watch_stop(&upkeep);
	close(leader);
}

static bool take_over(uint64_t rank)
{
	struct succession succession;

	if (pread(store_get(STORED_SUCCESSION), &succession, sizeof(succession), 0) < 0)
		return false;
	if (succession.device_has_ended)
		state = NOT_NEEDED;
	if (state == NOT_NEEDED || store_count() < succession.stored_count)
		return false;
	if (rank < succession.best_rank)
		clock_sleep(HEAD_START);
	return succession_take_lock();
}

bool standby_wait(void (*ready)(void))
{
	uint64_t rank = confinement_rank();
	struct xroce_reply reply;

	while (state != NOT_NEEDED && enlist(rank, &reply)) {
		follow_leader(reply.will_take_over ? clock_now() + TAKEOVER_PATIENCE : 0, ready);
		if (take_over(rank))
			return true;
		store_close(0);
		/* A daemon that cannot send them would be asked without pause. */
		clock_sleep(10 * MILLISECOND);
	}
	return state != NOT_NEEDED;
}

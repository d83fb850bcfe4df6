/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/standby.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/core/loop.h"
#include "daemon/lifetime.h"
#include "daemon/socket/handover.h"
#include "daemon/state.h"
#include "daemon/store.h"
#include "host/confinement.h"

/* How long a standby of a higher rank has to take the lock. */
#define HEAD_START (300 * MILLISECOND)
/* Longer than the other daemon waits for a lull. */
#define TAKEOVER_PATIENCE (5 * SECOND)

#define PAUSE (5 * MILLISECOND)

static int leader = -1;
static enum {
	STANDING_BY,
	LEADER_HAS_GONE,
	NOT_NEEDED
} state;

/* Our own copy of the listener would keep the connection waiting for a daemon that has died. */
static bool await_answer(void)
{
	struct pollfd answer = { .fd = leader, .events = POLLIN };

	while (store_count() && poll(&answer, 1, PAUSE / MILLISECOND) < 1)
		if (!handover_is_locked())
			return false;
	return true;
}

/* ECONNRESET: no daemon serves the device just now. */
static int enlist(uint64_t rank, struct xroce_reply *reply)
{
	struct xroce_request request = {
		.op = XROCE_OP_STAND_BY, .standby = { .rank = rank, .stored_count = store_count() }
	};
	char name[XROCE_NAME_SIZE], path[PROTOCOL_PATH_SIZE];

	if (!protocol_find_user_device(geteuid(), name) ||
	    protocol_user_path(path, geteuid(), name) || protocol_connect_at(path, &leader))
		return store_count() ? ECONNRESET : ENOENT;

	int error = protocol_ask(leader, &request, NULL);

	error = await_answer() ? protocol_take_reply(leader, error, reply, NULL) : ECONNRESET;
	if (error)
		close(leader);
	return error;
}

static void take_descriptors(__attribute__((unused)) struct loop_source *source)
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

static void keep_up(struct loop_source *source)
{
	loop_on_deadline(source, clock_now() + UPKEEP_INTERVAL, keep_up);
	if (lifetime_of_standby_is_over())
		state = NOT_NEEDED;
}

/* With no store, it reads as one that is incomplete. */
static struct handover read_handover(void)
{
	struct handover handover;

	if (pread(store_get(STORED_HANDOVER), &handover, sizeof(handover), 0) < 0)
		return (struct handover){ .stored_count = UINT32_MAX };
	return handover;
}

static bool has_whole_store(void)
{
	return store_count() >= read_handover().stored_count;
}

static void follow_leader(const struct xroce_enlistment *enlistment, void (*ready)(void))
{
	uint64_t ready_at = enlistment->will_take_over ? clock_now() + TAKEOVER_PATIENCE : 0;
	struct loop_source messages = { 0 }, upkeep = { 0 };

	state = STANDING_BY;
	while (state == STANDING_BY && !has_whole_store())
		take_descriptors(NULL);
	if (state == STANDING_BY)
		handover_note_enlistment(enlistment->term);
	loop_on_readable(&messages, leader, take_descriptors);
	loop_on_deadline(&upkeep, clock_now() + UPKEEP_INTERVAL, keep_up);
	while (state == STANDING_BY) {
		if (clock_now() >= ready_at)
			ready();
		loop_turn(true);
	}
	loop_remove(&messages);
	loop_remove(&upkeep);
	close(leader);
}

static bool take_over(uint64_t rank)
{
	uint64_t head_start_ends = rank < read_handover().best_rank ? clock_now() + HEAD_START : 0;

	while (clock_now() < head_start_ends && !handover_is_locked() &&
	       !read_handover().device_has_ended)
		clock_sleep(PAUSE);

	bool has_lock = handover_take_lock();

	/* A socket that only some standbys got would take the place of the successor's next. */
	store_close(read_handover().stored_count);
	/* Only under the lock are these final. */
	if (read_handover().device_has_ended)
		state = NOT_NEEDED;
	if (state != NOT_NEEDED && (!has_lock || has_whole_store()))
		return has_lock;
	store_close(0);
	return false;
}

/* It keeps the store from one daemon to the next, which may die before it has sent its own. */
bool standby_wait(void (*ready)(void))
{
	uint64_t rank = confinement_rank();
	struct xroce_reply reply;

	while (state != NOT_NEEDED) {
		int error = enlist(rank, &reply);

		if (error && error != ECONNRESET) {
			store_close(0);
			return true;
		}
		if (!error)
			follow_leader(&reply.enlistment, ready);
		if (state != NOT_NEEDED && take_over(rank))
			return true;
		/* A daemon that cannot send them would be asked without pause. */
		clock_sleep(PAUSE);
	}
	return false;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/list.h"
#include "daemon/core/loop.h"
#include "daemon/store.h"
#include "host/confinement.h"

/* Programs ask the next daemon again, but a command such as `xroce status` would fail. */
#define LULL (50 * MILLISECOND)
#define PATIENCE (3 * SECOND)

struct standby {
	struct list node;
	struct connection *connection;
	struct loop_source hangup;
	uint64_t rank;
	uint32_t stored_count;
};

static struct list standbys = { &standbys, &standbys };
static struct handover *shared;
static uint64_t own_rank, wanted_since;
static bool is_requested;
static struct loop_source next_look;

/* Unlike flock(), these belong to the process and not to the copies of the descriptor. */
static bool set_lock(short type, uint32_t start, uint32_t length)
{
	struct flock lock = { .l_type = type, .l_start = start, .l_len = length };

	return !fcntl(store_get(STORED_HANDOVER), F_SETLK, &lock);
}

static bool others_lock(uint32_t start, uint32_t length)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = length };

	return length && !fcntl(store_get(STORED_HANDOVER), F_GETLK, &lock) &&
	       lock.l_type != F_UNLCK;
}

bool handover_take_lock(void)
{
	return set_lock(F_WRLCK, 0, 1);
}

bool handover_is_locked(void)
{
	return others_lock(0, 1);
}

void handover_note_enlistment(uint32_t term)
{
	set_lock(F_RDLCK, term, 1);
	set_lock(F_UNLCK, 0, term);
}

void handover_step_down(void)
{
	handover_note_enlistment(shared->term);
}

int handover_start(void)
{
	shared = store_map(STORED_HANDOVER, "xroce-succession", sizeof(*shared));
	if (!shared || !handover_take_lock())
		return errno;
	/* A wait goes on from one daemon to the next only if the standby is still missing. */
	if (shared->waiting_since && !others_lock(1, shared->term - 1))
		shared->waiting_since = 0;
	shared->term++;
	shared->best_rank = 0;
	own_rank = confinement_rank();
	return 0;
}

struct xroce_enlistment handover_answer(const struct xroce_standby *request)
{
	return (struct xroce_enlistment){ .will_take_over = request->rank > own_rank,
					  .term = shared->term };
}

bool handover_lets_store_grow(void)
{
	if (!others_lock(1, shared->term - 1)) {
		shared->waiting_since = 0;
		return true;
	}
	/* It may be stopped. */
	shared->waiting_since = shared->waiting_since ?: clock_now();
	return clock_now() - shared->waiting_since > PATIENCE;
}

bool handover_has_standby(void)
{
	return !list_empty(&standbys);
}

static void publish_best_rank(void)
{
	uint64_t best = 0;

	list_for_each(struct standby, standby, &standbys, node)
		best = MAX(best, standby->rank);
	shared->best_rank = best;
}

static void drop(struct loop_source *hangup)
{
	struct standby *standby = container_of(hangup, struct standby, hangup);

	loop_remove(hangup);
	list_remove(&standby->node);
	connection_close(standby->connection);
	free(standby);
	publish_best_rank();
}

/* One that does not read is dropped, and asks again when it wakes. */
static void bring_up_to_date(struct standby *standby)
{
	while (standby->stored_count < store_count()) {
		struct fd_list fds = { 0 };

		while (fds.count < ARRAY_SIZE(fds.fds) && standby->stored_count < store_count())
			fds.fds[fds.count++] = store_get(standby->stored_count++);
		if (protocol_send(standby->connection->fd, "", 1, &fds)) {
			drop(&standby->hangup);
			return;
		}
	}
}

void handover_share_store(void)
{
	list_for_each(struct standby, standby, &standbys, node)
		bring_up_to_date(standby);
	shared->stored_count = store_count();
}

void handover_add_standby(struct connection *connection, const struct xroce_standby *request)
{
	struct standby *standby = calloc(1, sizeof(*standby));

	if (!standby) {
		connection_close(connection);
		return;
	}
	standby->connection = connection;
	standby->rank = request->rank;
	standby->stored_count = request->stored_count;
	list_append(&standbys, &standby->node);
	loop_on_readable(&standby->hangup, connection->fd, drop);
	publish_best_rank();
	handover_share_store();
}

void handover_request(void)
{
	is_requested = true;
}

bool handover_is_due(void)
{
	if (!handover_has_standby() || !(is_requested || shared->best_rank > own_rank)) {
		wanted_since = 0;
		return false;
	}

	uint64_t now = clock_now();

	wanted_since = wanted_since ?: now;
	loop_on_deadline(&next_look, now + LULL, loop_remove);
	return now > wanted_since + PATIENCE || now > connections_last_heard() + LULL;
}

void handover_end(void)
{
	shared->device_has_ended = true;
	list_for_each(struct standby, standby, &standbys, node)
		drop(&standby->hangup);
}

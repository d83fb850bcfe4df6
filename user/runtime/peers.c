/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "runtime/client.h"
#include "runtime/timeout_checks.h"

enum {
	/* Enough for a ring of the smallest packets, and for a barrier whose wake-up was lost. */
	MOST_DRAINING_CYCLES = 512,
	/* Then the thread's other duties get their turn. */
	MOST_LOOKUPS = 256,
};

static bool serve_lookup(struct lane_session *lane_session)
{
	struct lane *lane = &lane_session->lane;
	struct xroce_request request = { .op = XROCE_OP_LOOK_UP };
	struct xroce_reply reply;

	lock_take(&lane->lock);

	bool has_request = memory_link_take_lookup(lane->pump.memory, &request.wanted);

	lock_release(&lane->lock);
	if (!has_request)
		return false;

	int error = client_call_briefly(lane_session, &request, &reply, NULL);

	lock_take(&lane->lock);
	memory_link_answer_lookup(lane->pump.memory, &request.wanted,
				  error ? 0 : reply.ring_pair.peer, clock_now());
	lock_release(&lane->lock);
	return true;
}

/* What a peer sent before it ended still arrives. */
static void close_ring_pair(struct lane *lane, uint32_t slot)
{
	lane_enter(lane);
	for (int i = 0; i < MOST_DRAINING_CYCLES && memory_link_hasten(lane->pump.memory, slot);
	     i++) {
		bool more = pump_cycle(&lane->pump);

		lane_leave(lane);
		if (!more)
			clock_sleep(50 * MICROSECOND);
		lane_enter(lane);
	}

	struct ring_pair *pair = memory_link_remove(lane->pump.memory, slot);

	lane_leave(lane);
	ring_pair_discard(pair);
}

/* The program runs meanwhile, and may have put a file of its own at this number. */
static bool is_ring_pair(int fd)
{
	struct stat status;
	int seals = fcntl(fd, F_GET_SEALS);

	return seals >= 0 && seals & F_SEAL_SHRINK && !fstat(fd, &status) &&
	       status.st_size == XROCE_RING_PAIR_SIZE;
}

/* False if the daemon should be asked again. Without the ring pair, the ordinary link serves. */
static bool open_ring_pair(struct lane_session *lane_session, uint32_t peer)
{
	struct lane *lane = &lane_session->lane;
	struct xroce_request request = { .op = XROCE_OP_TAKE_RING_PAIR, .peer = peer };
	struct xroce_reply reply;
	struct fd_list fds;
	int error = client_call_briefly(lane_session, &request, &reply, &fds);

	if (error || !fds.count || !is_ring_pair(fds.fds[0]))
		return error != ETIMEDOUT;

	void *memory =
		mmap(NULL, XROCE_RING_PAIR_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fds.fds[0], 0);

	fd_list_close(&fds);

	struct ring_pair *pair =
		memory == MAP_FAILED ? NULL : ring_pair_open(&reply.ring_pair, memory);

	if (pair) {
		lock_take(&lane->lock);
		memory_link_add(lane->pump.memory, pair);
		lock_release(&lane->lock);
	}
	return true;
}

static void follow_directory(struct lane_session *lane_session)
{
	const struct xroce_directory *directory = lane_session->session.directory;

	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++) {
		uint32_t peer = __atomic_load_n(&directory->peers[slot], __ATOMIC_RELAXED);

		if (peer == lane_session->peers[slot])
			continue;
		close_ring_pair(&lane_session->lane, slot);
		lane_session->peers[slot] = peer && open_ring_pair(lane_session, peer) ? peer : 0;
	}
}

void peers_tend(struct lane_session *lane_session)
{
	struct lane *lane = &lane_session->lane;
	int lookups = 0;

	lock_take(&lane->lock);

	bool has_link = lane->pump.memory;

	lock_release(&lane->lock);
	if (!has_link)
		return;
	do
		follow_directory(lane_session);
	while (serve_lookup(lane_session) && ++lookups < MOST_LOOKUPS);
	if (lookups == MOST_LOOKUPS)
		client_pass_on_lookups(lane_session);
	timeout_checks_tend(lane_session);
}

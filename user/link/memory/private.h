/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <net/ethernet.h>

#include "base/list.h"
#include "link/memory/memory_link.h"
#include "link/memory/ring.h"

/* A ring's pages go when it has been idle from one sweep to the next. */
#define SWEEP_INTERVAL SECOND

struct writer {
	struct ring_ends *ends;
	uint8_t *bytes;
	uint64_t head, start;
	uint64_t announced; /* the head when it last looked whether the reader sleeps */
	uint64_t tail; /* as last seen */
	struct path path;
	uint32_t barrier; /* the last that was written */
	bool needs_barrier; /* the ordinary link has carried a packet since */
	bool overflows; /* to the ordinary link, until the reader has caught up */
	bool owes_wakeup;
	bool has_streamed; /* since it last published its head */
	uint64_t full_since; /* NEVER while it has room */
	uint64_t barrier_at;
	uint64_t swept_head, freed_head; /* at the last sweep, and when its pages last went */
	struct list in_batch;
};

struct reader {
	struct ring_ends *ends;
	const uint8_t *bytes;
	uint64_t tail;
	uint64_t withheld; /* bytes before it that the writer has not been given back */
	uint32_t barrier; /* the last barrier that a wake-up has named */
	uint32_t awaited_barrier; /* at its tail */
	uint64_t gives_up_at; /* on that barrier's wake-up; NEVER if it awaits none */
	uint64_t overdue_head; /* the head when that wait began. Records before it wait no more. */
	struct path path;
	bool path_is_ours;
	uint8_t frame[PATH_MAX_HEADER];
	struct rx_packet packet; /* with what the path gives */
};

struct ring_pair {
	struct reader reader;
	struct writer writer;
	struct xroce_ring_pair terms;
	struct ring_pair_memory *memory;
};

enum {
	LOOKUP_BITS = 8,
	SOURCE_BITS = 12,
};

struct lookup_request {
	struct xroce_lookup wanted;
	bool is_open;
	uint64_t not_before; /* the next one in this place */
};

struct source {
	uint32_t peer, qpn;
};

struct memory_link {
	struct link link;
	struct link *inner;
	struct memory_link_lane lane;
	link_receiver *misaddressed; /* may be NULL */
	void *misaddressed_context;
	bool has_own_packets;
	bool heard_ordinary; /* in the last batch, wake-ups aside */
	bool inner_has_batch;
	uint64_t rings_busy_until, inner_due;
	uint64_t emptied_at; /* when it last left nothing waiting on either link */

	struct list batch; /* writers that have something to flush */
	bool refused; /* a packet of the batch */
	struct writer *refusing; /* the last that did */
	uint64_t retry_at;
	uint64_t sweep_at; /* NEVER while no shared ring has pages */
	const struct reader *conversing; /* the last that had records, if they were few */

	struct ring_pair *own; /* from the process to itself */
	unsigned int ring_pair_count, next_reader;
	struct ring_pair *ring_pairs[XROCE_MAX_PORTS + 1]; /* its own is the first */
	struct ring_pair *by_slot[XROCE_MAX_PORTS];

	bool is_usable, is_on_xdp, is_private;
	uint8_t mac[ETH_ALEN];
	unsigned int gid_count;
	struct xroce_gid gids[XROCE_MAX_GIDS + XROCE_MAX_FORMER_GIDS];

	unsigned int open_lookups;
	struct lookup_request lookups[1 << LOOKUP_BITS];
	/* Which of the process's QPs the daemon has named to which peers. */
	bool has_sources;
	struct source sources[1 << SOURCE_BITS];
	/* By a QP number's low bits: its last packet took the ordinary link, for want of a holder.
	 */
	uint8_t strayed[XROCE_STEERING_SIZE / NBBY];
};

#define memory_link_of(pointer) container_of(pointer, struct memory_link, link)

/*
 * The ring pair to the packet's destination, or NULL, in which case it may make a lookup request.
 */
struct ring_pair *memory_link_find_ring_pair(struct memory_link *link,
					     const struct tx_packet *packet);
/* The peer that the daemon has named as the QP's holder, or 0. */
uint32_t memory_link_find_holder(const struct memory_link *link, uint32_t qpn);

int memory_link_transmit(struct link *base, const struct tx_packet *packet);
void memory_link_flush(struct link *base, uint64_t now);
uint64_t memory_link_deadline(const struct link *base);
void memory_link_sweep(struct memory_link *link, uint64_t now);

unsigned int memory_link_receive(struct link *base, uint64_t now, link_receiver *receiver,
				 void *context);
uint64_t memory_link_rest(struct link *base);
/* Checks the reader's path against the device's GIDs, as the guard would. */
void reader_check_path(const struct memory_link *link, struct reader *reader);

static inline uint64_t load_tail(const struct writer *writer)
{
	return MAX(__atomic_load_n(&writer->ends->tail, __ATOMIC_ACQUIRE), writer->start);
}

static inline bool reader_has_unread(const struct reader *reader)
{
	return __atomic_load_n(&reader->ends->head, __ATOMIC_SEQ_CST) != reader->tail;
}

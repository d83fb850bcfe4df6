/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening and closing the link and its ring pairs, and following the device. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/apart.h"
#include "link/memory/private.h"

static struct ring_pair *make_ring_pair(const struct xroce_ring_pair *terms,
					struct ring_pair_memory *memory, bool writes, bool reads)
{
	struct ring_pair *pair = allocate_apart(sizeof(*pair));

	if (!pair) {
		munmap(memory, sizeof(*memory));
		return NULL;
	}
	*pair = (struct ring_pair){
		.reader = { &memory->ends[reads], memory->bytes[reads], .gives_up_at = NEVER },
		.writer = { &memory->ends[writes], memory->bytes[writes], .needs_barrier = true,
			    .full_since = NEVER },
		.terms = *terms,
		.memory = memory,
	};
	list_init(&pair->writer.in_batch);
	return pair;
}

struct ring_pair *ring_pair_open(const struct xroce_ring_pair *terms, void *memory)
{
	return make_ring_pair(terms, memory, terms->side, !terms->side);
}

/* It leaves the contents, for a peer that has yet to read them and for the parent of a fork. */
static void ring_pair_close(struct ring_pair *pair)
{
	munmap(pair->memory, sizeof(*pair->memory));
	free(pair);
}

void ring_pair_discard(struct ring_pair *pair)
{
	if (!pair)
		return;
	madvise(pair->memory, sizeof(*pair->memory), MADV_REMOVE);
	ring_pair_close(pair);
}

void memory_link_add(struct memory_link *link, struct ring_pair *pair)
{
	link->by_slot[xroce_peer_slot(pair->terms.peer)] = pair;
	link->ring_pairs[link->ring_pair_count++] = pair;
	/* The link's thread may be asleep already. */
	__atomic_store_n(&pair->reader.ends->wants_wakeup, true, __ATOMIC_RELAXED);
	__atomic_store_n(&pair->reader.ends->is_read, true, __ATOMIC_RELEASE);
}

bool memory_link_hasten(struct memory_link *link, uint32_t slot)
{
	const struct ring_pair *pair = link->by_slot[slot];
	unsigned int index = 0;

	if (!pair || !reader_has_unread(&pair->reader))
		return false;
	while (link->ring_pairs[index] != pair)
		index++;
	link->next_reader = (index ?: link->ring_pair_count) - 1;
	return true;
}

struct ring_pair *memory_link_remove(struct memory_link *link, uint32_t slot)
{
	struct ring_pair *pair = link->by_slot[slot], **place = link->ring_pairs;

	if (!pair)
		return NULL;
	while (*place != pair)
		place++;
	*place = link->ring_pairs[--link->ring_pair_count];
	link->by_slot[slot] = NULL;
	list_remove(&pair->writer.in_batch);
	if (link->refusing == &pair->writer)
		link->refusing = NULL;
	link->conversing = NULL;
	return pair;
}

bool memory_link_has_own_packets(const struct memory_link *link)
{
	return link->has_own_packets;
}

bool memory_link_heard_only_rings(const struct memory_link *link)
{
	return !link->heard_ordinary;
}

static void configure(struct link *base, const struct xroce_device_info *device)
{
	struct memory_link *link = memory_link_of(base);

	link_configure(link->inner, device);
	base->traits = link->inner->traits;
	link->is_usable = !device->removed;
	link->is_on_xdp = device->link == XROCE_LINK_XDP;
	link->is_private = device->network.hosts;
	memcpy(link->mac, device->mac, sizeof(link->mac));
	link->gid_count = 0;
	for (unsigned int i = 0; i < XROCE_MAX_GIDS; i++)
		if (device->gids[i].type)
			link->gids[link->gid_count++] = device->gids[i];
	for (unsigned int i = 0; i < XROCE_MAX_FORMER_GIDS && device->former_gids[i].type; i++)
		link->gids[link->gid_count++] = device->former_gids[i];
	for (unsigned int i = 0; i < link->ring_pair_count; i++)
		reader_check_path(link, &link->ring_pairs[i]->reader);
}

static void close_link(struct link *base)
{
	struct memory_link *link = memory_link_of(base);

	for (unsigned int i = 0; i < link->ring_pair_count; i++)
		ring_pair_close(link->ring_pairs[i]);
	link_close(link->inner);
	free(link);
}

static struct ring_pair *make_own_ring_pair(const struct xroce_directory *directory)
{
	struct xroce_ring_pair terms = { directory->self, directory->wakeup_qpn, arc4random(), 0 };
	void *memory = mmap(NULL, sizeof(struct ring_pair_memory), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : make_ring_pair(&terms, memory, 0, 0);
}

struct memory_link *memory_link_wrap(struct link *inner, const struct memory_link_lane *lane)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = memory_link_receive,
					     .transmit = memory_link_transmit,
					     .flush = memory_link_flush,
					     .deadline = memory_link_deadline,
					     .rest = memory_link_rest };
	struct memory_link *link = calloc(1, sizeof(*link));
	struct ring_pair *own = link ? make_own_ring_pair(lane->directory) : NULL;

	if (!own) {
		link_close(inner);
		free(link);
		return NULL;
	}
	link->link = (struct link){ &ops, inner->traits, inner->counters };
	link->inner = inner;
	link->lane = *lane;
	link->retry_at = link->sweep_at = NEVER;
	link->own = own;
	own->writer.needs_barrier = false;
	list_init(&link->batch);
	memory_link_add(link, own);
	return link;
}

struct link *memory_link_as_link(struct memory_link *link)
{
	return &link->link;
}

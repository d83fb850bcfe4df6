/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which ring pair leads to a QP. A packet cannot wait for the daemon, so one whose ring is not
 * known takes the ordinary link, and leaves a lookup request for a thread that can.
 */
#include "link/memory/private.h"

#define PAUSE_AFTER_LOOKUP (10 * MILLISECOND)
#define PAUSE_AFTER_REFUSAL SECOND

static uint32_t hash(uint32_t number, unsigned int bits)
{
	return number * 0x9e3779b1U >> (32 - bits);
}

static struct lookup_request *slot_of_lookup(struct memory_link *link,
					     const struct xroce_lookup *wanted)
{
	return &link->lookups[hash(wanted->dest_qp + 3 * wanted->source_qp, LOOKUP_BITS)];
}

static struct source *place_of_source(struct memory_link *link, uint32_t qpn, uint32_t peer)
{
	return &link->sources[(hash(qpn, SOURCE_BITS) + peer) % ARRAY_SIZE(link->sources)];
}

static void request_lookup(struct memory_link *link, const struct xroce_lookup *wanted)
{
	struct lookup_request *lookup = slot_of_lookup(link, wanted);

	if (*link->lane.now < lookup->not_before)
		return;
	*lookup = (struct lookup_request){ *wanted, true, NEVER };
	if (!link->open_lookups++)
		link->lane.pass_on_lookups(link->lane.context);
}

bool memory_link_take_lookup(struct memory_link *link, struct xroce_lookup *wanted)
{
	struct lookup_request *lookup = link->lookups;

	if (!link->open_lookups)
		return false;
	while (!lookup->is_open)
		lookup++;
	lookup->is_open = false;
	link->open_lookups--;
	*wanted = lookup->wanted;
	return true;
}

void memory_link_answer_lookup(struct memory_link *link, const struct xroce_lookup *wanted,
			       uint32_t peer, uint64_t now)
{
	slot_of_lookup(link, wanted)->not_before =
		now + (peer ? PAUSE_AFTER_LOOKUP : PAUSE_AFTER_REFUSAL);
	if (!peer || !wanted->source_qp)
		return;
	*place_of_source(link, wanted->source_qp, peer) =
		(struct source){ peer, wanted->source_qp };
	link->has_sources = true;
}

void memory_link_forget_qp(struct memory_link *link, uint32_t qpn)
{
	for (size_t i = 0; link->has_sources && i < ARRAY_SIZE(link->sources); i++)
		if (link->sources[i].qpn == qpn)
			link->sources[i].qpn = 0;
}

uint32_t memory_link_find_holder(const struct memory_link *link, uint32_t qpn)
{
	uint64_t holder = __atomic_load_n(&link->lane.directory->holders[qpn % XROCE_STEERING_SIZE],
					  __ATOMIC_ACQUIRE);

	return (uint32_t)holder == qpn ? holder >> 32 : 0;
}

bool memory_link_is_vacant(const struct memory_link *link, uint32_t qpn)
{
	const struct xroce_directory *directory = link->lane.directory;

	for (size_t i = 0; i < ARRAY_SIZE(directory->vacant); i++)
		if (__atomic_load_n(&directory->vacant[i], __ATOMIC_RELAXED) == qpn)
			return true;
	return false;
}

static bool peer_knows_source(struct memory_link *link, uint32_t peer, uint32_t qpn)
{
	const struct source *source = place_of_source(link, qpn, peer);

	return source->qpn == qpn && source->peer == peer;
}

static bool is_alive(const struct memory_link *link, uint32_t peer)
{
	return peer && __atomic_load_n(&link->lane.directory->peers[xroce_peer_slot(peer)],
				       __ATOMIC_RELAXED) == peer;
}

struct ring_pair *memory_link_find_ring_pair(struct memory_link *link,
					     const struct tx_packet *packet)
{
	const struct headers *headers = &packet->headers;
	struct xroce_lookup wanted = { headers->dest_qp & ROCE_QPN_MASK,
				       opcode_table[headers->opcode].flags & HAS_DETH
					       ? headers->source_qp
					       : 0 };

	if (wanted.dest_qp == ROCE_MULTICAST_QPN)
		return NULL;
	if (table_find(link->lane.qps, wanted.dest_qp))
		return link->own;

	uint32_t peer = memory_link_find_holder(link, wanted.dest_qp);
	uint32_t index = wanted.dest_qp % XROCE_STEERING_SIZE;

	if (unlikely(!is_alive(link, peer))) {
		setbit(link->strayed, index);
		request_lookup(link, &wanted);
		return NULL;
	}

	struct ring_pair *pair = link->by_slot[xroce_peer_slot(peer)];

	if (unlikely(!pair || pair->terms.peer != peer))
		return NULL;
	if (unlikely(isset(link->strayed, index))) {
		clrbit(link->strayed, index);
		pair->writer.needs_barrier = true;
	}
	if (wanted.source_qp && !peer_knows_source(link, peer, wanted.source_qp)) {
		request_lookup(link, &wanted);
		pair->writer.needs_barrier = true;
		return NULL;
	}
	return pair;
}

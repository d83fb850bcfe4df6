/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * From records to packets. The writer may change a record at any moment, so all but the payload is
 * copied before it is looked at.
 */
#include <string.h>

#include "base/bytes.h"
#include "base/gid.h"
#include "link/memory/private.h"

/* The ordinary link may have lost the wake-up. */
#define BARRIER_PATIENCE (10 * MILLISECOND)

/* How much older a packet may be than one that overtakes it at a timed barrier. */
#define OVERTAKING MILLISECOND

/* A look at a socket takes a system call, so it gets fewer while it is idle and the rings are not.
 */
#define SOCKET_INTERVAL (3 * MICROSECOND)
#define BUSY_SPELL (20 * MICROSECOND)

enum {
	/* Of one ring in one batch, so that its writer soon has ACKs and room. */
	MOST_BATCH_BYTES = 64 << 10,
	SMALL_BATCH = 3 * RECORD_ALIGNMENT,
	READ_AHEAD = 8 << 10,
	TAG_OFFSET = 2 * ETH_ALEN + 2,
};

struct delivery {
	struct memory_link *link;
	uint64_t now;
	link_receiver *receiver;
	void *context;
	unsigned int packets;
	bool more_may_wait, met_barrier, emptied_rings;
};

static const struct xroce_gid *find_gid(const struct memory_link *link, const uint8_t *raw,
					uint8_t type, int vlan)
{
	for (const struct xroce_gid *gid = link->gids; gid < link->gids + link->gid_count; gid++)
		if (gid->type == type && (vlan < 0 || gid->vlan == vlan) &&
		    !memcmp(gid->raw, raw, GID_SIZE))
			return gid;
	return NULL;
}

void reader_check_path(const struct memory_link *link, struct reader *reader)
{
	const struct path *path = &reader->path;
	struct rx_packet *packet = &reader->packet;
	const uint8_t *body;
	uint32_t body_size;

	reader->path_is_ours = false;
	if (!path_is_sound(path))
		return;
	path_write_invariants(path, reader->frame, 0, 0);
	if (!packet_parse_network(packet, reader->frame, path->header_size, &body, &body_size) ||
	    packet->network != path->network)
		return;

	uint16_t tag = path->network_offset > ETH_HLEN ? load_be16(path->header + TAG_OFFSET) : 0;
	uint8_t type = path->network == NETWORK_ROCE_V1 ? XROCE_GID_ROCE_V1 : XROCE_GID_ROCE_V2;
	const struct xroce_gid *source = find_gid(link, packet->sgid, type, tag & 0xfff);
	const struct xroce_gid *own = find_gid(link, packet->dgid, XROCE_GID_ROCE_V2, -1);

	/*
	 * On sockets there is no guard to match: the writer could say the same in an encapsulated
	 * datagram.
	 */
	if ((link->is_on_xdp && (!source || !own)) || (link->is_private && !own))
		return;
	packet->source_mac = link->mac;
	packet->stamp = link->is_on_xdp ? (struct xroce_stamp){ .sl = tag >> 13,
								.vlan = source->vlan,
								.looped = true }
					: (struct xroce_stamp){ .vlan = own ? own->vlan : 0 };
	reader->path_is_ours = true;
}

void memory_link_show_misaddressed(struct memory_link *link, link_receiver *receiver, void *context)
{
	link->misaddressed = receiver;
	link->misaddressed_context = context;
}

static bool holds_source(const struct memory_link *link, const struct ring_pair *pair)
{
	return pair == link->own ||
	       memory_link_find_holder(link, pair->reader.packet.headers.source_qp) ==
		       pair->terms.peer;
}

static void deliver(struct delivery *delivery, struct ring_pair *pair, const struct record *record,
		    const uint8_t *payload)
{
	const struct memory_link *link = delivery->link;
	struct xroce_link_counters *counters = link->link.counters;
	struct reader *reader = &pair->reader;
	struct rx_packet *packet = &reader->packet;
	uint32_t size = opcode_table[*record->headers].header_size + roundup(record->length, 4) +
			ROCE_ICRC_SIZE;

	if (unlikely(!packet_parse_unchecked(packet, record->headers, size) ||
		     packet->length != record->length)) {
		counters->drop_malformed++;
	} else if (unlikely(!reader->path_is_ours)) {
		counters->drop_foreign_address++;
		if (link->misaddressed)
			link->misaddressed(link->misaddressed_context, packet);
	} else if (unlikely(record->flags & RECORD_BAD_ICRC)) {
		counters->drop_bad_icrc++;
	} else if (packet->flags & HAS_DETH && !holds_source(link, pair)) {
		counters->drop_forged_source++;
	} else {
		/* Only a datagram's receiver gets to see the header's length and checksum. */
		if (packet->flags & HAS_DETH)
			path_write_header(&reader->path, reader->frame, size, 0);
		packet->payload = payload;
		packet->stamp.checksum_ok = record->flags & RECORD_UDP_CHECKSUM &&
					    link->is_on_xdp && packet->network != NETWORK_ROCE_V1;
		delivery->receiver(delivery->context, packet);
	}
}

/*
 * All that waits was sent after both links were last empty. The writer's time counts, since the
 * reader may have been stopped after it read its own.
 */
static bool is_timely(const struct memory_link *link, const struct reader *reader,
		      const struct record *record)
{
	return record->kind == RECORD_PACKET && record->flags & RECORD_TIMED_BARRIER &&
	       record->barrier == reader->barrier + 1 &&
	       record->sent_at - link->emptied_at + OVERTAKING < 2 * OVERTAKING;
}

static bool may_pass_barrier(const struct delivery *delivery, struct reader *reader,
			     const struct record *record, uint64_t head)
{
	uint32_t barrier = record->barrier;

	if (likely((int32_t)(barrier - reader->barrier) <= 0))
		return true;
	if (reader->gives_up_at != NEVER)
		return false;
	if (reader->tail < reader->overdue_head || is_timely(delivery->link, reader, record)) {
		reader->barrier = barrier;
		return true;
	}
	reader->awaited_barrier = barrier;
	reader->gives_up_at = delivery->now + BARRIER_PATIENCE;
	reader->overdue_head = head;
	return false;
}

static void copy_once(void *to, const void *shared, size_t size)
{
	memcpy(to, shared, size);
	/* Or the compiler might read the original again. */
	__asm__ volatile("" : : "r"(to) : "memory");
}

/* Returns the record's size, or 0 if it must wait. All that is left counts as one if it is bad. */
static uint64_t take_record(struct delivery *delivery, struct ring_pair *pair, uint64_t left)
{
	struct memory_link *link = delivery->link;
	struct reader *reader = &pair->reader;
	uint32_t offset = reader->tail % XROCE_RING_SIZE;
	const uint8_t *rest = reader->bytes + offset + sizeof(struct record);
	uint64_t room = MIN(left, XROCE_RING_SIZE - offset);
	struct record record;

	copy_once(&record, reader->bytes + offset, sizeof(record));
	if (!may_pass_barrier(delivery, reader, &record, reader->tail + left)) {
		delivery->met_barrier = true;
		return 0;
	}
	if (likely(record.kind == RECORD_PACKET && record_size(record.length) <= room)) {
		deliver(delivery, pair, &record, rest);
		delivery->packets++;
		return record_size(record.length);
	}
	if (record.kind == RECORD_LOAN && pair == link->own) {
		deliver(delivery, pair, &record, record.loan);
		delivery->packets++;
		return record_size(0);
	}
	if (record.kind == RECORD_PATH && record_size(sizeof(reader->path)) <= room) {
		copy_once(&reader->path, rest, sizeof(reader->path));
		reader_check_path(link, reader);
		return record_size(sizeof(reader->path));
	}
	if (record.kind == RECORD_WRAP)
		return room;
	link->link.counters->drop_malformed++;
	return left;
}

/* Records then cost one miss in the cache together, and not one after the other. */
static void prefetch(const struct reader *reader, uint64_t from, uint64_t to)
{
#pragma GCC unroll 2
	for (; from < to; from += RECORD_ALIGNMENT)
		__builtin_prefetch(reader->bytes + from % XROCE_RING_SIZE);
}

/* Takes the records that are there now, or with in_part no more than a batch's share. */
static void read_ring(struct delivery *delivery, struct ring_pair *pair, bool in_part)
{
	struct reader *reader = &pair->reader;
	uint64_t head = __atomic_load_n(&reader->ends->head, __ATOMIC_ACQUIRE);

	/* An honest writer cannot be further ahead, so no batch takes longer than this. */
	if (likely(head == reader->tail) || reader->withheld > XROCE_RING_SIZE)
		return;
	reader->tail = MAX(reader->tail, __atomic_load_n(&reader->ends->start, __ATOMIC_RELAXED));
	if (unlikely(head - reader->tail > XROCE_RING_SIZE ||
		     (head | reader->tail) % RECORD_ALIGNMENT)) {
		delivery->link->link.counters->drop_malformed++;
		reader->tail = head;
	}

	uint64_t first = reader->tail, fetched = first, size = 1;
	unsigned int most_packets = delivery->packets + LINK_BATCH;

	while (size && reader->tail != head) {
		if (in_part && (reader->tail - first > MOST_BATCH_BYTES ||
				delivery->packets == most_packets)) {
			delivery->more_may_wait = true;
			break;
		}

		uint64_t wanted = MIN(head, reader->tail + READ_AHEAD);

		prefetch(reader, fetched, wanted);
		fetched = wanted;
		size = take_record(delivery, pair, head - reader->tail);
		reader->tail += size;
	}
	reader->withheld += reader->tail - first;
	delivery->link->conversing = reader->tail - first <= SMALL_BATCH ? reader : NULL;
}

static void give_back(struct reader *reader)
{
	if (reader->withheld)
		__atomic_store_n(&reader->ends->tail, reader->tail, __ATOMIC_RELEASE);
	reader->withheld = 0;
}

static void empty_rings(struct delivery *delivery)
{
	struct memory_link *link = delivery->link;

	for (unsigned int i = 0; i < link->ring_pair_count; i++)
		if (reader_has_unread(&link->ring_pairs[i]->reader))
			read_ring(delivery, link->ring_pairs[i], false);
	delivery->emptied_rings = true;
}

static void receive_wakeup(struct delivery *delivery, const struct headers *wakeup)
{
	struct ring_pair *pair = delivery->link->by_slot[xroce_peer_slot(wakeup->address >> 32)];
	uint32_t barrier = wakeup->address;

	if (!pair || wakeup->rkey != pair->terms.secret ||
	    (int32_t)(barrier - pair->reader.barrier) <= 0)
		return;
	empty_rings(delivery);
	pair->reader.barrier = barrier;
	/* Earlier barriers' wake-ups must not keep the wait from ending. */
	if (pair->reader.gives_up_at != NEVER &&
	    (int32_t)(barrier - pair->reader.awaited_barrier) < 0)
		return;
	pair->reader.gives_up_at = NEVER;
	pair->reader.overdue_head = 0;
}

/* Another host's message has no order with what is sent while it is under way. */
static bool must_follow_rings(const struct memory_link *link, const struct rx_packet *packet)
{
	return (packet->flags & (STARTS_MESSAGE | IS_RESPONSE)) == STARTS_MESSAGE ||
	       !memcmp(packet->source_mac, link->mac, ETH_ALEN);
}

static bool pass_on_if_stray(const struct memory_link *link, const struct rx_packet *packet)
{
	if (likely(table_find(link->lane.qps, packet->headers.dest_qp)))
		return false;

	uint32_t detour = link->lane.find_detour(link->lane.context, packet);

	return detour && link_pass_on(link->inner, packet, detour);
}

/* What is in the rings and behind no barrier is older, and goes first. */
static void take_ordinary(void *context, const struct rx_packet *packet)
{
	struct delivery *delivery = context;

	if (unlikely(packet->headers.dest_qp == delivery->link->own->terms.wakeup_qpn)) {
		receive_wakeup(delivery, &packet->headers);
		return;
	}
	if (pass_on_if_stray(delivery->link, packet))
		return;
	delivery->link->heard_ordinary = true;
	if (must_follow_rings(delivery->link, packet))
		empty_rings(delivery);
	delivery->receiver(delivery->context, packet);
}

/* A batch that is full leaves the other rings for the next, which begins with them. */
static void read_rings(struct delivery *delivery, bool inner_is_empty)
{
	struct memory_link *link = delivery->link;

	if (link->conversing)
		prefetch(link->conversing, link->conversing->tail,
			 link->conversing->tail + SMALL_BATCH);
	for (unsigned int left = link->ring_pair_count; left; left--) {
		if (++link->next_reader >= link->ring_pair_count)
			link->next_reader = 0;

		struct ring_pair *pair = link->ring_pairs[link->next_reader];
		struct reader *reader = &pair->reader;

		if (unlikely(delivery->now >= reader->gives_up_at) && inner_is_empty)
			reader->gives_up_at = NEVER;
		if (likely(!reader_has_unread(reader)))
			continue;
		read_ring(delivery, pair, true);
		give_back(reader);
		if (delivery->packets >= LINK_BATCH)
			return;
	}
}

unsigned int memory_link_receive(struct link *base, uint64_t now, link_receiver *receiver,
				 void *context)
{
	struct memory_link *link = memory_link_of(base);
	struct delivery delivery = { link, now, receiver, .context = context };

	/* At once and alone, since the caller is in the middle of sending. */
	if (link->has_own_packets) {
		link->has_own_packets = false;
		read_ring(&delivery, link->own, false);
		give_back(&link->own->reader);
		return MAX(delivery.packets, LINK_BATCH);
	}

	link->heard_ordinary = false;

	bool looks = now >= link->inner_due;
	unsigned int ordinary =
		looks ? link_receive(link->inner, now, take_ordinary, &delivery) : 0;

	for (unsigned int i = 0; delivery.emptied_rings && i < link->ring_pair_count; i++)
		give_back(&link->ring_pairs[i]->reader);
	read_rings(&delivery, looks && ordinary < LINK_BATCH);
	if (looks && ordinary + delivery.packets < LINK_BATCH && !delivery.more_may_wait &&
	    !delivery.met_barrier)
		link->emptied_at = now;
	if (delivery.packets && !link->is_on_xdp)
		link->rings_busy_until = now + BUSY_SPELL;
	if (looks && !ordinary && now < link->rings_busy_until)
		link->inner_due = now + SOCKET_INTERVAL;
	return MAX(ordinary + delivery.packets, delivery.more_may_wait ? LINK_BATCH : 0);
}

uint64_t memory_link_rest(struct link *base)
{
	struct memory_link *link = memory_link_of(base);
	uint64_t deadline = NEVER;

	for (unsigned int i = 0; i < link->ring_pair_count; i++) {
		struct reader *reader = &link->ring_pairs[i]->reader;

		/* A full barrier: either the writer sees this, or the reader sees its records. */
		if (!__atomic_load_n(&reader->ends->wants_wakeup, __ATOMIC_SEQ_CST))
			__atomic_store_n(&reader->ends->wants_wakeup, true, __ATOMIC_SEQ_CST);
		if (reader_has_unread(reader))
			deadline = MIN(deadline,
				       reader->gives_up_at == NEVER ? 0 : reader->gives_up_at);
	}
	return deadline;
}

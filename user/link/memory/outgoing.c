/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From packets to records, and which of the two links a packet takes. */
#include <errno.h>
#include <string.h>

#include "base/user_memory.h"
#include "link/memory/private.h"
#include "link/memory/streaming.h"

/* For a full ring, after which its reader may be stopped or hostile, and must delay nobody. */
#define PATIENCE (2 * MILLISECOND)
#define RETRY_INTERVAL (50 * MICROSECOND)
/*
 * The reader may be stopped, though it polled. Wake-ups then give it the order of all that has
 * waited in its rings and on the ordinary link, to within this time, and show the daemon that
 * packets wait.
 */
#define BARRIER_INTERVAL (4 * MILLISECOND)

enum {
	/* An empty ring starts over from here on, so light traffic touches few pages. */
	HOT_BYTES = 8 << 10,
	/* A ring that has not been empty for so long carries a stream, whose latency matters less.
	 */
	STREAM_BYTES = 32 << 10,
	LEAST_STREAMED_PAYLOAD = 512,
	/* A path and a packet, and as much again that may be skipped at the ring's end. */
	MOST_BYTES_OF_A_PACKET = 2 * (4 * RECORD_ALIGNMENT + XROCE_MAX_MTU),
	/* A writer that found the ring full waits for this much. */
	USEFUL_ROOM = XROCE_RING_SIZE / 4,
};

/* Nonsense in the reader's position means a ring that is full. */
static uint64_t unread_bytes(const struct writer *writer, uint64_t tail)
{
	return MIN(writer->head - tail, XROCE_RING_SIZE);
}

static bool has_useful_room(const struct writer *writer)
{
	return unread_bytes(writer, load_tail(writer)) <= XROCE_RING_SIZE - USEFUL_ROOM;
}

static bool has_room(struct writer *writer)
{
	if (unlikely(writer->full_since != NEVER) && !has_useful_room(writer))
		return false;
	writer->full_since = NEVER;
	if (unread_bytes(writer, writer->tail) > XROCE_RING_SIZE - MOST_BYTES_OF_A_PACKET)
		writer->tail = load_tail(writer);
	return unread_bytes(writer, writer->tail) <= XROCE_RING_SIZE - MOST_BYTES_OF_A_PACKET;
}

static void join_batch(struct memory_link *link, struct writer *writer)
{
	if (!list_linked(&writer->in_batch))
		list_append(&link->batch, &writer->in_batch);
}

static void start_over_if_empty(struct writer *writer)
{
	if (writer->head % XROCE_RING_SIZE < HOT_BYTES || load_tail(writer) != writer->head)
		return;
	writer->start = writer->tail = writer->head = roundup(writer->head, XROCE_RING_SIZE);
	__atomic_store_n(&writer->ends->start, writer->start, __ATOMIC_RELAXED);
}

/* A record there counts once the head has been moved past it. */
static struct record *next_place(struct writer *writer, uint32_t length)
{
	uint32_t offset = writer->head % XROCE_RING_SIZE;
	struct record *record = (struct record *)(writer->bytes + offset);

	if (likely(offset + record_size(length) <= XROCE_RING_SIZE))
		return record;
	record->kind = RECORD_WRAP;
	record->barrier = writer->barrier;
	writer->head += XROCE_RING_SIZE - offset;
	return (struct record *)writer->bytes;
}

static int transmit_inner(struct memory_link *link, const struct tx_packet *packet)
{
	link->inner_has_batch = true;
	return link_transmit(link->inner, packet);
}

static int send_wakeup(struct memory_link *link, const struct ring_pair *pair,
		       const struct path *path, uint32_t barrier)
{
	struct tx_packet wakeup = { { .opcode = ROCE_UC | ROCE_WRITE_ONLY,
				      .pkey = ROCE_DEFAULT_PKEY,
				      .dest_qp = pair->terms.wakeup_qpn,
				      .address =
					      (uint64_t)link->lane.directory->self << 32 | barrier,
				      .rkey = pair->terms.secret },
				    .path = path };
	int error = transmit_inner(link, &wakeup);

	link->link.counters->sent_bells += !error;
	return error;
}

/* The wake-up follows what the ordinary link has carried, and the reader waits for it. */
static int write_barrier(struct memory_link *link, struct ring_pair *pair, const struct path *path)
{
	struct writer *writer = &pair->writer;
	int error = send_wakeup(link, pair, path, writer->barrier + 1);

	if (error)
		return error;
	/* Once the reader sees the barrier, it waits only so long for what is still queued here. */
	link_flush(link->inner, *link->lane.now);
	writer->barrier++;
	writer->barrier_at = *link->lane.now;
	writer->needs_barrier = false;
	return 0;
}

static void write_path(struct writer *writer, const struct path *path)
{
	struct record *record = next_place(writer, sizeof(*path));

	record->kind = RECORD_PATH;
	record->barrier = writer->barrier;
	memcpy(record + 1, path, sizeof(*path));
	writer->head += record_size(sizeof(*path));
	writer->path = *path;
}

struct gathering {
	const struct tx_packet *packet;
	uint8_t *to;
};

static void gather(void *argument)
{
	struct gathering *gathering = argument;
	const struct tx_packet *packet = gathering->packet;

	for (uint32_t i = 0; i < packet->payload_count; i++)
		gathering->to = mempcpy(gathering->to, packet->payload[i].iov_base,
					packet->payload[i].iov_len);
}

static void stream(void *argument)
{
	const struct gathering *gathering = argument;
	const uint8_t *from = gathering->packet->payload->iov_base;
	size_t rest = gathering->packet->length % RECORD_ALIGNMENT,
	       lines = gathering->packet->length - rest;

	stream_lines(gathering->to, from, lines);
	if (rest)
		memcpy(gathering->to + lines, from + lines, rest);
}

/* It lies on two pages at most. If one is gone, that is the sender's error. */
static void touch(void *argument)
{
	const struct iovec *piece = argument;
	const volatile uint8_t *bytes = piece->iov_base;

	(void)bytes[0];
	(void)bytes[piece->iov_len - 1];
}

/* Not behind a barrier, where it might wait for longer than the batch lasts. */
static bool may_borrow(const struct memory_link *link, const struct ring_pair *pair,
		       const struct tx_packet *packet)
{
	return pair == link->own && packet->lends_payload && packet->payload_count == 1 &&
	       packet->length && pair->reader.barrier == pair->writer.barrier;
}

/* The flush sends the wake-up. */
static void add_timed_barrier(struct writer *writer, struct record *record, uint64_t now)
{
	record->barrier = ++writer->barrier;
	record->flags |= RECORD_TIMED_BARRIER;
	record->sent_at = writer->barrier_at = now;
	writer->owes_wakeup = true;
}

static void describe(const struct memory_link *link, struct ring_pair *pair,
		     const struct tx_packet *packet, struct record *record)
{
	struct writer *writer = &pair->writer;

	record->kind = RECORD_PACKET;
	record->flags = (packet->spoil_icrc ? RECORD_BAD_ICRC : 0) |
			(packet->udp_checksum ? RECORD_UDP_CHECKSUM : 0);
	record->length = packet->length;
	record->barrier = writer->barrier;
	packet_write_headers(packet, record->headers);
	if (unlikely(*link->lane.now - writer->barrier_at > BARRIER_INTERVAL) && pair != link->own)
		add_timed_barrier(writer, record, *link->lane.now);
}

static int write_loan(const struct memory_link *link, const struct tx_packet *packet)
{
	struct record *record = next_place(&link->own->writer, 0);

	if (!user_memory_try(touch, (void *)packet->payload, packet->payload, 1))
		return EFAULT;
	describe(link, link->own, packet, record);
	record->kind = RECORD_LOAN;
	record->loan = packet->payload->iov_base;
	link->own->writer.head += record_size(0);
	return 0;
}

static bool may_stream(const struct memory_link *link, const struct ring_pair *pair,
		       const struct tx_packet *packet)
{
	return packet->length >= LEAST_STREAMED_PAYLOAD && packet->payload_count == 1 &&
	       pair->writer.head - pair->writer.start >= STREAM_BYTES && pair != link->own &&
	       streaming_pays();
}

static int write_packet(const struct memory_link *link, struct ring_pair *pair,
			const struct tx_packet *packet)
{
	struct writer *writer = &pair->writer;
	struct record *record = next_place(writer, packet->length);
	struct gathering gathering = { packet, (uint8_t *)(record + 1) };
	bool streams = may_stream(link, pair, packet);

	writer->has_streamed |= streams;
	if (packet->length && !user_memory_try(streams ? stream : gather, &gathering,
					       packet->payload, packet->payload_count))
		return EFAULT;
	if (streams) {
		struct record draft = { 0 };

		describe(link, pair, packet, &draft);
		stream_lines(record, &draft, sizeof(draft));
	} else {
		describe(link, pair, packet, record);
	}
	writer->head += record_size(packet->length);
	return 0;
}

static void publish(struct writer *writer)
{
	if (writer->has_streamed)
		streaming_end();
	writer->has_streamed = false;
	__atomic_store_n(&writer->ends->head, writer->head, __ATOMIC_RELEASE);
}

static int write_to_ring(struct memory_link *link, struct ring_pair *pair,
			 const struct tx_packet *packet)
{
	struct writer *writer = &pair->writer;

	join_batch(link, writer);
	if (unlikely(!has_room(writer))) {
		writer->full_since = MIN(writer->full_since, *link->lane.now);
		link->refusing = writer;
		link->refused = true;
		return ENOSPC;
	}

	bool begins_run = writer->head == writer->announced;

	if (begins_run)
		start_over_if_empty(writer);

	int error = unlikely(writer->needs_barrier) ? write_barrier(link, pair, packet->path) : 0;

	if (error)
		return error;
	if (memcmp(&writer->path, packet->path, sizeof(writer->path)) != 0)
		write_path(writer, packet->path);
	error = may_borrow(link, pair, packet) ? write_loan(link, packet)
					       : write_packet(link, pair, packet);
	link->link.counters->sent_by_memory += !error;
	/* The reader need not wait for the rest of the batch, or for the transport's bookkeeping.
	 */
	if ((begins_run && !writer->has_streamed) || pair == link->own)
		publish(writer);
	if (pair == link->own) {
		writer->announced = writer->head;
		link->has_own_packets = true;
	}
	return error;
}

static bool takes_packets(const struct memory_link *link, struct writer *writer)
{
	if (unlikely(writer->full_since != NEVER) &&
	    *link->lane.now - writer->full_since > PATIENCE && !has_useful_room(writer)) {
		writer->full_since = NEVER;
		writer->overflows = true;
	}
	if (unlikely(writer->overflows))
		writer->overflows = load_tail(writer) != writer->head;
	return !writer->overflows && link->is_usable &&
	       !__atomic_load_n(&link->lane.directory->capturing, __ATOMIC_RELAXED) &&
	       __atomic_load_n(&writer->ends->is_read, __ATOMIC_ACQUIRE);
}

/* Announces the writer's records, and notes whether its reader needs a wake-up for them. */
static void end_run(struct writer *writer)
{
	uint32_t *wants_wakeup = &writer->ends->wants_wakeup;

	if (writer->head == writer->announced)
		return;
	writer->announced = writer->head;
	publish(writer);
	/*
	 * Either the reader sees the head, or the writer sees that it sleeps. A locked store would
	 * not fetch its cache line before the records had theirs.
	 */
	__sync_synchronize();
	writer->owes_wakeup |= __atomic_load_n(wants_wakeup, __ATOMIC_SEQ_CST) &&
			       __atomic_exchange_n(wants_wakeup, false, __ATOMIC_RELAXED);
}

int memory_link_transmit(struct link *base, const struct tx_packet *packet)
{
	struct memory_link *link = memory_link_of(base);
	struct ring_pair *pair =
		packet->path->local ? memory_link_find_ring_pair(link, packet) : NULL;

	if (!pair)
		return transmit_inner(link, packet);
	if (likely(takes_packets(link, &pair->writer)))
		return write_to_ring(link, pair, packet);
	/* The reader must find the records when this packet comes, which may be at once. */
	end_run(&pair->writer);
	/*
	 * If the last barrier's wake-up was lost, this packet would overtake the records behind it.
	 */
	if (!pair->writer.needs_barrier && pair->writer.barrier) {
		int error = send_wakeup(link, pair, packet->path, pair->writer.barrier);

		if (error)
			return error;
	}
	pair->writer.needs_barrier = true;
	return transmit_inner(link, packet);
}

void memory_link_flush(struct link *base, uint64_t now)
{
	struct memory_link *link = memory_link_of(base);

	link->retry_at = link->refused ? now + RETRY_INTERVAL : NEVER;
	link->refused = false;
	list_for_each(struct writer, writer, &link->batch, in_batch) {
		struct ring_pair *pair = container_of(writer, struct ring_pair, writer);

		if (unlikely(link->sweep_at == NEVER) && pair != link->own)
			link->sweep_at = now + SWEEP_INTERVAL;
		end_run(writer);
		if (unlikely(writer->owes_wakeup))
			writer->owes_wakeup =
				send_wakeup(link, pair, &writer->path, writer->barrier);
		if (!writer->owes_wakeup)
			list_remove(&writer->in_batch);
	}
	if (link->inner_has_batch || now >= link_deadline(link->inner))
		link_flush(link->inner, now);
	link->inner_has_batch = false;
	if (unlikely(now >= link->sweep_at))
		memory_link_sweep(link, now);
}

uint64_t memory_link_deadline(const struct link *base)
{
	const struct memory_link *link = memory_link_of(base);

	if (link->has_own_packets ||
	    (link->retry_at != NEVER && link->refusing && has_useful_room(link->refusing)))
		return 0;

	uint64_t inner = link_deadline(link->inner);

	return MIN(MIN(link->retry_at, link->sweep_at), inner);
}

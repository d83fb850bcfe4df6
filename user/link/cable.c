/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/cable.h"

#include <errno.h>
#include <stdlib.h>

#include "base/gid.h"
#include "base/pool.h"
#include "link/cable_rules.h"
#include "link/kept_packet.h"
#include "link/wrapper.h"

/* Senders take turns of this much of a cable's time, and each may have two turns waiting. */
#define TURN (2 * MILLISECOND)
/* What has already arrived cannot wait, and is lost beyond this, as in a switch. */
#define LONGEST_BACKLOG (40 * MILLISECOND)
#define RETRY_INTERVAL (50 * MICROSECOND)

enum {
	MOST_PACKETS = 32768,
	QUEUES = 64
};

struct delayed_packet {
	struct delayed_packet *next;
	uint64_t due;
	struct kept_packet copy;
};

/* Those of one peer that the same rules delay. They keep their order, whatever the jitter. */
struct queue {
	uint32_t rules; /* a bit for each, by its slot */
	struct xroce_position peer;
	struct delayed_packet *first, *last;
	/* Its sender's last turn at a rate. */
	uint64_t turn_begins;
	int64_t turn_left;
};

struct direction {
	struct queue queues[QUEUES];
	unsigned int count; /* that have ever been used */
};

struct cable {
	struct link link;
	struct link *inner;
	const struct fault_rules *rules;
	const uint64_t *now;
	uint8_t mac[ETH_ALEN];
	struct pool pool;
	struct direction out, in;
	uint64_t room_at; /* for a sender that was refused, or NEVER */
	uint64_t stuck_until; /* the inner link had no room */
	bool hurries, releases;
};

struct delivery {
	struct cable *self;
	link_receiver *receiver;
	void *context;
};

#define cable_of(pointer) container_of(pointer, struct cable, link)

static struct queue *find_queue(struct direction *direction, uint32_t rules,
				struct xroce_position peer)
{
	struct queue *vacant = NULL;

	for (struct queue *each = direction->queues; each < direction->queues + direction->count;
	     each++) {
		if (each->first && each->rules == rules &&
		    !memcmp(&each->peer, &peer, sizeof(peer)))
			return each;
		vacant = vacant ?: each->first ? NULL : each;
	}
	if (!vacant && direction->count == QUEUES)
		return &direction->queues[QUEUES - 1];
	vacant = vacant ?: &direction->queues[direction->count++];
	*vacant = (struct queue){ .rules = rules, .peer = peer };
	return vacant;
}

static void enqueue(struct queue *queue, struct delayed_packet *delayed)
{
	delayed->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = delayed;
	queue->last = delayed;
}

/* The one whose first packet is due first, or NULL. */
static struct queue *earliest(const struct direction *direction)
{
	const struct queue *best = NULL;

	for (const struct queue *each = direction->queues;
	     each < direction->queues + direction->count; each++)
		if (each->first && (!best || each->first->due < best->first->due))
			best = each;
	return (struct queue *)best;
}

static uint64_t next_due(const struct direction *direction)
{
	const struct queue *queue = earliest(direction);

	return queue ? queue->first->due : NEVER;
}

static void dequeue(struct cable *self, struct queue *queue)
{
	struct delayed_packet *delayed = queue->first;

	queue->first = delayed->next;
	pool_give(&self->pool, delayed);
}

static void lose(struct cable *self)
{
	self->link.counters->drop_fault_rule++;
}

static void judge(const struct cable *self, struct crossing *crossing)
{
	cable_rules_judge(self->rules, crossing);
	if (crossing->ends_count)
		self->rules->tell_daemon(self->rules->context);
}

/* From a bit for each rule by its index, which changes as others go. */
static uint32_t slots_of(const struct fault_rules *rules, uint32_t indexes)
{
	uint32_t slots = 0;

	for (uint32_t i = 0; i < rules->count; i++)
		slots |= (indexes >> i & 1) << rules->rules[i].slot;
	return slots;
}

static void take_arrival(void *context, const struct rx_packet *packet)
{
	const struct delivery *delivery = context;
	struct cable *self = delivery->self;
	struct crossing crossing = {
		subject_of_rx(self->rules, packet, *self->now),
		ETH_HLEN + network_header_size(packet) + UDP_HEADER_SIZE +
			opcode_table[packet->headers.opcode].header_size + packet->length +
			ROCE_ICRC_SIZE,
		.stays_in_daemon = !memcmp(packet->source_mac, self->mac, ETH_ALEN),
		.is_multicast = gid_is_multicast(packet->dgid),
	};

	judge(self, &crossing);
	if (!crossing.is_lost && !crossing.subject.hit) {
		delivery->receiver(delivery->context, packet);
		return;
	}

	struct delayed_packet *delayed = crossing.is_lost || crossing.backlog > LONGEST_BACKLOG
						 ? NULL
						 : pool_take(&self->pool);

	if (delayed && keep_rx(&delayed->copy, packet)) {
		delayed->due = cable_rules_book(self->rules, &crossing);
		enqueue(find_queue(&self->in, slots_of(self->rules, crossing.subject.hit),
				   crossing.subject.peer.position),
			delayed);
		return;
	}
	if (delayed)
		pool_give(&self->pool, delayed);
	lose(self);
}

static unsigned int receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	struct cable *self = cable_of(link);
	struct delivery delivery = { self, receiver, context };
	unsigned int released = 0;

	self->releases = true;
	for (; released < LINK_BATCH; released++) {
		struct queue *queue = earliest(&self->in);

		if (!queue || queue->first->due > now)
			break;
		receiver(context, &queue->first->copy.rx);
		dequeue(self, queue);
	}
	self->releases = false;
	/* Newer packets must not overtake the rest. */
	if (released == LINK_BATCH)
		return released;
	return released + link_receive(self->inner, now, take_arrival, &delivery);
}

/* ACKs and the connection manager's messages are few, and their senders do not try again soon. */
static bool may_wait(const struct tx_packet *packet)
{
	return packet->length && packet->local_qp != ROCE_CM_QPN;
}

/*
 * Turns are shorter on a cable with many senders, whose backlog would otherwise grow with their
 * number.
 */
static bool has_turn(struct queue *queue, const struct crossing *crossing)
{
	uint64_t now = crossing->subject.now;

	if (now >= queue->turn_begins) {
		queue->turn_begins = now + crossing->backlog;
		queue->turn_left =
			(int64_t)MIN(TURN, 4 * TURN * TURN / (crossing->backlog + 1) + 1);
	}
	return queue->turn_left > 0;
}

static int delay_packet(struct cable *self, const struct tx_packet *packet,
			struct crossing *crossing)
{
	struct queue *queue = find_queue(&self->out, slots_of(self->rules, crossing->subject.hit),
					 crossing->subject.peer.position);

	if (!has_turn(queue, crossing) && may_wait(packet)) {
		self->room_at =
			MIN(self->room_at > *self->now ? self->room_at : NEVER, queue->turn_begins);
		return ENOSPC;
	}

	struct delayed_packet *delayed = pool_take(&self->pool);

	if (!delayed) {
		lose(self);
		return 0;
	}
	if (!keep_tx(&delayed->copy, packet)) {
		pool_give(&self->pool, delayed);
		return EFAULT;
	}
	delayed->due = cable_rules_book(self->rules, crossing);
	/* An ACK takes no time to speak of at any rate, and its sender may be about to end. */
	if (!packet->length && packet->path->local)
		delayed->due = *self->now;
	queue->turn_left -= (int64_t)crossing->duration;
	enqueue(queue, delayed);
	return 0;
}

static int transmit(struct link *link, const struct tx_packet *packet)
{
	struct cable *self = cable_of(link);
	uint8_t gids[2][GID_SIZE];
	struct crossing crossing = { subject_of_tx(self->rules, packet, gids, *self->now),
				     packet->path->header_size + packet_body_size(packet),
				     .stays_in_daemon = packet->path->local,
				     .is_lost = packet->path->lost_its_gid };
	int error = 0;

	crossing.is_multicast = gid_is_multicast(gids[1]);
	judge(self, &crossing);
	if (crossing.is_lost)
		lose(self);
	else if (crossing.subject.hit)
		error = delay_packet(self, packet, &crossing);
	else
		error = link_transmit(self->inner, packet);
	if (error)
		fault_take_back(self->rules, &crossing.subject);
	return error;
}

static void flush(struct link *link, uint64_t now)
{
	struct cable *self = cable_of(link);
	struct queue *queue;

	if (now >= self->room_at)
		self->room_at = NEVER;
	while ((queue = earliest(&self->out)) && (queue->first->due <= now || self->hurries)) {
		if (link_transmit(self->inner, &queue->first->copy.tx)) {
			self->stuck_until = now + RETRY_INTERVAL;
			break;
		}
		dequeue(self, queue);
	}
	link_flush(self->inner, now);
}

static uint64_t deadline(const struct link *link)
{
	const struct cable *self = cable_of(link);
	uint64_t out = next_due(&self->out), in = next_due(&self->in);
	uint64_t inner = link_deadline(self->inner);

	if (out != NEVER)
		out = MAX(self->hurries ? 0 : out, self->stuck_until);
	return MIN(MIN(out, in), MIN(self->room_at, inner));
}

static bool hurry(struct link *link)
{
	cable_of(link)->hurries = true;
	return earliest(&cable_of(link)->out);
}

static uint64_t rest(struct link *link)
{
	return link_rest(cable_of(link)->inner);
}

/* The inner link no longer has a packet that was held back. */
static bool pass_on(struct link *link, const struct rx_packet *packet, uint32_t qpn)
{
	return !cable_of(link)->releases && link_pass_on(cable_of(link)->inner, packet, qpn);
}

static bool has_rule(const struct fault_rules *rules, uint8_t first_action, uint8_t last_action)
{
	for (uint32_t i = 0; i < rules->count; i++)
		if (rules->rules[i].action >= first_action && rules->rules[i].action <= last_action)
			return true;
	return false;
}

bool cable_is_needed(const struct fault_rules *rules)
{
	return has_rule(rules, XROCE_FAULT_CUT, XROCE_FAULT_CQ_FATAL);
}

/* What a rule has delayed goes with the rule. */
static void release_orphans(struct direction *direction, uint32_t slots)
{
	for (struct queue *queue = direction->queues; queue < direction->queues + direction->count;
	     queue++)
		for (struct delayed_packet *delayed = queue->first;
		     delayed && queue->rules & ~slots; delayed = delayed->next)
			delayed->due = 0;
}

static void configure(struct link *link, const struct xroce_device_info *device)
{
	struct cable *self = cable_of(link);
	bool was_refusing = self->room_at != NEVER;
	size_t room = has_rule(self->rules, XROCE_FAULT_DELAY, XROCE_FAULT_RATE) ? MOST_PACKETS : 0;

	/* Under a limit on address space, the cable holds less. */
	while (pool_reserve(&self->pool, room))
		room /= 2;
	memcpy(self->mac, device->mac, sizeof(self->mac));
	link_configure(self->inner, device);
	link->traits = self->inner->traits;
	release_orphans(&self->in, slots_of(self->rules, UINT32_MAX));
	release_orphans(&self->out, slots_of(self->rules, UINT32_MAX));
	/* Ahead of the next packet. */
	if (!next_due(&self->out))
		flush(link, *self->now);
	if (was_refusing)
		self->room_at = 0;
}

static void close_link(struct link *link)
{
	struct cable *self = cable_of(link);

	link_close(self->inner);
	pool_free(&self->pool);
	free(self);
}

struct link *cable_wrap(struct link *inner, const struct fault_rules *rules, const uint64_t *now)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = receive,
					     .transmit = transmit,
					     .flush = flush,
					     .deadline = deadline,
					     .hurry = hurry,
					     .rest = rest,
					     .pass_on = pass_on };
	struct cable *self = wrapper_create(sizeof(*self), &ops, inner);

	if (!self)
		return NULL;
	self->inner = inner;
	self->rules = rules;
	self->now = now;
	self->pool.item_size = sizeof(struct delayed_packet);
	self->room_at = NEVER;
	return &self->link;
}

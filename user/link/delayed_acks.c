/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/delayed_acks.h"

#include <errno.h>
#include <net/ethernet.h>
#include <stdlib.h>

#include "link/wrapper.h"
#include "wire/untrusted.h"

enum {
	MOST_DELAYED = 64,
	/* Of the syndrome. They are zero in an ACK, and not in a NAK. */
	NAK_BITS = 0x60
};

struct delayed_ack {
	struct path path;
	uint8_t opcode, syndrome, gets_whole_gso;
	uint32_t local_qp, dest_qp, psn, msn;
};

struct __attribute__((may_alias)) ack_table {
	uint64_t used; /* a bit for each slot that holds one */
	struct delayed_ack acks[MOST_DELAYED];
};

_Static_assert(sizeof(struct ack_table) <= sizeof(struct xroce_delayed_acks),
	       "the table must fit its memory");

struct delaying_link {
	struct link link;
	struct link *inner;
	struct ack_table *table;
	uint64_t waiting; /* the table's used slots, without those whose ACK is in the batch */
	uint32_t sender; /* the QP of the batch's last packet if that ended a message, or 0 */
	bool delaying;
	bool refused; /* the inner link had no room for them, and says when to try again */
};

#define delaying_of(pointer) container_of(pointer, struct delaying_link, link)

static bool is_ack(uint8_t opcode, uint8_t syndrome)
{
	return (opcode == (ROCE_RC | ROCE_ACK) || opcode == (ROCE_XRC | ROCE_ACK)) &&
	       !(syndrome & NAK_BITS);
}

static struct tx_packet packet_of(const struct delayed_ack *ack)
{
	return (struct tx_packet){ .headers = { .opcode = ack->opcode,
						.syndrome = ack->syndrome,
						.gets_whole_gso = ack->gets_whole_gso,
						.pkey = ROCE_DEFAULT_PKEY,
						.dest_qp = ack->dest_qp,
						.psn = ack->psn,
						.msn = ack->msn },
				   .path = &ack->path,
				   .local_qp = ack->local_qp };
}

static uint64_t bit(unsigned int slot)
{
	return 1ULL << slot;
}

/* The slot of the QP's waiting ACK, or -1. */
static int find(const struct delaying_link *self, uint32_t local_qp)
{
	for (uint64_t left = self->waiting; left; left &= left - 1)
		if (self->table->acks[__builtin_ctzll(left)].local_qp == local_qp)
			return __builtin_ctzll(left);
	return -1;
}

static bool delay(struct delaying_link *self, const struct tx_packet *packet)
{
	const struct headers *headers = &packet->headers;
	struct ack_table *table = self->table;

	if (table->used == UINT64_MAX)
		return false;

	unsigned int slot = __builtin_ctzll(~table->used);

	table->acks[slot] = (struct delayed_ack){ *packet->path,     headers->opcode,
						  headers->syndrome, headers->gets_whole_gso,
						  packet->local_qp,  headers->dest_qp,
						  headers->psn,	     headers->msn };
	/* The process may die between any two instructions. */
	__atomic_store_n(&table->used, table->used | bit(slot), __ATOMIC_RELEASE);
	self->waiting |= bit(slot);
	self->link.counters->held_acks++;
	return true;
}

/* False if there is no room. */
static bool release(struct delaying_link *self, int slot)
{
	struct tx_packet packet = packet_of(&self->table->acks[slot]);

	if (link_transmit(self->inner, &packet))
		return false;
	self->waiting &= ~bit(slot);
	return true;
}

/* It joins the sender's GSO buffer. */
static void release_senders_ack(struct delaying_link *self)
{
	int slot = self->sender ? find(self, self->sender) : -1;

	if (slot >= 0)
		release(self, slot);
	self->sender = 0;
}

static int transmit(struct link *link, const struct tx_packet *packet)
{
	struct delaying_link *self = delaying_of(link);

	if (likely(!self->delaying && !self->waiting))
		return link_transmit(self->inner, packet);

	bool acknowledges = is_ack(packet->headers.opcode, packet->headers.syndrome);
	int older = acknowledges ? find(self, packet->local_qp) : -1;

	if (packet->local_qp != self->sender) {
		/* A second message shows that the peer does not wait for a reply. */
		if (acknowledges && older < 0 && self->delaying && delay(self, packet))
			return 0;
		release_senders_ack(self);
	}

	/* The newer would do for both, but the QP has counted each as sent. */
	if (older >= 0)
		release(self, older);

	int error = link_transmit(self->inner, packet);

	if (!error && opcode_table[packet->headers.opcode].flags & ENDS_MESSAGE)
		self->sender = packet->local_qp;
	return error;
}

static void flush(struct link *link, uint64_t now)
{
	struct delaying_link *self = delaying_of(link);

	release_senders_ack(self);
	self->refused = false;
	while (self->waiting && !self->delaying && !self->refused)
		self->refused = !release(self, __builtin_ctzll(self->waiting));
	link_flush(self->inner, now);
	/* Only now, so that at every moment an ACK is in the table or with the kernel. */
	__atomic_store_n(&self->table->used, self->waiting, __ATOMIC_RELEASE);
}

static void delay_acks(struct link *link, bool delays)
{
	delaying_of(link)->delaying = delays;
}

static uint64_t deadline(const struct link *link)
{
	const struct delaying_link *self = delaying_of(link);

	return self->waiting && !self->delaying && !self->refused ? 0 : link_deadline(self->inner);
}

static unsigned int receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	return link_receive(delaying_of(link)->inner, now, receiver, context);
}

static bool hurry(struct link *link)
{
	return link_hurry(delaying_of(link)->inner);
}

static uint64_t rest(struct link *link)
{
	return link_rest(delaying_of(link)->inner);
}

static void configure(struct link *link, const struct xroce_device_info *device)
{
	link_configure(delaying_of(link)->inner, device);
	link->traits = delaying_of(link)->inner->traits;
}

static void close_link(struct link *link)
{
	link_close(delaying_of(link)->inner);
	free(delaying_of(link));
}

struct link *delayed_acks_wrap(struct link *inner, struct xroce_delayed_acks *table)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = receive,
					     .transmit = transmit,
					     .flush = flush,
					     .deadline = deadline,
					     .delay_acks = delay_acks,
					     .hurry = hurry,
					     .rest = rest };
	struct delaying_link *self = wrapper_create(sizeof(*self), &ops, inner);

	if (!self)
		return NULL;
	self->inner = inner;
	self->table = (struct ack_table *)table;
	return &self->link;
}

unsigned int delayed_acks_send(const struct xroce_delayed_acks *copy, struct link *link)
{
	const struct ack_table *table = (const struct ack_table *)copy;
	unsigned int sent = 0;

	for (uint64_t left = table->used; left; left &= left - 1) {
		struct tx_packet packet = packet_of(&table->acks[__builtin_ctzll(left)]);

		sent += is_ack(packet.headers.opcode, packet.headers.syndrome) &&
			untrusted_packet_is_sound(&packet) && !link_transmit(link, &packet);
	}
	return sent;
}

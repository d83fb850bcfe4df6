/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/held_acks.h"

#include <errno.h>
#include <net/ethernet.h>
#include <stdlib.h>

#include "link/wrapper.h"
#include "wire/hearsay.h"

enum {
	MOST_HELD = 64,
	/* Of the syndrome. They are zero in an ACK, and not in a NAK. */
	NAK_BITS = 0x60
};

struct held_ack {
	struct path path;
	uint8_t opcode, syndrome, gets_whole_gso;
	uint32_t local_qp, dest_qp, psn, msn;
};

struct __attribute__((may_alias)) will {
	uint64_t places; /* a bit for each that holds one */
	struct held_ack acks[MOST_HELD];
};

_Static_assert(sizeof(struct will) <= sizeof(struct xroce_will), "the will must fit its place");

struct holding_link {
	struct link link;
	struct link *inner;
	struct will *will;
	uint64_t waiting; /* the will's places, without those whose ACK is in the batch */
	uint32_t sender; /* the QP of the batch's last packet if that ended a message, or 0 */
	bool holding;
	bool refused; /* the inner link had no room for them, and says when to try again */
};

#define holding_of(pointer) container_of(pointer, struct holding_link, link)

static bool is_ack(uint8_t opcode, uint8_t syndrome)
{
	return (opcode == (ROCE_RC | ROCE_ACK) || opcode == (ROCE_XRC | ROCE_ACK)) &&
	       !(syndrome & NAK_BITS);
}

static struct tx_packet packet_of(const struct held_ack *ack)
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

static uint64_t bit(unsigned int place)
{
	return 1ULL << place;
}

/* The place of the QP's waiting ACK, or -1. */
static int find(const struct holding_link *self, uint32_t local_qp)
{
	for (uint64_t left = self->waiting; left; left &= left - 1)
		if (self->will->acks[__builtin_ctzll(left)].local_qp == local_qp)
			return __builtin_ctzll(left);
	return -1;
}

static bool hold(struct holding_link *self, const struct tx_packet *packet)
{
	const struct headers *headers = &packet->headers;
	struct will *will = self->will;

	if (will->places == UINT64_MAX)
		return false;

	unsigned int place = __builtin_ctzll(~will->places);

	will->acks[place] = (struct held_ack){ *packet->path,	  headers->opcode,
					       headers->syndrome, headers->gets_whole_gso,
					       packet->local_qp,  headers->dest_qp,
					       headers->psn,	  headers->msn };
	/* The process may die between any two instructions. */
	__atomic_store_n(&will->places, will->places | bit(place), __ATOMIC_RELEASE);
	self->waiting |= bit(place);
	self->link.counters->held_acks++;
	return true;
}

/* False if there is no room. */
static bool release(struct holding_link *self, int place)
{
	struct tx_packet packet = packet_of(&self->will->acks[place]);

	if (link_transmit(self->inner, &packet))
		return false;
	self->waiting &= ~bit(place);
	return true;
}

/* It joins the sender's GSO buffer. */
static void release_senders_ack(struct holding_link *self)
{
	int place = self->sender ? find(self, self->sender) : -1;

	if (place >= 0)
		release(self, place);
	self->sender = 0;
}

static int transmit(struct link *link, const struct tx_packet *packet)
{
	struct holding_link *self = holding_of(link);

	if (likely(!self->holding && !self->waiting))
		return link_transmit(self->inner, packet);

	bool acknowledges = is_ack(packet->headers.opcode, packet->headers.syndrome);
	int older = acknowledges ? find(self, packet->local_qp) : -1;

	if (packet->local_qp != self->sender) {
		/* A second message shows that the peer does not wait for a reply. */
		if (acknowledges && older < 0 && self->holding && hold(self, packet))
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
	struct holding_link *self = holding_of(link);

	release_senders_ack(self);
	self->refused = false;
	while (self->waiting && !self->holding && !self->refused)
		self->refused = !release(self, __builtin_ctzll(self->waiting));
	link_flush(self->inner, now);
	/* Only now, so that at every moment an ACK is in the will or with the kernel. */
	__atomic_store_n(&self->will->places, self->waiting, __ATOMIC_RELEASE);
}

static void hold_acks(struct link *link, bool holds)
{
	holding_of(link)->holding = holds;
}

static uint64_t deadline(const struct link *link)
{
	const struct holding_link *self = holding_of(link);

	return self->waiting && !self->holding && !self->refused ? 0 : link_deadline(self->inner);
}

static unsigned int receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	return link_receive(holding_of(link)->inner, now, receiver, context);
}

static bool hurry(struct link *link)
{
	return link_hurry(holding_of(link)->inner);
}

static uint64_t rest(struct link *link)
{
	return link_rest(holding_of(link)->inner);
}

static void configure(struct link *link, const struct xroce_device_info *device)
{
	link_configure(holding_of(link)->inner, device);
	link->traits = holding_of(link)->inner->traits;
}

static void close_link(struct link *link)
{
	link_close(holding_of(link)->inner);
	free(holding_of(link));
}

struct link *held_acks_wrap(struct link *inner, struct xroce_will *will)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = receive,
					     .transmit = transmit,
					     .flush = flush,
					     .deadline = deadline,
					     .hold_acks = hold_acks,
					     .hurry = hurry,
					     .rest = rest };
	struct holding_link *self = wrapper_create(sizeof(*self), &ops, inner);

	if (!self)
		return NULL;
	self->inner = inner;
	self->will = (struct will *)will;
	return &self->link;
}

unsigned int will_execute(const struct xroce_will *copy, struct link *link)
{
	const struct will *will = (const struct will *)copy;
	unsigned int sent = 0;

	for (uint64_t left = will->places; left; left &= left - 1) {
		struct tx_packet packet = packet_of(&will->acks[__builtin_ctzll(left)]);

		sent += is_ack(packet.headers.opcode, packet.headers.syndrome) &&
			hearsay_is_sound(&packet) && !link_transmit(link, &packet);
	}
	return sent;
}

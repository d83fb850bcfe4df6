/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/faults.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "link/cable.h"
#include "link/kept_packet.h"
#include "link/wrapper.h"

#define REORDER_PATIENCE (10 * MILLISECOND)

/* A packet that a reorder rule holds back. */
struct late {
	bool present;
	uint64_t deadline; /* of one that is to be sent: NEVER until the flush */
	struct kept_packet copy;
};

struct faulty_link {
	struct link link;
	struct link *inner; /* the cable, or what is inside that until a rule needs it */
	bool is_busy; /* there are rules, or the cable is in use */
	const uint64_t *batch_time;
	uint64_t now;
	struct link *cable;
	struct fault_rules rules;
	struct late tx, rx;
};

struct delivery {
	struct faulty_link *self;
	link_receiver *receiver;
	void *context;
};

#define faulty_of(pointer) container_of(pointer, struct faulty_link, link)

static void release_rx(const struct delivery *delivery)
{
	struct late *late = &delivery->self->rx;

	if (late->present)
		delivery->receiver(delivery->context, &late->copy.rx);
	late->present = false;
}

static void deliver(void *context, const struct rx_packet *packet)
{
	const struct delivery *delivery = context;
	struct faulty_link *self = delivery->self;
	struct fault_subject subject = subject_of_rx(&self->rules, packet, self->now);
	int action = fault_pick(&self->rules, &subject);

	if (action == XROCE_FAULT_DROP) {
		self->link.counters->drop_fault_rule++;
	} else if (action == XROCE_FAULT_CORRUPT) {
		self->link.counters->drop_bad_icrc++;
	} else if (action == XROCE_FAULT_REORDER && !self->rx.present) {
		self->rx.present = keep_rx(&self->rx.copy, packet);
		self->rx.deadline = self->now + REORDER_PATIENCE;
	} else {
		if (action == XROCE_FAULT_DUPLICATE)
			delivery->receiver(delivery->context, packet);
		delivery->receiver(delivery->context, packet);
		release_rx(delivery);
	}
}

static unsigned int receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	struct faulty_link *self = faulty_of(link);

	if (likely(!self->is_busy && !self->rx.present))
		return link_receive(self->inner, now, receiver, context);

	struct delivery delivery = { self, receiver, context };
	bool overdue = self->rx.present && now >= self->rx.deadline;

	self->now = now;
	if (overdue)
		release_rx(&delivery);
	return overdue + link_receive(self->inner, now, deliver, &delivery);
}

static void release_tx(struct faulty_link *self)
{
	if (self->tx.present && !link_transmit(self->inner, &self->tx.copy.tx))
		self->tx.present = false;
}

/* Inlined, its frame would be on the stack for every packet. */
__attribute__((noinline)) static int transmit_by_rules(struct faulty_link *self,
						       const struct tx_packet *packet)
{
	uint8_t gids[2][16];

	self->now = self->batch_time ? *self->batch_time : clock_now();

	struct fault_subject subject = subject_of_tx(&self->rules, packet, gids, self->now);
	int action = fault_pick(&self->rules, &subject);
	struct tx_packet copy = *packet;

	if (action == XROCE_FAULT_DROP) {
		self->link.counters->drop_fault_rule++;
		return 0;
	}
	if (action == XROCE_FAULT_REORDER && !self->tx.present) {
		self->tx.present = keep_tx(&self->tx.copy, packet);
		self->tx.deadline = NEVER;
		return self->tx.present ? 0 : EFAULT;
	}
	copy.spoil_icrc = action == XROCE_FAULT_CORRUPT;

	int error = link_transmit(self->inner, &copy);

	if (error) {
		fault_take_back(&self->rules, &subject);
		return error;
	}
	if (action == XROCE_FAULT_DUPLICATE)
		link_transmit(self->inner, packet);
	release_tx(self);
	return 0;
}

static int transmit(struct link *link, const struct tx_packet *packet)
{
	struct faulty_link *self = faulty_of(link);

	if (unlikely(self->is_busy))
		return transmit_by_rules(self, packet);
	return link_transmit(self->inner, packet);
}

static void flush(struct link *link, uint64_t now)
{
	struct faulty_link *self = faulty_of(link);
	struct late *late = &self->tx;

	if (unlikely(late->present) && (late->deadline == NEVER || now >= late->deadline)) {
		if (late->deadline != NEVER)
			release_tx(self);
		late->deadline = now + REORDER_PATIENCE;
	}
	link_flush(self->inner, now);
}

static uint64_t deadline(const struct link *link)
{
	const struct faulty_link *self = faulty_of(link);
	uint64_t time = link_deadline(self->inner);

	if (self->tx.present)
		time = MIN(time, self->tx.deadline);
	if (self->rx.present)
		time = MIN(time, self->rx.deadline);
	return time;
}

static bool hurry(struct link *link)
{
	return link_hurry(faulty_of(link)->inner);
}

static uint64_t rest(struct link *link)
{
	return link_rest(faulty_of(link)->inner);
}

/* The inner link no longer has a packet that was held back. */
static bool pass_on(struct link *link, const struct rx_packet *packet, uint32_t qpn)
{
	struct faulty_link *self = faulty_of(link);

	return packet != &self->rx.copy.rx && link_pass_on(self->inner, packet, qpn);
}

static void configure(struct link *link, const struct xroce_device_info *device)
{
	struct faulty_link *self = faulty_of(link);

	fault_rules_configure(&self->rules, device);
	/* For good, since it may hold packets, and paths may have lost their GIDs. */
	if (cable_is_needed(&self->rules))
		self->inner = self->cable;
	self->is_busy = self->rules.count || self->inner == self->cable;
	link_configure(self->cable, device);
	link->traits = self->cable->traits;
}

static void close_link(struct link *link)
{
	link_close(faulty_of(link)->cable);
	free(faulty_of(link));
}

struct link *faults_wrap(struct link *inner, struct faults_owner owner)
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
	struct faulty_link *self = wrapper_create(sizeof(*self), &ops, inner);

	if (!self)
		return NULL;
	self->cable = cable_wrap(inner, &self->rules, &self->now);
	if (!self->cable) {
		free(self);
		return NULL;
	}
	self->batch_time = owner.now;
	self->inner = inner;
	self->rules.counts = owner.counts;
	self->rules.tell_daemon = owner.tell_daemon;
	self->rules.context = owner.context;
	return &self->link;
}

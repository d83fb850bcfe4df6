/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "neighbours.h"

#include <errno.h>
#include <net/ethernet.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	FIRST_QPN = 0x100,
	FIRST_WAKEUP_QPN = 0x200,
	GUARD_BYTES = 64 << 10
};

#define neighbour_of(pointer) container_of(pointer, struct neighbour, ordinary)

static int transmit(struct link *link, const struct tx_packet *packet)
{
	struct neighbour *to = &neighbour_of(link)->all->of[packet->headers.dest_qp % FIRST_QPN];
	uint8_t bytes[XROCE_MAX_FRAME];

	if (to->loses_frames)
		return 0;
	if (to->frames_sent - to->frames_taken == ORDINARY_FRAMES)
		return EAGAIN;

	struct frame *frame = &to->frames[to->frames_sent++ % ORDINARY_FRAMES];

	frame->size = packet_write_frame(packet, bytes);
	frame->bytes = memcpy(malloc(frame->size), bytes, frame->size);
	return 0;
}

static unsigned int receive(struct link *link, __attribute__((unused)) uint64_t now,
			    link_receiver *receiver, void *context)
{
	struct neighbour *self = neighbour_of(link);
	unsigned int count = 0;

	for (; count < LINK_BATCH && self->frames_sent - self->frames_taken > self->delayed;
	     count++) {
		struct frame *frame = &self->frames[self->frames_taken++ % ORDINARY_FRAMES];
		struct rx_packet packet;

		require(packet_parse(&packet, frame->bytes, frame->size) == PARSE_OK);
		receiver(context, &packet);
		free(frame->bytes);
	}
	return count;
}

static void flush(__attribute__((unused)) struct link *link, __attribute__((unused)) uint64_t now)
{
}

static uint64_t deadline(__attribute__((unused)) const struct link *link)
{
	return NEVER;
}

static void configure(__attribute__((unused)) struct link *link,
		      __attribute__((unused)) const struct xroce_device_info *device)
{
}

static void close_link(struct link *link)
{
	struct neighbour *self = neighbour_of(link);

	while (self->frames_taken != self->frames_sent)
		free(self->frames[self->frames_taken++ % ORDINARY_FRAMES].bytes);
}

static uint32_t keep_packet(__attribute__((unused)) void *self,
			    __attribute__((unused)) const struct rx_packet *packet)
{
	return 0;
}

static void note_lookup(void *self)
{
	((struct neighbour *)self)->has_lookups = true;
}

static void open_neighbour(struct neighbours *all, uint32_t index)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = receive,
					     .transmit = transmit,
					     .flush = flush,
					     .deadline = deadline };
	struct neighbour *self = &all->of[index];

	self->all = all;
	self->qpn = FIRST_QPN + index;
	self->ordinary = (struct link){ .ops = &ops, .counters = &self->counters };
	self->directory = mmap(NULL, sizeof(*self->directory), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(self->directory != MAP_FAILED);
	self->directory->self = XROCE_MAX_PORTS + index;
	self->directory->wakeup_qpn = FIRST_WAKEUP_QPN + index;
	require(!table_insert(&self->qps, &self->qp, self->qpn));
	self->memory = memory_link_wrap(
		&self->ordinary, &(struct memory_link_lane){ &self->qps, self->directory, &all->now,
							     note_lookup, keep_packet, self });
	self->link = memory_link_as_link(self->memory);
	link_configure(self->link, &all->device);
}

struct neighbours *neighbours_open(void)
{
	struct neighbours *all = calloc(1, sizeof(*all));
	struct xroce_route route = test_route(NETWORK_IPV4, false);

	memcpy(route.dgid, route.sgid, sizeof(route.dgid));
	memcpy(route.dmac, route.smac, ETH_ALEN);
	route.local = true;
	path_init(&all->path, &route, &(struct path_options){ 0 });
	memcpy(all->device.mac, route.smac, ETH_ALEN);
	memcpy(all->device.gids[1].raw, route.sgid, sizeof(route.sgid));
	all->device.gids[1].type = XROCE_GID_ROCE_V2;
	all->device.gids[1].vlan = route.vlan;
	all->now = SECOND;
	for (uint32_t index = 0; index < NEIGHBOURS; index++)
		open_neighbour(all, index);
	return all;
}

void neighbours_close(struct neighbours *all)
{
	for (struct neighbour *self = all->of; self < all->of + NEIGHBOURS; self++) {
		link_close(self->link);
		table_free(&self->qps);
		munmap(self->directory, sizeof(*self->directory));
		for (int i = 0; i < NEIGHBOURS; i++)
			if (self->ring_pairs[i])
				munmap(self->ring_pairs[i] + 1, GUARD_BYTES);
	}
	free(all);
}

/* Whatever reads past a ring pair's end faults. */
static void take_ring_pair(struct neighbour *self, const struct neighbour *peer, int fd)
{
	struct xroce_ring_pair terms = { peer->directory->self, peer->directory->wakeup_qpn,
					 self->qpn * peer->qpn, ring_side(self, peer) };
	void *place = mmap(NULL, XROCE_RING_PAIR_SIZE + GUARD_BYTES, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(mmap(place, XROCE_RING_PAIR_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		     fd, 0) == place);
	self->ring_pairs[neighbour_index(peer)] = place;
	self->directory->peers[neighbour_index(peer)] = terms.peer;
	memory_link_add(self->memory, ring_pair_open(&terms, place));
}

static void list_qp(struct neighbour *self, const struct neighbour *holder)
{
	self->directory->holders[holder->qpn] = xroce_holder(holder->directory->self, holder->qpn);
}

void neighbour_serve_lookups(struct neighbour *self)
{
	struct xroce_lookup wanted;

	while (self->has_lookups && memory_link_take_lookup(self->memory, &wanted)) {
		struct neighbour *peer = &self->all->of[wanted.dest_qp - FIRST_QPN];

		if (!self->ring_pairs[neighbour_index(peer)]) {
			int fd = memfd_create("ring-pair", 0);

			require(!ftruncate(fd, XROCE_RING_PAIR_SIZE));
			take_ring_pair(self, peer, fd);
			take_ring_pair(peer, self, fd);
			close(fd);
		}
		list_qp(self, peer);
		list_qp(peer, self);
		memory_link_answer_lookup(self->memory, &wanted, peer->directory->self,
					  self->all->now);
	}
	self->has_lookups = false;
}

int neighbour_transmit(struct neighbour *from, struct neighbour *to, uint32_t length)
{
	uint32_t *number = &from->sent[neighbour_index(to)];
	uint8_t bytes[XROCE_MAX_MTU];
	struct iovec payload = { memset(bytes, (uint8_t)*number, length), length };
	int error = link_transmit(
		from->link, &(struct tx_packet){ { ROCE_UD | ROCE_SEND_ONLY, .dest_qp = to->qpn,
						   .source_qp = from->qpn, .psn = *number },
						 &from->all->path,
						 &payload,
						 1,
						 .length = length });

	*number += !error;
	return error;
}

int neighbour_send(struct neighbour *from, struct neighbour *to, uint32_t length)
{
	int error = neighbour_transmit(from, to, length);

	link_flush(from->link, from->all->now);
	return error;
}

void neighbour_check(void *context, const struct rx_packet *packet)
{
	struct neighbour *self = context;
	uint32_t sender = packet->headers.source_qp - FIRST_QPN;

	require(sender < NEIGHBOURS && packet->headers.dest_qp == self->qpn);
	require(packet->headers.psn == self->received[sender]++);
	if (packet->length)
		require(*packet->payload == (uint8_t)packet->headers.psn &&
			!memcmp(packet->payload, packet->payload + 1, packet->length - 1));
}

void neighbour_receive(struct neighbour *self)
{
	while (link_receive(self->link, self->all->now, neighbour_check, self) >= LINK_BATCH)
		;
}

void neighbours_introduce(struct neighbour *from, struct neighbour *to)
{
	uint64_t before = from->counters.sent_by_memory;

	require(!neighbour_send(from, to, 0));
	neighbour_serve_lookups(from);
	require(!neighbour_send(from, to, 0));
	neighbour_receive(to);
	require(from->counters.sent_by_memory > before &&
		to->received[neighbour_index(from)] == from->sent[neighbour_index(to)]);
}

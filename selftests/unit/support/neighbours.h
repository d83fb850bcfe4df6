/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Three processes of one device: their memory links, an ordinary link, and the daemon's part. */
#pragma once

#include "fabric.h"
#include "link/memory/memory_link.h"
#include "link/memory/ring.h"

enum {
	NEIGHBOURS = 3,
	ORDINARY_FRAMES = 2048,
};

struct neighbour {
	struct link ordinary;
	struct neighbours *all;
	struct memory_link *memory;
	struct link *link;
	struct xroce_directory *directory;
	struct xroce_link_counters counters;
	uint32_t qpn;
	struct table qps;
	struct table_entry qp;
	bool has_lookups;
	struct ring_pair_memory *ring_pairs[NEIGHBOURS];

	/* Frames on the ordinary link to it. The newest `delayed` have not arrived yet. */
	struct frame frames[ORDINARY_FRAMES];
	uint32_t frames_sent, frames_taken, delayed;
	bool loses_frames;

	/* Numbered packets, by the other neighbour. */
	uint32_t sent[NEIGHBOURS], received[NEIGHBOURS];
};

struct neighbours {
	struct neighbour of[NEIGHBOURS];
	struct xroce_device_info device;
	struct path path;
	uint64_t now;
};

struct neighbours *neighbours_open(void);
void neighbours_close(struct neighbours *all);

/* Does what the control thread and the daemon would, if it has a lookup request. */
void neighbour_serve_lookups(struct neighbour *self);

/* A datagram with the next number, on which its bytes depend. Returns as link_transmit(). */
int neighbour_transmit(struct neighbour *from, struct neighbour *to, uint32_t length);
/* The same, and flushes. */
int neighbour_send(struct neighbour *from, struct neighbour *to, uint32_t length);
/* A link_receiver for a neighbour. It requires each sender's next number, and the right bytes. */
void neighbour_check(void *self, const struct rx_packet *packet);
/* Gives neighbour_check() all that has come. */
void neighbour_receive(struct neighbour *self);
/* Sends until the packets take the ring pair. */
void neighbours_introduce(struct neighbour *from, struct neighbour *to);

static inline unsigned int neighbour_index(const struct neighbour *self)
{
	return self - self->all->of;
}

/* Of the ring pair between the two, the ring that the first writes. */
static inline unsigned int ring_side(const struct neighbour *from, const struct neighbour *to)
{
	return from > to;
}

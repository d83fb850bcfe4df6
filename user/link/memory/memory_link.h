/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The stage of a lane that sorts packets by where their QPs are. What stays on the device goes
 * through shared memory, and all else through the ordinary link. That one also takes whatever finds
 * no ring pair or no room, everything during a capture, and the wake-ups: empty packets that wake a
 * reader or mark a change of link.
 */
#pragma once

#include "base/table.h"
#include "link/link.h"

struct ring_pair;
struct memory_link;

/* What the stage knows of its lane. The functions run within a batch, and must not wait. */
struct memory_link_lane {
	const struct table *qps; /* by number */
	const struct xroce_directory *directory;
	const uint64_t *now; /* of the batch, for link_transmit() */
	/* Somebody is to call memory_link_take_lookup() soon. */
	void (*pass_on_lookups)(void *context);
	/* For a packet whose QP the lane lacks: a number for link_pass_on(), or 0 to keep it. */
	uint32_t (*find_detour)(void *context, const struct rx_packet *packet);
	void *context;
};

/* Without memory, it closes inner and returns NULL. */
struct memory_link *memory_link_wrap(struct link *inner, const struct memory_link_lane *lane);
struct link *memory_link_as_link(struct memory_link *link);

/* These two take their time, and need not be serialized. memory is mapped, and is taken over. */
struct ring_pair *ring_pair_open(const struct xroce_ring_pair *terms, void *memory);
/* For one whose peer has ended, or NULL. Frees its pages even if that peer keeps them mapped. */
void ring_pair_discard(struct ring_pair *pair);

/* The rest is serialized like any call on the link. */

/*
 * Whether packets wait that the lane has sent to itself. Their payloads may be on loan, so
 * link_receive() must follow before the caller lets go of those.
 */
bool memory_link_has_own_packets(const struct memory_link *link);

/* The receiver is to see each packet that is dropped for its addresses, without the payload. */
void memory_link_show_misaddressed(struct memory_link *link, link_receiver *receiver,
				   void *context);

/* Whether the last batch came through rings alone. An answer to it then needs no system call. */
bool memory_link_heard_only_rings(const struct memory_link *link);

/* The peer's slot must have none. */
void memory_link_add(struct memory_link *link, struct ring_pair *pair);
/* Whether the slot's ring pair holds packets. If so, the next batch begins with it. */
bool memory_link_hasten(struct memory_link *link, uint32_t slot);
/* Returns the slot's ring pair, or NULL. */
struct ring_pair *memory_link_remove(struct memory_link *link, uint32_t slot);

/* A lookup request for the daemon. False if there is none. */
bool memory_link_take_lookup(struct memory_link *link, struct xroce_lookup *wanted);
/* peer: the daemon's answer, or 0 for a refusal. */
void memory_link_answer_lookup(struct memory_link *link, const struct xroce_lookup *wanted,
			       uint32_t peer, uint64_t now);
/* Whether the daemon has just found that no process of this user holds the number. */
bool memory_link_is_vacant(const struct memory_link *link, uint32_t qpn);
/* The process gives up one of its QP numbers. */
void memory_link_forget_qp(struct memory_link *link, uint32_t qpn);

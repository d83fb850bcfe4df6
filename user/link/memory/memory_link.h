/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A wrapper that sends through shared memory what stays on the device, and all else through the
 * ordinary link inside it. That one also takes whatever finds no channel or no room, everything
 * during a capture, and the bells: empty packets that wake a reader or mark a change of link.
 */
#pragma once

#include "link/link.h"

struct channel;
struct memory_link;

/* Somebody is to call memory_link_take_wish() soon. It runs within link_transmit(), and must not
 * wait. */
typedef void wish_handler(void *lane);

/* inner has its lane, and directory stays mapped. Without memory, it closes inner and returns NULL.
 */
struct memory_link *memory_link_wrap(struct link *inner, const struct xroce_directory *directory,
				     wish_handler *wishes);
struct link *memory_link_as_link(struct memory_link *link);

/* These two take their time, and need not be serialized. memory is mapped, and is taken over. */
struct channel *channel_open(const struct xroce_channel *terms, void *memory);
/* For one whose peer has ended, or NULL. Frees its pages even if that peer keeps them mapped. */
void channel_discard(struct channel *channel);

/* The rest is serialized like any call on the link. */

/* The peer's slot must have none. */
void memory_link_add(struct memory_link *link, struct channel *channel);
/* Whether the slot's channel holds packets. If so, the next batch begins with it. */
bool memory_link_hasten(struct memory_link *link, uint32_t slot);
/* Returns the slot's channel, or NULL. */
struct channel *memory_link_remove(struct memory_link *link, uint32_t slot);

/* A meeting that the daemon should be asked for. False if there is none. */
bool memory_link_take_wish(struct memory_link *link, struct xroce_meeting *meeting);
/* peer: the daemon's answer, or 0 for a refusal. */
void memory_link_answer_wish(struct memory_link *link, const struct xroce_meeting *meeting,
			     uint32_t peer, uint64_t now);
/* The process gives up one of its QP numbers. */
void memory_link_forget_qp(struct memory_link *link, uint32_t qpn);

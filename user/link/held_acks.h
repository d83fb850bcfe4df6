/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A wrapper that gives any link link_hold_acks(). A held ACK waits in the will, which is memory
 * that the daemon can read, and the daemon sends what it finds there when the session ends. An ACK
 * that is sent twice does no harm, so the two sides need no agreement on who sends it.
 */
#pragma once

#include "link/link.h"

/* will must stay mapped. Without memory, it closes inner and returns NULL. */
struct link *held_acks_wrap(struct link *inner, struct xroce_will *will);

/* Transmits the ACKs in a copy of a process's will, which may hold anything. Returns how many. */
unsigned int will_execute(const struct xroce_will *will, struct link *link);

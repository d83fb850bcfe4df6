/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A wrapper that gives any link link_delay_acks(). A delayed ACK is kept in memory that the daemon
 * shares. When the session ends, the daemon sends what is left there. An ACK that is sent twice
 * does no harm, so the two sides need no agreement on who sends it.
 */
#pragma once

#include "link/link.h"

/* The table must stay mapped. Without memory, it closes inner and returns NULL. */
struct link *delayed_acks_wrap(struct link *inner, struct xroce_delayed_acks *table);

/* Transmits the ACKs in a copy of a process's table, which may hold anything. Returns how many. */
unsigned int delayed_acks_send(const struct xroce_delayed_acks *table, struct link *link);

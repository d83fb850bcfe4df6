/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A NIC may drop trains, or give their packets other IPv4 IDs than their ICRCs cover. When a
 * process sends much again, for its packets or for its trains, the path to its worst peer is
 * tested, and if only trains fail, all are split for as long as further tests of that path agree.
 */
#pragma once

#include "daemon/state.h"

struct session;

struct train_counts {
	uint64_t sent, resent, trains;
};

/* A session's counts, when each rule last judged them. */
struct train_watch {
	struct train_counts by_packets, by_trains;
};

/* For a session that has a port. */
void train_watch_review(struct session *session, const struct totals *now);

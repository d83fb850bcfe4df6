/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A NIC may drop trains, or give their packets other IPv4 IDs than their ICRCs cover. When a
 * process sends much again, the path to its worst peer is tested, and if only trains fail, all are
 * split for as long as further tests of that path agree.
 */
#pragma once

#include "daemon/state.h"

struct session;

/* A session's counts, when they were last judged. */
struct train_watch {
	uint64_t sent, resent, trains;
};

/* For a session that has a port. */
void train_watch_review(struct session *session, const struct totals *now);

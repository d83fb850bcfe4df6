/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A NIC may drop GSO buffers, or give their packets other IPv4 IDs than their ICRCs cover. When a
 * process retransmits much, relative to the packets or the buffers that it sends, the path to its
 * worst peer is tested. If only GSO buffers fail, all are split in software for as long as further
 * tests of that path agree.
 */
#pragma once

#include "daemon/state.h"

struct session;

struct gso_counts {
	uint64_t sent, resent, gso_buffers;
};

/* A session's counts, when each rule last judged them. */
struct gso_monitor {
	struct gso_counts by_packets, by_gso_buffers;
};

/* For a session that has a port. */
void gso_monitor_review(struct session *session, const struct totals *now);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What came back when a daemon sent echoes to a peer. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* At each size, a round sends a group of packets as a GSO buffer, and then as many one by one. */
enum {
	XROCE_TEST_SIZES = 6,
	XROCE_TEST_ROUNDS = 16,
	XROCE_TEST_GROUP = 3
};

struct xroce_test_tally {
	__u16 packets;
	__u16 whole_groups;
};

struct xroce_test_size {
	__u32 payload;
	struct xroce_test_tally singles, gso_buffers;
};

struct xroce_path_test {
	__u32 peer_is_xroce; /* any other gets only the first size */
	__u32 size_count;
	struct xroce_test_size sizes[XROCE_TEST_SIZES];
};

/* Random loss, at any rate, gives this a few times in a million. */
static inline bool xroce_only_gso_fails(const struct xroce_test_size *size)
{
	return !size->gso_buffers.whole_groups &&
	       size->singles.whole_groups >= XROCE_TEST_ROUNDS * 3 / 4;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The ICRC covers the IPv4 ID and flags, and a socket shows neither. So its receiver predicts them
 * from the peer's earlier packets, and where that fails, solves the ICRC for them.
 */
#pragma once

#include "base/util.h"

enum {
	IPV4_ID_OFFSET = 4 /* the flags follow */
};

/* What is known of the packets from one address and UDP port. */
struct ipv4_peer {
	uint32_t address;
	uint16_t port;
	uint16_t next_id; /* if it counts */
	bool known; /* one of its packets was taken */
	bool clears_df;
	uint8_t zeros; /* IDs of 0, since the last that was too large for a place in a GSO buffer */
	uint8_t surprises; /* packets in a row that only a change of its habits could explain */
};

/* It starts zeroed. */
struct ipv4_ids {
	uint32_t size, factor; /* what solving took for the last size */
	uint32_t evictions;
	struct ipv4_peer peers[256][4];
};

/* The UDP header follows the IPv4 header. The result holds until the next call. */
struct ipv4_peer *ipv4_peer_of(struct ipv4_ids *ids, const uint8_t *header);

/*
 * Whether the packet's ICRC is right. The header comes with the packet's likely place in its GSO
 * buffer as its ID, and gets the ID and flags that the packet was sent with.
 */
bool ipv4_id_recover(struct ipv4_ids *ids, struct ipv4_peer *peer, uint8_t *header,
		     const uint8_t *body, uint32_t size);

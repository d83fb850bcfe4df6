/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A copy of a packet that a fault rule holds back. It points into itself, so it cannot move. */
#pragma once

#include <net/ethernet.h>

#include "link/fault_rules.h"
#include "wire/packet.h"

struct kept_packet {
	union {
		struct {
			struct tx_packet tx;
			struct path path;
			struct iovec payload;
		};
		struct {
			struct rx_packet rx;
			uint8_t source_mac[ETH_ALEN];
			uint8_t network_header[ROCE_GRH_SIZE];
		};
	};
	uint8_t bytes[XROCE_MAX_MTU];
};

/* False if the payload's memory is gone, as one that was lent may be. */
bool keep_tx(struct kept_packet *kept, const struct tx_packet *packet);
bool keep_rx(struct kept_packet *kept, const struct rx_packet *packet);

/* What the rules see of a packet. The first leaves its addresses in gids. */
struct fault_subject subject_of_tx(const struct fault_rules *rules, const struct tx_packet *packet,
				   uint8_t gids[2][16], uint64_t now);
struct fault_subject subject_of_rx(const struct fault_rules *rules, const struct rx_packet *packet,
				   uint64_t now);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Building and parsing RoCE packets. Fields are in host order unless their type says otherwise. */
#pragma once

#include <sys/uio.h>

#include "wire/opcode.h"
#include "wire/padding.h"
#include "wire/path.h"

/* The transport headers. opcode_table says which fields an opcode has. */
struct headers {
	uint8_t opcode;
	bool solicited;
	bool ack_request;
	bool gets_whole_gso; /* its sender does, from its receiver */
	uint8_t syndrome;
	uint16_t pkey;
	uint8_t placement, selectivity; /* of a FLUSH */
	uint32_t dest_qp;
	uint32_t psn;
	uint32_t qkey;
	uint32_t source_qp;
	uint32_t srq_number;
	uint32_t rkey;
	uint32_t dma_length;
	uint32_t msn;
	union {
		__be32 immediate;
		uint32_t invalidate_rkey;
	};
	uint64_t address;
	uint64_t swap_or_add;
	union {
		uint64_t compare;
		uint64_t original;
	};
};

struct tx_packet {
	struct headers headers;
	const struct path *path;
	const struct iovec *payload;
	uint32_t payload_count;
	uint32_t length; /* of the payload */
	uint32_t local_qp; /* for fault rules */
	uint16_t slot_size; /* that it may be padded to, or 0; see padding.h */
	bool udp_checksum;
	bool spoil_icrc; /* for fault rules */
	bool lends_payload; /* it stays as it is until the batch has ended */
};

/* Its pointers lead into the frame. */
struct rx_packet {
	struct headers headers;
	uint32_t flags; /* the opcode's */
	uint32_t length;
	const uint8_t *payload;
	const uint8_t *source_mac;
	const uint8_t *network_header; /* IPv4, IPv6 or the GRH */
	uint8_t sgid[16];
	uint8_t dgid[16];
	uint8_t network; /* enum network */
	uint8_t traffic_class; /* with its ECN bits */
	struct xroce_stamp stamp;
	bool in_whole_gso;
	bool split_from_gso; /* it was padded, and yet something on its way split the GSO buffer */
};

static inline size_t network_header_size(const struct rx_packet *packet)
{
	return packet->network == NETWORK_IPV4 ? IPV4_HEADER_SIZE : ROCE_GRH_SIZE;
}

enum parse_result {
	PARSE_OK,
	PARSE_MALFORMED,
	PARSE_BAD_ICRC
};

/* Takes a whole Ethernet frame whose destination MAC is a stamp. The IP length rules. */
enum parse_result packet_parse(struct rx_packet *packet, const uint8_t *frame, size_t size);

/* Its two halves. The second needs the packet's network and network_header. */
bool packet_parse_network(struct rx_packet *packet, const uint8_t *frame, size_t size,
			  const uint8_t **body, uint32_t *body_size);
enum parse_result packet_parse_body(struct rx_packet *packet, const uint8_t *body, uint32_t size);
/* The second without a look at the ICRC. False if it is malformed. */
bool packet_parse_unchecked(struct rx_packet *packet, const uint8_t *body, uint32_t size);

/* The body is everything from the BTH to the ICRC. */
static inline uint32_t packet_body_size(const struct tx_packet *packet)
{
	return opcode_table[packet->headers.opcode].header_size + ((packet->length + 3) & ~3U) +
	       ROCE_ICRC_SIZE;
}

/* Writes the BTH and the extended headers. */
void packet_write_headers(const struct tx_packet *packet, uint8_t *body);

/*
 * Writes the body, with the ICRC that is right under path_write_header() for the same ip_id.
 * False if the payload's memory is gone.
 */
bool packet_write_body(const struct tx_packet *packet, uint8_t *body, uint16_t ip_id);

/* Writes the whole frame, at most XROCE_MAX_FRAME bytes. Returns its size, or 0 as above. */
uint32_t packet_write_frame(const struct tx_packet *packet, uint8_t *frame);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/unpack.h"

#include <string.h>

#include "base/bytes.h"
#include "wire/checksum.h"

enum {
	SHORTEST_BODY = sizeof(struct roce_bth) + ROCE_ICRC_SIZE,
	LONGEST_BODY = XROCE_MTU_OVERHEAD - ROCE_GRH_SIZE - UDP_HEADER_SIZE + XROCE_MAX_MTU,
	/* Payload may look like a header, by design too, and each guess costs some ICRCs. */
	MOST_GUESSES = 4,
};

struct whole_train {
	struct rx_packet packet;
	const uint8_t *bodies;
	uint32_t size;
	const uint8_t *own_header;
	uint8_t header[ROCE_GRH_SIZE + UDP_HEADER_SIZE]; /* of the packet at hand */
};

static bool open_frame(struct whole_train *train, const uint8_t *frame, size_t size)
{
	if (!packet_parse_network(&train->packet, frame, size, &train->bodies, &train->size))
		return false;
	train->own_header = train->packet.network_header;
	return true;
}

/* Gives the packet the IP and UDP headers that segmentation would have. */
static enum parse_result parse_nth(struct whole_train *train, uint32_t step, uint32_t nth)
{
	uint32_t size = MIN(step, train->size - nth * step);
	bool ipv4 = train->packet.network == NETWORK_IPV4;
	uint8_t *header = train->header, *udp = header + (ipv4 ? IPV4_HEADER_SIZE : ROCE_GRH_SIZE);

	memcpy(header, train->own_header, udp + UDP_HEADER_SIZE - header);
	store_be16(udp + 4, UDP_HEADER_SIZE + size);
	if (ipv4) {
		store_be16(header + 2, IPV4_HEADER_SIZE + UDP_HEADER_SIZE + size);
		store_be16(header + 4, load_be16(header + 4) + nth);
		store_be16(header + 10, 0);

		uint16_t checksum = ~checksum_fold(checksum_add(0, header, IPV4_HEADER_SIZE));

		memcpy(header + 10, &checksum, sizeof(checksum));
	} else {
		store_be16(header + 4, UDP_HEADER_SIZE + size);
	}
	train->packet.network_header = header;
	return packet_parse_body(&train->packet, train->bodies + nth * step, size);
}

static uint64_t pkey_and_qp(const uint8_t *bth)
{
	uint64_t bytes;

	memcpy(&bytes, bth, sizeof(bytes));
	return bytes & htobe64(UINT64_C(0xffff00ffffff));
}

/* The next place with a BTH like the first, within two packets of the start, or 0. */
static uint32_t find_header(const struct whole_train *train, uint32_t from)
{
	uint32_t last = MIN(train->size - SHORTEST_BODY, 2 * LONGEST_BODY);
	uint64_t wanted = pkey_and_qp(train->bodies);

	for (uint32_t at = from; at <= last; at += 4)
		if (pkey_and_qp(train->bodies + at) == wanted)
			return at;
	return 0;
}

/* A packet that is not its message's last carries one of five MTUs, which saves the search. */
static uint32_t guess_from_opcode(const struct whole_train *train)
{
	const struct opcode_info *opcode = &opcode_table[train->bodies[0]];

	for (uint32_t mtu = XROCE_MIN_MTU; mtu <= XROCE_MAX_MTU; mtu *= 2) {
		uint32_t step = opcode->header_size + mtu + ROCE_ICRC_SIZE;

		if (step + SHORTEST_BODY <= train->size &&
		    pkey_and_qp(train->bodies + step) == pkey_and_qp(train->bodies))
			return step;
	}
	return 0;
}

static bool could_be_step(const struct whole_train *train, uint32_t step)
{
	return step >= SHORTEST_BODY && step <= LONGEST_BODY && step % 4 == 0 &&
	       train->size <= XROCE_MAX_TRAIN_PACKETS * step;
}

/* By either of the first two ICRCs, so that one damaged packet costs only itself. */
static bool is_confirmed(struct whole_train *train, uint32_t step)
{
	return could_be_step(train, step) &&
	       (parse_nth(train, step, 0) == PARSE_OK || parse_nth(train, step, 1) == PARSE_OK);
}

static uint32_t find_step(struct whole_train *train)
{
	if (train->size < 2 * SHORTEST_BODY || train->packet.network == NETWORK_ROCE_V1)
		return 0;

	uint32_t likeliest = guess_from_opcode(train), at = SHORTEST_BODY - 4;

	if (is_confirmed(train, likeliest))
		return likeliest;
	for (int guess = 0; guess < MOST_GUESSES && (at = find_header(train, at + 4)); guess++) {
		if (is_confirmed(train, at))
			return at;
		/* If the second packet's header is damaged, this is the third's. */
		if (is_confirmed(train, at / 2))
			return at / 2;
		if (!could_be_step(train, likeliest))
			likeliest = at;
	}
	return could_be_step(train, likeliest) ? likeliest : 0;
}

/*
 * The sender's guard has checked the source QP at the borders that the sender declared, which need
 * not be the ones that the ICRCs confirm. Only the first packet is sure to be among both.
 */
static bool has_checked_source(const struct whole_train *train)
{
	const uint8_t *deth = train->bodies + sizeof(struct roce_bth);

	return !(train->packet.flags & HAS_DETH) ||
	       ((train->bodies[0] & ROCE_SERVICE_MASK) == ROCE_UD &&
		train->packet.headers.source_qp == (load_be32(deth + 4) & ROCE_QPN_MASK));
}

unsigned int frame_unpack(const uint8_t *frame, size_t size, packet_handler *handler, void *context)
{
	struct whole_train train;
	enum parse_result result = PARSE_MALFORMED;
	uint32_t step = 0;

	if (open_frame(&train, frame, size)) {
		result = packet_parse_body(&train.packet, train.bodies, train.size);
		if (result != PARSE_OK && train.packet.stamp.may_be_train)
			step = find_step(&train);
	}
	if (!step) {
		handler(context, result, &train.packet);
		return 1;
	}

	unsigned int count = howmany(train.size, step);

	for (unsigned int nth = 0; nth < count; nth++) {
		result = parse_nth(&train, step, nth);
		if (result == PARSE_OK && !has_checked_source(&train))
			result = PARSE_MALFORMED;
		handler(context, result, &train.packet);
	}
	return count;
}

uint32_t frame_find_step(const uint8_t *frame, size_t size)
{
	struct whole_train train;

	if (!open_frame(&train, frame, size) ||
	    packet_parse_body(&train.packet, train.bodies, train.size) == PARSE_OK)
		return 0;
	return find_step(&train);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/unpack.h"

#include <string.h>

#include "base/bytes.h"
#include "wire/checksum.h"

enum {
	SHORTEST_BODY = sizeof(struct roce_bth) + ROCE_ICRC_SIZE,
	LONGEST_BODY = PADDED_OVERHEAD + XROCE_MAX_MTU,
};

struct whole_gso_buffer {
	struct rx_packet packet;
	const uint8_t *bodies;
	uint32_t size;
	const uint8_t *own_header;
	uint32_t body_size; /* of the packet at hand */
	bool has_first; /* the packet at hand is the first, and is right */
	uint8_t header[ROCE_GRH_SIZE + UDP_HEADER_SIZE]; /* of the packet at hand */
};

static bool open_frame(struct whole_gso_buffer *gso, const uint8_t *frame, size_t size)
{
	if (!packet_parse_network(&gso->packet, frame, size, &gso->bodies, &gso->size))
		return false;
	gso->own_header = gso->packet.network_header;
	gso->has_first = false;
	return true;
}

/* Gives the packet the IP and UDP headers that segmentation would have. */
static enum parse_result parse_as(struct whole_gso_buffer *gso, const uint8_t *body, uint32_t size,
				  uint32_t nth)
{
	bool ipv4 = gso->packet.network == NETWORK_IPV4;
	uint8_t *header = gso->header, *udp = header + network_header_size(&gso->packet);

	memcpy(header, gso->own_header, udp + UDP_HEADER_SIZE - header);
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
	gso->packet.network_header = header;
	gso->body_size = size;
	return packet_parse_body(&gso->packet, body, size);
}

static enum parse_result parse_nth(struct whole_gso_buffer *gso, uint32_t step, uint32_t nth)
{
	const uint8_t *slot = gso->bodies + (size_t)nth * step;
	uint32_t size = MIN(step, gso->size - nth * step), shorter = padding_strip(slot, size);

	if (shorter < size && parse_as(gso, slot, shorter, nth) == PARSE_OK)
		return PARSE_OK;
	return parse_as(gso, slot, size, nth);
}

static uint32_t dest_qp_of(const uint8_t *bth)
{
	return load_be32(bth + offsetof(struct roce_bth, dest_qp)) & ROCE_QPN_MASK;
}

/* The next place with the first packet's QP number, within two packets of the start, or 0. */
static uint32_t find_header(const struct whole_gso_buffer *gso, uint32_t from)
{
	uint32_t last = MIN(gso->size - SHORTEST_BODY, 2 * LONGEST_BODY);
	uint32_t wanted = dest_qp_of(gso->bodies);

	for (uint32_t at = from; at <= last; at += 4)
		if (dest_qp_of(gso->bodies + at) == wanted)
			return at;
	return 0;
}

static bool has_header_at(const struct whole_gso_buffer *gso, uint32_t at)
{
	return at + SHORTEST_BODY <= gso->size &&
	       dest_qp_of(gso->bodies + at) == dest_qp_of(gso->bodies);
}

/* A packet that is not its message's last carries one of five MTUs, which saves the search. */
static uint32_t guess_from_opcode(const struct whole_gso_buffer *gso)
{
	uint32_t overhead = opcode_table[gso->bodies[0]].header_size + ROCE_ICRC_SIZE;

	for (uint32_t mtu = XROCE_MIN_MTU; mtu <= XROCE_MAX_MTU; mtu *= 2) {
		if (has_header_at(gso, mtu + PADDED_OVERHEAD))
			return mtu + PADDED_OVERHEAD;
		if (has_header_at(gso, mtu + overhead))
			return mtu + overhead;
	}
	return 0;
}

static bool could_be_step(const struct whole_gso_buffer *gso, uint32_t step)
{
	return step >= SHORTEST_BODY && step <= LONGEST_BODY && step % 4 == 0 &&
	       gso->size <= XROCE_MAX_GSO_PACKETS * step;
}

static bool first_confirms(struct whole_gso_buffer *gso, uint32_t step)
{
	gso->has_first = could_be_step(gso, step) && parse_nth(gso, step, 0) == PARSE_OK;
	return gso->has_first;
}

/* So that a damaged first packet costs only itself. */
static bool second_confirms(struct whole_gso_buffer *gso, uint32_t step)
{
	return could_be_step(gso, step) && parse_nth(gso, step, 1) == PARSE_OK;
}

static uint32_t find_step(struct whole_gso_buffer *gso)
{
	if (gso->size < 2 * SHORTEST_BODY || gso->packet.network == NETWORK_ROCE_V1)
		return 0;

	uint32_t likeliest = guess_from_opcode(gso);

	if (first_confirms(gso, likeliest))
		return likeliest;
	/* Payload may look like a header too. */
	for (uint32_t at = SHORTEST_BODY; (at = find_header(gso, at)); at += 4) {
		if (first_confirms(gso, at))
			return at;
		/* If the second packet's header is damaged, this is the third's. */
		if (first_confirms(gso, at / 2))
			return at / 2;
		if (second_confirms(gso, at))
			return at;
		if (!could_be_step(gso, likeliest))
			likeliest = at;
	}
	return could_be_step(gso, likeliest) ? likeliest : 0;
}

/*
 * The sender's guard has checked the source QP at the borders that the sender declared, which need
 * not be the ones that the ICRCs confirm. Only the first packet is sure to be among both.
 */
static bool has_checked_source(const struct whole_gso_buffer *gso)
{
	const uint8_t *deth = gso->bodies + sizeof(struct roce_bth);

	return !(gso->packet.flags & HAS_DETH) ||
	       ((gso->bodies[0] & ROCE_SERVICE_MASK) == ROCE_UD &&
		gso->packet.headers.source_qp == (load_be32(deth + 4) & ROCE_QPN_MASK));
}

/* A link that splits a padded GSO buffer leaves each packet its padding. */
static bool is_one_padded_packet(struct whole_gso_buffer *gso)
{
	return gso->packet.network != NETWORK_ROCE_V1 &&
	       padding_strip(gso->bodies, gso->size) < gso->size && first_confirms(gso, gso->size);
}

unsigned int frame_unpack(const uint8_t *frame, size_t size, packet_handler *handler, void *context)
{
	struct whole_gso_buffer gso;
	enum parse_result result = PARSE_MALFORMED;
	uint32_t step = 0;

	if (open_frame(&gso, frame, size)) {
		result = packet_parse_body(&gso.packet, gso.bodies, gso.size);
		if (result != PARSE_OK && is_one_padded_packet(&gso))
			step = gso.size;
		else if (result != PARSE_OK && gso.packet.stamp.may_be_gso)
			step = find_step(&gso);
	}
	if (!step) {
		handler(context, result, &gso.packet);
		return 1;
	}

	unsigned int count = howmany(gso.size, step);

	gso.packet.in_whole_gso = count > 1;
	for (unsigned int nth = 0; nth < count; nth++) {
		result = !nth && gso.has_first ? PARSE_OK : parse_nth(&gso, step, nth);
		/* A sender never pads a GSO buffer's last packet. */
		gso.packet.split_from_gso =
			nth == count - 1 && nth * step + gso.body_size < gso.size;
		if (result == PARSE_OK && !has_checked_source(&gso))
			result = PARSE_MALFORMED;
		handler(context, result, &gso.packet);
	}
	return count;
}

void frame_find_borders(const uint8_t *frame, size_t size, struct borders *borders)
{
	struct whole_gso_buffer gso;

	*borders = (struct borders){ 0 };
	if (!open_frame(&gso, frame, size) ||
	    packet_parse_body(&gso.packet, gso.bodies, gso.size) == PARSE_OK)
		return;
	borders->step = find_step(&gso);
	for (uint32_t at = 0; borders->step && at < gso.size; at += borders->step) {
		parse_nth(&gso, borders->step, borders->count);
		borders->sizes[borders->count++] = gso.body_size;
	}
}

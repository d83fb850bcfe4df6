/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/ipv4_id.h"

#include <netinet/ip.h>

#include "base/bytes.h"
#include "wire/crc32.h"
#include "wire/icrc.h"
#include "xroce/roce.h"

enum {
	SOURCE_OFFSET = 12,
	ZEROS_OF_GSO_BUFFERS = 4,
};

/*
 * The only bits of any packet whose flip changes the ICRC just as another ID and flags would. Both
 * seem to change DF, so a peer's DF gives them away, whatever its IDs.
 */
static const struct {
	uint32_t body_offset, id_and_flags;
} disguised_flips[] = { { 173, 0x37b60000 | IP_DF }, { 1834, 0x81080000 | IP_DF } };

struct ipv4_peer *ipv4_peer_of(struct ipv4_ids *ids, const uint8_t *header)
{
	uint32_t address = load_be32(header + SOURCE_OFFSET);
	uint16_t port = load_be16(header + IPV4_HEADER_SIZE);
	uint32_t hash = (address * 65599 + port) * 2654435761U;
	struct ipv4_peer *set = ids->peers[(hash >> 24) % ARRAY_SIZE(ids->peers)], *peer;

	for (peer = set; peer < set + ARRAY_SIZE(*ids->peers); peer++)
		if (peer->address == address && peer->port == port)
			return peer;
	peer = &set[ids->evictions++ % ARRAY_SIZE(*ids->peers)];
	*peer = (struct ipv4_peer){ .address = address, .port = port };
	return peer;
}

/* As xroce does, which starts from 0 in each GSO buffer. */
static bool numbers_by_gso_buffer(const struct ipv4_peer *peer)
{
	return peer->zeros == ZEROS_OF_GSO_BUFFERS;
}

static bool is_foreseen(const struct ipv4_peer *peer, uint16_t id)
{
	return numbers_by_gso_buffer(peer) ? id < XROCE_MAX_GSO_PACKETS
					   : !id || id == peer->next_id;
}

/* What an error of the ICRC would mean for the ID and flags, if the rest were right. */
static uint32_t solve(struct ipv4_ids *ids, uint32_t size, uint32_t error)
{
	if (ids->size != size) {
		ids->size = size;
		ids->factor = crc32_rewinding_factor(IPV4_HEADER_SIZE - IPV4_ID_OFFSET +
						     UDP_HEADER_SIZE + size - ROCE_ICRC_SIZE);
	}
	return __builtin_bswap32(crc32_multiply(error, ids->factor));
}

/* How many such packets in a row it takes to believe one; 0 if it is never believed. */
static unsigned int evidence_needed(const struct ipv4_peer *peer, uint32_t id_and_flags,
				    uint32_t size)
{
	bool changes_df = !(id_and_flags & IP_DF) != peer->clears_df;

	if ((uint16_t)id_and_flags & ~IP_DF)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(disguised_flips); i++)
		if (size > disguised_flips[i].body_offset && (changes_df || !peer->known) &&
		    is_foreseen(peer, (id_and_flags ^ disguised_flips[i].id_and_flags) >> 16))
			return 0;
	if (changes_df && size > disguised_flips[0].body_offset)
		return peer->known ? 4 : 2;
	return numbers_by_gso_buffer(peer) && !is_foreseen(peer, id_and_flags >> 16) ? 2 : 1;
}

static void learn(struct ipv4_peer *peer, uint32_t id_and_flags)
{
	uint16_t id = id_and_flags >> 16;

	peer->next_id = id + 1;
	peer->known = true;
	peer->clears_df = !(id_and_flags & IP_DF);
	peer->zeros = id < XROCE_MAX_GSO_PACKETS ? MIN(peer->zeros + !id, ZEROS_OF_GSO_BUFFERS) : 0;
	peer->surprises = 0;
}

bool ipv4_id_recover(struct ipv4_ids *ids, struct ipv4_peer *peer, uint8_t *header,
		     const uint8_t *body, uint32_t size)
{
	uint32_t id =
		numbers_by_gso_buffer(peer) ? load_be16(header + IPV4_ID_OFFSET) : peer->next_id;
	uint32_t id_and_flags = id << 16 | (peer->clears_df ? 0 : IP_DF);

	store_be32(header + IPV4_ID_OFFSET, id_and_flags);

	uint32_t error = icrc_error(NETWORK_IPV4, header, body, size);

	if (error) {
		id_and_flags ^= solve(ids, size, error);

		unsigned int needed = evidence_needed(peer, id_and_flags, size);

		peer->surprises = needed ? peer->surprises + 1 : 0;
		if (!needed || peer->surprises < needed) {
			/* A damaged packet has used up an ID too. */
			peer->next_id += peer->known;
			return false;
		}
		store_be32(header + IPV4_ID_OFFSET, id_and_flags);
	}
	learn(peer, id_and_flags);
	return true;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/path.h"

#include <net/ethernet.h>
#include <netinet/ip.h>

#include "base/bytes.h"
#include "base/gid.h"
#include "wire/checksum.h"
#include "xroce/roce.h"

enum {
	DEFAULT_HOP_LIMIT = 64,
	LOWEST_SOURCE_PORT = 0xc000
};

uint16_t path_source_port(uint32_t flow_label, uint32_t local_qpn, uint32_t remote_qpn)
{
	if (!flow_label) {
		uint64_t product = (uint64_t)local_qpn * remote_qpn;

		product ^= product >> 20;
		flow_label = product ^ product >> 40;
	}
	flow_label &= FLOW_LABEL_MASK;
	return LOWEST_SOURCE_PORT | ((flow_label & 0x3fff) ^ flow_label >> 14);
}

void path_init(struct path *path, const struct xroce_route *route,
	       const struct path_options *options)
{
	static const uint16_t ethertypes[] = { ETHERTYPE_IP, ETHERTYPE_IPV6, ROCE_V1_ETHERTYPE };
	uint8_t hop_limit = options->hop_limit ?: DEFAULT_HOP_LIMIT;
	uint8_t traffic_class = options->traffic_class;
	uint8_t *at = path->header;

	*path = (struct path){ .local = route->local,
			       .routed = route->routed,
			       .ifindex = route->ifindex,
			       .network = NETWORK_ROCE_V1 };
	if (!route->roce_v1) {
		path->network = gid_is_ipv4(route->dgid) ? NETWORK_IPV4 : NETWORK_IPV6;
		traffic_class = (traffic_class & ~ECN_MASK) | ECN_ECT0;
	}

	at = mempcpy(at, route->dmac, ETH_ALEN);
	at = mempcpy(at, route->smac, ETH_ALEN);
	if (route->tagged) {
		at = store_be16(at, ETHERTYPE_VLAN);
		at = store_be16(at, options->sl << 13 | route->vlan);
	}
	at = store_be16(at, ethertypes[path->network]);
	path->network_offset = at - path->header;

	if (path->network == NETWORK_IPV4) {
		at = store_be32(at, 0x45U << 24 | traffic_class << 16);
		at = store_be32(at, IP_DF);
		at = store_be32(at, (uint32_t)hop_limit << 24 | IPPROTO_UDP << 16);
		at = mempcpy(at, route->sgid + GID_IPV4_OFFSET, 4);
		at = mempcpy(at, route->dgid + GID_IPV4_OFFSET, 4);
	} else {
		at = store_be32(at, 6U << 28 | traffic_class << 20 |
					    (options->flow_label & FLOW_LABEL_MASK));
		at = store_be32(at, (route->roce_v1 ? ROCE_V1_NEXT_HEADER : IPPROTO_UDP) << 8 |
					    hop_limit);
		at = mempcpy(at, route->sgid, GID_SIZE);
		at = mempcpy(at, route->dgid, GID_SIZE);
	}
	if (!route->roce_v1) {
		at = store_be16(at, options->source_port
					    ?: path_source_port(options->flow_label, 0, 0));
		at = store_be16(at, ROCE_UDP_PORT);
		at = store_be32(at, 0);
	}
	path->header_size = at - path->header;
}

void path_read_gids(const struct path *path, uint8_t *sgid, uint8_t *dgid)
{
	const uint8_t *network = path->header + path->network_offset;

	if (path->network == NETWORK_IPV4) {
		gid_from_ipv4(sgid, network + 12);
		gid_from_ipv4(dgid, network + 16);
	} else {
		memcpy(sgid, network + 8, GID_SIZE);
		memcpy(dgid, network + 24, GID_SIZE);
	}
}

bool path_is_sound(const struct path *path)
{
	static const uint8_t sizes[] = { [NETWORK_IPV4] = IPV4_HEADER_SIZE + UDP_HEADER_SIZE,
					 [NETWORK_IPV6] = ROCE_GRH_SIZE + UDP_HEADER_SIZE,
					 [NETWORK_ROCE_V1] = ROCE_GRH_SIZE };
	bool tagged = load_be16(path->header + 2 * ETH_ALEN) == ETHERTYPE_VLAN;

	return path->network < ARRAY_SIZE(sizes) && path->network_offset == ETH_HLEN + 4 * tagged &&
	       path->header_size == path->network_offset + sizes[path->network];
}

void path_write_invariants(const struct path *path, uint8_t *frame, uint32_t body_size,
			   uint16_t ip_id)
{
	uint8_t *network = frame + path->network_offset;

	memcpy(frame, path->header, path->header_size);
	if (path->network != NETWORK_ROCE_V1) {
		body_size += UDP_HEADER_SIZE;
		store_be16(frame + path->header_size - 4, body_size);
	}
	if (path->network != NETWORK_IPV4) {
		store_be16(network + 4, body_size);
		return;
	}
	store_be16(network + 2, IPV4_HEADER_SIZE + body_size);
	store_be16(network + 4, ip_id);
}

void path_write_header(const struct path *path, uint8_t *frame, uint32_t body_size, uint16_t ip_id)
{
	uint8_t *network = frame + path->network_offset;

	path_write_invariants(path, frame, body_size, ip_id);
	if (path->network != NETWORK_IPV4)
		return;

	uint16_t checksum = ~checksum_fold(checksum_add(0, network, IPV4_HEADER_SIZE));

	memcpy(network + 10, &checksum, sizeof(checksum));
}

void path_seed_udp_checksum(const struct path *path, uint8_t *frame, uint32_t body_size)
{
	/* In both families the two addresses come just before the UDP header. */
	size_t addresses = path->network == NETWORK_IPV4 ? 8 : 2 * GID_SIZE;
	uint8_t *udp = frame + path->header_size - UDP_HEADER_SIZE;
	uint64_t sum = htobe16(IPPROTO_UDP) + htobe16(UDP_HEADER_SIZE + body_size);
	uint16_t seed = checksum_fold(checksum_add(sum, udp - addresses, addresses));

	memcpy(udp + 6, &seed, sizeof(seed));
}

void path_write_udp_checksum(const struct path *path, uint8_t *frame, uint32_t body_size)
{
	uint8_t *udp = frame + path->header_size - UDP_HEADER_SIZE;

	path_seed_udp_checksum(path, frame, body_size);

	uint16_t checksum = ~checksum_fold(checksum_add(0, udp, UDP_HEADER_SIZE + body_size));

	/* Zero would say "no checksum". */
	checksum = checksum ?: 0xffff;
	memcpy(udp + 6, &checksum, sizeof(checksum));
}

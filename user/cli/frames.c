/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/frames.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "base/bytes.h"
#include "wire/checksum.h"
#include "wire/unpack.h"

enum {
	TYPE_OFFSET = 2 * ETH_ALEN,
	TAG_SIZE = 4,
	FRAME_ROOM = XROCE_CAPTURE_MAX_LENGTH + TAG_SIZE
};

struct layout {
	size_t network;
	size_t udp;
	size_t payload;
	bool ipv4;
};

/* False for what is not UDP, which only a GSO buffer that the guard refused can be. */
static bool find_headers(struct layout *at, const uint8_t *frame, size_t size)
{
	if (size < ETH_HLEN + TAG_SIZE + sizeof(struct ip))
		return false;
	at->network = ETH_HLEN + (load_be16(frame + TYPE_OFFSET) == ETH_P_8021Q ? TAG_SIZE : 0);

	uint16_t type = load_be16(frame + at->network - sizeof(type));

	at->ipv4 = type == ETH_P_IP;
	at->udp = at->network + (at->ipv4 ? sizeof(struct ip) : sizeof(struct ip6_hdr));
	at->payload = at->udp + sizeof(struct udphdr);

	size_t protocol = at->ipv4 ? offsetof(struct ip, ip_p) : offsetof(struct ip6_hdr, ip6_nxt);

	return (at->ipv4 || type == ETH_P_IPV6) && at->payload < size &&
	       frame[at->network + protocol] == IPPROTO_UDP;
}

/*
 * Each fixes the network header of a GSO buffer's nth packet, and returns the sum of its addresses.
 */
static uint64_t finish_ipv4(uint8_t *header, size_t udp_size, unsigned int nth)
{
	struct ip ip;

	memcpy(&ip, header, sizeof(ip));
	ip.ip_len = htons(sizeof(ip) + udp_size);
	ip.ip_id = htons(ntohs(ip.ip_id) + nth);
	ip.ip_sum = 0;
	ip.ip_sum = ~checksum_fold(checksum_add(0, (uint8_t *)&ip, sizeof(ip)));
	memcpy(header, &ip, sizeof(ip));
	return checksum_add(0, header + offsetof(struct ip, ip_src), 2 * sizeof(struct in_addr));
}

static uint64_t finish_ipv6(uint8_t *header, size_t udp_size)
{
	store_be16(header + offsetof(struct ip6_hdr, ip6_plen), udp_size);
	return checksum_add(0, header + offsetof(struct ip6_hdr, ip6_src),
			    2 * sizeof(struct in6_addr));
}

static void finish_udp(uint8_t *udp, size_t size, uint64_t address_sum)
{
	store_be16(udp + offsetof(struct udphdr, len), size);
	store_be16(udp + offsetof(struct udphdr, check), 0);

	uint16_t check = ~checksum_fold(
		checksum_add(address_sum + htons(IPPROTO_UDP) + htons(size), udp, size));

	/* Zero would mean that there is none. */
	check = check ?: 0xffff;
	memcpy(udp + offsetof(struct udphdr, check), &check, sizeof(check));
}

void record_to_frames(const struct xroce_capture_record *record, frame_handler *handler,
		      void *context)
{
	static uint8_t tagged[FRAME_ROOM], packet[FRAME_ROOM];
	const uint8_t *frame = record->frame;
	size_t size = record->length;
	struct layout at;

	if (record->hidden_tag && size >= TYPE_OFFSET) {
		uint8_t *tag = mempcpy(tagged, frame, TYPE_OFFSET);

		memcpy(store_be16(store_be16(tag, ETH_P_8021Q), record->vlan_tci),
		       frame + TYPE_OFFSET, size - TYPE_OFFSET);
		frame = tagged;
		size += TAG_SIZE;
	}
	struct borders borders = { 0 };

	if (record->may_be_gso || record->gso_size)
		frame_find_borders(frame, size, &borders);

	size_t step = record->gso_size ?: borders.step;

	if (!step || !find_headers(&at, frame, size)) {
		handler(context, frame, size);
		return;
	}
	for (size_t from = at.payload, nth = 0; from < size; from += step, nth++) {
		size_t length = step == borders.step ? borders.sizes[nth] : MIN(step, size - from);
		size_t udp_size = sizeof(struct udphdr) + length;

		memcpy(mempcpy(packet, frame, at.payload), frame + from, length);
		finish_udp(packet + at.udp, udp_size,
			   at.ipv4 ? finish_ipv4(packet + at.network, udp_size, nth)
				   : finish_ipv6(packet + at.network, udp_size));
		handler(context, packet, at.payload + length);
	}
}

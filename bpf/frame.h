/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One parser for the XDP program and the guard. It copies the headers to the stack, so it does not
 * matter where a frame's segments end. The including file defines load_bytes().
 */
#pragma once

#include <linux/if_ether.h>
#include <linux/in.h>

#include "maps.h"

static __always_inline long load_bytes(void *context, __u32 offset, void *to, __u64 size);

enum {
	TAG_SIZE = 4,
	TAG_VLAN_MASK = 0xfff,
	TAG_PCP_SHIFT = 13,
	IPV4_FRAGMENT_MASK = 0x3fff,
	IPV4_OFFSET_MASK = 0x1fff,
	IPV6_FRAGMENT_HEADER = 44,
	MIN_BODY_SIZE = sizeof(struct roce_bth) + ROCE_ICRC_SIZE,
};

struct mac {
	__u16 words[3];
};

struct ipv4_header {
	__u8 version_and_size;
	__u8 tos;
	__be16 length;
	__be16 id;
	__be16 fragment;
	__u8 ttl;
	__u8 protocol;
	__u16 checksum;
	__be32 addresses[2];
};

/* Also RoCE v1's GRH. */
struct ipv6_header {
	__u8 version;
	__u8 class_and_flow[3];
	__be16 payload_length;
	__u8 next_header;
	__u8 hop_limit;
	__be32 addresses[2][4];
};

struct udp_header {
	__be16 source_port;
	__be16 dest_port;
	__be16 length;
	__u16 checksum;
};

struct frame {
	struct {
		struct mac destination;
		struct mac source;
		__be16 type;
		__be16 tci;
		__be16 tagged_type;
	} ethernet __attribute__((aligned(8)));
	union {
		struct {
			struct ipv4_header ip;
			struct udp_header udp;
			struct roce_bth bth;
		} v4;
		struct {
			struct ipv6_header ip;
			struct udp_header udp;
			struct roce_bth bth;
		} v6;
		struct {
			struct ipv6_header grh;
			struct roce_bth bth;
		} v1;
		__u32 words[15];
	} raw __attribute__((aligned(8)));
	struct udp_header udp; /* zero in RoCE v1 */
	__u32 size;
	__u32 network_offset;
	__u32 body_offset; /* of the BTH */
	__u32 end; /* as the IP length has it; Ethernet may pad beyond */
	__u32 dest_qp;
	__u16 type;
	__u16 tci; /* 0 without a tag */
};

enum address_role {
	SOURCE,
	DESTINATION
};

static __always_inline bool same_mac(const struct mac *mac, const __u8 *bytes)
{
	const struct mac *other = (const struct mac *)bytes;

	return !((mac->words[0] ^ other->words[0]) | (mac->words[1] ^ other->words[1]) |
		 (mac->words[2] ^ other->words[2]));
}

static __always_inline bool is_multicast(const struct frame *frame)
{
	return *(const __u8 *)&frame->ethernet.destination & 1;
}

static __always_inline bool parse_ethernet(void *context, struct frame *frame)
{
	if (load_bytes(context, 0, &frame->ethernet, sizeof(frame->ethernet)))
		return false;
	frame->type = bpf_ntohs(frame->ethernet.type);
	frame->network_offset = ETH_HLEN;
	if (frame->type == ETH_P_8021Q) {
		frame->type = bpf_ntohs(frame->ethernet.tagged_type);
		frame->tci = bpf_ntohs(frame->ethernet.tci);
		frame->network_offset += TAG_SIZE;
	}
	return true;
}

static __always_inline bool parse_ipv4(struct frame *frame)
{
	const struct ipv4_header *ip = &frame->raw.v4.ip;

	frame->udp = frame->raw.v4.udp;
	frame->dest_qp = frame->raw.v4.bth.dest_qp;
	frame->body_offset = frame->network_offset + sizeof(*ip) + sizeof(frame->udp);
	frame->end = frame->network_offset + bpf_ntohs(ip->length);
	return ip->version_and_size == 0x45 && ip->protocol == IPPROTO_UDP &&
	       !(ip->fragment & bpf_htons(IPV4_FRAGMENT_MASK)) &&
	       frame->udp.dest_port == bpf_htons(ROCE_UDP_PORT);
}

static __always_inline bool parse_grh(struct frame *frame, __u8 next_header)
{
	const struct ipv6_header *ip = &frame->raw.v6.ip;

	frame->body_offset = frame->network_offset + sizeof(*ip);
	frame->end = frame->body_offset + bpf_ntohs(ip->payload_length);
	return ip->version >> 4 == 6 && ip->next_header == next_header;
}

static __always_inline bool parse_network(struct frame *frame)
{
	if (frame->type == ETH_P_IP)
		return parse_ipv4(frame);
	if (frame->type == ROCE_V1_ETHERTYPE) {
		frame->dest_qp = frame->raw.v1.bth.dest_qp;
		return parse_grh(frame, ROCE_V1_NEXT_HEADER);
	}
	if (frame->type != ETH_P_IPV6 || !parse_grh(frame, IPPROTO_UDP))
		return false;
	frame->udp = frame->raw.v6.udp;
	frame->dest_qp = frame->raw.v6.bth.dest_qp;
	frame->body_offset += sizeof(frame->udp);
	return frame->udp.dest_port == bpf_htons(ROCE_UDP_PORT);
}

/* Whether it claims to be unfragmented RoCE. frame must be zero but for its size. */
static __always_inline bool parse_frame(void *context, struct frame *frame)
{
	if (!parse_ethernet(context, frame))
		return false;

	__u64 size = frame->size - frame->network_offset;

	if (size > sizeof(frame->raw))
		size = sizeof(frame->raw);
	if (!within(&size, 4, sizeof(frame->raw)) ||
	    load_bytes(context, frame->network_offset, &frame->raw, size) || !parse_network(frame))
		return false;
	frame->dest_qp = bpf_ntohl(frame->dest_qp) & ROCE_QPN_MASK;
	return true;
}

static __always_inline bool lengths_add_up(const struct frame *frame)
{
	__u32 body_size = frame->end - frame->body_offset;

	return frame->end <= frame->size && frame->end >= frame->body_offset + MIN_BODY_SIZE &&
	       body_size % 4 == 0 &&
	       (frame->type == ROCE_V1_ETHERTYPE ||
		bpf_ntohs(frame->udp.length) == sizeof(frame->udp) + body_size);
}

static __always_inline void read_address(struct xroce_address *address, const struct frame *frame,
					 enum address_role role)
{
	__be32 *gid = (__be32 *)address->gid;

	if (frame->type == ETH_P_IP) {
		gid[0] = gid[1] = 0;
		gid[2] = bpf_htonl(0xffff);
		gid[3] = frame->raw.v4.ip.addresses[role];
	} else {
		for (int i = 0; i < 4; i++)
			gid[i] = frame->raw.v6.ip.addresses[role][i];
	}
	address->vlan = frame->tci & TAG_VLAN_MASK;
}

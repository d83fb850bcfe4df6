/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The programs on ports and on the multicast hub, and the interface's tc programs. */
#include <linux/pkt_cls.h>

#include "arrival.h"
#include "capture.h"

/* By port slot. */
DEFINE_MAP(xroce_sockets, XSKMAP, __u32, __u32, XROCE_MAX_PORTS, 0);

enum {
	/* Marks a copy that enters a port's outer end only to be passed on. A process's marks are
	 * cleared. */
	FOR_THE_PEER = 0x78726f63,
	/* What generic XDP wants before a frame, and room for a tag. */
	HEADROOM = XDP_PACKET_HEADROOM + 32,
	/* The kernel copies one of this size for less than it takes to verify a resized one. */
	SHORT_GSO_BUFFER = 2048,
};

struct packet_start {
	struct roce_bth bth;
	struct roce_deth deth;
};

/* The packets of a GSO buffer, or the one of a plain frame. */
struct packet_walk {
	struct __sk_buff *skb;
	__u32 offset;
	__u32 end;
	__u32 step;
	__u32 dest_qp;
	__u32 verdict;
};

struct group_walk {
	struct __sk_buff *skb;
	const struct xroce_group *group;
	__u32 flags;
};

/*
 * The guard reads every packet of a GSO buffer, so it spares the helper where the bytes are linear.
 */
static __always_inline long load_bytes(void *context, __u32 offset, void *to, __u64 size)
{
	struct __sk_buff *skb = context;
	__u64 start = offset;

	if (__builtin_constant_p(size) && within(&start, 0, 0xffff - size)) {
		void *from = (void *)(long)skb->data + start;

		if (from + size <= (void *)(long)skb->data_end) {
			__builtin_memcpy(to, from, size);
			return 0;
		}
	}
	return bpf_skb_load_bytes(context, offset, to, size);
}

SEC("xdp.frags")
int xroce_port(struct xdp_md *context)
{
	return bpf_redirect_map(&xroce_sockets, context->ingress_ifindex - XROCE_INNER_IFINDEX,
				XDP_DROP);
}

static __always_inline bool holds_qp(const struct __sk_buff *skb, __u32 qpn)
{
	__u32 owner = find_qp(qpn).ifindex;

	return owner && owner == skb->ifindex;
}

static __always_inline __u32 judge_packet(const struct packet_walk *walk, __u32 offset)
{
	__u32 size = walk->end - offset < walk->step ? walk->end - offset : walk->step;
	struct packet_start start __attribute__((aligned(4)));

	if (size < MIN_BODY_SIZE || load_bytes(walk->skb, offset, &start.bth, sizeof(start.bth)))
		return VERDICT_guard_drop_malformed;
	if ((bpf_ntohl(start.bth.dest_qp) & ROCE_QPN_MASK) != walk->dest_qp)
		return VERDICT_guard_drop_mixed_train;

	__u8 service = start.bth.opcode & ROCE_SERVICE_MASK;

	if (service == ROCE_RC || service == ROCE_UC || service == ROCE_XRC ||
	    start.bth.opcode == ROCE_CNP)
		return VERDICT_guard_sent;
	if (service != ROCE_UD || size < sizeof(start) + ROCE_ICRC_SIZE ||
	    load_bytes(walk->skb, offset + sizeof(start.bth), &start.deth, sizeof(start.deth)))
		return VERDICT_guard_drop_malformed;
	return holds_qp(walk->skb, bpf_ntohl(start.deth.source_qp) & ROCE_QPN_MASK)
		       ? VERDICT_guard_sent
		       : VERDICT_guard_drop_source_qp;
}

static long judge_next_packet(__u32 index, struct packet_walk *walk)
{
	walk->verdict = judge_packet(walk, walk->offset + index * walk->step);
	return walk->verdict != VERDICT_guard_sent;
}

/* Such a frame never meets the interface, so what has become of that does not matter. */
static __always_inline bool is_for_this_host(const struct xroce_config *config,
					     const struct frame *frame)
{
	return same_mac(&frame->ethernet.destination, config->mac);
}

static __always_inline __u32 judge_packets(struct __sk_buff *skb, const struct xroce_config *config,
					   const struct frame *frame)
{
	__u32 body_size = frame->end - frame->body_offset;
	struct packet_walk walk = {
		.skb = skb,
		.offset = frame->body_offset,
		.end = frame->end,
		.step = skb->gso_size ?: body_size,
		.dest_qp = frame->dest_qp,
		.verdict = VERDICT_guard_drop_malformed,
	};
	__u32 longest = skb->gso_size ? frame->body_offset + walk.step : frame->size;

	if (longest > XROCE_MAX_FRAME - TAG_SIZE ||
	    (longest > config->mtu + ETH_HLEN && !is_for_this_host(config, frame)))
		return VERDICT_guard_drop_too_long;
	if (!skb->gso_size)
		return judge_packet(&walk, walk.offset);

	__u32 count = (body_size + walk.step - 1) / walk.step;

	/* Segmentation goes by the buffer's length, so nothing may follow the IP packet. */
	if (frame->type == ROCE_V1_ETHERTYPE || frame->end != frame->size || walk.step % 4 ||
	    count > XROCE_MAX_GSO_PACKETS)
		return VERDICT_guard_drop_malformed;
	bpf_loop(count, judge_next_packet, &walk, 0);
	return walk.verdict;
}

static __always_inline bool is_from_device(const struct __sk_buff *skb,
					   const struct xroce_config *config,
					   const struct frame *frame)
{
	__u32 former = is_for_this_host(config, frame) ? XROCE_ADDRESS_FORMER : 0;
	struct xroce_address address;

	read_address(&address, frame, SOURCE);
	return same_mac(&frame->ethernet.source, config->mac) &&
	       (!skb->vlan_present || address.vlan || config->priority_tag) &&
	       has_address(&address, frame->type == ROCE_V1_ETHERTYPE,
			   XROCE_ADDRESS_PRESENT | former);
}

/* The kernel would take such a frame's MAC addresses from the loopback interface. */
static __always_inline bool would_be_routed_home(const struct frame *frame)
{
	struct xroce_address address;

	if (frame->type != ETH_P_IP)
		return false;
	read_address(&address, frame, DESTINATION);
	return is_own_address(&address, false);
}

/* The kernel has taken the tag out, so one that is still in the frame is a second. */
static __always_inline bool parse_socket_buffer(struct __sk_buff *skb, struct frame *frame)
{
	if (!parse_frame(skb, frame) || frame->network_offset != ETH_HLEN ||
	    (skb->vlan_present && skb->vlan_proto != bpf_htons(ETH_P_8021Q)))
		return false;
	frame->tci = skb->vlan_present ? skb->vlan_tci : 0;
	return true;
}

/* *target is the interface or the port that the frame goes to. */
static __always_inline __u32 judge(struct __sk_buff *skb, const struct xroce_config *config,
				   struct frame *frame, __u32 *target)
{
	if (!parse_socket_buffer(skb, frame))
		return VERDICT_guard_drop_not_roce;
	if (!is_from_device(skb, config, frame))
		return VERDICT_guard_drop_foreign_source;
	if (!lengths_add_up(frame) || !ip_checksum_is_right(frame))
		return VERDICT_guard_drop_malformed;
	if (frame->dest_qp <= ROCE_CM_QPN && !holds_qp(skb, ROCE_CM_QPN))
		return VERDICT_guard_drop_reserved_qp;

	__u32 verdict = judge_packets(skb, config, frame);

	if (verdict != VERDICT_guard_sent || !is_for_this_host(config, frame))
		return verdict;
	*target = find_qp(frame->dest_qp).ifindex;
	return *target ? VERDICT_guard_looped : VERDICT_guard_drop_unknown_qp;
}

static __always_inline void record(struct __sk_buff *skb, __u32 verdict, bool outgoing)
{
	capture(skb, &(struct xroce_capture_record){ .length = skb->len,
						     .gso_size = skb->gso_size,
						     .vlan_tci = skb->vlan_tci,
						     .hidden_tag = skb->vlan_present,
						     .outgoing = outgoing,
						     .verdict = verdict });
}

static long copy_to_member(__u32 index, struct group_walk *walk)
{
	__u64 member = index;

	if (within(&member, 0, XROCE_MAX_GROUP_PORTS - 1))
		bpf_clone_redirect(walk->skb, walk->group->ifindexes[member], walk->flags);
	return 0;
}

/* Generic XDP skips what a redirect sends out, but not what it hands in. */
static __always_inline void
copy_to_members(struct __sk_buff *skb, const struct xroce_config *config, const struct frame *frame)
{
	struct xroce_address address;

	read_address(&address, frame, DESTINATION);

	struct group_walk walk = { skb, bpf_map_lookup_elem(&xroce_groups, address.gid),
				   config->generic_ports ? BPF_F_INGRESS : 0 };

	skb->mark = FOR_THE_PEER;
	if (walk.group)
		bpf_loop(walk.group->count, copy_to_member, &walk, 0);
}

/* Clears XROCE_MAC_ROUTED, and returns whether it was set. */
static __always_inline bool take_routed_bit(struct __sk_buff *skb)
{
	__u8 first;

	if (load_bytes(skb, ETH_ALEN, &first, 1) || !(first & XROCE_MAC_ROUTED))
		return false;
	first &= ~XROCE_MAC_ROUTED;
	return !bpf_skb_store_bytes(skb, ETH_ALEN, &first, 1, 0);
}

/* Spares the kernel parsing the frame again, to choose a queue. That goes by the top bits. */
static __always_inline __u32 flow_hash(const struct frame *frame)
{
	struct xroce_address address;

	read_address(&address, frame, DESTINATION);
	return (bpf_ntohs(frame->udp.source_port) + bpf_ntohl(((__be32 *)address.gid)[3])) *
	       2654435761U;
}

SEC("tc")
int xroce_guard(struct __sk_buff *skb)
{
	const struct xroce_config *config = only_value(&xroce_config);

	if (!config || !config->ifindex)
		return TC_ACT_SHOT;
	if (skb->mark == FOR_THE_PEER)
		return bpf_redirect_peer(skb->ifindex, 0);

	struct frame frame = { .size = skb->len };
	bool routed = take_routed_bit(skb);
	__u32 target = config->ifindex;
	__u32 verdict = judge(skb, config, &frame, &target);
	bool to_group = verdict == VERDICT_guard_sent && is_multicast(&frame) &&
			frame.dest_qp == ROCE_MULTICAST_QPN;
	bool stays = verdict == VERDICT_guard_looped || to_group;
	/* What stays on this host skips the XDP program, so the guard does its work. */
	enum udp_checksum checksum = stays ? check_udp(skb, &frame) : CHECKSUM_ABSENT;

	if (checksum == CHECKSUM_WRONG)
		verdict = VERDICT_guard_drop_malformed;
	if (verdict == VERDICT_guard_sent && routed && would_be_routed_home(&frame))
		verdict = VERDICT_guard_drop_foreign_source;
	count_verdict(verdict);
	if (config->capturing)
		record(skb, verdict, true);
	if (verdict != VERDICT_guard_sent && verdict != VERDICT_guard_looped)
		return TC_ACT_SHOT;
	skb->priority = frame.tci >> TAG_PCP_SHIFT;
	bpf_set_hash(skb, flow_hash(&frame));
	/* A plain redirect marks the frame, and generic XDP on the far side of a veth then skips
	 * it. */
	if (!stays && routed && !skb->vlan_present)
		return bpf_redirect_neigh(target, NULL, 0, 0);
	if (!stays)
		return bpf_redirect(target, 0);

	struct xroce_stamp found = make_stamp(&frame, checksum);

	found.looped = true;
	if (to_group)
		bpf_clone_redirect(skb, target, 0);
	if (bpf_skb_store_bytes(skb, 0, &found, sizeof(found), 0))
		return TC_ACT_SHOT;
	if (!to_group)
		return config->generic_ports ? bpf_redirect_peer(target, 0)
					     : bpf_redirect(target, 0);
	copy_to_members(skb, config, &frame);
	return TC_ACT_STOLEN;
}

/*
 * Each generic XDP program copies a frame, page by page, unless it is in one piece and has
 * headroom. One copy here saves them all. Resizing also marks a GSO buffer as unverified, and the
 * kernel then passes it on as it is, though the port has no scatter-gather. False if the frame is
 * spoiled.
 */
static __always_inline bool shape_gso_buffer(struct __sk_buff *skb, bool for_generic_xdp)
{
	const __u64 flags = BPF_F_ADJ_ROOM_FIXED_GSO | BPF_F_ADJ_ROOM_NO_CSUM_RESET;
	const __s32 room = for_generic_xdp ? HEADROOM : 0;

	if (skb->len <= SHORT_GSO_BUFFER)
		return true;
	if (bpf_skb_adjust_room(skb, room, BPF_ADJ_ROOM_MAC, flags) || !for_generic_xdp)
		return true;
	if (bpf_skb_adjust_room(skb, -room, BPF_ADJ_ROOM_MAC, flags))
		return false;
	/* If memory is short, it stays in pieces. */
	bpf_skb_pull_data(skb, skb->len);
	return true;
}

/*
 * On the inner end's way out, which only GSO buffers take: makes the frame that the process means
 * of what its UDP socket could say. The guard then checks it like any other.
 */
SEC("tc")
int xroce_label(struct __sk_buff *skb)
{
	const struct xroce_config *config = only_value(&xroce_config);
	union xroce_label label = xroce_label_from_time(skb->tstamp);
	__u32 udp = ETH_HLEN + (skb->protocol == bpf_htons(ETH_P_IP) ? sizeof(struct ipv4_header)
								     : sizeof(struct ipv6_header));
	__be16 ports[2] = { 0, bpf_htons(ROCE_UDP_PORT) };
	__u8 macs[2 * ETH_ALEN];

	if (!config || !label.word)
		return TC_ACT_SHOT;
	skb->tstamp = 0;
	__builtin_memcpy(macs, label.dmac, ETH_ALEN);
	__builtin_memcpy(macs + ETH_ALEN, config->mac, ETH_ALEN);
	macs[ETH_ALEN] |= label.forwarding == XROCE_MAC_ROUTED;
	/* The destination port stands for the source port. An unfinished checksum covers neither.
	 */
	if (load_bytes(skb, udp + offsetof(struct udp_header, dest_port), ports, sizeof(*ports)) ||
	    bpf_skb_store_bytes(skb, udp, ports, sizeof(ports), 0) ||
	    bpf_skb_store_bytes(skb, 0, macs, sizeof(macs), 0) ||
	    !shape_gso_buffer(skb, config->relay_ifindex))
		return TC_ACT_SHOT;
	if (label.forwarding & XROCE_LABEL_TAGGED &&
	    bpf_skb_vlan_push(skb, bpf_htons(ETH_P_8021Q), label.forwarding & ~XROCE_LABEL_TAGGED))
		return TC_ACT_SHOT;
	return TC_ACT_OK;
}

/* On the interface's way in, beside generic XDP, which skips frames that tc has redirected. */
SEC("tc")
int xroce_ingress(struct __sk_buff *skb)
{
	const struct xroce_config *config = only_value(&xroce_config);
	enum udp_checksum checksum = CHECKSUM_ABSENT;
	struct frame frame = { .size = skb->len };

	if (!config || !config->ifindex || !parse_socket_buffer(skb, &frame))
		return TC_ACT_UNSPEC;

	__u32 verdict = judge_arrival(skb, config, &frame, &checksum);

	if (verdict == VERDICT_xdp_passed)
		return TC_ACT_UNSPEC;
	if (verdict == VERDICT_xdp_delivered && !find_qp(frame.dest_qp).ifindex)
		verdict = VERDICT_xdp_drop_unknown_qp;
	count_verdict(verdict);
	if (config->capturing)
		record(skb, verdict, false);

	struct xroce_stamp found = make_stamp(&frame, checksum);

	if ((verdict != VERDICT_xdp_delivered && verdict != VERDICT_xdp_multicast) ||
	    bpf_skb_vlan_pop(skb) || bpf_skb_store_bytes(skb, 0, &found, sizeof(found), 0))
		return TC_ACT_SHOT;
	return bpf_redirect(config->relay_ifindex, 0);
}

/*
 * Any user can bind a socket to a veth, and so send into a port past the guard, with no stamp.
 * What the guard and the hub pass on has come in somewhere first. XDP's frames do not come this
 * way.
 */
SEC("tc")
int xroce_drop_host(struct __sk_buff *skb)
{
	return skb->ingress_ifindex ? TC_ACT_OK : TC_ACT_SHOT;
}

/* A GSO buffer has come in through the guard, and its socket has the daemon's user, root or not. */
static __always_inline bool is_from_users_udp_socket(struct __sk_buff *skb)
{
	if (skb->ingress_ifindex)
		return false;

	struct bpf_sock *socket = skb->sk;

	if (socket)
		socket = bpf_sk_fullsock(socket);
	return socket && socket->protocol == IPPROTO_UDP && bpf_get_socket_uid(skb);
}

/* Where the UDP header lies, with IP options or in a first fragment too, or 0. */
static __always_inline __u32 find_udp_header(struct __sk_buff *skb)
{
	struct ipv4_header ipv4;
	__u8 next_header;
	__be16 fragment;

	if (skb->protocol == bpf_htons(ETH_P_IP))
		return load_bytes(skb, ETH_HLEN, &ipv4, sizeof(ipv4)) ||
				       ipv4.fragment & bpf_htons(IPV4_OFFSET_MASK)
			       ? 0
			       : ETH_HLEN + 4 * (ipv4.version_and_size & 0xf);

	__u32 offset = ETH_HLEN + sizeof(struct ipv6_header);

	if (load_bytes(skb, ETH_HLEN + offsetof(struct ipv6_header, next_header), &next_header, 1))
		return 0;
	if (next_header != IPV6_FRAGMENT_HEADER)
		return next_header == IPPROTO_UDP ? offset : 0;
	return load_bytes(skb, offset + 2, &fragment, sizeof(fragment)) || bpf_ntohs(fragment) >> 3
		       ? 0
		       : offset + 8;
}

/* On the interface's way out: an ordinary socket could otherwise send RoCE past the guard. */
SEC("tc")
int xroce_egress(struct __sk_buff *skb)
{
	const struct xroce_config *config = only_value(&xroce_config);
	__u32 offset = is_from_users_udp_socket(skb) ? find_udp_header(skb) : 0;
	struct udp_header udp;
	struct mac source;

	if (!config || !offset || load_bytes(skb, offset, &udp, sizeof(udp)) ||
	    udp.dest_port != bpf_htons(ROCE_UDP_PORT) ||
	    load_bytes(skb, ETH_ALEN, &source, sizeof(source)) || !same_mac(&source, config->mac))
		return TC_ACT_UNSPEC;
	count_verdict(VERDICT_guard_drop_socket);
	return TC_ACT_SHOT;
}

/*
 * A classifier on a NIC's way out. Its action picks the transmit queue by this hash, which is the
 * same for all of a QP's packets, whichever socket they came from.
 */
SEC("tc")
int xroce_flow(struct __sk_buff *skb)
{
	const int no_match = 0, match = -1;
	struct frame frame = { .size = skb->len };
	struct xroce_address address;

	if (!parse_frame(skb, &frame))
		return no_match;
	read_address(&address, &frame, DESTINATION);
	bpf_set_hash(skb, frame.dest_qp + bpf_ntohl(((__be32 *)address.gid)[3]));
	return match;
}

/* XDP cannot copy a frame of several segments, so the hub turns it into a socket buffer. */
SEC("xdp.frags")
int xroce_hub_in(__attribute__((unused)) struct xdp_md *context)
{
	return XDP_PASS;
}

SEC("tc")
int xroce_hub_out(struct __sk_buff *skb)
{
	const struct xroce_config *config = only_value(&xroce_config);
	struct frame frame = { .size = skb->len };

	if (config && parse_frame(skb, &frame))
		copy_to_members(skb, config, &frame);
	return TC_ACT_STOLEN;
}

/*
 * What the tc ingress program takes, the ports' generic XDP would skip too. Native XDP on the hub
 * makes a new frame of it. It is checked, and has no tag.
 */
SEC("xdp.frags")
int xroce_relay(struct xdp_md *context)
{
	__be16 type;
	__be32 word;

	if (bpf_xdp_load_bytes(context, 2 * ETH_ALEN, &type, sizeof(type)))
		return XDP_DROP;

	__u32 network = type == bpf_htons(ETH_P_IP) ? sizeof(struct ipv4_header)
						    : sizeof(struct ipv6_header);
	__u32 bth = ETH_HLEN + network +
		    (type == bpf_htons(ROCE_V1_ETHERTYPE) ? 0 : sizeof(struct udp_header));

	if (bpf_xdp_load_bytes(context, bth + offsetof(struct roce_bth, dest_qp), &word,
			       sizeof(word)))
		return XDP_DROP;

	__u32 qpn = bpf_ntohl(word) & ROCE_QPN_MASK;

	return qpn == ROCE_MULTICAST_QPN ? XDP_TX : bpf_redirect(find_qp(qpn).ifindex, 0);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";

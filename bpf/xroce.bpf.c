/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The interface's XDP program: takes the device's RoCE frames, and leaves the rest untouched. */
#include "capture.h"
#include "checksum.h"

/* By the ifindex of a port's outer end, or of the multicast hub. */
DEFINE_MAP(xroce_ports, DEVMAP_HASH, __u32, __u32, XROCE_MAX_PORTS + 1, 0);
/* The direct client's sockets, by queue. */
DEFINE_MAP(xroce_direct, XSKMAP, __u32, __u32, XROCE_MAX_DIRECT_QUEUES, 0);

static __always_inline long load_bytes(void *context, __u32 offset, void *to, __u64 size)
{
	return bpf_xdp_load_bytes(context, offset, to, size);
}

static __always_inline bool is_for_device(const struct xroce_config *config,
					  const struct frame *frame)
{
	struct xroce_address address;

	read_address(&address, frame, DESTINATION);
	if (!is_multicast(frame))
		return same_mac(&frame->ethernet.destination, config->mac) &&
		       is_own_address(&address, frame->type == ROCE_V1_ETHERTYPE);

	__u64 vlan = address.vlan;

	return frame->type != ROCE_V1_ETHERTYPE && within(&vlan, 0, XROCE_VLAN_COUNT - 1) &&
	       config->vlans[vlan / 8] >> vlan % 8 & 1 &&
	       bpf_map_lookup_elem(&xroce_groups, address.gid);
}

static __always_inline bool redirect(void *map, __u32 key)
{
	return bpf_redirect_map(map, key, XDP_DROP) == XDP_REDIRECT;
}

static __always_inline __u32 steer(struct xdp_md *context, const struct xroce_config *config,
				   const struct frame *frame)
{
	if (is_multicast(frame)) {
		if (frame->dest_qp != ROCE_MULTICAST_QPN)
			return VERDICT_xdp_drop_unknown_qp;
		return redirect(&xroce_ports, config->hub_ifindex) ? VERDICT_xdp_multicast
								   : VERDICT_xdp_drop_no_port;
	}

	union xroce_steering qp = find_qp(frame->dest_qp);

	if (!qp.ifindex)
		return VERDICT_xdp_drop_unknown_qp;
	/* A direct client's port serves the queues on which it has no socket. */
	if (qp.direct && redirect(&xroce_direct, context->rx_queue_index))
		return VERDICT_xdp_delivered;
	return redirect(&xroce_ports, qp.ifindex) ? VERDICT_xdp_delivered
						  : VERDICT_xdp_drop_no_port;
}

static __always_inline __u32 judge(struct xdp_md *context, const struct xroce_config *config,
				   struct frame *frame, bool *checksum_ok)
{
	if (!parse_frame(context, frame) || !is_for_device(config, frame))
		return VERDICT_xdp_passed;
	if (!ip_checksum_is_right(frame))
		return VERDICT_xdp_drop_ip_checksum;
	if (!lengths_add_up(frame))
		return VERDICT_xdp_drop_malformed;
	if (frame->size > XROCE_MAX_FRAME)
		return VERDICT_xdp_drop_too_long;

	enum udp_checksum checksum = check_udp(context, frame);

	if (checksum == CHECKSUM_WRONG)
		return VERDICT_xdp_drop_udp_checksum;
	*checksum_ok = checksum == CHECKSUM_RIGHT;
	return steer(context, config, frame);
}

SEC("xdp.frags")
int xroce_receive(struct xdp_md *context)
{
	const struct xroce_config *config = only_value(&xroce_config);

	if (!config || !config->ifindex)
		return XDP_PASS;

	struct frame frame = { .size = bpf_xdp_get_buff_len(context) };
	bool checksum_ok = false;
	__u32 verdict = judge(context, config, &frame, &checksum_ok);

	count_verdict(verdict);
	if (verdict == VERDICT_xdp_passed)
		return XDP_PASS;
	if (config->capturing)
		capture(context,
			&(struct xroce_capture_record){ .length = frame.size, .verdict = verdict });
	if (verdict != VERDICT_xdp_delivered && verdict != VERDICT_xdp_multicast)
		return XDP_DROP;

	struct xroce_stamp found = make_stamp(&frame, checksum_ok);

	/* Not through context->data: with jumbo frames, mlx5 leaves the first segment empty. */
	return bpf_xdp_store_bytes(context, 0, &found, sizeof(found)) ? XDP_ABORTED : XDP_REDIRECT;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";

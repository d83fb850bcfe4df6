/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The interface's XDP program: takes the device's RoCE frames, and leaves the rest untouched. */
#include "arrival.h"
#include "capture.h"

/* By the ifindex of a port's outer end, or of the multicast hub. */
DEFINE_MAP(xroce_ports, DEVMAP_HASH, __u32, __u32, XROCE_MAX_PORTS + 1, 0);
/* The direct client's sockets, by queue. */
DEFINE_MAP(xroce_direct, XSKMAP, __u32, __u32, XROCE_MAX_DIRECT_QUEUES, 0);

static __always_inline long load_bytes(void *context, __u32 offset, void *to, __u64 size)
{
	return bpf_xdp_load_bytes(context, offset, to, size);
}

static __always_inline bool redirect(void *map, __u32 key)
{
	return bpf_redirect_map(map, key, XDP_DROP) == XDP_REDIRECT;
}

static __always_inline __u32 steer(struct xdp_md *context, const struct xroce_config *config,
				   const struct frame *frame)
{
	if (is_multicast(frame))
		return redirect(&xroce_ports, config->hub_ifindex) ? VERDICT_xdp_multicast
								   : VERDICT_xdp_drop_no_port;

	union xroce_steering qp = find_qp(frame->dest_qp);

	if (!qp.ifindex)
		return VERDICT_xdp_drop_unknown_qp;
	/* A direct client's port serves the queues on which it has no socket. */
	if (qp.direct && redirect(&xroce_direct, context->rx_queue_index))
		return VERDICT_xdp_delivered;
	return redirect(&xroce_ports, qp.ifindex) ? VERDICT_xdp_delivered
						  : VERDICT_xdp_drop_no_port;
}

SEC("xdp.frags")
int xroce_receive(struct xdp_md *context)
{
	const struct xroce_config *config = only_value(&xroce_config);

	if (!config || !config->ifindex)
		return XDP_PASS;

	struct frame frame = { .size = bpf_xdp_get_buff_len(context) };
	enum udp_checksum checksum = CHECKSUM_ABSENT;
	__u32 verdict = parse_frame(context, &frame)
				? judge_arrival(context, config, &frame, &checksum)
				: VERDICT_xdp_passed;

	if (verdict == VERDICT_xdp_delivered || verdict == VERDICT_xdp_multicast)
		verdict = steer(context, config, &frame);
	count_verdict(verdict);
	if (verdict == VERDICT_xdp_passed)
		return XDP_PASS;
	if (config->capturing)
		capture(context, &(struct xroce_capture_record){
					 .length = frame.size,
					 .verdict = verdict,
					 .may_be_gso = checksum == CHECKSUM_UNFINISHED });
	if (verdict != VERDICT_xdp_delivered && verdict != VERDICT_xdp_multicast)
		return XDP_DROP;

	struct xroce_stamp found = make_stamp(&frame, checksum);

	/* Not through context->data: with jumbo frames, mlx5 leaves the first segment empty. */
	return bpf_xdp_store_bytes(context, 0, &found, sizeof(found)) ? XDP_ABORTED : XDP_REDIRECT;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the XDP program and the tc ingress program check in a frame that arrives, and the stamp that
 * they give it.
 */
#pragma once

#include "checksum.h"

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

/* VERDICT_xdp_delivered or VERDICT_xdp_multicast if it remains only to steer the frame. */
static __always_inline __u32 judge_arrival(void *context, const struct xroce_config *config,
					   const struct frame *frame, enum udp_checksum *checksum)
{
	if (!is_for_device(config, frame))
		return VERDICT_xdp_passed;
	if (!ip_checksum_is_right(frame))
		return VERDICT_xdp_drop_ip_checksum;
	if (!lengths_add_up(frame))
		return VERDICT_xdp_drop_malformed;
	if (frame->size > (is_unfinished(frame) ? XROCE_MAX_GSO_FRAME : XROCE_MAX_FRAME))
		return VERDICT_xdp_drop_too_long;
	*checksum = check_udp(context, frame);
	if (*checksum == CHECKSUM_WRONG)
		return VERDICT_xdp_drop_udp_checksum;
	if (!is_multicast(frame))
		return VERDICT_xdp_delivered;
	return frame->dest_qp == ROCE_MULTICAST_QPN ? VERDICT_xdp_multicast
						    : VERDICT_xdp_drop_unknown_qp;
}

static __always_inline struct xroce_stamp make_stamp(const struct frame *frame,
						     enum udp_checksum checksum)
{
	return (struct xroce_stamp){ .sl = frame->tci >> TAG_PCP_SHIFT,
				     .checksum_ok = checksum == CHECKSUM_RIGHT,
				     .vlan = frame->tci & TAG_VLAN_MASK,
				     .may_be_gso = checksum == CHECKSUM_UNFINISHED };
}

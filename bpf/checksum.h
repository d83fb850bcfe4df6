/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The IPv4 header checksum and the UDP checksum. Sums are in memory order. */
#pragma once

#include "frame.h"

enum udp_checksum {
	CHECKSUM_ABSENT,
	CHECKSUM_UNFINISHED,
	CHECKSUM_RIGHT,
	CHECKSUM_WRONG
};

enum {
	/* The most that bpf_csum_diff() takes before Linux 6.13. */
	SUM_STEP = 512
};

static __always_inline __u32 fold(__u64 sum)
{
	sum = (sum & 0xffffffff) + (sum >> 32);
	for (int i = 0; i < 3; i++)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static __always_inline __u64 sum_words(const struct frame *frame, int first, int end)
{
	__u64 sum = 0;

#pragma unroll
	for (int i = first; i < end; i++)
		sum += frame->raw.words[i];
	return sum;
}

static __always_inline bool ip_checksum_is_right(const struct frame *frame)
{
	return frame->type != ETH_P_IP || fold(sum_words(frame, 0, 5)) == 0xffff;
}

static __always_inline __u32 pseudo_header_sum(const struct frame *frame)
{
	__u64 addresses =
		frame->type == ETH_P_IP ? sum_words(frame, 3, 5) : sum_words(frame, 2, 10);

	return fold(addresses + frame->udp.length + bpf_htons(IPPROTO_UDP));
}

/*
 * A veth or a tap leaves the offload unfinished, and so does any link that keeps a GSO buffer
 * whole.
 */
static __always_inline bool is_unfinished(const struct frame *frame)
{
	return frame->udp.checksum == pseudo_header_sum(frame) && frame->udp.checksum;
}

/* The frame's lengths must add up. */
static __always_inline enum udp_checksum check_udp(void *context, const struct frame *frame)
{
	if (!frame->udp.checksum)
		return CHECKSUM_ABSENT;
	if (is_unfinished(frame))
		return CHECKSUM_UNFINISHED;

	__u64 sum = pseudo_header_sum(frame);
	struct scratch *scratch = only_value(&xroce_scratch);
	__u64 size = bpf_ntohs(frame->udp.length);

	if (!scratch || !within(&size, sizeof(frame->udp), sizeof(scratch->bytes)) ||
	    load_bytes(context, frame->body_offset - sizeof(frame->udp), scratch->bytes, size))
		return CHECKSUM_WRONG;
#pragma unroll
	for (__u32 done = 0; done < sizeof(scratch->bytes); done += SUM_STEP) {
		__u64 step = size - done;
		__be32 *words = (__be32 *)&scratch->bytes[done];

		if (within(&step, 0, SUM_STEP)) {
			sum += (__u32)bpf_csum_diff(NULL, 0, words, step, 0);
			break;
		}
		sum += (__u32)bpf_csum_diff(NULL, 0, words, SUM_STEP, 0);
	}
	return fold(sum) == 0xffff ? CHECKSUM_RIGHT : CHECKSUM_WRONG;
}

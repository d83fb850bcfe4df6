/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The maps that both objects share. A new daemon finds them through the interface's program. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "xroce/capture.h"
#include "xroce/maps.h"
#include "xroce/roce.h"

#define DEFINE_MAP(name, kind, key_type, value_type, entries, flags) \
	struct {                                                     \
		__uint(type, BPF_MAP_TYPE_##kind);                   \
		__uint(key_size, sizeof(key_type));                  \
		__uint(value_size, sizeof(value_type));              \
		__uint(max_entries, entries);                        \
		__uint(map_flags, flags);                            \
	} name SEC(".maps")

struct scratch {
	__u8 bytes[XROCE_MAX_FRAME / 512 * 512 + 512];
};

DEFINE_MAP(xroce_config, ARRAY, __u32, struct xroce_config, 1, BPF_F_MMAPABLE);
DEFINE_MAP(xroce_steering, ARRAY, __u32, __u64, XROCE_STEERING_SIZE, BPF_F_MMAPABLE);
/* Twice the room, since new addresses go in before old ones come out. */
DEFINE_MAP(xroce_addresses, HASH, struct xroce_address, __u32,
	   2 * (XROCE_MAX_GIDS + XROCE_MAX_FORMER_GIDS), 0);
DEFINE_MAP(xroce_groups, HASH, __u8[16], struct xroce_group, XROCE_MAX_GROUPS, BPF_F_NO_PREALLOC);
DEFINE_MAP(xroce_counts, PERCPU_ARRAY, __u32, struct xroce_verdict_counts, 1, 0);
DEFINE_MAP(xroce_scratch, PERCPU_ARRAY, __u32, struct scratch, 1, 0);
DEFINE_MAP(xroce_missed, ARRAY, __u32, __u64, 1, 0);

struct capture_ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
};

/* Empty unless someone captures, so that the ring takes no memory meanwhile. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(key_size, sizeof(__u32));
	__uint(max_entries, 1);
	__array(values, struct capture_ring);
} xroce_capture SEC(".maps");

/*
 * Keeps the compiler from dropping the check, or bounding a copy of the value, which would tell the
 * verifier nothing. least must not be 1: before Linux 6.8, "not zero" does not raise a bound.
 */
static __always_inline bool within(__u64 *value, __u64 least, __u64 most)
{
	asm volatile("" : "+r"(*value));
	if (*value < least)
		return false;
	asm volatile("" : "+r"(*value));
	return *value <= most;
}

static __always_inline void *only_value(void *map)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(map, &key);
}

static __always_inline void count_verdict(__u64 verdict)
{
	struct xroce_verdict_counts *counts = only_value(&xroce_counts);

	if (counts && within(&verdict, 0, XROCE_VERDICT_COUNT - 1))
		counts->of[verdict]++;
}

/* Its ifindex is 0 when nobody holds the QP number. */
static __always_inline union xroce_steering find_qp(__u32 qpn)
{
	__u32 index = qpn % XROCE_STEERING_SIZE;
	volatile __u64 *word = bpf_map_lookup_elem(&xroce_steering, &index);
	union xroce_steering entry = { .word = word ? *word : 0 };

	if (entry.qpn != qpn)
		entry.word = 0;
	return entry;
}

/* which: XROCE_ADDRESS_PRESENT, XROCE_ADDRESS_FORMER or both. */
static __always_inline bool has_address(const struct xroce_address *address, bool roce_v1,
					__u32 which)
{
	__u32 *types = bpf_map_lookup_elem(&xroce_addresses, address);

	return types && *types & which << (roce_v1 ? XROCE_GID_ROCE_V1 : XROCE_GID_ROCE_V2);
}

static __always_inline bool is_own_address(const struct xroce_address *address, bool roce_v1)
{
	return has_address(address, roce_v1, XROCE_ADDRESS_PRESENT);
}

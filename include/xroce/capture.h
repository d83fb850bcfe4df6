/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * XROCE_OP_CAPTURE gives .device and the descriptors of enum xroce_capture_fd. A device has one
 * capture at a time (EBUSY). Frames that the XDP program leaves to the kernel are not in it.
 */
#pragma once

#include <linux/types.h>

#include "xroce/verdicts.h"

enum xroce_capture_fd {
	XROCE_CAPTURE_FD_RING, /* a BPF ring buffer of struct xroce_capture_record */
	XROCE_CAPTURE_FD_MISSED, /* a BPF array; key 0 is a __u64, the records that did not fit */
	XROCE_CAPTURE_FDS,
	/* A socket device gives only this: a memfd with the ring of link/capture_ring.h. */
	XROCE_CAPTURE_FD_SHARED_RING = 0,
};

enum {
	XROCE_CAPTURE_RING_SIZE = 64 << 20,
	XROCE_CAPTURE_MAX_LENGTH = 65536,
};

/* A frame for this host is recorded once, as it is sent. The record may be longer than it needs. */
struct xroce_capture_record {
	__u64 time; /* nanoseconds on the monotonic clock */
	__u32 length; /* of frame[], which has its real destination MAC */
	/* In a GSO buffer, the UDP payload of each packet but the last; otherwise 0. */
	__u16 gso_size;
	__u16 vlan_tci; /* host order */
	__u8 hidden_tag; /* frame[] lacks the 802.1Q tag, vlan_tci, that it has on the wire */
	__u8 outgoing;
	__u8 verdict; /* enum xroce_frame_verdict */
	__u8 may_be_gso; /* though gso_size is 0, which XDP cannot see */
	__u8 zero[4];
	__u8 frame[];
};

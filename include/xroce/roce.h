/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* RoCE as it is on the wire, for BPF programs and user space alike. */
#pragma once

#include <linux/types.h>

enum {
	ROCE_UDP_PORT = 4791,
	ROCE_V1_ETHERTYPE = 0x8915,
	ROCE_V1_NEXT_HEADER = 0x1b,
	ROCE_GRH_SIZE = 40,
	ROCE_ICRC_SIZE = 4,
	ROCE_DEFAULT_PKEY = 0xffff,
	ROCE_QPN_MASK = 0xffffff,
	ROCE_PSN_MASK = 0xffffff,
	ROCE_CM_QPN = 1,
	ROCE_MULTICAST_QPN = 0xffffff,
};

#define ROCE_CM_QKEY 0x80010000U

/* An opcode is a service in its top three bits and an operation in the rest. */
enum roce_service {
	ROCE_RC = 0x00,
	ROCE_UC = 0x20,
	ROCE_UD = 0x60,
	ROCE_XRC = 0xa0,
	ROCE_SERVICE_MASK = 0xe0,
};

enum roce_operation {
	ROCE_SEND_FIRST = 0x00,
	ROCE_SEND_MIDDLE = 0x01,
	ROCE_SEND_LAST = 0x02,
	ROCE_SEND_LAST_IMM = 0x03,
	ROCE_SEND_ONLY = 0x04,
	ROCE_SEND_ONLY_IMM = 0x05,
	ROCE_WRITE_FIRST = 0x06,
	ROCE_WRITE_MIDDLE = 0x07,
	ROCE_WRITE_LAST = 0x08,
	ROCE_WRITE_LAST_IMM = 0x09,
	ROCE_WRITE_ONLY = 0x0a,
	ROCE_WRITE_ONLY_IMM = 0x0b,
	ROCE_READ_REQUEST = 0x0c,
	ROCE_READ_RESPONSE_FIRST = 0x0d,
	ROCE_READ_RESPONSE_MIDDLE = 0x0e,
	ROCE_READ_RESPONSE_LAST = 0x0f,
	ROCE_READ_RESPONSE_ONLY = 0x10,
	ROCE_ACK = 0x11,
	ROCE_ATOMIC_ACK = 0x12,
	ROCE_COMPARE_SWAP = 0x13,
	ROCE_FETCH_ADD = 0x14,
	ROCE_SEND_LAST_INV = 0x16,
	ROCE_SEND_ONLY_INV = 0x17,
	ROCE_FLUSH = 0x1c,
	ROCE_ATOMIC_WRITE = 0x1d,
};

enum {
	ROCE_CNP = 0x81
};

/* Base transport header. */
struct roce_bth {
	__u8 opcode;
	__u8 flags;
	__be16 pkey;
	__be32 dest_qp; /* FECN, BECN and six reserved bits, then the QP number */
	__be32 psn; /* AckReq and seven reserved bits, then the PSN */
} __attribute__((packed));

enum {
	ROCE_BTH_SOLICITED = 0x80,
	ROCE_BTH_MIG_REQ = 0x40,
	ROCE_BTH_PAD_SHIFT = 4,
	ROCE_BTH_VERSION_MASK = 0x0f,
};

#define ROCE_BTH_BECN 0x40000000U
#define ROCE_BTH_ACK_REQUEST 0x80000000U
/*
 * In the reserved bits above dest_qp and psn: "your GSO buffers reach me whole". It has 13 bits, so
 * that a careless peer's reserved bits do not pass for it.
 */
#define XROCE_WHOLE_IN_QP_WORD 0x2b000000U
#define XROCE_WHOLE_IN_PSN_WORD 0x36000000U

/* FLUSH extended transport header: 32 bits, all reserved but these. */
enum {
	ROCE_FETH_PLACEMENT_MASK = 0xf,
	ROCE_FETH_SELECTIVITY_SHIFT = 4,
	ROCE_FETH_SELECTIVITY_MASK = 0x3,
};

/* Datagram extended transport header: follows the BTH of every UD packet. */
struct roce_deth {
	__be32 qkey;
	__be32 source_qp;
} __attribute__((packed));

/*
 * What the XDP program or the guard found out about a frame. It overwrites the destination MAC,
 * which has been checked by then and is outside the ICRC. The tag itself may or may not remain.
 */
struct xroce_stamp {
	__u8 sl;
	__u8 checksum_ok;
	__u16 vlan; /* host order; 0 when untagged or priority-tagged */
	/* Its UDP checksum is unfinished, as in every GSO buffer that is not split yet. */
	__u8 may_be_gso;
	__u8 looped; /* it has stayed on this host, so its source may be a former GID */
} __attribute__((packed));

/*
 * A process sets this bit, which no real source MAC has, in that address's first byte. The guard
 * then has the kernel's routes and neighbours supply the frame's addresses.
 */
enum {
	XROCE_MAC_ROUTED = 1
};

/* What a UDP socket cannot say about a GSO buffer. It travels in SCM_TXTIME. */
union xroce_label {
	struct {
		__u8 dmac[6];
		/* XROCE_LABEL_TAGGED with a priority and VLAN, or XROCE_MAC_ROUTED, or 0. */
		__u16 forwarding;
	};
	__u64 word;
};

/* Linux replaces a negative time, so 63 bits must do. The one that goes is the MAC's group bit. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the group bit must be the lowest");

static inline __u64 xroce_label_to_time(union xroce_label label)
{
	return label.word >> 1;
}

static inline union xroce_label xroce_label_from_time(__u64 time)
{
	return (union xroce_label){ .word = time << 1 };
}

enum {
	XROCE_LABEL_TAGGED = 0x1000 /* in the place of the drop eligible bit */
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The BPF programs, loaded in a network namespace of the test's own, and frames to run them on. */
#pragma once

#include <linux/bpf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "daemon/xdp/programs.h"
#include "wire/packet.h"

#include <cmocka.h>

#define UNUSED __attribute__((unused))
#define for_each_network(last) \
	for (enum network network = NETWORK_IPV4; network <= (last); network++)

enum {
	RIG_MTU = 1500,
	RIG_VLAN = 100,
	RIG_FORMER_ADDRESS = 77, /* the last byte of an IPv4 address that the device has lost */
	/* Who holds which. */
	OWN_QP = 0x123456,
	NEIGHBOURS_QP = 0x654321,
	PORTLESS_QP = 0x777777,
	FREE_QP = 0xabcdef,
};

struct rig {
	int xdp_program;
	uint32_t own_port, neighbours_port, daemons_port;
};

extern struct rig rig;

int rig_set_up(void **state);

struct frame {
	uint8_t bytes[2 * XROCE_MAX_FRAME];
	uint32_t size;
	uint32_t network_offset, body_offset;
	uint32_t gso_size;
	enum network network;
};

/* What to build. All zeroes is an empty, untagged RC SEND over IPv4, for QP 0. */
struct recipe {
	enum network network;
	bool outgoing, to_self, to_group, tagged;
	uint16_t vlan;
	uint8_t sl, opcode;
	uint32_t dest_qp, source_qp, length;
};

void build(struct frame *frame, struct recipe recipe);
/* Makes the IP and UDP lengths, and the IPv4 header checksum, fit the frame's size. */
void mend_lengths(struct frame *frame);
void mend_ip_checksum(struct frame *frame);

enum udp_checksum_kind {
	UDP_ZERO,
	UDP_RIGHT,
	UDP_PSEUDO_HEADER
};

void set_udp_checksum(struct frame *frame, enum udp_checksum_kind kind);

struct outcome {
	uint32_t action;
	int verdict; /* the one that was counted, or -1 */
	uint32_t priority;
	struct xroce_stamp in_frame;
	bool unchanged;
	bool only_destination_changed;
};

/* With a port, the frame comes to the guard from there. With 0, it comes from the wire. */
struct outcome run(const struct frame *frame, uint32_t port);
/* Any tc program. Leaves the context and *result as the program has made them. */
struct outcome run_tc(int program, struct __sk_buff *skb, const struct frame *frame,
		      struct frame *result);

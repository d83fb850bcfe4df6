/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The veth pairs of ports and of the multicast hub, in the calling thread's network namespace. */
#pragma once

#include "base/util.h"

struct veth_end {
	const char *name; /* the kernel fills in a %d */
	uint32_t ifindex; /* 0 for any */
	uint32_t receive_queues; /* 0 for one */
};

/* The peer goes to the namespace peer_namespace, unless that is -1. Both ends start down. */
int veth_create(const struct veth_end *end, const struct veth_end *peer, int peer_namespace);

/* A program that is 0 is left out. */
struct veth_setup {
	int xdp, ingress, egress;
	bool generic; /* XDP */
	bool sends_ipv6;
};

/* Attaches the programs, silences IPv6, and only then brings the end up. */
int veth_start(uint32_t ifindex, const struct veth_setup *setup);

/* Whether it exists, and its name starts so. An ifindex from a saved state may be another's now. */
bool veth_exists(uint32_t ifindex, const char *name_prefix);

/* Takes both ends away. It blocks for tens of milliseconds. */
void veth_delete(uint32_t ifindex);

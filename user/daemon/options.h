/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How the operator wants the device. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

enum xdp_choice {
	XDP_CHOICE_BEST,
	XDP_CHOICE_NATIVE,
	XDP_CHOICE_GENERIC
};

struct daemon_options {
	const char *interface; /* NULL with either of the next two */
	bool automatic; /* the device of `xroce run`, which picks its own */
	bool is_private; /* the network in protocol/network.h */
	const char *why_sockets; /* NULL for XDP */
	uid_t owner; /* who may do what root may */
	const char *name; /* the device's, or NULL for the first free xroceN */
	bool priority_tag;
	bool roce_v1;
	bool no_gso;
	bool no_stand_ins;
	enum xdp_choice xdp;
	/* The queues that are set aside for direct mode. */
	uint32_t first_zero_copy_queue;
	uint32_t zero_copy_queues;
};

extern struct daemon_options daemon_options;

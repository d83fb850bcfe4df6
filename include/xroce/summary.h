/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * `xroce run --summary` listens at the address in this variable. Each session of its programs
 * connects, sends one greeting with its stats memfd, and hangs up when it ends.
 */
#pragma once

#include <linux/types.h>

#define XROCE_SUMMARY_VARIABLE "XROCE_SUMMARY"

struct xroce_summary_greeting {
	char name[32];
	__u32 pid;
	__u32 host; /* 0 outside a private network */
};

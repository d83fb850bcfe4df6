/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The options of xroced that `xroce up` has too, and hands on under the same names. */
#pragma once

enum device_option {
	DEVICE_OPTION_NAME,
	DEVICE_OPTION_SOCKETS,
	DEVICE_OPTION_PRIORITY_TAG,
	DEVICE_OPTION_ROCE_V1,
	DEVICE_OPTION_NO_GSO,
	DEVICE_OPTION_NO_STAND_INS,
	DEVICE_OPTION_GENERIC,
	DEVICE_OPTION_NATIVE,
	DEVICE_OPTION_ZERO_COPY_QUEUES,
	DEVICE_OPTION_QUOTA,
	DEVICE_OPTION_COUNT
};

/* For the options of a struct command. */
/* clang-format off */
#define DEVICE_OPTIONS \
	[DEVICE_OPTION_NAME] = \
		{ "name", 0, "NAME", "name the device so, such as rxe0, not xroceN" }, \
	[DEVICE_OPTION_SOCKETS] = \
		{ "sockets", 0, NULL, "use UDP sockets, even as root on Ethernet" }, \
	[DEVICE_OPTION_PRIORITY_TAG] = \
		{ "priority-tag", 0, NULL, "tag untagged traffic with VLAN 0, to carry its SL" }, \
	[DEVICE_OPTION_ROCE_V1] = \
		{ "roce-v1", 0, NULL, "add RoCE v1 GIDs after the others" }, \
	[DEVICE_OPTION_NO_GSO] = \
		{ "no-trains", 0, NULL, "send single frames, never UDP GSO buffers" }, \
	[DEVICE_OPTION_NO_STAND_INS] = \
		{ "no-stand-ins", 0, NULL, "do not answer for a stopped process" }, \
	[DEVICE_OPTION_GENERIC] = \
		{ "generic", 0, NULL, "use generic XDP, the default on virtual links" }, \
	[DEVICE_OPTION_NATIVE] = \
		{ "native", 0, NULL, "use the driver's own XDP, or fail" }, \
	[DEVICE_OPTION_ZERO_COPY_QUEUES] = \
		{ "zero-copy-queues", 0, "N[-M]", "queues set aside for zero-copy in direct mode" }, \
	[DEVICE_OPTION_QUOTA] = \
		{ "quota", 0, "NAME=N,...", "what each user may hold; see `xroced --help`" }
/* clang-format on */

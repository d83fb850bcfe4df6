/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the verbs and the view of sysfs both say about a device. */
#pragma once

#include <infiniband/verbs.h>

#include "xroce/device.h"

#define DEVICE_CLASS_PATH "/sys/class/infiniband"
#define UVERBS_CLASS_PATH "/sys/class/infiniband_verbs"
/* With the device's index in protocol_list_devices(). */
#define UVERBS_NAME_FORMAT "uverbs%u"

enum {
	PHYSICAL_DISABLED = 3,
	PHYSICAL_LINK_UP = 5,
};

struct port_rate {
	uint32_t mbps;
	uint8_t width, speed; /* as in struct ibv_port_attr */
	const char *name;
};

/* The nearest InfiniBand rate that is not slower than the interface, or the fastest. */
const struct port_rate *describe_rate(const struct xroce_device_info *info);
/* All but the counters. */
struct ibv_port_attr describe_port(const struct xroce_device_info *info);

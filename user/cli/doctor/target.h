/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What xroce doctor examines. */
#pragma once

#include <net/if.h>

#include "cli/device.h"
#include "host/interface.h"

struct doctor_target {
	struct interface interface;
	const char *shown; /* its name, made printable */
	const struct device *device; /* NULL when it has none */
	bool on_sockets; /* its device is, or would be */
	bool has_peer;
};

static inline const char *way_to_start(const struct doctor_target *target)
{
	return target->on_sockets ? "xroce up --sockets" : "sudo xroce up";
}

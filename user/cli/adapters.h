/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's RoCE devices, which compete with xroce for an interface's RoCE packets. */
#pragma once

#include "host/interface.h"

struct port_conflicts {
	const char *advice; /* NULL if there is none */
	bool take_the_port; /* before XDP or a socket sees the packets */
};

struct port_conflicts adapters_find_conflicts(const struct interface *interface);

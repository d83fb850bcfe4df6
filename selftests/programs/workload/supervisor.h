/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process that plans connections, and that starts, stops, kills and monitors the workers. */
#pragma once

#include "board.h"

struct options {
	unsigned long seed, operations, stops, kills;
	unsigned long processes, gid_index, timeout, patience;
	bool hold;
	/* For each host, the shell words that run a verbs program there. */
	char **hosts;
	unsigned int host_count;
};

int supervise(const struct options *options);

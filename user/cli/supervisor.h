/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A run that must outlast its program is three processes. The first stands for the program to the
 * caller: it passes on signals and the exit status. Its child, the supervisor, is the parent of the
 * program and of all its orphans. If the first is killed, the supervisor ends them.
 */
#pragma once

#include "base/util.h"

struct supervisor_duties {
	bool makes_network;
	bool summarizes;
	bool checks;
	bool ends_trace_file;
};

/* Returns only in the process that is to become the program, once it has its devices. */
void supervisor_run(struct supervisor_duties duties);

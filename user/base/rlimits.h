/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Naming the resource limits that may be behind an error. */
#pragma once

struct rlimits_hint {
	char text[80];
};

/* Such as " (`ulimit -n` is 64)", or "" if none of the caller's limits gives that errno value. */
struct rlimits_hint rlimits_behind(int error);

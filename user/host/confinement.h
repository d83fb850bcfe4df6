/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a process hands down that its children cannot shed: hard resource limits, niceness, seccomp
 * filters, a cgroup and a PID namespace.
 */
#pragma once

#include "base/util.h"

/* Alike for processes that are confined alike, as far as /proc shows. */
uint64_t confinement_key(void);

/* The higher, the better a daemon that is confined like the caller can serve others. */
uint64_t confinement_rank(void);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What becomes of a public function of rdma-core that this library does not define. */
#pragma once

#include <stdint.h>

/*
 * Returns a function that logs the name and fails with EOPNOTSUPP, or 0 if the real one takes no
 * object and so is safe to call. The caller holds the dynamic loader's lock.
 */
uintptr_t unknown_function(const char *name);

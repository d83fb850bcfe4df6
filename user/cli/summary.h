/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `xroce run --summary` learns from its programs; see xroce/summary.h. */
#pragma once

#include <stdbool.h>

/* Tells the programs that start from here on. */
void summary_listen(void);
/* Counts the programs that still run. The two below come after it. */
void summary_stop(void);
/* Says so, and is true, if nothing used RDMA. */
bool summary_warn_if_unused(void);
void summary_print(void);

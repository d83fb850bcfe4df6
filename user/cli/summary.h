/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `xroce run --summary` learns from its programs; see xroce/summary.h. */
#pragma once

/* Tells the programs that start from here on. */
void summary_listen(void);
/* Readable while summary_gather() has work, or -1. */
int summary_fd(void);
void summary_gather(void);
/* To standard error. */
void summary_print(void);

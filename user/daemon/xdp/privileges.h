/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the daemon needs of the kernel and of its caller. */
#pragma once

/* Both print what is wrong. */
int check_kernel_and_privilege(void);
int check_privilege(void);
/* Keeps only what making ports takes. Threads that start later inherit that. */
int drop_privileges(void);

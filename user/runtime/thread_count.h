/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The C library's count of threads. The thread that takes it to zero calls exit(). */
#pragma once

/* NULL if it cannot be found. It may read a file, and take the loader's lock. */
unsigned int *thread_count_find(void);

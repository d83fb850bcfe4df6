/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What /proc says of a thread. It uses neither the heap nor a lock. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
	TASK_NAME_SIZE = 16
};

/* Of the thread whose folder has this path. Gives its name, and its letter in ps(1) or else 0. */
char task_state(int base, const char *path, char name[TASK_NAME_SIZE]);
/* By a signal or a tracer, going by its first thread. */
bool task_is_stopped(pid_t pid);

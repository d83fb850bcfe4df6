/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The descriptors that the library keeps inside a program. The program may close them, as it does
 * when it closes all, and their numbers then go to its own files. Those must be left alone.
 */
#pragma once

#include <stdbool.h>

/* Takes a new descriptor, or -1. Returns the number to use for it, which is never a lost one's. */
int descriptor_keep(int fd);
/* The same for one that the program never sees. It moves above the numbers that come next. */
int descriptor_hide(int fd);

/* True if a kept descriptor's number is now free, or another file's. It takes a system call. */
bool descriptor_is_lost(int fd);
/* For any descriptor, or -1. It leaves a lost one's number alone. */
void descriptor_close(int fd);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* memfds that clients may write, but not resize under their other users. */
#pragma once

#include "base/util.h"

int shared_memory_create(const char *name, size_t size, int *fd);
/* Whether a descriptor from a client is such a memfd. It never blocks. */
bool shared_memory_is_sound(int fd, size_t size);
/* Makes one that only this mapping can write. No client can punch a hole that a store waits for. */
int shared_memory_publish(const char *name, size_t size, int *fd, void **mapping);

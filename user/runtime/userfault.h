/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Unmappings that pass the C library by, which the kernel reports through a userfaultfd. Where that
 * is forbidden, all of this does nothing.
 */
#pragma once

#include <sys/types.h>

#include "base/mappings.h"

struct device;

/* Before a watch is made for the range. The first call starts a thread. */
void userfault_cover(struct device *device, uintptr_t start, size_t length);
/* Whenever a device may have a new daemon, which must read the news while the process stops. */
void userfault_entrust(struct device *device);
/* When a device closes. True if another should be entrusted. */
bool userfault_withdraw(const struct device *device);
/* When the last device has closed. */
void userfault_stop(void);

/*
 * A range takes one userfaultfd only, and registration caches want it too. So another's gets the
 * range, and its news is overheard as its owner reads it.
 */
void userfault_release(const struct mapping *part);
void userfault_reclaim(uintptr_t start, size_t length);
void userfault_overhear(int fd);
bool userfault_is_overheard(int fd);
/* As read(), on a userfaultfd that does not block. */
ssize_t userfault_read(int fd, void *buffer, size_t size);

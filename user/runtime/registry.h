/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process's devices: one for each daemon, through fork() and exit(). */
#pragma once

#include "runtime/faults.h"

/* NULL with errno on failure. */
struct device *registry_get(const char *name, const struct device_owner *owner);
void registry_put(struct device *device);

/* As faults_try_call(), for a call that has no device. With none open, it asks their daemons. */
int registry_try_call(enum xroce_call call, struct call_subject about);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The progress thread, and what wakes it. */
#pragma once

#include "verbs/device.h"

int progress_start(struct device *device);
void progress_stop(struct device *device);

/* With the session locked. */
void progress_watch_session(struct device *device);
void progress_forget_session(struct device *device);

/* For a caller that has entered the device. */
void progress_watch_link(struct device *device);
void progress_forget_link(struct device *device);
void progress_set_alarm(struct progress *progress, uint64_t time);

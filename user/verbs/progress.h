/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Who moves packets, and when. While the program polls, its calls do all the work and the thread
 * sleeps. When it stops calling or arms a CQ, the thread takes over.
 */
#pragma once

#include "transport/cq.h"
#include "verbs/device.h"

int progress_start(struct device *device);
void progress_stop(struct device *device);

/* With the session locked. */
void progress_watch_session(struct device *device);
void progress_forget_session(struct device *device);

/* Enters the device and makes progress. False means that the CQ is empty and it did not enter. */
bool progress_begin_poll(struct device *device, const struct cq *cq);

/* The rest are for a caller that has entered the device. */
void progress_watch_link(struct device *device);
void progress_posted(struct device *device, const struct qp *qp);
void progress_hand_to_thread(struct device *device);
/* After any other call that may have left the engine with work. */
void progress_reschedule(struct device *device);

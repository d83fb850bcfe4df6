/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Who moves packets, and when. While the program polls, its calls do all the work and the thread
 * sleeps. When it stops calling or arms a CQ, the thread takes over.
 */
#pragma once

#include "transport/cq.h"
#include "verbs/device.h"

/* The thread's turn, each time that it wakes. */
void progress_serve(struct device *device, bool alarm_rang);

/* Enters the device and makes progress. False means that the CQ is empty and it did not enter. */
bool progress_begin_poll(struct device *device, const struct cq *cq);

/* The rest are for a caller that has entered the device. */
void progress_posted(struct device *device, const struct qp *qp);
void progress_hand_to_thread(struct device *device);
/* After any other call that may have left the engine with work. */
void progress_reschedule(struct device *device);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Asynchronous events and completion events, from the engine to the program and back as acks. */
#pragma once

#include "verbs/objects.h"

/* With the device locked. */
void events_port(struct device *device, enum ibv_event_type type);
void events_qp(struct qp *qp, enum ibv_event_type type);
void events_srq_limit_reached(struct srq *srq);
void events_cq_overrun(struct cq *cq);
void events_cq_notify(struct cq *cq);

/*
 * The progress thread's way into and out of the device. A program that it woke from within would,
 * on the same CPU, preempt it only to wait for its lock.
 */
void events_enter_holding(struct device *device, struct list *held);
void events_leave_and_notify(struct device *device);

/* Once the engine has let go of the object: drops its unread events, and waits for the others'
 * acks. */
void events_settle_qp(struct verbs_qp *qp);
void events_settle_srq(struct verbs_srq *srq);
void events_settle_cq(struct verbs_cq *cq);

void events_close(struct context *context);

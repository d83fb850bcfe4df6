/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which lane an object is on. Those of a thread domain begin on that one's lane. The others begin
 * on the first, and when threads contend for it, each takes its families to one of its own.
 */
#pragma once

#include "verbs/objects.h"

/* As the device's owner. */
bool lanes_relieve(struct lane_session *lane_session);

/* With no lock. Gives a new QP's thread domain a lane, if it has one that lacks it. */
void lanes_assign_thread_domain(const struct ibv_qp *qp);

/* The others need the device to be arranged and not entered. They may wait for the daemon. */

/* Brings a new QP's CQs and SRQ to one lane, and gets a number that is steered there. */
int lanes_prepare_qp(const struct ibv_qp *qp, uint32_t *qpn, struct lane_session **home);
/* To the first lane: a CQ with its family, or everything. */
int lanes_recall_cq(struct ibv_cq *cq);
int lanes_recall_all(struct device *device);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A family is CQs, SRQs and QPs that reach each other by use, and so must share a lane. These mark
 * those that are to leave theirs. The device is being arranged, and has been entered.
 */
#pragma once

#include "verbs/objects.h"

void families_mark_all(struct lane_session *lane_session);

/*
 * Marks the families of one thread that has company on the lane. False if there is none. home: a
 * lane with a port that no other thread polls, or NULL.
 */
bool families_mark_one_thread(struct lane_session *lane_session, struct lane_session **home);

/* Keeps the marked ones where they are, so that others get their turn. */
void families_hold(struct device *device, uint64_t until);

bool qp_leaves(const struct qp *qp);
/* Hands over the marked CQs and SRQs. */
void families_assign(struct device *device, struct engine *to);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Asks the daemon whether the peers of QPs that are about to give up have a backlog. */
#pragma once

#include "runtime/lane_session.h"

/* For the control thread. */
void timeout_checks_tend(struct lane_session *lane_session);

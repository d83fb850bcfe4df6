/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Waiting to take over the automatic device; see handover.h. */
#pragma once

#include "base/util.h"

/*
 * Stands by for as long as another daemon serves the device. It calls ready() once it does, unless
 * it is about to take over. Returns false if it is no longer needed. Otherwise the store has the
 * device that it is to serve, or is empty if there is none.
 */
bool standby_wait(void (*ready)(void));

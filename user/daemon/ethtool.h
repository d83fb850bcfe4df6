/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the daemon asks of a driver. */
#pragma once

#include "base/util.h"

/* Takes any ETHTOOL_* command's structure. False if the driver does not answer it. */
bool ethtool_ask(uint32_t ifindex, void *command);

/* ETH_FLAG_* bits, or 0 when the driver does not say. */
uint32_t ethtool_offloads(uint32_t ifindex);
/* Turns those offloads on or off, as far as the driver allows. */
void ethtool_switch_offloads(uint32_t ifindex, uint32_t offloads, bool on);

/* 0 when the driver does not say. */
uint32_t ethtool_speed_mbps(uint32_t ifindex);
uint32_t ethtool_receive_queues(uint32_t ifindex);

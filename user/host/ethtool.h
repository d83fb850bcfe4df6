/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What xroce asks of a driver. */
#pragma once

#include "base/util.h"

/* Takes any ETHTOOL_* command's structure. False if the driver does not answer it. */
bool ethtool_ask(uint32_t ifindex, void *command);

/*
 * Turns off VLAN offload, which hides the tag from XDP, and LRO, with which drivers refuse XDP.
 * False if the driver still strips tags.
 */
bool ethtool_make_way_for_xdp(uint32_t ifindex);
bool ethtool_always_strips_tags(uint32_t ifindex);

bool ethtool_stop_scatter_gather(uint32_t ifindex);
bool ethtool_start_gro(uint32_t ifindex);

/* The features that are asked for, a bit each, and the way to ask for some of them again. */
uint64_t ethtool_requested_features(uint32_t ifindex);
void ethtool_request_features(uint32_t ifindex, uint64_t features);

/* 0 when the driver does not say. */
uint32_t ethtool_speed_mbps(uint32_t ifindex);
uint32_t ethtool_receive_queues(uint32_t ifindex);

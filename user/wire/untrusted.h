/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Packets that the daemon sends on a process's word. */
#pragma once

#include "wire/packet.h"

/*
 * For one without payload, whose path and destination QP a process has supplied. The daemon's link
 * may send to QP 1, so a path must not make other bytes pass for the BTH.
 */
bool untrusted_packet_is_sound(const struct tx_packet *packet);

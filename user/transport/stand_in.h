/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * While a process is stopped, as by a debugger, the daemon stands in for its responders. It reads
 * none of the requests. It only sends, again and again, a packet that makes the requester wait.
 *
 * That is an RNR NAK, unless it would use up the requester's rnr_retry. Then it is an empty READ
 * response from the distant past, which Soft-RoCE drops but restarts its timeout for. Both have
 * AckReq, which means nothing in a response, so that an xroce requester can tell them from real
 * ones.
 */
#pragma once

#include "wire/packet.h"

#define STAND_IN_PERIOD (16 * MILLISECOND)

/* False if it is an ordinary response. Otherwise gives the PSN that its responder expects. */
bool stand_in_recognize(const struct rx_packet *packet, uint32_t *expected);

/* service: RC or XRC. expected: the first PSN that the process has not executed. */
struct headers stand_in_headers(enum roce_service service, bool as_rnr_nak, uint32_t expected,
				uint32_t msn);

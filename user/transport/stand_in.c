/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/stand_in.h"

#include "transport/psn.h"

enum {
	/* 5.12 ms. Soft-RoCE's timeout runs on while it waits, and only sending restarts it. */
	STAND_IN_NAK = SYNDROME_RNR | 18,
	/* Well within the half of the PSNs that counts as past. */
	DISTANT_PAST = 1 << 22
};

bool stand_in_recognize(const struct rx_packet *packet, uint32_t *expected)
{
	const struct headers *headers = &packet->headers;
	uint8_t operation = headers->opcode & ~ROCE_SERVICE_MASK;

	*expected = headers->psn + (operation == ROCE_ACK ? 0 : DISTANT_PAST);
	if (operation == ROCE_ACK)
		return headers->ack_request && headers->syndrome == STAND_IN_NAK;
	return headers->ack_request && operation == ROCE_READ_RESPONSE_ONLY && !packet->length;
}

struct headers stand_in_headers(enum roce_service service, bool as_rnr_nak, uint32_t expected,
				uint32_t msn)
{
	return (struct headers){
		.opcode = service | (as_rnr_nak ? ROCE_ACK : ROCE_READ_RESPONSE_ONLY),
		.ack_request = true,
		.syndrome = as_rnr_nak ? STAND_IN_NAK : SYNDROME_ACK,
		.pkey = ROCE_DEFAULT_PKEY,
		.psn = (expected - (as_rnr_nak ? 0 : DISTANT_PAST)) & ROCE_PSN_MASK,
		.msn = msn,
	};
}

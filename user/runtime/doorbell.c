/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/doorbell.h"

bool doorbell_rings(struct doorbell *doorbell, const struct qp *qp, uint32_t first, uint64_t batch,
		    const struct link_traits *link)
{
	bool awaited = false;

	if (doorbell->batch != batch)
		doorbell->bytes = 0;
	doorbell->batch = batch;
	for (uint32_t i = first; i != qp->sq.ring.tail; i++) {
		const struct send_wqe *wqe = ring_at(&qp->sq.ring, i);
		bool signalled = qp->sq.signal_all || wqe->flags & IBV_SEND_SIGNALED;

		doorbell->bytes += wqe->length;
		/* The program will soon wait for it, so its round trip should overlap what follows.
		 */
		awaited |= signalled && doorbell->unsignalled >= link->batch_packets / 4;
		doorbell->unsignalled = signalled ? 0 : doorbell->unsignalled + 1;
	}
	return awaited || !qp_has_packets_in_flight(qp) || doorbell->bytes >= link->batch_bytes ||
	       qp_unsent_requests(qp) >= link->batch_packets;
}

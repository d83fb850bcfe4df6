/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/doorbell.h"

bool doorbell_rings(struct doorbell *doorbell, const struct qp *qp, uint32_t first, uint64_t batch,
		    const struct link_traits *link)
{
	bool awaited = false;

	if (doorbell->batch != batch) {
		doorbell->bursts = doorbell->requests >= link->batch_packets / 4;
		doorbell->bytes = doorbell->requests = 0;
	}
	doorbell->batch = batch;
	for (uint32_t i = first; i != qp->sq.ring.tail; i++) {
		const struct send_wqe *wqe = ring_at(&qp->sq.ring, i);
		bool signalled = qp->sq.signal_all || wqe->flags & IBV_SEND_SIGNALED;

		doorbell->bytes += wqe->length;
		doorbell->requests++;
		/* The program will soon wait for it, so its round trip should overlap what follows.
		 */
		awaited |= signalled && doorbell->unsignalled >= link->batch_packets / 4;
		doorbell->unsignalled = signalled ? 0 : doorbell->unsignalled + 1;
	}
	doorbell->urgent =
		awaited ||
		(!qp_has_packets_in_flight(qp) && !(doorbell->bursts && doorbell->unsignalled)) ||
		qp_unsent_requests(qp) >= link->batch_packets;
	return doorbell->urgent || doorbell->bytes >= MIN(link->batch_bytes, qp_turn_bytes(qp));
}

bool doorbell_rings_on(struct doorbell *doorbell, const struct qp *qp, uint64_t batch)
{
	const struct requester *requester = &qp->requester;

	if (doorbell->urgent || qp_unsent_requests(qp) != 1 ||
	    requester->cursor == requester->started)
		return true;
	doorbell->batch = batch;
	doorbell->bytes =
		(wqe_end(ring_at(&qp->sq.ring, requester->cursor)) - requester->next) * qp->mtu;
	return doorbell->bytes >= qp_turn_bytes(qp);
}

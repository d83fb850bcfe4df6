/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether a post is sent at once, or waits for more to share a batch with. One for each QP. */
#pragma once

#include "link/link.h"
#include "transport/qp.h"

struct doorbell {
	uint64_t batch; /* the one that bytes were gathered for */
	uint64_t bytes;
	uint32_t unsignalled; /* requests posted in a row */
	uint32_t requests; /* posted for that batch */
	bool bursts; /* the batch before took many, so even an idle QP will soon have more */
	bool urgent; /* the last post rang for more than its size */
};

/* For the requests from index first of the send queue on. batch: how many the lane has sent. */
bool doorbell_rings(struct doorbell *doorbell, const struct qp *qp, uint32_t first, uint64_t batch,
		    const struct link_traits *link);

/* After a batch has answered it: false if what is left had better wait for more. */
bool doorbell_rings_on(struct doorbell *doorbell, const struct qp *qp, uint64_t batch);

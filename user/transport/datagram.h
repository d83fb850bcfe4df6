/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Receiving on UD queue pairs, and their multicast groups. */
#pragma once

#include "transport/engine.h"

void datagram_receive(struct qp *qp, const struct rx_packet *packet);

struct group {
	struct list link;
	union ibv_gid gid;
	uint32_t member_count;
	struct qp *members[XROCE_MAX_MCAST_QPS];
};

/* A group exists while it has members. */
struct group *group_find(struct engine *engine, const uint8_t *gid);
/* Attaching twice is attaching once. Both return 0 or an errno value. */
int group_attach(struct qp *qp, const union ibv_gid *gid);
int group_detach(struct qp *qp, const union ibv_gid *gid);

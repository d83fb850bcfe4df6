/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What two programs tell each other in order to connect a QP and write to a region. */
#pragma once

#include <infiniband/verbs.h>

struct remote_end {
	union ibv_gid gid;
	uint64_t address;
	uint32_t rkey, qpn;
};

/* Fills in peer, and returns the attributes that connect the QP to it on GID 1. */
struct ibv_qp_attr exchange_ends(int side_socket, const struct ibv_qp *qp, const struct ibv_mr *mr,
				 struct remote_end *peer);

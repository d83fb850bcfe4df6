/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "ends.h"

#include "queue_pair.h"
#include "side_socket.h"

enum {
	GID_INDEX = 1
};

struct ibv_qp_attr exchange_ends(int side_socket, const struct ibv_qp *qp, const struct ibv_mr *mr,
				 struct remote_end *peer)
{
	struct remote_end self = { .address = (uintptr_t)mr->addr,
				   .rkey = mr->rkey,
				   .qpn = qp->qp_num };

	done(ibv_query_gid(mr->context, 1, GID_INDEX, &self.gid));
	side_socket_send(side_socket, &self, sizeof(self));
	side_socket_receive(side_socket, peer, sizeof(*peer));
	return connection_to(&peer->gid, peer->qpn, GID_INDEX);
}

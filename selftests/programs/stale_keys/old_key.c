/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A server frees a registered buffer, and its client then uses the key. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "programs/common/side_socket.h"
#include "stale_keys.h"

#define SIZE (40UL << 20)

struct greeting {
	union ibv_gid gid;
	uint32_t qpn;
	struct place place;
};

/* Returns the other side's place. */
static struct place meet(int fd, struct ibv_qp *qp, struct place place)
{
	struct greeting own = { .qpn = qp->qp_num, .place = place }, other;

	done(ibv_query_gid(pd->context, 1, 1, &own.gid));
	done(ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET }, IBV_QP_STATE));
	side_socket_send(fd, &own, sizeof(own));
	side_socket_receive(fd, &other, sizeof(other));
	done(connect_qp(qp, connection_to(&other.gid, other.qpn, 1)));
	side_socket_meet(fd);
	return other.place;
}

static void serve(int fd, struct ibv_qp *qp, bool replaced)
{
	struct ibv_mr *mr = made(ibv_reg_mr(pd, made(malloc(SIZE)), SIZE, FULL_ACCESS));
	uint8_t *volatile address = mr->addr;
	struct place old = { address, mr->rkey };
	struct ibv_wc wc;

	claim_faults();
	free(mr->addr);

	uint8_t *fresh = replaced ? memset(made(malloc(SIZE)), FRESH, SIZE) : NULL;

	require(!replaced || fresh == old.bytes);
	meet(fd, qp, old);
	/* Polling makes this the thread that meets the request. */
	while (!poll(&(struct pollfd){ fd, .events = POLLIN }, 1, 0))
		require(!ibv_poll_cq(qp->recv_cq, 1, &wc));
	side_socket_meet(fd);
	require(!replaced || is_all(fresh, FRESH, SIZE));
	free(fresh);
	done(ibv_dereg_mr(mr));
}

void run_old_key(const char *server, bool replaced)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	struct connection connection = connection_open();
	int fd = side_socket_open(server, "18516");

	story = "an old key";
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		if (!server) {
			serve(fd, connection.requester, replaced);
			continue;
		}
		post(connection, opcodes[i], meet(fd, connection.requester, (struct place){ 0 }),
		     MESSAGE, false);

		enum ibv_wc_status status = next_status(connection);

		side_socket_meet(fd);
		require(status == IBV_WC_REM_ACCESS_ERR);
	}
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For a build with a sanitizer: the client makes one request of the server.
 *
 *   freed_buffer send|write|read none|client|server [SERVER]    who frees its buffer before that
 */
#include <stdlib.h>
#include <string.h>

#include "common/queue_pair.h"
#include "common/side_socket.h"

enum {
	GID_INDEX = 1,
	SIZE = 3072, /* whole packets, which are not copied by memcpy() */
	BYTE = 0x5e
};

struct end {
	union ibv_gid gid;
	uint64_t address;
	uint32_t rkey, qpn;
};

static struct end connect_to_peer(int side_socket, struct ibv_qp *qp, const struct ibv_mr *mr)
{
	struct end peer, self = { .address = (uintptr_t)mr->addr, mr->rkey, qp->qp_num };

	done(ibv_query_gid(qp->context, 1, GID_INDEX, &self.gid));
	side_socket_send(side_socket, &self, sizeof(self));
	side_socket_receive(side_socket, &peer, sizeof(peer));
	done(connect_qp(qp, connection_to(&peer.gid, peer.qpn, GID_INDEX)));
	return peer;
}

static void expect_success(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	if (!await_completion(cq, &wc) || wc.status)
		errx(1, "the request failed");
}

static void request(int side_socket, struct ibv_qp *qp, struct ibv_sge sge,
		    enum ibv_wr_opcode opcode, struct end peer)
{
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = opcode,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.rdma = { peer.address, peer.rkey } };

	side_socket_meet(side_socket);
	done(ibv_post_send(qp, &wr, &bad));
	expect_success(qp->send_cq);
}

static void respond(int side_socket, struct ibv_qp *qp, struct ibv_sge sge,
		    enum ibv_wr_opcode opcode)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	done(ibv_post_recv(qp, &wr, &bad));
	side_socket_meet(side_socket);
	if (opcode == IBV_WR_SEND)
		expect_success(qp->recv_cq);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: freed_buffer send|write|read none|client|server [SERVER]");

	enum ibv_wr_opcode opcode = !strcmp(argv[1], "send")   ? IBV_WR_SEND
				    : !strcmp(argv[1], "read") ? IBV_WR_RDMA_READ
							       : IBV_WR_RDMA_WRITE;
	bool client = argv[3], frees = !strcmp(argv[2], client ? "client" : "server");
	int side_socket = side_socket_open(argv[3], "18515");
	struct ibv_context *context = open_device(NULL);
	struct ibv_pd *pd = made(ibv_alloc_pd(context));
	struct ibv_cq *cq = made(ibv_create_cq(context, 2, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp *qp = made(ibv_create_qp(pd, &init));
	uint8_t *bytes =
		memset(made(malloc(SIZE)), client == (opcode == IBV_WR_RDMA_READ) ? 0 : BYTE, SIZE);
	struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, SIZE, FULL_ACCESS));
	struct ibv_sge sge = { (uintptr_t)bytes, SIZE, mr->lkey };
	struct end peer = connect_to_peer(side_socket, qp, mr);

	if (frees)
		free(bytes);
	if (client)
		request(side_socket, qp, sge, opcode, peer);
	else
		respond(side_socket, qp, sge, opcode);
	side_socket_meet(side_socket);
	if (frees)
		errx(1, "no sanitizer has ended the program");
	done(ibv_destroy_qp(qp));
	done(ibv_dereg_mr(mr));
	if (bytes[0] != BYTE || bytes[SIZE - 1] != BYTE)
		errx(1, "the bytes are wrong");
	free(bytes);
	done(ibv_destroy_cq(cq));
	done(ibv_dealloc_pd(pd));
	done(ibv_close_device(context));
	return 0;
}

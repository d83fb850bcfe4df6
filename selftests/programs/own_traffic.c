/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Two processes of one device connect once, and then trade messages on every connection for each
 * SIGUSR1. They sleep until a message comes, so the memory link needs its wake-ups.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/cm_ids.h"
#include "common/side_socket.h"

enum {
	SIZE = 4096,
	TURNS = 10,
};

static struct connection {
	enum ibv_qp_type type;
	int gid_index[2]; /* by side */
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	uint32_t peer_qpn;
} connections[] = {
	{ IBV_QPT_RC, .gid_index = { 0, 0 } }, { IBV_QPT_RC, .gid_index = { 1, 1 } },
	{ IBV_QPT_RC, .gid_index = { 2, 2 } }, { IBV_QPT_RC, .gid_index = { 0, 2 } },
	{ IBV_QPT_UC, .gid_index = { 2, 2 } }, { IBV_QPT_UD, .gid_index = { 1, 1 } },
};

#define for_each_connection(each)                   \
	for (struct connection *each = connections; \
	     each < connections + sizeof(connections) / sizeof(*connections); each++)

static int side, peer;
static struct ibv_cq *send_cq, *receive_cq;
static struct ibv_mr *mr;
static struct {
	uint8_t out[SIZE], in[GRH_SIZE + SIZE];
} buffers;

static void post_receive(const struct connection *connection)
{
	struct ibv_sge sge = { (uintptr_t)buffers.in, sizeof(buffers.in), mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	done(ibv_post_recv(connection->qp, &wr, &bad));
}

static void connect_end(struct connection *connection)
{
	struct ibv_qp_init_attr init = { .send_cq = send_cq,
					 .recv_cq = receive_cq,
					 .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = connection->type,
					 .sq_sig_all = 1 };
	union ibv_gid gid;

	connection->qp = made(ibv_create_qp(mr->pd, &init));
	side_socket_send(peer, &connection->qp->qp_num, sizeof(uint32_t));
	side_socket_receive(peer, &connection->peer_qpn, sizeof(uint32_t));
	done(ibv_query_gid(mr->context, 1, connection->gid_index[!side], &gid));

	struct ibv_qp_attr attr =
		connection_to(&gid, connection->peer_qpn, connection->gid_index[side]);

	attr.path_mtu = IBV_MTU_4096;
	done(connect_qp(connection->qp, attr));
	connection->ah = made(ibv_create_ah(mr->pd, &attr.ah_attr));
	post_receive(connection);
}

static void send_message(const struct connection *connection, uint8_t fill)
{
	struct ibv_sge sge = { (uintptr_t)buffers.out, SIZE, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_wc wc;

	wr.wr.ud = (typeof(wr.wr.ud)){ connection->ah, connection->peer_qpn, TEST_QKEY };
	memset(buffers.out, fill, SIZE);
	done(ibv_post_send(connection->qp, &wr, &bad));
	if (!await_completion(send_cq, &wc) || wc.status)
		errx(1, "connection %td could not send", connection - connections);
}

static void receive_message(const struct connection *connection, uint8_t fill)
{
	const uint8_t *bytes = buffers.in + (connection->type == IBV_QPT_UD ? GRH_SIZE : 0);
	struct ibv_wc wc;

	for (;;) {
		done(ibv_req_notify_cq(receive_cq, 0));
		if (ibv_poll_cq(receive_cq, 1, &wc))
			break;
		await_cq_event(receive_cq->channel);
	}
	if (wc.status || *bytes != fill || memcmp(bytes, bytes + 1, SIZE - 1) != 0)
		errx(1, "connection %td received no good message", connection - connections);
	post_receive(connection);
}

static void trade(void)
{
	static uint8_t fill;

	for_each_connection(each)
	{
		for (int turn = 0; turn < TURNS; turn++) {
			if (turn % 2 == side)
				send_message(each, ++fill);
			else
				receive_message(each, ++fill);
		}
	}
}

int main(void)
{
	char word[32];
	int ends[2];

	done(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	side = !fork();
	peer = ends[side];
	close(ends[!side]);
	if (side)
		prctl(PR_SET_PDEATHSIG, SIGKILL);

	struct ibv_context *context = open_device(NULL);
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(context));

	mr = made(ibv_reg_mr(made(ibv_alloc_pd(context)), &buffers, sizeof(buffers), FULL_ACCESS));
	send_cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	receive_cq = made(ibv_create_cq(context, 1, NULL, channel, 0));
	for_each_connection(each) connect_end(each);
	side_socket_meet(peer);
	for (int round = 0;; round++) {
		trade();
		snprintf(word, sizeof(word), "round %d.", round);
		if (!side)
			pause_at(word);
	}
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * misconnect MISTAKE [SERVER | alone]: connects two QPs wrongly, and has the client's SEND fail.
 * Each process then prints "failed" and waits to be ended. With "alone", one has both QPs.
 */
#include <stdio.h>
#include <unistd.h>

#include "programs/common/choice.h"
#include "programs/common/queue_pair.h"
#include "programs/common/side_socket.h"

struct address {
	union ibv_gid gids[2];
	uint32_t qpn;
};

static const char *mistake;
static struct ibv_pd *pd;
static struct ibv_cq *cq;

static bool is(const char *name)
{
	return !strcmp(mistake, name);
}

static struct ibv_qp *make_qp(enum ibv_qp_type type, struct address *address)
{
	struct ibv_qp *qp = made(ibv_create_qp(
		pd,
		&(struct ibv_qp_init_attr){
			.send_cq = cq, .recv_cq = cq, .cap = { 8, 4, 1, 1, 0 }, .qp_type = type }));

	for (int i = 0; i < 2; i++)
		done(ibv_query_gid(pd->context, 1, i, &address->gids[i]));
	address->qpn = qp->qp_num;
	return qp;
}

static void connect_receiver(struct ibv_qp *qp, const struct address *peer)
{
	int index = is("gid") ? 0 : 1;
	struct ibv_qp_attr attr = connection_to(&peer->gids[index], peer->qpn, index);
	struct ibv_recv_wr *bad;

	attr.rq_psn = 1000;
	done(is("init") ? step_qp(qp, attr, IBV_QPS_INIT) : connect_qp(qp, attr));
	done(ibv_post_recv(qp, &(struct ibv_recv_wr){ 0 }, &bad));
}

static void send_in_vain(struct ibv_qp *qp, const struct address *peer)
{
	/* Far off, since the peer's process may hold the numbers next to its QP's. */
	struct ibv_qp_attr attr =
		connection_to(&peer->gids[1], peer->qpn ^ (is("qpn") ? 0x5a5a5a : 0), 1);
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	attr.sq_psn = is("psn-behind") ? 500 : is("psn-ahead") ? 1500 : 1000;
	attr.timeout = 13;
	if (is("own-gid"))
		done(ibv_query_gid(pd->context, 1, 1, &attr.ah_attr.grh.dgid));
	done(connect_qp(qp, attr));
	done(ibv_post_send(qp, &(struct ibv_send_wr){ .wr_id = 7, .opcode = IBV_WR_SEND }, &bad));
	if (!await_completion(cq, &wc) || wc.status != IBV_WC_RETRY_EXC_ERR)
		errx(1, "the SEND did not run out of retries");
}

int main(int argc, char **argv)
{
	struct address sender, receiver;

	if (argc < 2)
		errx(2, "name a mistake");
	mistake =
		one_of(argv[1], "psn-behind", "psn-ahead", "qpn", "gid", "own-gid", "init", "type");
	pd = made(ibv_alloc_pd(open_device(NULL)));
	cq = made(ibv_create_cq(pd->context, 16, NULL, NULL, 0));

	const char *server = argv[2];
	bool alone = server && !strcmp(server, "alone");
	struct ibv_qp *sending = server ? make_qp(IBV_QPT_RC, &sender) : NULL;
	struct ibv_qp *receiving =
		!server || alone ? make_qp(is("type") ? IBV_QPT_UC : IBV_QPT_RC, &receiver) : NULL;
	int fd = alone ? -1 : side_socket_open(server, "18515");

	if (!alone) {
		side_socket_send(fd, server ? &sender : &receiver, sizeof(sender));
		side_socket_receive(fd, server ? &receiver : &sender, sizeof(sender));
	}
	if (receiving)
		connect_receiver(receiving, &sender);
	if (!alone)
		side_socket_meet(fd);
	if (sending)
		send_in_vain(sending, &receiver);
	if (!alone)
		side_socket_meet(fd);
	puts("failed");
	fflush(stdout);
	pause();
	return 0;
}

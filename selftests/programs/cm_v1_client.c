/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Usage: cm_v1_client IPV4_ADDRESS GID_INDEX. A client for the stock rdma_server that connects from
 * a RoCE v1 GID. librdmacm cannot choose one, so this speaks the daemon's protocol itself.
 */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "base/gid.h"
#include "programs/common/queue_pair.h"
#include "protocol/socket.h"
#include "xroce/cm_protocol.h"

static struct xroce_cm_command command = { .port_space = RDMA_PS_TCP,
					   .destination.service_port = 7471 };
static int daemon_fd;

static struct xroce_cm_event await_event(enum xroce_cm_event_type type)
{
	struct xroce_cm_event event;

	done(protocol_receive(daemon_fd, &event, &(size_t){ sizeof(event) }, NULL));
	if (event.type != type || (event.status && event.status != EAGAIN))
		errx(1, "event %u with status %u, and not %u", event.type, event.status, type);
	return event;
}

static void tell(enum xroce_cm_op op)
{
	command.op = op;
	done(protocol_send(daemon_fd, &command, sizeof(command), NULL));
}

static struct xroce_cm_event ask(enum xroce_cm_op op)
{
	tell(op);
	return await_event(XROCE_CM_REPLY);
}

static void connect_through_daemon(struct ibv_qp *qp, int gid_index)
{
	struct xroce_reply reply;

	done(protocol_connect("xroce0", &daemon_fd));
	done(protocol_call(daemon_fd, &(struct xroce_request){ .op = XROCE_OP_OPEN_CM }, NULL,
			   &reply, NULL));
	command.handle = ask(XROCE_CM_BIND).handle;
	command.path = ask(XROCE_CM_RESOLVE).path;
	command.path.gid_index = gid_index;
	command.path.ack_timeout = 17;
	command.offer = (struct xroce_cm_offer){ .qpn = qp->qp_num,
						 .retry_count = 7,
						 .rnr_retry_count = 7 };
	ask(XROCE_CM_CONNECT);

	struct xroce_cm_offer theirs = await_event(XROCE_CM_ACCEPTED).offer;
	union ibv_gid peer;

	memcpy(peer.raw, command.destination.gid, sizeof(peer.raw));

	struct ibv_qp_attr attr = connection_to(&peer, theirs.qpn, gid_index);

	attr.sq_psn = theirs.psn;
	done(connect_qp(qp, attr));
	tell(XROCE_CM_ESTABLISH);
}

int main(int argc, char **argv)
{
	static char message[16];
	struct in_addr address;
	struct ibv_recv_wr *bad_receive;
	struct ibv_send_wr *bad_send;
	struct ibv_wc wc;

	if (argc != 3 || inet_pton(AF_INET, argv[1], &address) != 1)
		errx(2, "usage: cm_v1_client IPV4_ADDRESS GID_INDEX");
	gid_from_ipv4(command.destination.gid, &address);

	struct ibv_pd *pd = made(ibv_alloc_pd(open_device(NULL)));
	struct ibv_cq *cq = made(ibv_create_cq(pd->context, 2, NULL, NULL, 0));
	struct ibv_mr *mr = made(ibv_reg_mr(pd, message, sizeof(message), IBV_ACCESS_LOCAL_WRITE));
	struct ibv_sge sge = { (uintptr_t)message, sizeof(message), mr->lkey };
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct ibv_qp *qp = made(ibv_create_qp(pd, &init));
	struct ibv_recv_wr answer = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_send_wr question = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };

	connect_through_daemon(qp, strtol(argv[2], NULL, 0));
	done(ibv_post_recv(qp, &answer, &bad_receive));
	done(ibv_post_send(qp, &question, &bad_send));
	for (int i = 0; i < 2; i++)
		if (!await_completion(cq, &wc) || wc.status != IBV_WC_SUCCESS)
			errx(1, "a message did not get through");
	await_event(XROCE_CM_DISCONNECTED);
	tell(XROCE_CM_DISCONNECT);
	return 0;
}

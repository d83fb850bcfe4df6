/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Many processes WRITE to one, each through one QP with perftest's timeout.
 *
 *   many_senders SENDERS SECONDS [SERVER]
 *
 * The client starts the senders, which begin together and wait for events, so that they need few
 * cores. It prints the Gb/s of all, and then the smallest and the largest share.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "common/ends.h"
#include "common/queue_pair.h"
#include "common/side_socket.h"

enum {
	MESSAGE = 65536,
	DEPTH = 16
};

static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct remote_end peer;

static void open_verbs(void)
{
	static uint8_t buffer[MESSAGE];
	struct ibv_context *context = open_device(NULL);

	mr = made(ibv_reg_mr(made(ibv_alloc_pd(context)), buffer, MESSAGE, FULL_ACCESS));
	cq = made(ibv_create_cq(context, DEPTH, NULL, made(ibv_create_comp_channel(context)), 0));
}

static struct ibv_qp *connect_one(int side_socket)
{
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { DEPTH, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct ibv_qp *qp = made(ibv_create_qp(mr->pd, &init));
	struct ibv_qp_attr attr = exchange_ends(side_socket, qp, mr, &peer);
	struct ibv_port_attr port;

	done(ibv_query_port(mr->context, 1, &port));
	attr.path_mtu = port.active_mtu;
	attr.timeout = 14;
	done(connect_qp(qp, attr));
	return qp;
}

static void sleep_until_completion(void)
{
	struct ibv_wc wc;
	void *context;

	while (!ibv_poll_cq(cq, 1, &wc)) {
		done(ibv_req_notify_cq(cq, 0));
		if (ibv_poll_cq(cq, 1, &wc))
			break;
		done(ibv_get_cq_event(cq->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	}
	if (wc.status)
		errx(1, "a WRITE ended with \"%s\"", ibv_wc_status_str(wc.status));
}

/* Returns the WRITEs that completed in time. */
static uint64_t write_for(struct ibv_qp *qp, uint64_t duration)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, MESSAGE, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_RDMA_WRITE,
					.wr.rdma = { peer.address, peer.rkey } };
	uint64_t end = clock_now() + duration, posted = 0;

	for (uint64_t completed = 0;; completed++) {
		for (; posted < completed + DEPTH; posted++)
			done(ibv_post_send(qp, &wr, &bad));
		sleep_until_completion();
		if (clock_now() > end)
			return completed;
	}
}

static void await_end_of(int pipe)
{
	char token;

	if (read(pipe, &token, 1))
		errx(1, "a pipe did not end");
}

/*
 * One connects at a time, since they share the side socket. All begin when the start pipe is
 * closed.
 */
static void start_sender(int side_socket, const int start_pipe[2], uint64_t duration,
			 uint64_t *writes)
{
	int ready[2];

	done(pipe(ready));

	pid_t child = fork();

	done(child < 0 ? errno : 0);
	if (!child) {
		close(start_pipe[1]);
		open_verbs();

		struct ibv_qp *qp = connect_one(side_socket);

		close(ready[1]);
		await_end_of(start_pipe[0]);
		*writes = write_for(qp, duration);
		exit(0);
	}
	close(ready[1]);
	await_end_of(ready[0]);
	close(ready[0]);
}

static void run_senders(int side_socket, long senders, uint64_t duration)
{
	uint64_t *writes = mmap(NULL, senders * sizeof(*writes), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t total = 0, least = UINT64_MAX, most = 0;
	double unit = 8.0 * MESSAGE / (double)duration;
	int start_pipe[2], status;

	if (writes == MAP_FAILED)
		err(1, "mmap");
	done(pipe(start_pipe));
	for (long i = 0; i < senders; i++)
		start_sender(side_socket, start_pipe, duration, &writes[i]);
	side_socket_meet(side_socket);
	close(start_pipe[1]);
	while (wait(&status) > 0)
		if (status)
			errx(1, "a sender failed");
	for (long i = 0; i < senders; i++) {
		total += writes[i];
		least = MIN(least, writes[i]);
		most = MAX(most, writes[i]);
	}
	printf("%.3f %.5f %.5f\n", (double)total * unit, (double)least * unit, (double)most * unit);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: many_senders SENDERS SECONDS [SERVER]");

	long senders = strtol(argv[1], NULL, 10);
	int side_socket = side_socket_open(argv[3], "18515");

	if (argv[3]) {
		run_senders(side_socket, senders, strtoul(argv[2], NULL, 10) * SECOND);
	} else {
		open_verbs();
		for (long i = 0; i < senders; i++)
			connect_one(side_socket);
		side_socket_meet(side_socket);
	}
	side_socket_meet(side_socket);
	return 0;
}

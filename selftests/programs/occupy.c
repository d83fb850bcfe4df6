/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Starts processes that each hold a QP, a region and an rdma_cm id, one after the other, until
 * there are enough or one is refused. It prints how many there are, and they stay until it ends.
 *
 *   occupy PROCESSES
 */
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/queue_pair.h"

static void take_a_qp(void)
{
	struct sockaddr_in any = { .sin_family = AF_INET };
	struct ibv_context *context = open_device(NULL);
	struct ibv_cq *cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
	struct rdma_cm_id *id;
	struct ibv_pd *pd = made(ibv_alloc_pd(context));

	made(ibv_reg_mr(pd, made(malloc(1)), 1, FULL_ACCESS));
	made(ibv_create_qp(pd, &init));
	done(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	done(rdma_bind_addr(id, (struct sockaddr *)&any));
}

static bool add_process(void)
{
	char word = 0;
	int ready[2];

	done(pipe(ready));

	pid_t child = fork();

	done(child < 0 ? errno : 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		take_a_qp();
		done(write(ready[1], &word, 1) < 0 ? errno : 0);
		pause();
	}
	close(ready[1]);

	bool has_qp = read(ready[0], &word, 1) == 1;

	close(ready[0]);
	return has_qp;
}

int main(int argc, char **argv)
{
	long count = 0;

	if (argc != 2)
		errx(2, "usage: occupy PROCESSES");
	while (count < strtol(argv[1], NULL, 10) && add_process())
		count++;
	dprintf(STDOUT_FILENO, "%ld have a QP\n", count);
	pause();
}

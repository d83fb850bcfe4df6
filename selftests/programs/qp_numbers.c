/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * qp_numbers ROUNDS: makes 256 QPs and destroys them, again and again. Prints "made NUMBER" and
 * "freed NUMBER" for each.
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/queue_pair.h"

enum {
	AT_ONCE = 256
};

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: qp_numbers ROUNDS");

	struct ibv_context *context = open_device(NULL);
	struct ibv_pd *pd = made(ibv_alloc_pd(context));
	struct ibv_cq *cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC };
	struct ibv_qp *qps[AT_ONCE];

	for (long round = strtol(argv[1], NULL, 10); round; round--) {
		for (int i = 0; i < AT_ONCE; i++) {
			qps[i] = made(ibv_create_qp(pd, &init));
			printf("made %u\n", qps[i]->qp_num);
		}
		for (int i = 0; i < AT_ONCE; i++) {
			printf("freed %u\n", qps[i]->qp_num);
			done(ibv_destroy_qp(qps[i]));
		}
	}
	return 0;
}

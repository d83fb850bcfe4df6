/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * full_link ADDRESS: destroys QPs while one streams to that IPv6 or IPv4-mapped address through an
 * interface that is too slow for it. Whenever the library sleeps, another thread must get its turn.
 */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "programs/common/queue_pair.h"

enum {
	GID_INDEX = 1,
	DEPTH = 256,
	MESSAGE = 1 << 20,
	ROUNDS = 100
};

static struct ibv_mr *mr;
static struct ibv_cq *cq;
static union ibv_gid peer;
static struct ibv_qp *bystander;
static unsigned int sleeps;

static void *call_a_verb(void *unused)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	done(ibv_query_qp(bystander, &attr, IBV_QP_STATE, &init));
	return unused;
}

static void expect_other_threads_to_go_on(__attribute__((unused)) int signal_number)
{
	struct timespec deadline;
	pthread_t thread;

	sleeps++;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += 10;
	done(pthread_create(&thread, NULL, call_a_verb, NULL));
	if (pthread_timedjoin_np(thread, NULL, &deadline)) {
		warnx("ibv_destroy_qp sleeps with a lock that other threads need");
		_exit(1);
	}
}

/* From now on, this thread gets SIGSYS in the place of each sleep. */
static void trap_sleeps(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_nanosleep, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_nanosleep, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	};

	done(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	done(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		   &(struct sock_fprog){ ARRAY_SIZE(rules), rules }));
}

/* UC, since no window holds it back, and it needs no QP at the other end. */
static struct ibv_qp *add_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { DEPTH, 1, 1, 1, 0 }, .qp_type = IBV_QPT_UC
	};
	struct ibv_qp *qp = made(ibv_create_qp(mr->pd, &init));

	done(connect_qp(qp, connection_to(&peer, qp->qp_num, GID_INDEX)));
	return qp;
}

static void *destroy_qps_beside_a_stream(void *unused)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, MESSAGE, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_qp *idle = add_qp(), *streaming = add_qp();

	trap_sleeps();
	for (int i = 0; i < DEPTH; i++)
		done(ibv_post_send(streaming, &wr, &bad));
	done(ibv_destroy_qp(idle));
	done(ibv_destroy_qp(streaming));
	return unused;
}

int main(int argc, char **argv)
{
	static uint8_t buffer[MESSAGE];

	if (argc != 2 || inet_pton(AF_INET6, argv[1], &peer) != 1)
		errx(2, "usage: full_link ADDRESS");

	struct ibv_context *context = open_device(NULL);

	mr = made(ibv_reg_mr(made(ibv_alloc_pd(context)), buffer, MESSAGE, 0));
	cq = made(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0));
	bystander = add_qp();
	done(sigaction(SIGSYS, &(struct sigaction){ .sa_handler = expect_other_threads_to_go_on },
		       NULL));
	for (int round = 0; round < ROUNDS && !sleeps; round++) {
		pthread_t thread;

		done(pthread_create(&thread, NULL, destroy_qps_beside_a_stream, NULL));
		done(pthread_join(thread, NULL));
	}
	if (!sleeps)
		errx(1, "the link was never full");
	return 0;
}

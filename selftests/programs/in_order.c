/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Numbered messages that nothing sends again, between two processes of one device. Each must
 * arrive, and in its turn, whichever link it takes.
 *
 *   in_order ud|uc SCENE
 *
 *   stream      until SIGTERM
 *   alone       the same within one process
 *   stopped     more than a ring holds, while the receiver is stopped
 *   last_words  the sender dies while the receiver is stopped
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/choice.h"
#include "common/queue_pair.h"

enum {
	SIZE = 1024,
	RECEIVES = 1024,
	WINDOW = 64,
	OVER_A_RING = 560,
	GID_INDEX = 1,
};

enum role {
	SENDER,
	RECEIVER
};

static struct {
	atomic_uint qpns[2], ready[2];
	atomic_uint sent, received;
	atomic_bool is_all;
} * shared;

static struct end {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	uint8_t buffers[RECEIVES][GRH_SIZE + SIZE];
} ends[2];

static enum ibv_qp_type type;
static volatile sig_atomic_t told_to_end;

static void post_receive(uint32_t number)
{
	struct end *end = &ends[RECEIVER];
	struct ibv_sge sge = { (uintptr_t)end->buffers[number % RECEIVES], GRH_SIZE + SIZE,
			       end->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	done(ibv_post_recv(end->qp, &wr, &bad));
}

static void create(enum role role)
{
	struct ibv_context *context = open_device(NULL);
	struct ibv_pd *pd = made(ibv_alloc_pd(context));
	struct ibv_qp_init_attr init = { .qp_type = type,
					 .cap = { 1, RECEIVES, 1, 1, 0 },
					 .sq_sig_all = 1 };
	struct end *end = &ends[role];

	init.send_cq = init.recv_cq = end->cq =
		made(ibv_create_cq(context, RECEIVES, NULL, NULL, 0));
	end->mr = made(ibv_reg_mr(pd, end->buffers, sizeof(end->buffers), FULL_ACCESS));
	end->qp = made(ibv_create_qp(pd, &init));
	shared->qpns[role] = end->qp->qp_num;
}

static void await(const atomic_uint *word, uint32_t least)
{
	while (*word < least)
		usleep(100);
}

static void connect_end(enum role role)
{
	struct end *end = &ends[role];
	union ibv_gid gid;

	await(&shared->qpns[!role], 1);
	done(ibv_query_gid(end->qp->context, 1, GID_INDEX, &gid));

	struct ibv_qp_attr attr = connection_to(&gid, shared->qpns[!role], GID_INDEX);

	done(connect_qp(end->qp, attr));
	end->ah = made(ibv_create_ah(end->qp->pd, &attr.ah_attr));
	for (uint32_t i = 0; role == RECEIVER && i < RECEIVES; i++)
		post_receive(i);
	shared->ready[role] = true;
}

static struct ibv_wc complete(enum role role)
{
	struct ibv_wc wc;

	if (!await_completion(ends[role].cq, &wc) || wc.status)
		errx(1, "message %u did not complete", role ? shared->received : shared->sent);
	return wc;
}

static void send_one(void)
{
	struct end *end = &ends[SENDER];
	struct ibv_sge sge = { (uintptr_t)end->buffers, SIZE, end->mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND_WITH_IMM,
				  .imm_data = shared->sent,
				  .wr.ud = { end->ah, shared->qpns[RECEIVER], TEST_QKEY } },
			   *bad;

	memset(end->buffers[0], (uint8_t)shared->sent, SIZE);
	done(ibv_post_send(end->qp, &wr, &bad));
	complete(SENDER);
	shared->sent++;
}

static void receive_one(void)
{
	struct ibv_wc wc = complete(RECEIVER);
	uint32_t number = shared->received;
	const uint8_t *bytes =
		ends[RECEIVER].buffers[number % RECEIVES] + (type == IBV_QPT_UD ? GRH_SIZE : 0);

	if (wc.imm_data != number)
		errx(1, "message %u came in the place of %u", wc.imm_data, number);
	if (*bytes != (uint8_t)number || memcmp(bytes, bytes + 1, SIZE - 1) != 0)
		errx(1, "message %u has wrong bytes", number);
	post_receive(number);
	shared->received++;
}

/* In bursts, so that a capture can keep up. */
static void send_bursts(int count, void (*after_burst)(void))
{
	for (; count-- && !told_to_end; usleep(500)) {
		for (int i = 0; i < WINDOW; i++)
			send_one();
		after_burst();
	}
}

static void await_receiver(void)
{
	await(&shared->received, shared->sent);
}

static void receive_all(void)
{
	while (shared->received < shared->sent)
		receive_one();
}

static void be_receiver(void)
{
	create(RECEIVER);
	connect_end(RECEIVER);
	for (; !shared->is_all; usleep(100))
		receive_all();
	receive_all();
}

static void be_sender(const char *scene)
{
	create(SENDER);
	connect_end(SENDER);
	await(&shared->ready[RECEIVER], 1);
	send_bursts(strcmp(scene, "stream") != 0 ? 100 : -1, await_receiver);
	if (!strcmp(scene, "stream"))
		return;
	/* The parent stops the receiver meanwhile. */
	raise(SIGSTOP);
	for (int i = !strcmp(scene, "stopped") ? OVER_A_RING : WINDOW; i; i--)
		send_one();
	raise(!strcmp(scene, "stopped") ? SIGSTOP : SIGKILL);
	await_receiver();
	send_bursts(10, await_receiver);
}

static pid_t start(enum role role, const char *scene)
{
	pid_t child = fork();

	done(child < 0 ? errno : 0);
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (role == SENDER)
		be_sender(scene);
	else
		be_receiver();
	exit(0);
}

/* Returns whether it stopped, rather than ended well or was killed by itself. */
static bool await_change(pid_t child)
{
	int status;

	while (waitpid(child, &status, WUNTRACED) < 0)
		kill(child, SIGTERM);
	if (status && !WIFSTOPPED(status) && status != SIGKILL)
		errx(1, "a process ended with status %#x", status);
	return WIFSTOPPED(status);
}

static void direct(const char *scene)
{
	pid_t receiver = start(RECEIVER, scene), sender = start(SENDER, scene);

	if (await_change(sender)) {
		kill(receiver, SIGSTOP);
		await_change(receiver);
		kill(sender, SIGCONT);

		bool lives = await_change(sender);

		/* Time for the daemon to take a dead one's channel and QP numbers away. */
		usleep(200000);
		kill(receiver, SIGCONT);
		if (lives && !kill(sender, SIGCONT))
			await_change(sender);
	}
	shared->is_all = true;
	await_change(receiver);
}

static void note_signal(int number)
{
	told_to_end = number;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: in_order ud|uc stream|alone|stopped|last_words");
	type = !strcmp(one_of(argv[1], "ud", "uc"), "ud") ? IBV_QPT_UD : IBV_QPT_UC;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	done(shared == MAP_FAILED ? errno : 0);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = note_signal }, NULL);
	if (!strcmp(argv[2], "alone")) {
		create(SENDER);
		create(RECEIVER);
		connect_end(SENDER);
		connect_end(RECEIVER);
		send_bursts(-1, receive_all);
	} else {
		direct(one_of(argv[2], "stream", "stopped", "last_words"));
	}
	printf("%u of %u arrived in order\n", shared->received, shared->sent);
	return shared->received != shared->sent;
}

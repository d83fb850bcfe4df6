/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* traced CASE: what makes a program hard to trace. Each case is a function below. */
#include <fcntl.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/queue_pair.h"

enum {
	GID_INDEX = 1,
	LIST_LENGTH = 20,
	THREADS = 4,
	CALLS = 500
};

#define WILD ((void *)0x10)

static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct rdma_event_channel *cm_channel;
static struct ibv_cq *cq;
static struct ibv_qp *qp;

/* A QP that is its own peer. */
static void set_up(void)
{
	union ibv_gid gid;

	context = open_device(NULL);
	channel = made(ibv_create_comp_channel(context));
	cq = made(ibv_create_cq(context, 2 * LIST_LENGTH, NULL, channel, 0));

	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { LIST_LENGTH, LIST_LENGTH, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	qp = made(ibv_create_qp(made(ibv_alloc_pd(context)), &init));
	done(ibv_query_gid(context, 1, GID_INDEX, &gid));
	done(connect_qp(qp, connection_to(&gid, qp->qp_num, GID_INDEX)));
}

/* Only the last is signalled. */
static void write_nothing(unsigned int count)
{
	struct ibv_send_wr list[LIST_LENGTH], *bad;
	struct ibv_wc wc;

	for (unsigned int i = 0; i < count; i++)
		list[i] =
			(struct ibv_send_wr){ .wr_id = i + 1,
					      .next = i + 1 < count ? &list[i + 1] : NULL,
					      .opcode = IBV_WR_RDMA_WRITE,
					      .send_flags = i + 1 < count ? 0 : IBV_SEND_SIGNALED };
	done(ibv_post_send(qp, list, &bad));
	if (!await_completion(cq, &wc) || wc.status)
		errx(1, "the writes failed");
}

static void lists(void)
{
	struct ibv_recv_wr *bad, never_used = { .wr_id = 0xdead };

	set_up();
	write_nothing(LIST_LENGTH);
	done(ibv_post_recv(qp, &never_used, &bad));
	done(ibv_destroy_qp(qp));
}

static void refusals(void)
{
	struct ibv_send_wr *bad, wr = { .sg_list = WILD, .num_sge = 1000, .opcode = IBV_WR_SEND };
	union ibv_gid gid;

	set_up();
	if (ibv_post_send(qp, &wr, &bad) != EINVAL || ibv_destroy_cq(cq) != EBUSY)
		errx(1, "a call was not refused");
	if (ibv_query_gid(context, 9, 0, &gid) != -1 || errno != EINVAL)
		err(1, "ibv_query_gid");
	if (ibv_create_cq(context, -1, NULL, NULL, 0) || errno != EINVAL)
		err(1, "ibv_create_cq");
}

/* It hangs in the last call. */
static void events(void)
{
	struct ibv_async_event event;
	void *unused;

	set_up();
	done(fcntl(context->async_fd, F_SETFL, O_NONBLOCK));
	for (int i = 0; i < CALLS; i++)
		if (!ibv_get_async_event(context, &event) || errno != EAGAIN)
			err(1, "ibv_get_async_event");
	done(ibv_req_notify_cq(cq, 0));
	write_nothing(1);
	done(ibv_get_cq_event(channel, &cq, &unused));
	done(ibv_modify_qp(
		qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 },
		IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	done(fcntl(context->async_fd, F_SETFL, 0));
	done(ibv_get_async_event(context, &event));
	ibv_ack_async_event(&event);
	done(ibv_destroy_qp(qp));
	ibv_destroy_cq(cq);
}

/* A cancellation is pending throughout, and ibv_fork_init() must not act on it. */
static void *call_often(void *finished)
{
	pthread_cancel(pthread_self());
	for (int i = 0; i < CALLS; i++)
		ibv_fork_init();
	return finished;
}

static void call_in_threads(void)
{
	pthread_t threads[THREADS];
	void *result;

	for (int i = 0; i < THREADS; i++)
		done(pthread_create(&threads[i], NULL, call_often, threads));
	for (int i = 0; i < THREADS; i++)
		if (pthread_join(threads[i], &result) || result != threads)
			errx(1, "a thread was cancelled");
}

static void threads(void)
{
	int status;

	ibv_is_fork_initialized();

	pid_t child = fork();

	ibv_is_fork_initialized();
	call_in_threads();
	if (child && (waitpid(child, &status, 0) < 0 || status))
		errx(1, "the child failed");
}

static void destroy_cq_in_use(void *unused)
{
	(void)unused;
	if (ibv_destroy_cq(cq) != EBUSY)
		errx(1, "a call was not refused");
}

static void wait_for_cq_event(void)
{
	void *unused;

	ibv_get_cq_event(channel, &cq, &unused);
}

static void wait_for_async_event(void)
{
	struct ibv_async_event event;

	ibv_get_async_event(context, &event);
}

static void wait_for_cm_event(void)
{
	struct rdma_cm_event *event;

	rdma_get_cm_event(cm_channel, &event);
}

static void *be_cancelled_in(void *wait)
{
	pthread_cleanup_push(destroy_cq_in_use, NULL);
	pthread_cancel(pthread_self());
	((void (*)(void))wait)();
	pthread_cleanup_pop(0);
	return NULL;
}

static void cancels(void)
{
	void (*waits[])(void) = { wait_for_cq_event, wait_for_async_event, wait_for_cm_event };
	pthread_t thread;
	void *result;

	set_up();
	cm_channel = made(rdma_create_event_channel());
	for (size_t i = 0; i < sizeof(waits) / sizeof(*waits); i++) {
		done(pthread_create(&thread, NULL, be_cancelled_in, waits[i]));
		if (pthread_join(thread, &result) || result != PTHREAD_CANCELED)
			errx(1, "a thread was not cancelled");
	}
}

static sigjmp_buf before_call;

static void jump_back(int signal)
{
	siglongjmp(before_call, signal);
}

static void jumps(void)
{
	signal(SIGSEGV, jump_back);
	if (!sigsetjmp(before_call, true))
		ibv_ack_async_event(WILD);
	ibv_fork_init();
}

/* Every number that the library had goes to a file of the program's. */
static void closes(void)
{
	struct stat status;

	ibv_is_fork_initialized();
	closefrom(STDERR_FILENO + 1);

	int own = open("own", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	for (int fd = own + 1; fd < 600; fd++)
		dup2(own, fd);
	ibv_fork_init();
	if (fstat(own, &status) || status.st_size)
		errx(1, "the program's file was written to");
}

static void crashes(void)
{
	set_up();
	write_nothing(1);
	raise(SIGKILL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { { "lists", lists },     { "refusals", refusals }, { "events", events },
		      { "threads", threads }, { "closes", closes },	{ "crashes", crashes },
		      { "cancels", cancels }, { "jumps", jumps } };

	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(*cases); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	errx(2, "usage: traced CASE");
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* habits NAME: a program's habits that the library's threads and descriptors must not disturb. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/task.h"
#include "base/util.h"
#include "common/cm_ids.h"

#define check(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

enum {
	DESCRIPTORS = 1024
};

/* A QP that is connected to itself. */
struct loop {
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint64_t source, target;
};

static void open_loop(struct loop *loop)
{
	union ibv_gid gid;

	loop->context = open_device(NULL);
	loop->channel = made(ibv_create_comp_channel(loop->context));
	loop->cq = made(ibv_create_cq(loop->context, 16, NULL, loop->channel, 0));

	struct ibv_pd *pd = made(ibv_alloc_pd(loop->context));
	struct ibv_qp_init_attr settings = small_qp(IBV_QPT_RC, loop->cq);

	loop->mr = made(ibv_reg_mr(pd, loop, sizeof(*loop), FULL_ACCESS));
	loop->qp = made(ibv_create_qp(pd, &settings));
	done(ibv_query_gid(loop->context, 1, 1, &gid));
	done(connect_qp(loop->qp, connection_to(&gid, loop->qp->qp_num, 1)));
}

static void post_write(struct loop *loop)
{
	struct ibv_sge sge = { (uintptr_t)&loop->source, sizeof(loop->source), loop->mr->lkey };
	struct ibv_send_wr *refused,
		wr = { .sg_list = &sge,
		       .num_sge = 1,
		       .opcode = IBV_WR_RDMA_WRITE,
		       .send_flags = IBV_SEND_SIGNALED,
		       .wr.rdma = { (uintptr_t)&loop->target, loop->mr->rkey } };

	loop->source++;
	done(ibv_post_send(loop->qp, &wr, &refused));
}

static enum ibv_wc_status next_status(struct loop *loop)
{
	struct ibv_wc wc;

	check(await_completion(loop->cq, &wc));
	return wc.status;
}

static void write_and_spin(struct loop *loop)
{
	post_write(loop);
	while (__atomic_load_n(&loop->target, __ATOMIC_ACQUIRE) != loop->source)
		;
	check(next_status(loop) == IBV_WC_SUCCESS);
}

static struct loop first, second;

static void spin(void)
{
	open_loop(&first);
	for (int i = 0; i < 100; i++)
		write_and_spin(&first);
}

static void expect_others_above(int priority)
{
	DIR *threads = made(opendir("/proc/self/task"));
	struct sched_param other;

	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread && thread != getpid())
			check(!sched_getparam(thread, &other) &&
			      other.sched_priority == priority + 1);
	}
	closedir(threads);
}

static void spin_at_rising_priorities(void)
{
	open_loop(&first);
	for (int priority = 1; priority <= 5; priority++) {
		done(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }));
		usleep(20000);
		for (int i = 0; i < 20; i++)
			write_and_spin(&first);
		expect_others_above(priority);
	}
}

static void close_at_exit(void)
{
	check(!ibv_close_device(first.context));
	usleep(100000);
	printf("the exit handler ran to its end\n");
}

static void *outlive(void *main_thread)
{
	done(pthread_join(*(pthread_t *)main_thread, NULL));
	/* Threads of the library start and end meanwhile. */
	check(!ibv_close_device(first.context));
	open_loop(&first);
	write_and_spin(&first);
	printf("the last thread ran to its end\n");
	return NULL;
}

static void exit_threads(void)
{
	static pthread_t main_thread, last_thread;

	main_thread = pthread_self();
	open_loop(&first);
	done(atexit(close_at_exit));
	done(pthread_create(&last_thread, NULL, outlive, &main_thread));
	pthread_exit(NULL);
}

static void exit_only_thread(void)
{
	open_loop(&first);
	listen_on(made(rdma_create_event_channel()), "0.0.0.0", 0, 1);
	pthread_exit(NULL);
}

static bool other_threads_sleep(void)
{
	DIR *tasks = made(opendir("/proc/self/task"));
	char name[TASK_NAME_SIZE];
	int awake = 0;

	for (const struct dirent *task; (task = readdir(tasks));)
		awake += task->d_name[0] != '.' &&
			 task_state(dirfd(tasks), task->d_name, name) != 'S';
	closedir(tasks);
	return awake == 1;
}

static void close_all(void)
{
	/* No thread can tell that its descriptor is closed between a check and a use. */
	for (int quiet = 0; quiet < 5; usleep(2000))
		quiet = other_threads_sleep() ? quiet + 1 : 0;
	/* As a Go program does it, past any wrapper of the C library. */
	done((int)syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0));
}

/* Pairs of sockets on every number. Each has one byte to read. Returns the first number past them.
 */
static int open_all(void)
{
	int ends[2], end = 0;

	while (!socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends)) {
		check(write(ends[0], "x", 1) == 1 && write(ends[1], "x", 1) == 1);
		end = ends[1] + 1;
	}
	return end;
}

static void expect_untouched(int end)
{
	char bytes[64];

	for (int fd = STDERR_FILENO + 1; fd < end; fd++) {
		if (recv(fd, bytes, sizeof(bytes), MSG_PEEK) != 1 || bytes[0] != 'x')
			err(1, "descriptor %d was closed or read", fd);
	}
}

static void expect_nothing_more(int end)
{
	char bytes[64];

	expect_untouched(end);
	for (int fd = STDERR_FILENO + 1; fd < end; fd++)
		if (read(fd, bytes, 1) != 1 || read(fd, bytes, sizeof(bytes)) >= 0)
			errx(1, "descriptor %d was written to", fd);
}

static void reuse_descriptors(void)
{
	int status;

	done(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTORS, DESCRIPTORS }));
	open_loop(&first);
	/* It leaves an event that closing must take back. */
	done(ibv_req_notify_cq(first.cq, 0));
	write_and_spin(&first);

	struct rdma_event_channel *channel = made(rdma_create_event_channel());
	struct rdma_cm_id *listener = listen_on(channel, "0.0.0.0", 0, 1);

	close_all();

	int end = open_all();

	if (!fork()) {
		expect_untouched(end);
		_exit(0);
	}
	check(wait(&status) > 0 && !status);
	usleep(20000);
	post_write(&first);
	check(next_status(&first) == IBV_WC_WR_FLUSH_ERR);
	rdma_destroy_id(listener);
	rdma_destroy_event_channel(channel);
	check(!ibv_close_device(first.context));
	ibv_destroy_comp_channel(first.channel);
	expect_nothing_more(end);
}

static bool has_userfaultfd(void)
{
	char path[32], target[64];

	for (int fd = 0; fd < DESCRIPTORS; fd++) {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

		ssize_t size = readlink(path, target, sizeof(target));

		if (size > 0 && memmem(target, size, "userfaultfd", strlen("userfaultfd")))
			return true;
	}
	return false;
}

static void open_again(void)
{
	open_loop(&first);
	listen_on(made(rdma_create_event_channel()), "0.0.0.0", 0, 1);

	bool watched = has_userfaultfd();

	close_all();
	open_loop(&second);
	check(has_userfaultfd() == watched);

	struct rdma_event_channel *channel = made(rdma_create_event_channel());

	check(!ibv_close_device(first.context));
	write_and_spin(&second);
	resolve(new_id(channel, RDMA_PS_TCP), made(getenv("PEER")), 1);
	check(fcntl(second.context->cmd_fd, F_GETFD) >= 0);
	check(fcntl(second.context->async_fd, F_GETFD) >= 0);
	check(!ibv_close_device(second.context));
}

static void lack_streams(void)
{
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	open_loop(&first);
	check(fcntl(STDIN_FILENO, F_GETFD) < 0 && fcntl(STDOUT_FILENO, F_GETFD) < 0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} habits[] = {
		{ "spin", spin },
		{ "rise", spin_at_rising_priorities },
		{ "exit-threads", exit_threads },
		{ "exit-only-thread", exit_only_thread },
		{ "reuse-descriptors", reuse_descriptors },
		{ "open-again", open_again },
		{ "lack-streams", lack_streams },
	};

	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(habits); i++) {
		if (!strcmp(argv[1], habits[i].name)) {
			habits[i].run();
			return 0;
		}
	}
	errx(2, "usage: habits NAME");
}

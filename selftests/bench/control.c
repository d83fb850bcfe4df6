/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The control path, beside what a TCP program does in its place. */
#include <pthread.h>
#include <regex.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "programs/common/cm_many.h"

static const char usage[] =
	"usage: control serve\n"
	"       control time RDMA_SERVER TCP_SERVER REGEX  print the microseconds that each step\n"
	"                                                  takes, with verbs and without\n"
	"       control rdma|tcp SERVER                    connect, and say so";

enum {
	PORT = 18517,
	MANY = 1000,
	REGION = 4096
};

#define DURATION (100 * MILLISECOND)

/* What differs between a program with verbs and one without. */
struct stack {
	const char *name, *server;
	char **environment;
	void (*make_endpoint)(void);
	/* TCP registers nothing, so its stand-in is the pinning that an adapter's driver does. */
	void (*pin)(void *page);
	void (*connect)(size_t count);
	void (*disconnect)(size_t count);
};

static struct rdma_event_channel *channel;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct rdma_cm_id *ids[MANY];
static int sockets[MANY];
static struct stack rdma, tcp;

static void make_qp(void)
{
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC, cq);

	done(ibv_destroy_qp(made(ibv_create_qp(pd, &attr))));
}

static void make_socket(void)
{
	done(close(socket(AF_INET, SOCK_STREAM, 0)));
}

static void register_page(void *page)
{
	done(ibv_dereg_mr(made(ibv_reg_mr(pd, page, REGION, FULL_ACCESS))));
}

static void lock_page(void *page)
{
	done(mlock(page, REGION));
	done(munlock(page, REGION));
}

static void connect_ids(size_t count)
{
	if (!channel)
		channel = made(rdma_create_event_channel());
	connect_all(channel, ids, count, address_of(rdma.server, PORT));
}

static void disconnect_ids(size_t count)
{
	for (size_t i = 0; i < count; i++)
		done(rdma_disconnect(ids[i]));
	handle_events(channel, RDMA_CM_EVENT_DISCONNECTED, count);
}

static void await_answers(size_t count, ssize_t size)
{
	for (size_t i = 0; i < count; i++) {
		char answer;

		if (read(sockets[i], &answer, 1) != size)
			errx(1, "the TCP server does not answer");
	}
}

/* As with rdma_cm, the server's program has its say in making a connection, and in ending it. */
static void connect_sockets(size_t count)
{
	const struct sockaddr *server = address_of(tcp.server, PORT);

	for (size_t i = 0; i < count; i++) {
		sockets[i] = socket(AF_INET, SOCK_STREAM, 0);
		done(connect(sockets[i], server, sizeof(struct sockaddr_in)));
	}
	await_answers(count, 1);
}

static void disconnect_sockets(size_t count)
{
	for (size_t i = 0; i < count; i++)
		done(shutdown(sockets[i], SHUT_WR));
	await_answers(count, 0);
	for (size_t i = 0; i < count; i++)
		close(sockets[i]);
}

static struct stack rdma = { .name = "rdma",
			     .make_endpoint = make_qp,
			     .pin = register_page,
			     .connect = connect_ids,
			     .disconnect = disconnect_ids };
static struct stack tcp = { .name = "tcp",
			    .make_endpoint = make_socket,
			    .pin = lock_page,
			    .connect = connect_sockets,
			    .disconnect = disconnect_sockets };

/* Each step gives the nanoseconds of its first part, and perhaps of a second. */
struct times {
	double part[2];
};

#define time_of(...)                           \
	({                                     \
		uint64_t start = clock_now();  \
		__VA_ARGS__;                   \
		(double)(clock_now() - start); \
	})

static pid_t start_connected_process(const struct stack *stack)
{
	char *arguments[] = { "control", (char *)stack->name, (char *)stack->server, NULL }, word;
	posix_spawn_file_actions_t actions;
	int output[2];
	pid_t child;

	done(pipe(output));
	done(posix_spawn_file_actions_init(&actions));
	done(posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO));
	done(posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, stack->environment));
	posix_spawn_file_actions_destroy(&actions);
	close(output[1]);
	if (read(output[0], &word, 1) != 1)
		errx(1, "a new process could not connect");
	close(output[0]);
	return child;
}

static struct times run_process(const struct stack *stack)
{
	pid_t child;
	double starting = time_of(child = start_connected_process(stack));

	return (struct times){ { starting, time_of(waitpid(child, NULL, 0)) } };
}

static struct times make_endpoint(const struct stack *stack)
{
	return (struct times){ { time_of(stack->make_endpoint()) } };
}

static struct times pin_same_page(const struct stack *stack)
{
	static uint8_t page[REGION] __attribute__((aligned(REGION)));

	return (struct times){ { time_of(stack->pin(page)) } };
}

static struct times pin_new_page(const struct stack *stack)
{
	uint8_t *page =
		mmap(NULL, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = 1;

	double pinning = time_of(stack->pin(page));

	return (struct times){ { pinning, time_of(munmap(page, REGION)) } };
}

static struct times connect_at_once(const struct stack *stack, size_t count)
{
	double connecting = time_of(stack->connect(count));

	return (struct times){ { connecting / count, time_of(stack->disconnect(count)) / count } };
}

static struct times connect_one(const struct stack *stack)
{
	return connect_at_once(stack, 1);
}

static struct times connect_many(const struct stack *stack)
{
	return connect_at_once(stack, MANY);
}

static const struct step {
	struct times (*take)(const struct stack *stack);
	const char *names[2];
} steps[] = {
	{ make_endpoint, { "make_qp" } },
	{ pin_same_page, { "register" } },
	{ pin_new_page, { "register_new_mapping", "unmap" } },
	{ connect_one, { "connect", "disconnect" } },
	{ connect_many, { "connect_among_1000", "disconnect_among_1000" } },
	{ run_process, { "start_and_connect", "exit" } },
};

static struct times mean_microseconds(const struct step *step, const struct stack *stack)
{
	uint64_t end = clock_now() + DURATION;
	struct times sum = {};
	unsigned int count = 0;

	for (; count < 3 || clock_now() < end; count++) {
		struct times times = step->take(stack);

		sum.part[0] += times.part[0];
		sum.part[1] += times.part[1];
	}
	return (struct times){ { sum.part[0] / count / MICROSECOND,
				 sum.part[1] / count / MICROSECOND } };
}

static void time_steps(const char *pattern)
{
	regex_t chosen;

	if (regcomp(&chosen, pattern, REG_EXTENDED | REG_NOSUB))
		errx(2, "'%s' is not a regular expression", pattern);
	pd = made(ibv_alloc_pd(open_device(NULL)));
	cq = made(ibv_create_cq(pd->context, 16, NULL, NULL, 0));
	/* What a process pays once counts only towards its start. */
	connect_one(&rdma);
	connect_one(&tcp);
	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		bool wanted[2];

		for (int i = 0; i < 2; i++)
			wanted[i] = step->names[i] && !regexec(&chosen, step->names[i], 0, NULL, 0);
		if (!wanted[0] && !wanted[1])
			continue;

		struct times theirs = mean_microseconds(step, &tcp);
		struct times ours = mean_microseconds(step, &rdma);

		for (int i = 0; i < 2; i++) {
			if (wanted[i])
				printf("%s us %.3f %.3f\n", step->names[i], ours.part[i],
				       theirs.part[i]);
		}
	}
}

static void *serve_rdma(void *unused)
{
	handle_events(channel, RDMA_CM_EVENT_DISCONNECTED, SIZE_MAX);
	return unused;
}

static void add_to_epoll(int epoll, int fd)
{
	done(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .fd = fd } }));
}

static void serve(void)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0), epoll = epoll_create1(0), on = 1;
	pthread_t thread;

	channel = made(rdma_create_event_channel());
	listen_on(channel, "0.0.0.0", PORT, 0);
	done(pthread_create(&thread, NULL, serve_rdma, NULL));
	done(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	done(bind(listener, address_of("0.0.0.0", PORT), sizeof(struct sockaddr_in)));
	done(listen(listener, MANY));
	add_to_epoll(epoll, listener);
	for (struct epoll_event event;;) {
		if (epoll_wait(epoll, &event, 1, -1) < 1)
			continue;
		if (event.data.fd != listener) {
			close(event.data.fd);
			continue;
		}

		int fd = accept(listener, NULL, NULL);

		add_to_epoll(epoll, fd);
		send(fd, "", 1, MSG_NOSIGNAL);
	}
}

static void allow_many_descriptors(void)
{
	struct rlimit limit;

	done(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = MAX(limit.rlim_cur, 2 * MANY);
	done(setrlimit(RLIMIT_NOFILE, &limit));
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	allow_many_descriptors();
	if (argc == 2 && !strcmp(mode, "serve")) {
		serve();
	} else if (argc == 5 && !strcmp(mode, "time")) {
		static char *without_xroce[] = { NULL };

		rdma.server = argv[2];
		rdma.environment = environ;
		tcp.server = argv[3];
		tcp.environment = without_xroce;
		time_steps(argv[4]);
	} else if (argc == 3 && (!strcmp(mode, rdma.name) || !strcmp(mode, tcp.name))) {
		struct stack *stack = strcmp(mode, rdma.name) ? &tcp : &rdma;

		stack->server = argv[2];
		stack->connect(1);
		puts("connected");
		fflush(stdout);
	} else {
		errx(2, "\n%s", usage);
	}
	return 0;
}

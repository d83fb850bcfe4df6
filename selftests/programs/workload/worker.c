/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A worker's threads: some poll their CQs, and the others look at one only after its event. */
#include "worker.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	CQ_SIZE = 2 * MAX_CONNECTIONS * 3 * MAX_REQUESTS,
	SPINS = 8,
};

struct device device;

static atomic_uint running_threads = THREADS;

void fail(const struct end *end, const char *format, ...)
{
	va_list arguments;

	flockfile(stderr);
	fputs("workload: ", stderr);
	if (end)
		fprintf(stderr, "at QP %#x: ", end->ours->qpn);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	if (end)
		describe_connection(end->connection);
	_exit(1);
}

static struct end *end_of(const struct thread *thread, uint32_t qpn)
{
	for (unsigned int i = 0; i < 2 * connection_count(); i++)
		if (thread->ends[i] && thread->ends[i]->qp->qp_num == qpn)
			return thread->ends[i];
	fail(NULL, "a completion for QP %#x, which the thread does not have", qpn);
}

bool drain(struct thread *thread, struct ibv_cq *cq)
{
	struct ibv_wc wcs[16];
	bool any = false;
	int count;

	while ((count = ibv_poll_cq(cq, ARRAY_SIZE(wcs), wcs))) {
		check(NULL, count > 0, "ibv_poll_cq gave %d", count);
		for (int i = 0; i < count; i++)
			end_complete(end_of(thread, wcs[i].qp_num), &wcs[i]);
		any = true;
	}
	return any;
}

/* Returns whether the thread has any end. */
static bool step_ends(struct thread *thread)
{
	bool any = false;

	for (unsigned int i = 0; i < 2 * connection_count(); i++) {
		struct connection *connection = &board->connections[i / 2];

		if (!thread->ends[i] && connection->ends[i % 2].owner == thread->number + 1)
			thread->ends[i] = end_open(thread, connection, i % 2);
		if (thread->ends[i] && !end_step(thread->ends[i]))
			thread->ends[i] = NULL;
		any |= thread->ends[i] != NULL;
	}
	return any;
}

/* Returns whether the thread's channel has an event. */
static bool sleep_for(struct thread *thread, uint64_t nanoseconds)
{
	struct board_entry *board_entry = &board->threads[thread->number];
	struct pollfd fds[] = { { board_entry->wake_fd, POLLIN, 0 },
				{ thread->channel ? thread->channel->fd : -1, POLLIN, 0 } };
	eventfd_t wakes;

	ppoll(fds, ARRAY_SIZE(fds), &(struct timespec){ .tv_nsec = nanoseconds }, NULL);
	if (fds[0].revents)
		eventfd_read(board_entry->wake_fd, &wakes);
	return fds[1].revents;
}

static void await_event(struct thread *thread)
{
	struct ibv_cq *cq;
	void *unused;

	if (!sleep_for(thread, 5 * MILLISECOND))
		return;
	done(ibv_get_cq_event(thread->channel, &cq, &unused));
	ibv_ack_cq_events(cq, 1);
	done(ibv_req_notify_cq(cq, 0));
	drain(thread, cq);
}

/* There are more threads than CPUs, so one that finds nothing does not spin for long. */
static void poll_briefly(struct thread *thread)
{
	bool any = false;

	for (int spin = 0; spin < SPINS && !any; spin++)
		for (size_t i = 0; i < ARRAY_SIZE(thread->families); i++)
			any |= drain(thread, thread->families[i].cq);
	if (!any)
		sleep_for(thread, MILLISECOND);
}

static void *serve(void *argument)
{
	struct thread *thread = argument;
	bool polls = thread->number % THREADS > 0 && thread->number / THREADS % 3 != 2;

	if (!polls)
		thread->channel = made(ibv_create_comp_channel(device.context));
	for (size_t i = 0; i < ARRAY_SIZE(thread->families); i++) {
		thread->families[i].cq =
			made(ibv_create_cq(device.context, CQ_SIZE, NULL, thread->channel, 0));
		if (!polls)
			done(ibv_req_notify_cq(thread->families[i].cq, 0));
	}
	for (;;) {
		board->threads[thread->number].sleeping = true;
		if (!step_ends(thread) && board->ending)
			break;
		if (polls)
			poll_briefly(thread);
		else
			await_event(thread);
	}
	for (size_t i = 0; i < ARRAY_SIZE(thread->families); i++) {
		drain(thread, thread->families[i].cq);
		done(ibv_destroy_cq(thread->families[i].cq));
	}
	if (!polls)
		done(ibv_destroy_comp_channel(thread->channel));
	running_threads--;
	return NULL;
}

static void take_async_event(void)
{
	struct ibv_async_event event;

	if (ibv_get_async_event(device.context, &event)) {
		/* It went with its QP. */
		check(NULL, errno == EAGAIN, "ibv_get_async_event: %m");
		return;
	}
	check(NULL, event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED, "the event \"%s\"",
	      ibv_event_type_str(event.event_type));

	struct end *end = event.element.qp->qp_context;

	end->last_wqe_reached = true;
	wake(end->thread->number);
	ibv_ack_async_event(&event);
}

static void open_everything(void)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };
	struct ibv_port_attr port;

	device.context = open_device(NULL);
	device.pd = made(ibv_alloc_pd(device.context));
	device.xrcd = made(ibv_open_xrcd(device.context, &domain));
	done(ibv_query_gid(device.context, 1, board->gid_index, &device.gid));
	done(ibv_query_port(device.context, 1, &port));
	device.mtu = port.active_mtu;
	done(fcntl(device.context->async_fd, F_SETFL, O_NONBLOCK));
}

int work(unsigned int process, unsigned int life)
{
	static struct thread threads[THREADS];
	pthread_t ids[THREADS];

	done(prctl(PR_SET_PDEATHSIG, SIGKILL));
	noise_init(board->seed);
	open_everything();
	for (unsigned int i = 0; i < THREADS; i++) {
		threads[i].number = process * THREADS + i;
		threads[i].random = derive_seed(~board->seed, life * THREADS + i);
		threads[i].totals = &board->threads[threads[i].number].totals;
		done(pthread_create(&ids[i], NULL, serve, &threads[i]));
	}
	while (running_threads)
		if (poll(&(struct pollfd){ device.context->async_fd, POLLIN, 0 }, 1, 50) > 0)
			take_async_event();
	for (unsigned int i = 0; i < THREADS; i++)
		done(pthread_join(ids[i], NULL));
	done(ibv_close_xrcd(device.xrcd));
	done(ibv_dealloc_pd(device.pd));
	done(ibv_close_device(device.context));
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each event wakes somebody, on each kind of channel. */
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "fixture.h"

struct channel {
	int fd;
	void (*raise)(void);
	int (*take)(void); /* blocks, and acknowledges */
};

/* A QP with an SRQ reports its last receive as it fails. */
static void raise_async_event(void)
{
	static unsigned int count;
	struct ibv_qp *qp = count++ % 2 ? the.a.qp : the.b.qp;

	assert_ok(set_state(qp, IBV_QPS_RESET));
	assert_ok(set_state(qp, IBV_QPS_ERR));
}

static int take_async_event(void)
{
	struct ibv_async_event event;
	int error = ibv_get_async_event(the.context, &event);

	if (!error)
		ibv_ack_async_event(&event);
	return error;
}

static struct channel async_channel(void)
{
	struct ibv_qp_init_attr init = qp_settings(&the.a, IBV_QPT_RC);

	init.srq = made(ibv_create_srq(the.pd, &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } }));
	the.a.qp = made(ibv_create_qp(the.pd, &init));
	the.b.qp = made(ibv_create_qp(the.pd, &init));
	return (struct channel){ the.context->async_fd, raise_async_event, take_async_event };
}

static void raise_completion_event(void)
{
	assert_ok(ibv_req_notify_cq(the.a.cq, 0));
	post_receive(&the.a, 1);
	expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR);
}

static int take_completion_event(void)
{
	struct ibv_cq *cq;
	void *context;
	int error = ibv_get_cq_event(the.channel, &cq, &context);

	if (!error)
		ibv_ack_cq_events(cq, 1);
	return error;
}

static struct channel completion_channel(void)
{
	create_qp(&the.a, IBV_QPT_RC);
	assert_ok(set_state(the.a.qp, IBV_QPS_ERR));
	return (struct channel){ the.channel->fd, raise_completion_event, take_completion_event };
}

static struct rdma_event_channel *cm_events;

static void raise_cm_event(void)
{
	struct sockaddr_in self = { .sin_family = AF_INET };
	struct rdma_cm_id *id;

	memcpy(&self.sin_addr, the.gid.raw + 12, sizeof(self.sin_addr));
	assert_ok(rdma_create_id(cm_events, &id, NULL, RDMA_PS_TCP));
	assert_ok(rdma_resolve_addr(id, NULL, (struct sockaddr *)&self, 10000));
}

static int take_cm_event(void)
{
	struct rdma_cm_event *event;

	return rdma_get_cm_event(cm_events, &event) ?: rdma_ack_cm_event(event);
}

static struct channel cm_channel(void)
{
	cm_events = made(rdma_create_event_channel());
	return (struct channel){ cm_events->fd, raise_cm_event, take_cm_event };
}

static void expect_an_edge_for_each_event(struct channel channel)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, channel.fd, &event));
	channel.raise();
	channel.raise();
	assert_int_equal(epoll_wait(epoll, &event, 1, 10000), 1);
	assert_ok(channel.take());
	while (epoll_wait(epoll, &event, 1, 20) == 1)
		;
	channel.raise();
	assert_int_equal(epoll_wait(epoll, &event, 1, 10000), 1);
	assert_ok(channel.take());
	assert_ok(channel.take());
	assert_false(becomes_readable(channel.fd, 0));
	close(epoll);
}

TEST(an_edge_triggered_epoll_wakes_for_each_async_event)
{
	expect_an_edge_for_each_event(async_channel());
}

TEST(an_edge_triggered_epoll_wakes_for_each_completion_event)
{
	expect_an_edge_for_each_event(completion_channel());
}

TEST(an_edge_triggered_epoll_wakes_for_each_cm_event)
{
	expect_an_edge_for_each_event(cm_channel());
	rdma_destroy_event_channel(cm_events);
}

static void expect_only_input(struct channel channel)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT };
	int epoll = epoll_create1(0);

	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, channel.fd, &event));
	assert_int_equal(epoll_wait(epoll, &event, 1, 0), 0);
	channel.raise();
	assert_int_equal(epoll_wait(epoll, &event, 1, 10000), 1);
	assert_int_equal(event.events, EPOLLIN);
	assert_ok(channel.take());
	assert_int_equal(epoll_wait(epoll, &event, 1, 0), 0);
	close(epoll);
}

TEST(no_channel_is_ever_writable)
{
	expect_only_input(async_channel());
	expect_only_input(completion_channel());
	expect_only_input(cm_channel());
	rdma_destroy_event_channel(cm_events);
}

/* The kernel lets a file wake only 500 nested epoll sets, so channels cannot be such sets. */
TEST(one_epoll_set_takes_600_channels)
{
	struct ibv_comp_channel *channels[600];
	int epoll = epoll_create1(0);

	for (size_t i = 0; i < ARRAY_SIZE(channels); i++) {
		channels[i] = made(ibv_create_comp_channel(the.context));
		assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, channels[i]->fd,
				    &(struct epoll_event){ .events = EPOLLIN | EPOLLEXCLUSIVE }));
	}
	for (size_t i = 0; i < ARRAY_SIZE(channels); i++)
		assert_ok(ibv_destroy_comp_channel(channels[i]));
	close(epoll);
}

struct reader {
	int (*take)(void);
	pthread_t thread;
	pid_t id;
	int error;
};

static void *read_one(void *argument)
{
	struct reader *reader = argument;

	/* So that waking does not take the CPU from the thread that has another event to raise. */
	done(pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 }));
	__atomic_store_n(&reader->id, gettid(), __ATOMIC_RELAXED);
	reader->error = reader->take() ? errno : 0;
	return reader->error ? NULL : reader;
}

static bool is_blocked(const struct reader *reader)
{
	pid_t id = __atomic_load_n(&reader->id, __ATOMIC_RELAXED);

	return id && state_of_task(id) == 'S';
}

static void start_reader(struct reader *reader, struct channel channel)
{
	*reader = (struct reader){ .take = channel.take };
	assert_ok(pthread_create(&reader->thread, NULL, read_one, reader));
	while (!is_blocked(reader))
		usleep(100);
}

static int signals_handled;

static void count_signal(__attribute__((unused)) int number)
{
	__atomic_add_fetch(&signals_handled, 1, __ATOMIC_RELAXED);
}

static void interrupt(const struct reader *reader, int flags)
{
	int before = __atomic_load_n(&signals_handled, __ATOMIC_RELAXED);

	assert_ok(sigaction(SIGUSR2,
			    &(struct sigaction){ .sa_handler = count_signal, .sa_flags = flags },
			    NULL));
	assert_ok(pthread_kill(reader->thread, SIGUSR2));
	while (__atomic_load_n(&signals_handled, __ATOMIC_RELAXED) == before)
		usleep(100);
}

TEST(a_blocked_thread_is_interrupted_restarted_and_cancelled_as_in_read)
{
	struct channel channel = completion_channel();
	struct reader reader;
	void *result;

	start_reader(&reader, channel);
	interrupt(&reader, 0);
	assert_ok(pthread_join(reader.thread, NULL));
	assert_int_equal(reader.error, EINTR);

	start_reader(&reader, channel);
	assert_ok(pthread_cancel(reader.thread));
	assert_ok(pthread_join(reader.thread, &result));
	assert_ptr_equal(result, PTHREAD_CANCELED);

	start_reader(&reader, channel);
	interrupt(&reader, SA_RESTART);
	channel.raise();
	assert_ok(pthread_join(reader.thread, NULL));
	assert_int_equal(reader.error, 0);
}

static timer_t signal_this_thread(int number, int flags, struct itimerspec when)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number };
	timer_t timer;

	event._sigev_un._tid = gettid();
	assert_ok(sigaction(number,
			    &(struct sigaction){ .sa_handler = count_signal, .sa_flags = flags },
			    NULL));
	assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	assert_ok(timer_settime(timer, 0, &when, NULL));
	return timer;
}

/* The first signal comes while the waiter moves packets. Returns how many it took to end the wait.
 */
static int count_signals_until_eintr(int flags_of_first)
{
	struct timespec soon = { .tv_nsec = 200000 }, later = { .tv_nsec = 20000000 };

	assert_ok(ibv_req_notify_cq(the.a.cq, 0));
	signals_handled = 0;

	timer_t second = signal_this_thread(SIGUSR1, 0, (struct itimerspec){ later, later });
	timer_t first = signal_this_thread(SIGUSR2, flags_of_first,
					   (struct itimerspec){ .it_value = soon });

	assert_int_equal(take_completion_event(), -1);
	assert_int_equal(errno, EINTR);

	int count = signals_handled;

	timer_delete(first);
	timer_delete(second);
	return count;
}

TEST(a_waiter_that_moves_packets_is_interrupted_and_restarted_as_in_read)
{
	int interrupted_by_first = 0;

	completion_channel();
	for (int i = 0; i < 10; i++)
		assert_true(count_signals_until_eintr(SA_RESTART) >= 2);
	/* On a busy machine the first may come before the wait has begun. */
	for (int tries = 0; interrupted_by_first < 10; tries++) {
		assert_in_range(tries, 0, 200);
		interrupted_by_first += count_signals_until_eintr(0) == 1;
	}
}

static void raise_two_events_for_two_readers(struct channel channel)
{
	static struct reader readers[2];
	struct timespec deadline;
	void *result;

	for (int i = 0; i < 2; i++)
		start_reader(&readers[i], channel);
	channel.raise();
	channel.raise();
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += 10;
	for (int i = 0; i < 2; i++) {
		assert_ok(pthread_timedjoin_np(readers[i].thread, &result, &deadline));
		assert_ptr_equal(result, &readers[i]);
	}
	assert_false(becomes_readable(channel.fd, 0));
}

/* On one CPU, both events are there before either reader runs. */
static void expect_an_event_for_each_reader(struct channel channel)
{
	cpu_set_t before, one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_ok(sched_getaffinity(0, sizeof(before), &before));
	assert_ok(sched_setaffinity(0, sizeof(one), &one));
	for (int round = 0; round < 20; round++)
		raise_two_events_for_two_readers(channel);
	assert_ok(sched_setaffinity(0, sizeof(before), &before));
}

TEST(two_blocked_threads_get_an_async_event_each)
{
	expect_an_event_for_each_reader(async_channel());
}

TEST(two_blocked_threads_get_a_completion_event_each)
{
	expect_an_event_for_each_reader(completion_channel());
}

TEST(two_blocked_threads_get_a_cm_event_each)
{
	expect_an_event_for_each_reader(cm_channel());
	rdma_destroy_event_channel(cm_events);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Several processes, contexts and devices. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/side_socket.h"
#include "fixture.h"

struct greeting {
	union ibv_gid gid;
	uint32_t qpn, rkey;
	uint64_t address;
};

static int side_socket;

/* Connects a to the a of the process at the other end of the channel. */
static struct greeting meet_peer(void)
{
	struct greeting peer;

	create_qp(&the.a, IBV_QPT_RC);
	peer = (struct greeting){ the.gid, the.a.qp->qp_num, the.mr->rkey,
				  (uintptr_t)the.b.buffer };
	side_socket_send(side_socket, &peer, sizeof(peer));
	side_socket_receive(side_socket, &peer, sizeof(peer));
	done(connect_qp(the.a.qp, connection_to(&peer.gid, peer.qpn, GID_INDEX)));
	side_socket_meet(side_socket);
	return peer;
}

static bool may_enter_other_host(void)
{
	return !geteuid();
}

/* The child opens a device for itself, on the other host if asked and able, and ends with exit().
 */
static struct greeting fork_peer(bool other_host, void (*body)(void))
{
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	fflush(NULL);
	if (fork() == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		side_socket = ends[1];
		close(ends[0]);
		if (other_host && may_enter_other_host())
			done(setns(open(made(getenv("PEER_NAMESPACE")), O_RDONLY), CLONE_NEWNET));
		open_fixture(NULL);
		meet_peer();
		body();
		exit(0);
	}
	side_socket = ends[0];
	close(ends[1]);
	return meet_peer();
}

static void expect_child_success(void)
{
	int status;

	assert_true(wait(&status) > 0);
	assert_int_equal(status, 0);
}

static void receive_and_leave(void)
{
	post_receive(&the.a, HALF);
	expect_completion(&the.a, IBV_WC_SUCCESS);
}

TEST(a_receiver_that_exits_at_once_still_acknowledges)
{
	for (int i = 0; i < 10; i++) {
		fork_peer(i % 2, receive_and_leave);
		run(request(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
		expect_child_success();
		close(side_socket);
	}
}

enum {
	ECHOES = 200
};

static void (*sudden_end)(void);

/* The echoes make the library hold each ACK for the reply. The last message gets none. */
static void echo_and_end_suddenly(void)
{
	post_receive(&the.a, 8);
	for (int i = 0; i < ECHOES; i++) {
		post_receive(&the.a, 8);
		expect_completion(&the.a, IBV_WC_SUCCESS);
		run(request(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
	}
	expect_completion(&the.a, IBV_WC_SUCCESS);
	sudden_end();
}

static void skip_exit_handlers(void)
{
	_exit(0);
}

static void be_killed(void)
{
	raise(SIGKILL);
}

static void become_another_program(void)
{
	execlp("true", "true", NULL);
}

static unsigned long counter(bool other_host, const char *name)
{
	char text[256];

	snprintf(text, sizeof(text),
		 "LD_PRELOAD= %s xroce stats --json xroce0 | jq '.[0].counters.%s'",
		 other_host ? "nsenter --net=\"$PEER_NAMESPACE\"" : "", name);

	FILE *output = made(popen(text, "re")); /* NOLINT(cert-env33-c) */

	assert_non_null(fgets(text, sizeof(text), output));
	assert_ok(pclose(output));
	return strtoul(text, NULL, 10);
}

static void send_to_a_receiver_that_ends_suddenly(bool other_host)
{
	int status;

	fork_peer(other_host, echo_and_end_suddenly);
	for (int echo = 0; echo < ECHOES; echo++) {
		post_receive(&the.a, 8);
		run(request(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
		expect_completion(&the.a, IBV_WC_SUCCESS);
	}
	run(request(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
	assert_true(wait(&status) > 0);
	assert_int_equal(status, sudden_end == be_killed ? SIGKILL : 0);
	close(side_socket);
}

TEST(a_receiver_that_ends_without_exit_still_acknowledges)
{
	void (*const ends[])(void) = { skip_exit_handlers, be_killed, become_another_program };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(ends); i++) {
		bool other_host = i % 2 && may_enter_other_host();
		unsigned long delayed = counter(other_host, "held_acks");
		unsigned long inherited = counter(other_host, "inherited_acks");
		unsigned long by_memory = counter(other_host, "sent_by_memory");

		sudden_end = ends[i % ARRAY_SIZE(ends)];
		send_to_a_receiver_that_ends_suddenly(other_host);
		/* No ACK is delayed for what came through shared memory. */
		if (counter(other_host, "sent_by_memory") > by_memory)
			continue;
		/* A receiver that the scheduler delays sends its last ACK itself, and shows
		 * nothing. */
		for (int tries = 0; counter(other_host, "inherited_acks") == inherited; tries++) {
			assert_in_range(tries, 0, 200);
			send_to_a_receiver_that_ends_suddenly(other_host);
			send_to_a_receiver_that_ends_suddenly(other_host);
		}
		assert_true(counter(other_host, "held_acks") > delayed);
	}
}

enum {
	SPIN_ROUNDS = 200
};

static uint32_t spin_length(int round)
{
	return HALF - 317 * round;
}

static void spin_on_memory(void)
{
	for (int round = 1; round <= SPIN_ROUNDS; round++) {
		uint32_t length = spin_length(round);

		while (__atomic_load_n(&the.b.buffer[length - 1], __ATOMIC_ACQUIRE) != round)
			;
		while (length--)
			assert_int_equal(the.b.buffer[length], round);
		side_socket_meet(side_socket);
	}
}

TEST(a_target_that_only_spins_gets_a_write_with_its_last_byte_last)
{
	struct greeting peer = fork_peer(true, spin_on_memory);

	for (int round = 1; round <= SPIN_ROUNDS; round++) {
		struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, spin_length(round));

		memset(the.a.buffer, round, HALF);
		wr.wr.rdma.remote_addr = peer.address;
		wr.wr.rdma.rkey = peer.rkey;
		run(wr, IBV_WC_SUCCESS);
		side_socket_meet(side_socket);
	}
	expect_child_success();
	close(side_socket);
}

static void receive_a_burst(void)
{
	for (int i = 0; i < DEPTH; i++)
		receive_and_leave();
}

TEST(a_sender_that_stops_calling_still_sends_everything)
{
	fork_peer(true, receive_a_burst);
	for (int i = 0; i < DEPTH; i++)
		assert_ok(post(request(IBV_WR_SEND, i % 2 ? HALF : 8)));
	expect_child_success();
	close(side_socket);
}

TEST(fork_and_system_leave_the_parents_traffic_alone)
{
	assert_ok(ibv_fork_init());
	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < DEPTH; i++) {
		assert_ok(post(request(IBV_WR_RDMA_WRITE, HALF)));
		fflush(NULL);
		if (fork() == 0)
			exit(0);
		expect_child_success();
		assert_ok(system("true")); /* NOLINT(cert-env33-c): it is what is being tested. */
		expect_completion(&the.a, IBV_WC_SUCCESS);
		assert_memory_equal(the.a.buffer, the.b.buffer, HALF);
		expect_traffic();
	}
}

/* As a child does that runs the parent's destructors. */
TEST(a_child_that_destroys_what_it_inherited_harms_nobody)
{
	connect_pair(IBV_QPT_RC);
	expect_traffic();
	fflush(NULL);
	if (fork() == 0) {
		ibv_destroy_qp(the.a.qp);
		ibv_destroy_qp(the.b.qp);
		ibv_dereg_mr(the.mr);
		ibv_destroy_cq(the.a.cq);
		ibv_close_device(the.context);
		exit(0);
	}
	expect_child_success();
	expect_traffic();
}

TEST(a_child_cannot_take_the_parents_events)
{
	struct ibv_cq *cq;
	void *context;

	connect_pair(IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(the.a.cq, 0));
	expect_traffic();
	if (fork() == 0)
		_exit(ibv_get_cq_event(the.channel, &cq, &context) != -1 || errno != EIO);
	expect_child_success();
	assert_true(becomes_readable(the.channel->fd, 0));
}

static void *look_for_events(void *stop)
{
	struct ibv_async_event event;

	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		ibv_get_async_event(the.context, &event);
	return NULL;
}

TEST(a_child_can_close_a_device_whose_events_another_thread_was_reading)
{
	static bool stop;
	pthread_t reader;
	int status = 0;

	assert_ok(fcntl(the.context->async_fd, F_SETFL, O_NONBLOCK));
	assert_ok(pthread_create(&reader, NULL, look_for_events, &stop));
	for (int i = 0; i < 200 && !status; i++) {
		if (fork() == 0) {
			alarm(20);
			_exit(ibv_close_device(the.context));
		}
		wait(&status);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	assert_ok(pthread_join(reader, NULL));
	assert_int_equal(status, 0);
}

TEST(two_contexts_talk_and_one_outlives_the_other)
{
	struct fixture first, second;

	create_qp(&the.a, IBV_QPT_RC);
	first = the;
	open_fixture(NULL);
	create_qp(&the.b, IBV_QPT_RC);
	assert_ok(connect_qp(the.b.qp, path_to(&first.a)));
	assert_ok(connect_qp(first.a.qp, path_to(&the.b)));
	post_receive(&the.b, HALF);
	second = the;

	the = first;
	run(request(IBV_WR_SEND, HALF), IBV_WC_SUCCESS);
	expect_completion(&second.b, IBV_WC_SUCCESS);
	assert_memory_equal(first.a.buffer, second.b.buffer, HALF);
	assert_refused(ibv_create_qp(first.pd, (struct ibv_qp_init_attr[]){ qp_settings(
						       &second.a, IBV_QPT_RC) }),
		       EINVAL);
	close_fixture(NULL);

	the = second;
	connect_pair(IBV_QPT_RC);
	expect_traffic();
}

TEST(two_devices_work_in_one_process)
{
	struct fixture first;

	need_second_device();
	connect_pair(IBV_QPT_RC);
	first = the;
	open_fixture(&(void *){ "xroce1" });
	assert_memory_not_equal(&first.gid, &the.gid, sizeof(the.gid));
	assert_int_not_equal(first.limits.node_guid, the.limits.node_guid);
	connect_pair(IBV_QPT_RC);
	expect_traffic();
	close_fixture(NULL);
	the = first;
	expect_traffic();
}

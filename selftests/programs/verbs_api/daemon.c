/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A daemon that is stopped or dead. It is the second device's, which few other tests need. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"
#include "protocol/socket.h"

static void use_second_device(void)
{
	need_second_device();
	if (geteuid()) {
		print_message("only root can signal that daemon\n");
		skip();
	}
	close_fixture(NULL);
	open_fixture(&(void *){ "xroce1" });
}

static pid_t second_daemon(void)
{
	struct ucred daemon;
	int fd;

	assert_ok(protocol_connect("xroce1", &fd));
	assert_ok(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){ sizeof(daemon) }));
	close(fd);
	return daemon.pid;
}

static void kill_second_daemon(void)
{
	int fd = pidfd_open(second_daemon(), 0);

	assert_ok(pidfd_send_signal(fd, SIGKILL, NULL, 0));
	assert_true(becomes_readable(fd, 30000));
	close(fd);
}

static void restart_second_daemon(void)
{
	assert_ok(system("LD_PRELOAD= xroce up eth1")); /* NOLINT(cert-env33-c) */
}

TEST(a_thread_in_another_namespace_does_not_take_a_dead_daemon_for_removal)
{
	int home = open("/proc/self/ns/net", O_RDONLY);
	int away = open(made(getenv("PEER_NAMESPACE")), O_RDONLY);
	struct ibv_ah_attr address;

	use_second_device();
	connect_pair(IBV_QPT_RC);
	address = path_to(&the.b).ah_attr;
	kill_second_daemon();

	assert_ok(setns(away, CLONE_NEWNET));

	int error = ibv_create_ah(the.pd, &address) ? 0 : errno;

	assert_ok(setns(home, CLONE_NEWNET));
	close(home);
	close(away);
	restart_second_daemon();
	assert_int_equal(error, ENOTCONN);
	assert_non_null(ibv_create_ah(the.pd, &address));
	expect_traffic();
}

TEST(attaching_again_without_a_daemon_keeps_the_first_attachment)
{
	union ibv_gid group;

	inet_pton(AF_INET6, "::ffff:239.1.2.3", &group);
	use_second_device();
	connect_pair(IBV_QPT_UD);
	assert_ok(ibv_attach_mcast(the.b.qp, &group, 0));
	kill_second_daemon();

	int error = ibv_attach_mcast(the.b.qp, &group, 0);

	restart_second_daemon();

	struct ibv_send_wr wr = datagram_to_b(8);
	struct ibv_ah_attr address = connection_to(&group, 0, GID_INDEX).ah_attr;

	assert_int_equal(ibv_destroy_qp(the.b.qp), EBUSY);
	assert_ok(error);
	wr.wr.ud.ah = made(ibv_create_ah(the.pd, &address));
	wr.wr.ud.remote_qpn = 0xffffff;
	post_receive(&the.b, GRH_SIZE + 8);
	run(wr, IBV_WC_SUCCESS);
	expect_completion(&the.b, IBV_WC_SUCCESS);
	assert_ok(ibv_detach_mcast(the.b.qp, &group, 0));
}

static struct {
	pid_t daemon;
	unsigned int seconds;
	bool over;
} stall;

/* A thread of its own, so that the daemon goes on even if the test fails. */
static void *end_stall(void *unused)
{
	sleep(stall.seconds);
	kill(stall.daemon, SIGCONT);
	__atomic_store_n(&stall.over, true, __ATOMIC_RELAXED);
	return unused;
}

static void *create_ah(void *unused __attribute__((unused)))
{
	struct ibv_ah_attr address = path_to(&the.b).ah_attr;

	return ibv_create_ah(the.pd, &address);
}

/* Returns what the call gave. */
static struct ibv_ah *create_ah_beside_traffic_in_a_stall(unsigned int seconds)
{
	pthread_t caller, ender;
	void *ah;

	use_second_device();
	connect_pair(IBV_QPT_RC);
	stall = (typeof(stall)){ second_daemon(), seconds, false };
	assert_ok(kill(stall.daemon, SIGSTOP));
	while (state_of_task(stall.daemon) != 'T')
		usleep(100);
	assert_ok(pthread_create(&ender, NULL, end_stall, NULL));
	assert_ok(pthread_create(&caller, NULL, create_ah, NULL));
	while (!__atomic_load_n(&stall.over, __ATOMIC_RELAXED)) {
		expect_traffic();
		usleep(10000);
	}
	assert_ok(pthread_join(ender, NULL));
	assert_ok(pthread_join(caller, &ah));

	assert_non_null(create_ah(NULL));
	expect_traffic();
	assert_false(becomes_readable(the.context->async_fd, 0));
	connect_pair(IBV_QPT_RC);
	expect_traffic();
	return ah;
}

TEST(a_call_waits_for_a_daemon_that_is_stopped_briefly)
{
	assert_non_null(create_ah_beside_traffic_in_a_stall(1));
}

TEST(a_daemon_that_is_stopped_for_35_seconds_fails_only_the_call)
{
	const char *slow = getenv("XROCE_SLOW_TESTS");

	if (!slow || !*slow) {
		puts("it takes 35 s: set XROCE_SLOW_TESTS=1");
		skip();
	}
	assert_null(create_ah_beside_traffic_in_a_stall(35));
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Channels, threads, fork(), and daemons that come and go. */
#include "programs/cm_cases/cases.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

STORY(epoll_and_nonblocking)
{
	struct epoll_event ready = { .events = EPOLLIN };
	int epoll = epoll_create1(0);
	struct rdma_cm_event *event;

	done(fcntl(servers->fd, F_SETFL, O_NONBLOCK));
	done(epoll_ctl(epoll, EPOLL_CTL_ADD, servers->fd, &ready));
	fails_with(EAGAIN, rdma_get_cm_event(servers, &event));
	check(epoll_wait(epoll, &ready, 1, 0) == 0);
	done(rdma_connect(aim_at(listen_on(servers, host, 0, 0), host), NULL));
	check(epoll_wait(epoll, &ready, 1, -1) == 1);
	pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST);
	check(epoll_wait(epoll, &ready, 1, 0) == 0);
}

STORY(migration_takes_waiting_events_along)
{
	struct rdma_event_channel *first = made(rdma_create_event_channel());
	struct rdma_cm_id *listener = listen_on(first, host, 0, 0),
			  *active = aim_at(listener, host);

	done(rdma_connect(active, NULL));
	check(has_event(first, -1));
	done(rdma_migrate_id(listener, servers));
	check(!has_event(first, 0));
	rdma_destroy_event_channel(first);
	struct connection connection = complete(active);

	check(connection.passive->channel == servers);
	done(rdma_migrate_id(active, NULL));
	done(rdma_disconnect(connection.passive));
	done(rdma_disconnect(active));
	check(active->event->event == RDMA_CM_EVENT_DISCONNECTED);
	done(rdma_disconnect(active));
	rdma_destroy_ep(active);
}

static void *read_for_ever(void *channel)
{
	struct rdma_cm_event *event;

	rdma_get_cm_event(channel, &event);
	errx(1, "the reader of a destroyed channel woke up");
}

STORY(reader_outlives_its_channel)
{
	struct rdma_event_channel *channel = made(rdma_create_event_channel());
	pthread_t early, late;

	done(pthread_create(&early, NULL, read_for_ever, channel));
	expect_traffic(connect_to(listen_on(servers, host, 0, 0), host));
	rdma_destroy_event_channel(channel);
	done(pthread_create(&late, NULL, read_for_ever, channel));
	expect_traffic(connect_to(listen_on(servers, host, 0, 0), host));
	done(pthread_cancel(early) || pthread_cancel(late));
	done(pthread_join(early, NULL) || pthread_join(late, NULL));
}

static void *bind_to_host(void *id)
{
	rdma_bind_addr(id, address_of(host, 0));
	return NULL;
}

static void *read_resolution(void *channel)
{
	return pass_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
}

/* Otherwise rdma_destroy_id() could overtake a reader to whom poll() has promised an event. */
STORY(reader_takes_its_event_while_another_thread_waits_for_the_daemon)
{
	struct rdma_cm_id *id = new_id(clients, RDMA_PS_TCP), *other = new_id(servers, RDMA_PS_TCP);
	pthread_t binder, reader;

	done(rdma_resolve_addr(id, NULL, address_of(host, 1), RESOLVE_MS));
	check(has_event(clients, -1));
	pause_at("resolved");
	done(pthread_create(&binder, NULL, bind_to_host, other));
	usleep(100000);
	done(pthread_create(&reader, NULL, read_resolution, clients));
	while (has_event(clients, 0))
		usleep(1000);
	check(pthread_tryjoin_np(binder, NULL) == EBUSY);
	pause_at("taken");
	done(pthread_join(binder, NULL) || pthread_join(reader, NULL));
}

STORY(forked_child)
{
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 0);
	struct connection connection = connect_to(listener, host);
	pid_t child = fork();
	int status;

	if (!child) {
		fails_with(EINVAL, rdma_disconnect(connection.active));
		rdma_destroy_ep(connection.active);
		rdma_destroy_event_channel(clients);
		clients = made(rdma_create_event_channel());
		servers = made(rdma_create_event_channel());
		expect_traffic(connect_to(listen_on(servers, host, 0, 0), host));
		exit(0);
	}
	check(waitpid(child, &status, 0) == child && status == 0);
	expect_traffic(connection);
	expect_traffic(connect_to(listener, host));
}

/* The test kills this process, and expects its port to be free though its child lives. */
STORY(child_outlives_its_parent)
{
	listen_on(servers, host, 0, 0);
	if (!fork())
		pause_at("forked");
	pause();
}

STORY(daemon_restart)
{
	struct rdma_cm_id *listener = listen_on(servers, "0.0.0.0", 0, 0);
	struct connection kept = connect_to(listener, host), ended = connect_to(listener, host);
	struct connection dropped = connect_to(listener, host);

	pause_at("connected");
	expect_traffic(kept);
	done(rdma_disconnect(ended.active));
	pass_event(clients, RDMA_CM_EVENT_DISCONNECTED);
	rdma_destroy_ep(dropped.active);
	rdma_destroy_ep(dropped.passive);
	fails_with(ENETDOWN, rdma_bind_addr(new_id(servers, RDMA_PS_TCP), address_of(host, 0)));

	pause_at("orphaned");
	check(pass_event(servers, RDMA_CM_EVENT_DISCONNECTED) == ended.passive);
	expect_traffic(connect_to(listener, host));
	expect_traffic(kept);
	done(rdma_disconnect(kept.passive));
	check(pass_event(clients, RDMA_CM_EVENT_DISCONNECTED) == kept.active);
}

STORY(device_removal)
{
	struct rdma_cm_id *listener = listen_on(servers, "0.0.0.0", 0, 0);
	struct connection connection = connect_to(listener, host);

	pause_at("connected");
	check(pass_event(clients, RDMA_CM_EVENT_DEVICE_REMOVAL) == connection.active);
	check(pass_event(servers, RDMA_CM_EVENT_DEVICE_REMOVAL) == connection.passive);
	done(rdma_disconnect(connection.active));
	rdma_destroy_ep(connection.active);
	rdma_destroy_ep(connection.passive);

	pause_at("removed");
	expect_traffic(connect_to(listener, host));
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Processes that are stopped while they resolve, connect and disconnect. */
#include "programs/cm_cases/cases.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PORT = 7471,
	/* Long enough for the peer to send its message again. */
	STOP_US = 150000,
	/* More than a socket has room for events. */
	MANY = 600,
	ANY_QP = 0,
};

#define then_stop(step) ((step), raise(SIGSTOP))

static pid_t start(void (*side)(void))
{
	pid_t child = fork();

	if (child)
		return child;
	done(prctl(PR_SET_PDEATHSIG, SIGKILL));
	clients = made(rdma_create_event_channel());
	servers = made(rdma_create_event_channel());
	side();
	exit(0);
}

/* False if it has ended instead, which must be with success. */
static bool await_stop(pid_t child)
{
	int status;

	check(waitpid(child, &status, WUNTRACED) == child);
	check(WIFSTOPPED(status) || status == 0);
	return WIFSTOPPED(status);
}

static void serve_haltingly(void)
{
	struct rdma_cm_id *id;

	then_stop(listen_on(servers, host, PORT, 0));
	then_stop(id = pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST));
	then_stop(give_qp(id, NULL));
	then_stop(done(rdma_accept(id, NULL)));
	then_stop(pass_event(servers, RDMA_CM_EVENT_ESTABLISHED));
	then_stop(pass_event(servers, RDMA_CM_EVENT_DISCONNECTED));
	then_stop(done(rdma_disconnect(id)));
}

static void connect_haltingly(void)
{
	struct rdma_cm_id *id = new_id(clients, RDMA_PS_TCP);

	then_stop(done(rdma_resolve_addr(id, NULL, address_of(host, PORT), 1)));
	pass_event(clients, RDMA_CM_EVENT_ADDR_RESOLVED);
	then_stop(done(rdma_resolve_route(id, 1)));
	pass_event(clients, RDMA_CM_EVENT_ROUTE_RESOLVED);
	give_qp(id, NULL);
	then_stop(done(rdma_connect(id, NULL)));
	then_stop(check(has_event(clients, -1)));
	then_stop(pass_event(clients, RDMA_CM_EVENT_ESTABLISHED));
	then_stop(done(rdma_disconnect(id)));
	pass_event(clients, RDMA_CM_EVENT_DISCONNECTED);
}

STORY(both_sides_stop_at_each_step)
{
	pid_t server = start(serve_haltingly);

	check(await_stop(server));
	start(connect_haltingly);
	done(kill(server, SIGCONT));
	for (int running = 2; running;) {
		int status;
		pid_t child = waitpid(-1, &status, WUNTRACED);

		check(child > 0 && (WIFSTOPPED(status) || status == 0));
		if (WIFSTOPPED(status)) {
			usleep(STOP_US);
			done(kill(child, SIGCONT));
		} else {
			running--;
		}
	}
}

static void serve_many(void)
{
	then_stop(listen_on(servers, host, PORT, 0));
	for (int established = 0; established < MANY;) {
		struct rdma_cm_event *event = next_event(servers);

		if (event->event == RDMA_CM_EVENT_ESTABLISHED)
			established++;
		else
			done(rdma_accept(event->id, &(struct rdma_conn_param){ .qp_num = ANY_QP }));
		rdma_ack_cm_event(event);
	}
}

STORY(requests_pile_up_for_a_stopped_listener)
{
	pid_t server = start(serve_many);

	check(await_stop(server));
	for (int i = 0; i < MANY; i++)
		done(rdma_connect(resolve(new_id(clients, RDMA_PS_TCP), host, PORT),
				  &(struct rdma_conn_param){ .qp_num = ANY_QP }));
	done(kill(server, SIGCONT));
	for (int i = 0; i < MANY; i++)
		done(rdma_establish(pass_event(clients, RDMA_CM_EVENT_CONNECT_RESPONSE)));
	check(!await_stop(server));
}

/* host answers only some time after the test has continued this process. */
STORY(a_stop_outlasts_the_resolvers_timeout)
{
	then_stop(done(
		rdma_resolve_addr(new_id(clients, RDMA_PS_TCP), NULL, address_of(host, 9), 3000)));
	pass_event(clients, RDMA_CM_EVENT_ADDR_RESOLVED);
}

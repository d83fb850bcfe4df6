/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Handshakes and calls that one daemon begins and the next must finish. */
#include "programs/cm_cases/cases.h"

static struct rdma_cm_id *request(struct rdma_cm_id *active)
{
	done(rdma_connect(active, NULL));

	struct rdma_cm_id *passive = pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST);

	give_qp(passive, NULL);
	return passive;
}

static struct connection ask(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *active = aim_at(listener, host);

	return (struct connection){ active, request(active) };
}

static void expect_establishment(struct connection connection)
{
	check(pass_event(clients, RDMA_CM_EVENT_ESTABLISHED) == connection.active);
	check(pass_event(servers, RDMA_CM_EVENT_ESTABLISHED) == connection.passive);
	expect_traffic(connection);
}

STORY(handshakes_go_on)
{
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 0);
	struct rdma_cm_id *datagram_listener = new_id(servers, RDMA_PS_UDP);

	done(rdma_bind_addr(datagram_listener, address_of(host, 0)));
	done(rdma_listen(datagram_listener, 0));

	struct connection accepted = ask(listener), asked = ask(listener), refused = ask(listener);
	struct connection datagram = ask(datagram_listener);

	done(rdma_accept(accepted.passive, NULL));
	check(has_event(clients, -1));
	pause_at("half made");
	expect_establishment(accepted);

	/* The peer asks again in this time, which must not count as a new request. */
	check(!has_event(servers, 300));
	done(rdma_accept(asked.passive, NULL));
	expect_establishment(asked);
	done(rdma_reject(refused.passive, NULL, 0));
	check(failure_status(RDMA_CM_EVENT_REJECTED) == 28);
	done(rdma_accept(datagram.passive, NULL));
	check(pass_event(clients, RDMA_CM_EVENT_ESTABLISHED) == datagram.active);
	done(rdma_disconnect(asked.active));
	check(pass_event(servers, RDMA_CM_EVENT_DISCONNECTED) == asked.passive);
}

STORY(handshake_ends_if_no_daemon_comes)
{
	ask(listen_on(servers, host, 0, 0));
	pause_at("half made");
	check(failure_status(RDMA_CM_EVENT_CONNECT_ERROR) == -ENETDOWN);
}

/* At each pause, the test stops the daemon, and kills it during the next call. */
STORY(calls_are_asked_again)
{
	struct rdma_cm_id *listener = new_id(servers, RDMA_PS_TCP);

	pause_at("step 1");
	done(rdma_bind_addr(listener, address_of(host, 0)));
	done(rdma_listen(listener, 0));

	struct connection connection = { .active = aim_at(listener, host) };

	pause_at("step 2");
	connection.passive = request(connection.active);
	done(rdma_accept(connection.passive, NULL));
	expect_establishment(connection);
	pause_at("step 3");
	done(rdma_disconnect(connection.active));
	rdma_destroy_ep(connection.active);
	check(pass_event(servers, RDMA_CM_EVENT_DISCONNECTED) == connection.passive);
}

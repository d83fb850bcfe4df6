/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ports, wildcards and resolving. */
#include "programs/cm_cases/cases.h"

static int try_bind(enum rdma_port_space space, const char *address, unsigned int port)
{
	return rdma_bind_addr(new_id(servers, space), address_of(address, port));
}

static struct rdma_cm_id *bind_with(int option, const char *address, unsigned int port)
{
	struct rdma_cm_id *id = new_id(servers, RDMA_PS_TCP);

	done(rdma_set_option(id, RDMA_OPTION_ID, option, &(int){ 1 }, sizeof(int)));
	done(rdma_bind_addr(id, address_of(address, port)));
	return id;
}

static void expect_no_listener(struct rdma_cm_id *listener, const char *address)
{
	done(rdma_connect(aim_at(listener, address), NULL));
	check(failure_status(RDMA_CM_EVENT_REJECTED) == 8);
}

STORY(ports)
{
	struct rdma_cm_id *first = listen_on(servers, host, 0, 0);
	unsigned int port = port_of(first);

	check(port >= 32768 && first->verbs);
	fails_with(EADDRINUSE, try_bind(RDMA_PS_TCP, host, port));
	fails_with(EADDRINUSE, try_bind(RDMA_PS_TCP, "::", port));
	fails_with(EADDRNOTAVAIL, try_bind(RDMA_PS_TCP, "203.0.113.9", port));
	done(try_bind(RDMA_PS_UDP, host, port));
	done(rdma_destroy_id(first));

	first = bind_with(RDMA_OPTION_ID_REUSEADDR, host, port);
	struct rdma_cm_id *second = bind_with(RDMA_OPTION_ID_REUSEADDR, host, port);

	fails_with(EADDRINUSE, rdma_listen(first, 0));
	done(rdma_destroy_id(second));
	done(rdma_listen(first, 0));
}

/* host is an IPv4 address. */
STORY(wildcards_and_loopback)
{
	struct rdma_cm_id *both = listen_on(servers, "::", 0, 0);
	struct rdma_cm_id *ipv4 = listen_on(servers, "0.0.0.0", 0, 0);
	struct rdma_cm_id *ipv6 = bind_with(RDMA_OPTION_ID_AFONLY, "::", 0);
	struct rdma_cm_id *loopback = listen_on(servers, "127.0.0.1", 0, 0);

	done(rdma_listen(ipv6, 0));
	check(!both->verbs);
	expect_traffic(connect_to(both, host));
	expect_traffic(connect_to(both, "::1"));
	expect_traffic(connect_to(ipv4, "0.0.0.0"));
	expect_traffic(connect_to(loopback, "127.0.0.1"));
	expect_no_listener(ipv4, "::1");
	expect_no_listener(ipv6, host);
	expect_no_listener(loopback, host);
	done(try_bind(RDMA_PS_TCP, "0.0.0.0", port_of(ipv6)));
}

/* host is one that does not answer. */
STORY(unreachable)
{
	struct rdma_cm_id *id = new_id(clients, RDMA_PS_TCP);

	done(rdma_resolve_addr(id, NULL, address_of(host, 9), 200));
	check(failure_status(RDMA_CM_EVENT_ADDR_ERROR) == -ETIMEDOUT);
	done(rdma_resolve_addr(new_id(clients, RDMA_PS_TCP), NULL, address_of("203.0.113.9", 9),
			       200));
	check(failure_status(RDMA_CM_EVENT_ADDR_ERROR) == -ENETUNREACH);
}

/* For a user other than root. */
STORY(privileged_ports)
{
	fails_with(EACCES, try_bind(RDMA_PS_TCP, host, 1023));
	fails_with(EACCES, try_bind(RDMA_PS_UDP, "::", 1));
	done(try_bind(RDMA_PS_TCP, host, 1024));
}

/* For a user other than root. The test shows meanwhile that others are served. */
STORY(quota)
{
	struct rdma_cm_id *last = NULL, *id;

	while (!rdma_bind_addr(id = new_id(servers, RDMA_PS_TCP), address_of(host, 0)))
		last = id;
	check(errno == EDQUOT && last);
	pause_at("full");
	done(rdma_destroy_id(last));
	done(rdma_bind_addr(id, address_of(host, 0)));
}

STORY(synchronous_endpoints)
{
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 0), *id;
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC, NULL);
	struct rdma_addrinfo *info;
	char port[8];

	snprintf(port, sizeof(port), "%u", port_of(listener));
	done(rdma_destroy_id(listener));
	done(rdma_getaddrinfo(host, port, NULL, &info));
	check(info->ai_port_space == RDMA_PS_TCP && info->ai_qp_type == IBV_QPT_RC);
	done(rdma_create_ep(&id, info, NULL, &attr));
	fails_with(ECONNREFUSED, rdma_connect(id, NULL));
	check(id->event->status == 8);
	done(rdma_disconnect(id));
	rdma_destroy_ep(id);
	rdma_freeaddrinfo(info);
}

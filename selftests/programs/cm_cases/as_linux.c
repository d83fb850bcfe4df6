/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What Linux lets a program do: with its descriptors, its capabilities and its QP numbers. */
#include "programs/cm_cases/cases.h"

#include <sys/resource.h>

#include "protocol/socket.h"
#include "xroce/cm_protocol.h"

/* Each has its own channel, and one for each of its two CQs. */
STORY(an_endpoint_takes_three_descriptors)
{
	enum {
		LIMIT = 1024,
		FOR_THE_REST = 48
	};
	struct rdma_addrinfo *address, hints = { .ai_port_space = RDMA_PS_TCP };
	struct rdma_cm_id *id;
	int count = 0;

	done(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ LIMIT, LIMIT }));
	done(rdma_getaddrinfo(host, "9", &hints, &address));
	for (;; count++) {
		struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC, NULL);

		if (rdma_create_ep(&id, address, NULL, &attr))
			break;
	}
	check(errno == EMFILE);
	printf("%d endpoints\n", count);
	check(count >= (LIMIT - FOR_THE_REST) / 3);
}

STORY(low_ports_are_allowed)
{
	listen_on(servers, "::", 1, 0);
	expect_traffic(connect_to(listen_on(servers, host, 412, 0), host));
}

/* Without the library, which would not even ask. The second try follows the daemon's challenge. */
STORY(the_daemon_refuses_low_ports)
{
	struct xroce_cm_command bind = { .op = XROCE_CM_BIND,
					 .port_space = RDMA_PS_TCP,
					 .source.service_port = 412 };
	struct xroce_cm_event event;
	struct xroce_reply reply;
	int fd;

	done(protocol_connect("xroce0", &fd));
	done(protocol_call(fd, &(struct xroce_request){ .op = XROCE_OP_OPEN_CM }, NULL, &reply,
			   NULL));
	for (int i = 0; i < 2; i++) {
		done(protocol_send(fd, &bind, sizeof(bind), NULL));
		done(protocol_receive(fd, &event, &(size_t){ sizeof(event) }, NULL));
		check(event.status == EACCES);
	}
}

static struct rdma_cm_id *aim_without_qp(void)
{
	return resolve(new_id(clients, RDMA_PS_TCP), host, port_of(listen_on(servers, host, 0, 0)));
}

STORY(made_up_qp_numbers_connect)
{
	struct rdma_cm_id *active = aim_without_qp();

	done(rdma_connect(active, &(struct rdma_conn_param){ .qp_num = 1000 }));
	done(rdma_accept(pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST),
			 &(struct rdma_conn_param){ .qp_num = 1001 }));
	pass_event(clients, RDMA_CM_EVENT_CONNECT_RESPONSE);
	done(rdma_establish(active));
	pass_event(servers, RDMA_CM_EVENT_ESTABLISHED);
}

STORY(made_up_qp_numbers_are_refused)
{
	fails_with(EPERM,
		   rdma_connect(aim_without_qp(), &(struct rdma_conn_param){ .qp_num = 1000 }));
}

/* error is 0 where the kernel's connection manager knows the id. */
static void expect_disconnect_to_flush(struct rdma_cm_id *id, int error)
{
	struct ibv_recv_wr receive = { 0 }, *bad;
	struct ibv_wc wc;

	give_qp(id, NULL);
	done(ibv_post_recv(id->qp, &receive, &bad));
	check((rdma_disconnect(id) ? errno : 0) == error);
	check(attributes_of(id->qp).qp_state == IBV_QPS_ERR);
	check(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_WR_FLUSH_ERR);
}

STORY(disconnect_fails_the_qp_in_every_state)
{
	struct rdma_cm_id *bound = new_id(clients, RDMA_PS_TCP);
	struct rdma_cm_id *resolved = new_id(clients, RDMA_PS_TCP);
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 0);

	done(rdma_bind_addr(bound, address_of(host, 0)));
	expect_disconnect_to_flush(bound, EINVAL);
	done(rdma_resolve_addr(resolved, NULL, address_of(host, 9), RESOLVE_MS));
	pass_event(clients, RDMA_CM_EVENT_ADDR_RESOLVED);
	expect_disconnect_to_flush(resolved, EINVAL);
	expect_disconnect_to_flush(aim_without_qp(), EINVAL);
	expect_disconnect_to_flush(listener, 0);
	done(rdma_connect(aim_at(listener, host), NULL));
	expect_disconnect_to_flush(pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST), 0);
}

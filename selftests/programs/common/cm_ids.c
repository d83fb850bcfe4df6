/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "programs/common/cm_ids.h"

#include <netdb.h>
#include <signal.h>
#include <stdio.h>

struct sockaddr *address_of(const char *host, unsigned int port)
{
	static __thread struct sockaddr_storage results[2];
	static __thread unsigned int turn;
	struct sockaddr_storage *result = &results[turn++ % 2];
	struct addrinfo *found;

	if (getaddrinfo(host, NULL, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &found))
		errx(2, "%s is no address", host);
	memcpy(result, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	((struct sockaddr_in *)result)->sin_port = htons(port);
	return (struct sockaddr *)result;
}

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	done(rdma_create_id(channel, &id, NULL, space));
	return id;
}

struct rdma_cm_id *listen_on(struct rdma_event_channel *channel, const char *host,
			     unsigned int port, int backlog)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	done(rdma_bind_addr(id, address_of(host, port)));
	done(rdma_listen(id, backlog));
	return id;
}

unsigned int port_of(struct rdma_cm_id *id)
{
	return ntohs(rdma_get_src_port(id));
}

struct rdma_cm_event *next_event(struct rdma_event_channel *channel)
{
	for (;;) {
		struct rdma_cm_event *event;

		done(rdma_get_cm_event(channel, &event));
		if (event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT)
			return event;
		rdma_ack_cm_event(event);
	}
}

struct rdma_cm_event *expect_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event = next_event(channel);

	if (event->event != type)
		errx(1, "%s with status %d, in place of %s", rdma_event_str(event->event),
		     event->status, rdma_event_str(type));
	return event;
}

struct rdma_cm_id *pass_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event = expect_event(channel, type);
	struct rdma_cm_id *id = event->id;

	if (event->status)
		errx(1, "%s with status %d", rdma_event_str(type), event->status);
	rdma_ack_cm_event(event);
	return id;
}

struct rdma_cm_id *resolve(struct rdma_cm_id *id, const char *host, unsigned int port)
{
	done(rdma_resolve_addr(id, NULL, address_of(host, port), RESOLVE_MS));
	pass_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	done(rdma_resolve_route(id, RESOLVE_MS));
	pass_event(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

struct ibv_qp_init_attr small_qp(enum ibv_qp_type type, struct ibv_cq *cq)
{
	return (struct ibv_qp_init_attr){
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 2, .max_recv_wr = 2, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = type,
		.sq_sig_all = 1,
	};
}

void give_qp(struct rdma_cm_id *id, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = small_qp(id->qp_type, cq);

	done(rdma_create_qp(id, NULL, &attr));
}

void pause_at(const char *word)
{
	sigset_t go_on;
	int signal;

	sigemptyset(&go_on);
	sigaddset(&go_on, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &go_on, NULL);
	puts(word);
	fflush(stdout);
	sigwait(&go_on, &signal);
}

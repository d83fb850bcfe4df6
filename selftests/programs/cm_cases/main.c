/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Usage: cm_cases ADDRESS STORY... */
#include "programs/cm_cases/cases.h"

#include <poll.h>

const char *host;
struct rdma_event_channel *clients, *servers;

static struct story {
	const char *name;
	void (*tell)(void);
} stories[64];
static size_t story_count;

void offer_story(const char *name, void (*tell)(void))
{
	stories[story_count++] = (struct story){ name, tell };
}

struct rdma_cm_id *aim_at(struct rdma_cm_id *listener, const char *address)
{
	struct rdma_cm_id *id = resolve(new_id(clients, listener->ps), address, port_of(listener));

	give_qp(id, NULL);
	return id;
}

struct connection complete(struct rdma_cm_id *active)
{
	struct rdma_cm_id *passive = pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST);

	give_qp(passive, NULL);
	done(rdma_accept(passive, NULL));
	check(pass_event(clients, RDMA_CM_EVENT_ESTABLISHED) == active);
	check(pass_event(servers, RDMA_CM_EVENT_ESTABLISHED) == passive);
	return (struct connection){ active, passive };
}

struct connection connect_to(struct rdma_cm_id *listener, const char *address)
{
	struct rdma_cm_id *active = aim_at(listener, address);

	done(rdma_connect(active, NULL));
	return complete(active);
}

static void expect_delivery(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	char sent[] = "greetings", received[sizeof(sent)] = "";
	struct ibv_mr *source = made(rdma_reg_msgs(from, sent, sizeof(sent)));
	struct ibv_mr *sink = made(rdma_reg_msgs(to, received, sizeof(received)));
	struct ibv_wc wc;

	done(rdma_post_recv(to, NULL, received, sizeof(received), sink));
	done(rdma_post_send(from, NULL, sent, sizeof(sent), source, 0));
	check(rdma_get_send_comp(from, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	check(rdma_get_recv_comp(to, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	check(!strcmp(sent, received));
	done(rdma_dereg_mr(source));
	done(rdma_dereg_mr(sink));
}

void expect_traffic(struct connection connection)
{
	expect_delivery(connection.active, connection.passive);
	expect_delivery(connection.passive, connection.active);
}

int failure_status(enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event = expect_event(clients, type);
	int status = event->status;

	rdma_ack_cm_event(event);
	return status;
}

bool has_event(struct rdma_event_channel *channel, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = channel->fd, .events = POLLIN }, 1, wait_ms) == 1;
}

struct ibv_qp_attr attributes_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	done(ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU, &init));
	return attr;
}

static void tell(const char *name)
{
	for (size_t i = 0; i < story_count; i++) {
		if (strcmp(stories[i].name, name) != 0)
			continue;
		puts(name);
		clients = made(rdma_create_event_channel());
		servers = made(rdma_create_event_channel());
		stories[i].tell();
		/* This ends what the story left connected or bound. */
		rdma_destroy_event_channel(clients);
		rdma_destroy_event_channel(servers);
		return;
	}
	errx(2, "there is no story %s", name);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: cm_cases ADDRESS STORY...");
	setlinebuf(stdout);
	host = argv[1];
	for (int i = 2; i < argc; i++)
		tell(argv[i]);
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Requests, answers and what they carry. */
#include "programs/cm_cases/cases.h"

#include <rdma/rsocket.h>

static uint8_t pattern[255];

static struct rdma_conn_param *with_data(uint8_t length)
{
	static struct rdma_conn_param param;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = i + 1;
	param = (struct rdma_conn_param){ .private_data = pattern, .private_data_len = length };
	return &param;
}

/* Both kinds of parameters start with the private data. */
static struct rdma_cm_id *expect_data(struct rdma_event_channel *channel,
				      enum rdma_cm_event_type type, int status, uint8_t length)
{
	struct rdma_cm_event *event = expect_event(channel, type);
	struct rdma_cm_id *id = event->id;

	check(event->status == status && event->param.conn.private_data_len == length);
	check(!memcmp(event->param.conn.private_data, pattern, length));
	rdma_ack_cm_event(event);
	return id;
}

static void exchange_private_data(struct rdma_cm_id *listener, uint8_t asking, uint8_t answering)
{
	struct rdma_cm_id *active = aim_at(listener, host);

	fails_with(EINVAL, rdma_connect(active, with_data(asking + 1)));
	done(rdma_connect(active, with_data(asking)));
	struct rdma_cm_id *passive = expect_data(servers, RDMA_CM_EVENT_CONNECT_REQUEST, 0, asking);

	give_qp(passive, NULL);
	fails_with(EINVAL, rdma_accept(passive, with_data(answering + 1)));
	done(rdma_accept(passive, with_data(answering)));
	expect_data(clients, RDMA_CM_EVENT_ESTABLISHED, 0, answering);
}

STORY(private_data)
{
	exchange_private_data(listen_on(servers, host, 0, 0), 56, 196);
}

STORY(datagram_private_data)
{
	struct rdma_cm_id *listener = new_id(servers, RDMA_PS_UDP);

	done(rdma_bind_addr(listener, address_of(host, 0)));
	done(rdma_listen(listener, 0));
	exchange_private_data(listener, 180, 136);
}

/* host may be another's. */
STORY(no_listener)
{
	struct rdma_cm_id *id = resolve(new_id(clients, RDMA_PS_TCP), host, 9);

	give_qp(id, NULL);
	done(rdma_connect(id, NULL));
	check(failure_status(RDMA_CM_EVENT_REJECTED) == 8);
	done(rdma_connect(resolve(new_id(clients, RDMA_PS_UDP), host, 9), NULL));
	check(failure_status(RDMA_CM_EVENT_UNREACHABLE) == 1);
}

STORY(rejection)
{
	struct rdma_cm_id *active = aim_at(listen_on(servers, host, 0, 0), host);

	done(rdma_connect(active, with_data(0)));
	struct rdma_cm_id *passive = pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST);

	fails_with(EINVAL, rdma_reject(passive, pattern, 149));
	done(rdma_reject(passive, pattern, 148));
	done(rdma_destroy_id(passive));
	expect_data(clients, RDMA_CM_EVENT_REJECTED, 28, 148);
	check(attributes_of(active->qp).qp_state == IBV_QPS_ERR);
}

STORY(unseen_request_dies_with_its_listener)
{
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 0);

	done(rdma_connect(aim_at(listener, host), NULL));
	check(has_event(servers, -1));
	done(rdma_destroy_id(listener));
	check(!has_event(servers, 0));
	check(failure_status(RDMA_CM_EVENT_REJECTED) == 28);
}

STORY(parameters_reach_both_qps)
{
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 0);
	struct rdma_cm_id *active = new_id(clients, RDMA_PS_TCP);
	struct rdma_conn_param param = { .responder_resources = 3,
					 .initiator_depth = 200,
					 .retry_count = 4,
					 .rnr_retry_count = 2 };

	done(rdma_set_option(active, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(uint8_t){ 104 }, 1));
	done(rdma_set_option(active, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &(uint8_t){ 19 },
			     1));
	give_qp(resolve(active, host, port_of(listener)), NULL);
	fails_with(EINVAL, rdma_connect(active, &param));
	param.initiator_depth = 5;
	done(rdma_connect(active, &param));
	struct connection connection = complete(active);
	struct ibv_qp_attr ours = attributes_of(active->qp);
	struct ibv_qp_attr theirs = attributes_of(connection.passive->qp);

	check(ours.max_rd_atomic == 5 && theirs.max_dest_rd_atomic == 5);
	check(ours.max_dest_rd_atomic == 3 && theirs.max_rd_atomic == 3);
	check(ours.retry_cnt == 4 && theirs.retry_cnt == 4);
	check(ours.rnr_retry == 7 && theirs.rnr_retry == 2);
	check(ours.timeout == 19 && theirs.timeout == 19);
	check(ours.ah_attr.grh.traffic_class == 104 && theirs.ah_attr.grh.traffic_class == 104);
	check(ours.ah_attr.sl == 2 && theirs.ah_attr.sl == 2);
	check(rdma_get_dst_port(connection.passive) == rdma_get_src_port(active));
}

static struct ibv_qp *own_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init =
		small_qp(IBV_QPT_RC, made(ibv_create_cq(id->verbs, 4, NULL, NULL, 0)));

	return made(ibv_create_qp(id->pd, &init));
}

static void raise_qp(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state last)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };
		int mask;

		done(rdma_init_qp_attr(id, &attr, &mask));
		done(ibv_modify_qp(qp, &attr, mask));
	}
}

/* The connecting end holds its RTU back, and writes. */
STORY(data_before_the_rtu)
{
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 0);
	struct rdma_cm_id *active = resolve(new_id(clients, RDMA_PS_TCP), host, port_of(listener));
	struct ibv_qp *sender = own_qp(active);
	struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE }, *bad;
	struct ibv_async_event first_packet;
	struct ibv_wc wc;

	done(rdma_connect(active, &(struct rdma_conn_param){ .qp_num = sender->qp_num }));
	struct rdma_cm_id *passive = pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct ibv_qp *receiver = own_qp(passive);

	raise_qp(passive, receiver, IBV_QPS_RTR);
	done(rdma_accept(passive, &(struct rdma_conn_param){ .qp_num = receiver->qp_num }));
	pass_event(clients, RDMA_CM_EVENT_CONNECT_RESPONSE);
	raise_qp(active, sender, IBV_QPS_RTS);
	done(ibv_post_send(sender, &write, &bad));
	check(await_completion(sender->send_cq, &wc) && wc.status == IBV_WC_SUCCESS);

	done(ibv_get_async_event(passive->verbs, &first_packet));
	check(first_packet.element.qp == receiver && !has_event(servers, 0));
	done(rdma_notify(passive, first_packet.event_type));
	ibv_ack_async_event(&first_packet);
	pass_event(servers, RDMA_CM_EVENT_ESTABLISHED);
	fails_with(EISCONN, rdma_notify(passive, IBV_EVENT_COMM_EST));

	done(rdma_establish(active));
	done(rdma_disconnect(active));
	pass_event(servers, RDMA_CM_EVENT_DISCONNECTED);
}

STORY(simultaneous_disconnect_and_time_wait)
{
	struct connection connection = connect_to(listen_on(servers, host, 0, 0), host);
	struct rdma_cm_event *event;

	expect_traffic(connection);
	done(rdma_disconnect(connection.active));
	done(rdma_disconnect(connection.passive));
	pass_event(clients, RDMA_CM_EVENT_DISCONNECTED);
	pass_event(servers, RDMA_CM_EVENT_DISCONNECTED);
	check(attributes_of(connection.active->qp).qp_state == IBV_QPS_ERR);
	done(rdma_get_cm_event(clients, &event));
	check(event->event == RDMA_CM_EVENT_TIMEWAIT_EXIT);
	rdma_ack_cm_event(event);
}

/* The test monitors the requests that wait, and the counter of those that were dropped. */
STORY(backlog)
{
	struct rdma_cm_id *listener = listen_on(servers, host, 0, 3);

	for (int i = 0; i < 10; i++)
		done(rdma_connect(aim_at(listener, host), NULL));
	pause_at("flooded");
	for (int i = 0; i < 10; i++) {
		done(rdma_destroy_id(pass_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST)));
		check(failure_status(RDMA_CM_EVENT_REJECTED) == 28);
	}
}

STORY(misuse)
{
	struct rdma_cm_id *id = new_id(clients, RDMA_PS_TCP), *other;
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC, NULL);

	fails_with(EINVAL, rdma_create_id(clients, &other, NULL, 77));
	fails_with(EAFNOSUPPORT, rdma_bind_addr(id, &(struct sockaddr){ .sa_family = AF_UNIX }));
	fails_with(EINVAL, rdma_resolve_route(id, RESOLVE_MS));
	fails_with(EINVAL, rdma_create_qp(id, NULL, &attr));
	fails_with(EINVAL, rdma_connect(id, NULL));
	fails_with(EINVAL, rdma_accept(id, NULL));
	fails_with(EINVAL, rdma_reject(id, NULL, 0));
	fails_with(EINVAL, rdma_disconnect(id));
	fails_with(EINVAL, rdma_join_multicast(id, address_of("239.1.1.1", 0), NULL));
	fails_with(EINVAL, rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(int){ 1 }, 4));
	fails_with(ENOSYS, rdma_set_option(id, RDMA_OPTION_ID, 99, &(int){ 1 }, 4));
	fails_with(EOPNOTSUPP, rsocket(AF_INET, SOCK_STREAM, 0));
}

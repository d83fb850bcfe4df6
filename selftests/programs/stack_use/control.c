/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The verbs that moving data does not need, and the connection manager. */
#include "programs/common/cm_ids.h"
#include "programs/common/side_socket.h"
#include "stack_use.h"

enum {
	CM_PORT = 18701
};

static uint8_t memory[4096];

static void query(struct ibv_context *context)
{
	struct ibv_device_attr_ex device;
	static struct ibv_gid_entry entries[128];
	struct ibv_port_attr port;
	__be16 pkey;

	done(other(ibv_query_device(context, &device.orig_attr)));
	done(other(ibv_query_device_ex(context, NULL, &device)));
	done(other(ibv_query_port(context, 1, &port)));
	done(other(ibv_query_pkey(context, 1, 0, &pkey)));
	done(other(ibv_get_pkey_index(context, 1, pkey)));
	done(other(ibv_query_gid_ex(context, 1, gid_index, entries, 0)));
	done(other(ibv_query_gid_table(context, entries, ARRAY_SIZE(entries), 0)) <= 0);

	struct ibv_context *second = made(other(ibv_open_device(context->device)));

	done(other(ibv_close_device(second)));
}

static void use_memory(struct ibv_pd *pd)
{
	struct ibv_alloc_dm_attr size = { .length = sizeof(memory) };
	struct ibv_dm *dm = made(other(ibv_alloc_dm(pd->context, &size)));
	struct ibv_mr *mr = made(other(ibv_reg_mr_iova(pd, memory, 8, 0, FULL_ACCESS)));

	done(other(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, pd, memory + 8, 8, 0)));
	done(other(ibv_dereg_mr(mr)));
	mr = made(other(ibv_reg_dm_mr(pd, dm, 0, 8, IBV_ACCESS_ZERO_BASED)));
	done(other(ibv_memcpy_to_dm(dm, 0, memory, sizeof(memory))));
	done(other(ibv_dereg_mr(mr)));
	done(other(ibv_free_dm(dm)));
}

static void use_queues(struct ibv_pd *pd)
{
	static const union ibv_gid group = { { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct ibv_cq *cq = made(other(ibv_create_cq(pd->context, 4, NULL, NULL, 0)));
	struct ibv_srq_init_attr shared = { .attr = { 4, 1, 0 } };
	struct ibv_srq *srq = made(other(ibv_create_srq(pd, &shared)));
	struct ibv_qp_init_attr init = small_qp(IBV_QPT_UD, cq);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct ibv_async_event event;

	init.srq = srq;

	struct ibv_qp *qp = made(other(ibv_create_qp(pd, &init)));

	done(other(ibv_resize_cq(cq, 8)));
	done(other(ibv_modify_srq(srq, &shared.attr, IBV_SRQ_LIMIT)));
	done(other(ibv_query_srq(srq, &shared.attr)));
	done(other(ibv_attach_mcast(qp, &group, 0)));
	done(other(ibv_detach_mcast(qp, &group, 0)));
	done(connect_qp(qp, connection_to(&group, 0, gid_index)));
	done(other(ibv_modify_qp(qp, &attr, IBV_QP_STATE)));
	done(other(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init)));
	done(data_path(ibv_get_async_event(pd->context, &event)));
	data_path_void(ibv_ack_async_event(&event));
	done(other(ibv_destroy_qp(qp)));
	done(other(ibv_destroy_srq(srq)));
	done(other(ibv_destroy_cq(cq)));
}

void use_other_verbs(struct ibv_context *context)
{
	struct ibv_pd *pd = made(ibv_alloc_pd(context));

	query(context);
	use_memory(pd);
	use_queues(pd);
	done(ibv_dealloc_pd(pd));
}

static struct rdma_cm_id *await(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	done(other(rdma_get_cm_event(channel, &event)));
	if (event->event != type)
		errx(1, "%s in place of %s", rdma_event_str(event->event), rdma_event_str(type));

	struct rdma_cm_id *id = event->id;

	done(other(rdma_ack_cm_event(event)));
	return id;
}

static void hang_up(struct rdma_cm_id *id, int peer)
{
	side_socket_meet(peer);
	done(other(rdma_disconnect(id)));
	side_socket_meet(peer);
}

static void serve(int peer)
{
	struct rdma_event_channel *channel = made(other(rdma_create_event_channel()));
	struct ibv_qp_init_attr init = small_qp(IBV_QPT_RC, NULL);
	struct sockaddr *address = address_of("0.0.0.0", CM_PORT);
	struct rdma_cm_id *listener, *id;

	done(other(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP)));
	done(other(rdma_bind_addr(listener, address)));
	done(other(rdma_listen(listener, 2)));
	side_socket_meet(peer);

	id = await(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	done(other(rdma_reject(id, NULL, 0)));
	done(other(rdma_destroy_id(id)));

	id = await(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	done(other(rdma_create_qp(id, NULL, &init)));
	done(other(rdma_accept(id, NULL)));
	await(channel, RDMA_CM_EVENT_ESTABLISHED);
	hang_up(id, peer);
	other_void(rdma_destroy_qp(id));
	done(other(rdma_destroy_id(id)));
	done(other(rdma_destroy_id(listener)));
	other_void(rdma_destroy_event_channel(channel));
}

static void be_rejected(struct sockaddr *server)
{
	struct rdma_event_channel *channel = made(other(rdma_create_event_channel()));
	struct ibv_qp_init_attr init = small_qp(IBV_QPT_RC, NULL);
	struct rdma_cm_id *id;
	uint8_t tos = 0;

	done(other(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP)));
	done(other(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos))));
	done(other(rdma_resolve_addr(id, NULL, server, RESOLVE_MS)));
	done(other(rdma_migrate_id(id, channel)));
	done(other(rdma_resolve_route(id, RESOLVE_MS)));
	await(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	done(other(rdma_create_qp(id, NULL, &init)));
	done(other(rdma_connect(id, NULL)));
	await(channel, RDMA_CM_EVENT_REJECTED);
	other_void(rdma_destroy_ep(id));
	other_void(rdma_destroy_event_channel(channel));
}

static void join_a_group(struct sockaddr *server)
{
	struct sockaddr *group = address_of("239.1.2.3", 0);
	struct ibv_qp_init_attr init = small_qp(IBV_QPT_UD, NULL);
	struct rdma_cm_id *id = new_id(NULL, RDMA_PS_UDP);

	done(other(rdma_resolve_addr(id, NULL, server, RESOLVE_MS)));
	done(other(rdma_create_qp(id, NULL, &init)));
	done(other(rdma_join_multicast(id, group, NULL)));
	done(other(rdma_leave_multicast(id, group)));
	other_void(rdma_destroy_ep(id));
}

static void call(const char *server, int peer)
{
	struct rdma_addrinfo target = { .ai_family = AF_INET,
					.ai_qp_type = IBV_QPT_RC,
					.ai_port_space = RDMA_PS_TCP,
					.ai_dst_len = sizeof(struct sockaddr_in),
					.ai_dst_addr = address_of(server, CM_PORT) };
	struct ibv_qp_init_attr init = small_qp(IBV_QPT_RC, NULL);
	struct rdma_cm_id *id;

	side_socket_meet(peer);
	done(other(rdma_create_ep(&id, &target, NULL, &init)));
	be_rejected(target.ai_dst_addr);
	done(other(rdma_connect(id, NULL)));
	hang_up(id, peer);
	other_void(rdma_destroy_ep(id));
	join_a_group(target.ai_dst_addr);
}

void connect_by_cm(const char *server, int peer)
{
	if (server)
		call(server, peer);
	else
		serve(peer);

	struct ibv_context **devices = made(other(rdma_get_devices(NULL)));

	other_void(rdma_free_devices(devices));
}

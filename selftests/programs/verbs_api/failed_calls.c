/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each call that a rule can fail does so in its own way, and changes nothing. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "exports.h"
#include "fixture.h"
#include "xroce/calls.h"

#define CHOSEN EREMOTEIO
/* For what the system's libraries may lack. */
#define newer(name) ((typeof(name) *)made(dlsym(RTLD_DEFAULT, #name)))

static bool tried[XROCE_CALL_END];

/* failed: the call, compared with what its manual gives for a failure. */
#define expect_to_fail(name, failed)                       \
	do {                                               \
		fault("fail " #name " --errno EREMOTEIO"); \
		errno = 0;                                 \
		check(CALL_##name, #name, failed);         \
		fault("clear");                            \
	} while (0)
#define gives_null(name, ...) expect_to_fail(name, !name(__VA_ARGS__))
#define gives_errno(name, ...) expect_to_fail(name, name(__VA_ARGS__) == CHOSEN)
#define gives_less_errno(name, ...) expect_to_fail(name, name(__VA_ARGS__) == -CHOSEN)
#define gives_minus_one(name, ...) expect_to_fail(name, name(__VA_ARGS__) == -1)

static void check(enum xroce_call call, const char *name, bool failed)
{
	if (!failed || errno != CHOSEN)
		fail_msg("%s: failed %d, errno %d", name, failed, errno);
	tried[call] = true;
}

static void fail_queries(struct ibv_context *context)
{
	struct ibv_device_attr_ex device;
	struct ibv_async_event event;
	struct ibv_gid_entry entry;
	struct ibv_port_attr port;
	uint64_t speed;
	__be16 pkey;

	gives_null(ibv_get_device_list, NULL);
	gives_null(ibv_open_device, context->device);
	gives_minus_one(ibv_close_device, context);
	gives_errno(ibv_query_device, context, &device.orig_attr);
	expect_to_fail(ibv_query_device, ibv_query_device_ex(context, NULL, &device) == CHOSEN);
	gives_errno(ibv_query_rt_values_ex, context, &(struct ibv_values_ex){ 0 });
	gives_errno(ibv_query_port, context, 1, &port);
	gives_minus_one(ibv_query_gid, context, 1, 0, &entry.gid);
	expect_to_fail(ibv_query_gid, ibv_query_gid_ex(context, 1, 0, &entry, 0) == CHOSEN);
	gives_less_errno(ibv_query_gid_table, context, &entry, 1, 0);
	gives_minus_one(ibv_query_pkey, context, 1, 0, &pkey);
	gives_minus_one(ibv_get_pkey_index, context, 1, 0xffff);
	gives_minus_one(ibv_get_async_event, context, &event);
	expect_to_fail(ibv_query_gid_type, newer(ibv_query_gid_type)(context, 1, 0, NULL) == -1);
	expect_to_fail(ibv_query_port_speed,
		       newer(ibv_query_port_speed)(context, 1, &speed) == CHOSEN);
}

static void fail_memory(struct ibv_context *context, struct ibv_pd *pd)
{
	struct ibv_xrcd_init_attr xrcd = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					   O_CREAT };
	struct ibv_alloc_dm_attr device_memory = { .length = 64 };
	struct ibv_td_init_attr thread = { 0 };
	struct ibv_dm *dm = made(ibv_alloc_dm(context, &device_memory));
	struct ibv_mw *mw = made(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	struct ibv_xrcd *domain = made(ibv_open_xrcd(context, &xrcd));
	struct ibv_td *td = made(ibv_alloc_td(context, &thread));
	volatile int access = IBV_ACCESS_LOCAL_WRITE;
	uint8_t *bytes = the.a.buffer;

	gives_null(ibv_alloc_pd, context);
	gives_errno(ibv_dealloc_pd, pd);
	gives_null(ibv_alloc_parent_domain, context,
		   &(struct ibv_parent_domain_init_attr){ .pd = pd });
	gives_null(ibv_alloc_td, context, &thread);
	gives_errno(ibv_dealloc_td, td);
	gives_null(ibv_open_xrcd, context, &xrcd);
	gives_errno(ibv_close_xrcd, domain);
	gives_null(ibv_reg_mr, pd, bytes, 8, 0);
	gives_null(ibv_reg_mr, pd, bytes, 8, access);
	gives_errno(ibv_dereg_mr, the.mr);
	gives_minus_one(ibv_rereg_mr, the.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0);
	gives_errno(ibv_advise_mr, pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, NULL, 0);
	gives_null(ibv_alloc_dm, context, &device_memory);
	gives_errno(ibv_free_dm, dm);
	gives_errno(ibv_memcpy_to_dm, dm, 0, bytes, 8);
	gives_errno(ibv_memcpy_from_dm, bytes, dm, 0, 8);
	gives_null(ibv_reg_dm_mr, pd, dm, 0, 8, IBV_ACCESS_ZERO_BASED);
	expect_to_fail(ibv_alloc_buf, !newer(ibv_alloc_buf)(pd, 8, NULL));
	gives_null(ibv_alloc_mw, pd, IBV_MW_TYPE_1);
	gives_errno(ibv_dealloc_mw, mw);
	gives_errno(ibv_bind_mw, the.a.qp, mw, &(struct ibv_mw_bind){ 0 });
}

static void fail_queues(struct ibv_context *context, struct ibv_pd *pd, struct ibv_qp *qp)
{
	struct ibv_srq_init_attr shared = { .attr = { 1, 1, 0 } };
	struct ibv_qp_init_attr init = qp_settings(&the.a, IBV_QPT_RC);
	struct ibv_srq *srq = made(ibv_create_srq(pd, &shared));
	struct ibv_qp_attr attr = path_to(&the.b);
	struct ibv_ah *ah = made(ibv_create_ah(pd, &attr.ah_attr));
	struct ibv_recv_wr receive = { 0 }, *bad = NULL;
	struct ibv_wc wc = { 0 };
	struct ibv_cq *cq = the.a.cq;
	uint32_t number;
	void *cookie;

	gives_null(ibv_create_comp_channel, context);
	gives_errno(ibv_destroy_comp_channel, the.channel);
	gives_minus_one(ibv_get_cq_event, the.channel, &cq, &cookie);
	gives_null(ibv_create_cq, context, 1, NULL, NULL, 0);
	gives_errno(ibv_resize_cq, cq, 1);
	gives_errno(ibv_destroy_cq, cq);
	gives_less_errno(ibv_poll_cq, cq, 1, &wc);
	gives_errno(ibv_req_notify_cq, cq, 0);
	gives_null(ibv_create_srq, pd, &shared);
	gives_errno(ibv_modify_srq, srq, &shared.attr, 0);
	gives_errno(ibv_query_srq, srq, &shared.attr);
	gives_errno(ibv_destroy_srq, srq);
	gives_errno(ibv_get_srq_num, srq, &number);
	gives_null(ibv_create_qp, pd, &init);
	gives_null(ibv_open_qp, context, &(struct ibv_qp_open_attr){ 0 });
	gives_errno(ibv_modify_qp, qp, &attr, 0);
	gives_errno(ibv_query_qp, qp, &attr, 0, &init);
	gives_errno(ibv_destroy_qp, qp);
	expect_to_fail(ibv_post_send, post(request(IBV_WR_SEND, 8)) == CHOSEN);
	expect_to_fail(ibv_post_recv,
		       ibv_post_recv(qp, &receive, &bad) == CHOSEN && bad == &receive);
	gives_errno(ibv_post_srq_recv, srq, &receive, &bad);
	gives_null(ibv_create_ah, pd, &attr.ah_attr);
	gives_errno(ibv_destroy_ah, ah);
	gives_minus_one(ibv_init_ah_from_wc, context, 1, &wc, NULL, &attr.ah_attr);
	gives_less_errno(ibv_resolve_eth_l2_from_gid, context, &attr.ah_attr, the.b.buffer, NULL);
	gives_errno(ibv_attach_mcast, qp, &the.gid, 0);
	gives_errno(ibv_detach_mcast, qp, &the.gid, 0);
}

static void fail_connections(void)
{
	struct rdma_event_channel *channel = made(rdma_create_event_channel());
	struct ibv_qp_init_attr init = qp_settings(&the.a, IBV_QPT_RC);
	struct rdma_cm_id *id, *other;
	struct rdma_cm_event *event;
	struct rdma_addrinfo *info;

	done(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	gives_null(rdma_get_devices, NULL);
	gives_minus_one(rdma_getaddrinfo, "127.0.0.1", NULL, NULL, &info);
	expect_to_fail(rdma_create_event_channel, !rdma_create_event_channel());
	gives_minus_one(rdma_get_cm_event, channel, &event);
	gives_minus_one(rdma_ack_cm_event, NULL);
	gives_minus_one(rdma_create_id, channel, &other, NULL, RDMA_PS_TCP);
	gives_minus_one(rdma_destroy_id, id);
	gives_minus_one(rdma_migrate_id, id, NULL);
	gives_minus_one(rdma_set_option, id, 0, 0, NULL, 0);
	gives_minus_one(rdma_set_local_ece, id, NULL);
	gives_minus_one(rdma_get_remote_ece, id, NULL);
	gives_minus_one(rdma_bind_addr, id, NULL);
	gives_minus_one(rdma_listen, id, 0);
	gives_minus_one(rdma_resolve_addr, id, NULL, NULL, 0);
	gives_minus_one(rdma_resolve_route, id, 0);
	gives_minus_one(rdma_connect, id, NULL);
	gives_minus_one(rdma_accept, id, NULL);
	gives_minus_one(rdma_reject, id, NULL, 0);
	gives_minus_one(rdma_reject_ece, id, NULL, 0);
	gives_minus_one(rdma_establish, id);
	gives_minus_one(rdma_notify, id, IBV_EVENT_COMM_EST);
	gives_minus_one(rdma_disconnect, id);
	gives_minus_one(rdma_create_ep, &other, NULL, NULL, NULL);
	gives_minus_one(rdma_get_request, id, &other);
	gives_minus_one(rdma_init_qp_attr, id, NULL, NULL);
	gives_minus_one(rdma_create_qp, id, NULL, &init);
	gives_minus_one(rdma_create_srq, id, NULL, &(struct ibv_srq_init_attr){ 0 });
	gives_minus_one(rdma_join_multicast, id, (struct sockaddr *)&id->route.addr.src_storage,
			NULL);
	gives_minus_one(rdma_leave_multicast, id, NULL);
	expect_to_fail(rdma_resolve_addrinfo,
		       newer(rdma_resolve_addrinfo)(id, NULL, NULL, NULL) == -1);
	expect_to_fail(rdma_query_addrinfo, newer(rdma_query_addrinfo)(id, NULL) == -1);
	expect_to_fail(rdma_write_cm_event,
		       newer(rdma_write_cm_event)(id, RDMA_CM_EVENT_ADDR_ERROR, 0, 0) == -1);
	done(rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
}

/* In a child, since librdmacm keeps its devices open for good. */
static void try_every_call(void)
{
	open_fixture(NULL);
	connect_pair(IBV_QPT_RC);
	fail_queries(the.context);
	fail_memory(the.context, the.pd);
	fail_queues(the.context, the.pd, the.a.qp);
	fail_connections();
	expect_traffic();
	for (int call = XROCE_NO_CALL + 1; call < XROCE_CALL_END; call++)
		if (!tried[call])
			fail_msg("call %d was not tried", call);
}

TEST(a_rule_fails_each_call_as_its_manual_says)
{
	pid_t child = fork();
	int status;

	if (!child) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		try_every_call();
		_exit(EXIT_SUCCESS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	fault("clear");
	assert_ok(status);
}

TEST(a_rule_fails_the_calls_that_its_selectors_and_filters_pick)
{
	unsigned int failures = 0;

	fault("fail ibv_alloc_pd --skip 1 --every 2 --first 2");
	for (int i = 0; i < 8; i++)
		failures |= !ibv_alloc_pd(the.context) << i;
	assert_int_equal(failures, 0x14);
	assert_int_equal(errno, ENOMEM);

	create_pair(IBV_QPT_RC);
	fault("fail ibv_destroy_qp --qp %u", the.a.qp->qp_num);
	assert_int_equal(ibv_destroy_qp(the.a.qp), ENOMEM);
	assert_ok(ibv_destroy_qp(the.b.qp));
	/* Closing a context destroys its objects whatever the rules say. */
	assert_ok(close_fixture(NULL));
	open_fixture(NULL);
	fault("clear");
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the device reports is what it enforces. */
#include <stdlib.h>
#include <sys/resource.h>

#include "fixture.h"

/* The fixture has some already. */
#define assert_runs_out(limit, existing, call)     \
	do {                                       \
		int count = existing;              \
		while (count <= (limit) && (call)) \
			count++;                   \
		assert_int_equal(count, limit);    \
		assert_int_equal(errno, ENOMEM);   \
	} while (0)

TEST(there_are_as_many_objects_as_reported)
{
	struct ibv_srq_init_attr queue = { .attr = { 1, 1, 0 } };

	assert_runs_out(the.limits.max_pd, 1, ibv_alloc_pd(the.context));
	assert_runs_out(the.limits.max_cq, 2, ibv_create_cq(the.context, 1, NULL, NULL, 0));
	assert_runs_out(the.limits.max_srq, 0, ibv_create_srq(the.pd, &queue));
	assert_runs_out(the.limits.max_mr, 1, ibv_reg_mr(the.pd, the.a.buffer, 1, 0));
	assert_runs_out(the.limits.max_mw, 0, ibv_alloc_mw(the.pd, IBV_MW_TYPE_2));
}

TEST(there_are_as_many_addresses_as_reported)
{
	struct ibv_ah_attr address = connection_to(&the.gid, 0, GID_INDEX).ah_attr;

	if (!getenv("XROCE_SLOW_TESTS")) {
		print_message("asks the daemon a million times: set XROCE_SLOW_TESTS=1\n");
		skip();
	}
	assert_runs_out(the.limits.max_ah, 0, ibv_create_ah(the.pd, &address));
}

TEST(there_are_as_many_qps_as_reported_and_they_work)
{
	struct ibv_qp_init_attr init = qp_settings(&the.a, IBV_QPT_RC);

	init.cap = (struct ibv_qp_cap){ 1, 1, 1, 1, 0 };
	connect_pair(IBV_QPT_RC);
	assert_runs_out(the.limits.max_qp, 2, ibv_create_qp(the.pd, &init));
	expect_traffic();
	assert_ok(ibv_destroy_qp(the.b.qp));
	assert_non_null(ibv_create_qp(the.pd, &init));
}

TEST(queues_are_as_large_as_reported)
{
	uint32_t wrs = the.limits.max_qp_wr, sges = the.limits.max_sge;
	const struct ibv_qp_cap too_large[] = {
		{ wrs + 1, 1, 1, 1, 0 },  { 1, wrs + 1, 1, 1, 0 },    { 1, 1, sges + 1, 1, 0 },
		{ 1, 1, 1, sges + 1, 0 }, { 1, 1, 1, 1, UINT32_MAX },
	};
	struct ibv_qp_init_attr init = qp_settings(&the.a, IBV_QPT_RC);
	struct ibv_srq_init_attr queue = { .attr = { the.limits.max_srq_wr, the.limits.max_srq_sge,
						     0 } };

	for (size_t i = 0; i < ARRAY_SIZE(too_large); i++) {
		init.cap = too_large[i];
		assert_refused(ibv_create_qp(the.pd, &init), EINVAL);
	}
	init.cap = (struct ibv_qp_cap){ wrs, wrs, sges, sges, 256 };
	assert_non_null(ibv_create_qp(the.pd, &init));

	assert_non_null(ibv_create_srq(the.pd, &queue));
	queue.attr = (struct ibv_srq_attr){ the.limits.max_srq_wr + 1, 1, 0 };
	assert_refused(ibv_create_srq(the.pd, &queue), EINVAL);
	queue.attr = (struct ibv_srq_attr){ 1, the.limits.max_srq_sge + 1, 0 };
	assert_refused(ibv_create_srq(the.pd, &queue), EINVAL);

	assert_non_null(ibv_create_cq(the.context, the.limits.max_cqe, NULL, NULL, 0));
	assert_refused(ibv_create_cq(the.context, the.limits.max_cqe + 1, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_create_cq(the.context, 0, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_create_cq(the.context, 1, NULL, NULL, the.context->num_comp_vectors),
		       EINVAL);
}

TEST(as_many_reads_as_reported_may_be_outstanding)
{
	int reads = the.limits.max_qp_rd_atom;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_resize_cq(the.a.cq, 2 * reads));
	init = qp_settings(&the.a, IBV_QPT_RC);
	init.cap.max_send_wr = 2 * reads;
	the.a.qp = made(ibv_create_qp(the.pd, &init));
	attr = path_to(&the.a);
	attr.max_dest_rd_atomic = reads + 1;
	assert_int_equal(connect_qp(the.a.qp, attr), EINVAL);
	attr.max_rd_atomic = attr.max_dest_rd_atomic--;
	assert_int_equal(connect_qp(the.a.qp, attr), EINVAL);
	attr.max_rd_atomic--;
	assert_ok(step_qp(the.a.qp, attr, IBV_QPS_RTS));

	for (int i = 0; i < 2 * reads; i++)
		assert_ok(post(request(i % 2 ? IBV_WR_RDMA_READ : IBV_WR_ATOMIC_FETCH_AND_ADD, 8)));
	for (int i = 0; i < 2 * reads; i++)
		expect_completion(&the.a, IBV_WC_SUCCESS);
	assert_int_equal(*(uint64_t *)the.b.buffer, reads);
}

TEST(a_full_queue_names_the_first_request_that_did_not_fit)
{
	struct ibv_send_wr sends[4 * DEPTH], *bad_send;
	struct ibv_recv_wr receives[4 * DEPTH], *bad_receive;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	connect_pair(IBV_QPT_RC);
	assert_ok(ibv_query_qp(the.a.qp, &attr, IBV_QP_CAP, &init));
	for (size_t i = 0; i < ARRAY_SIZE(sends); i++) {
		bool last = i + 1 == ARRAY_SIZE(sends);

		sends[i] = request(IBV_WR_SEND, 1);
		sends[i].next = last ? NULL : &sends[i + 1];
		receives[i] = (struct ibv_recv_wr){ .next = last ? NULL : &receives[i + 1] };
	}
	assert_int_equal(ibv_post_send(the.a.qp, sends, &bad_send), ENOMEM);
	assert_int_equal(bad_send - sends, attr.cap.max_send_wr);
	assert_int_equal(ibv_post_recv(the.a.qp, receives, &bad_receive), ENOMEM);
	assert_int_equal(bad_receive - receives, attr.cap.max_recv_wr);
}

TEST(a_request_over_a_limit_is_named_and_those_before_it_run)
{
	struct ibv_sge sges[64] = { 0 };
	struct ibv_send_wr first, second, *bad;
	struct ibv_recv_wr receive = { .sg_list = sges }, *bad_receive;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	connect_pair(IBV_QPT_RC);
	assert_ok(ibv_query_qp(the.a.qp, &attr, IBV_QP_CAP, &init));
	first = second = request(IBV_WR_RDMA_WRITE, 1);
	first.next = &second;
	second.sg_list = sges;
	second.num_sge = attr.cap.max_send_sge + 1;
	assert_int_equal(ibv_post_send(the.a.qp, &first, &bad), EINVAL);
	assert_ptr_equal(bad, &second);
	expect_completion(&the.a, IBV_WC_SUCCESS);

	second = request(IBV_WR_RDMA_WRITE, attr.cap.max_inline_data + 1);
	second.send_flags |= IBV_SEND_INLINE;
	assert_int_equal(post(second), EINVAL);
	second.sg_list->length--;
	run(second, IBV_WC_SUCCESS);

	receive.num_sge = attr.cap.max_recv_sge + 1;
	assert_int_equal(ibv_post_recv(the.a.qp, &receive, &bad_receive), EINVAL);
	assert_ptr_equal(bad_receive, &receive);
	expect_no_completion(&the.a);
}

TEST(a_service_refuses_the_operations_that_it_lacks)
{
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_UC);
	assert_int_equal(post(request(IBV_WR_RDMA_READ, 8)), EINVAL);
	assert_int_equal(post(request(IBV_WR_ATOMIC_FETCH_AND_ADD, 8)), EINVAL);
	assert_int_equal(post(request(1000, 8)), EINVAL);
	connect_pair(IBV_QPT_UD);
	wr = datagram_to_b(8);
	wr.opcode = IBV_WR_RDMA_WRITE;
	assert_int_equal(post(wr), EINVAL);
}

TEST(there_are_as_many_multicast_groups_as_reported)
{
	union ibv_gid group = { .raw = { 0xff, 0x0e } };

	create_qp(&the.a, IBV_QPT_UD);
	create_qp(&the.b, IBV_QPT_RC);
	assert_int_equal(ibv_attach_mcast(the.b.qp, &group, 0), EINVAL);
	assert_int_equal(ibv_attach_mcast(the.a.qp, &the.gid, 0), EINVAL);
	assert_int_equal(ibv_detach_mcast(the.a.qp, &group, 0), EINVAL);
	for (int i = 1; i <= the.limits.max_mcast_grp; i++) {
		group.raw[15] = i;
		assert_ok(ibv_attach_mcast(the.a.qp, &group, 0));
	}
	group.raw[15] = 0;
	assert_int_equal(ibv_attach_mcast(the.a.qp, &group, 0), ENOMEM);
	assert_int_equal(ibv_destroy_qp(the.a.qp), EBUSY);
	for (int i = 1; i <= the.limits.max_mcast_grp; i++) {
		group.raw[15] = i;
		assert_ok(ibv_detach_mcast(the.a.qp, &group, 0));
	}
	assert_ok(ibv_destroy_qp(the.a.qp));
}

static void first_qp_fails_while_short_of(int resource, int error)
{
	struct ibv_qp_init_attr init = qp_settings(&the.a, IBV_QPT_RC);
	struct rlimit usual;

	assert_ok(getrlimit(resource, &usual));
	assert_ok(setrlimit(resource, &(struct rlimit){ 0, usual.rlim_max }));

	int result = ibv_create_qp(the.pd, &init) ? 0 : errno;

	assert_ok(setrlimit(resource, &usual));
	assert_int_equal(result, error);
	connect_pair(IBV_QPT_RC);
	expect_traffic();
}

TEST(a_passing_shortage_of_memory_spoils_nothing)
{
	first_qp_fails_while_short_of(RLIMIT_AS, ENOMEM);
}

TEST(a_passing_shortage_of_descriptors_spoils_nothing)
{
	first_qp_fails_while_short_of(RLIMIT_NOFILE, EMFILE);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Requests that must fail, and how each side learns of it. */
#include "base/clock.h"
#include "fixture.h"

static void expect_access_error(struct ibv_send_wr wr)
{
	run(wr, IBV_WC_REM_ACCESS_ERR);
	assert_ptr_equal(expect_event(IBV_EVENT_QP_ACCESS_ERR).element.qp, the.b.qp);
	assert_int_equal(state_of(the.a.qp), IBV_QPS_ERR);
	assert_int_equal(state_of(the.b.qp), IBV_QPS_ERR);
	expect_untouched(the.b.buffer, HALF);
	reset_pair();
}

static struct ibv_send_wr request_with_key(enum ibv_wr_opcode opcode, uint32_t length,
					   uint32_t rkey)
{
	struct ibv_send_wr wr = request(opcode, length);

	*(opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? &wr.wr.atomic.rkey : &wr.wr.rdma.rkey) = rkey;
	return wr;
}

TEST(remote_access_needs_the_key_the_domain_and_the_right)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	static const int rights[] = { IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ,
				      IBV_ACCESS_REMOTE_ATOMIC };
	struct ibv_pd *other = made(ibv_alloc_pd(the.context));

	connect_pair(IBV_QPT_RC);
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct ibv_mr *regions[] = {
			made(ibv_reg_mr(other, the.b.buffer, HALF, FULL_ACCESS)),
			made(ibv_reg_mr(the.pd, the.b.buffer, HALF, FULL_ACCESS & ~rights[i])),
			made(ibv_reg_mr(the.pd, the.b.buffer, 7, FULL_ACCESS)),
			made(ibv_reg_mr(the.pd, the.b.buffer + 1, 100, FULL_ACCESS)),
		};
		struct ibv_mr *gone = made(ibv_reg_mr(the.pd, the.b.buffer, HALF, FULL_ACCESS));
		uint32_t stale = gone->rkey;

		assert_ok(ibv_dereg_mr(gone));
		expect_access_error(request_with_key(opcodes[i], 8, stale));
		for (size_t region = 0; region < ARRAY_SIZE(regions); region++)
			expect_access_error(request_with_key(opcodes[i], 8, regions[region]->rkey));
	}
}

TEST(a_write_that_would_leave_its_region_writes_nothing)
{
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_RC);
	wr = request(IBV_WR_RDMA_WRITE, HALF);
	wr.wr.rdma.remote_addr++;
	expect_access_error(wr);
	wr.wr.rdma.remote_addr = UINT64_MAX - 8;
	expect_access_error(wr);
}

TEST(an_empty_write_or_read_needs_no_key)
{
	connect_pair(IBV_QPT_RC);
	run(request_with_key(IBV_WR_RDMA_WRITE, 0, 0), IBV_WC_SUCCESS);
	run(request_with_key(IBV_WR_RDMA_READ, 0, 0), IBV_WC_SUCCESS);
}

TEST(a_qp_without_the_right_refuses_a_good_key)
{
	struct ibv_qp_attr attr = { .qp_access_flags = IBV_ACCESS_REMOTE_READ };
	struct ibv_wc wc;

	connect_pair(IBV_QPT_RC);
	assert_ok(ibv_modify_qp(the.b.qp, &attr, IBV_QP_ACCESS_FLAGS));
	assert_ok(post(request(IBV_WR_RDMA_WRITE, 8)));
	assert_true(await_completion(the.a.cq, &wc));
	/* Hardware reports the first, and Soft-RoCE the second. */
	assert_true(wc.status == IBV_WC_REM_ACCESS_ERR || wc.status == IBV_WC_REM_INV_REQ_ERR);
	expect_untouched(the.b.buffer, HALF);
}

TEST(a_bad_local_key_fails_its_request_after_those_before_it)
{
	struct ibv_mr *read_only = made(ibv_reg_mr(the.pd, the.a.buffer, HALF, 0));
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_RC);
	assert_ok(post(request(IBV_WR_RDMA_WRITE, HALF)));
	wr = request(IBV_WR_RDMA_WRITE, 8);
	wr.sg_list->addr--;
	assert_ok(post(wr));
	assert_ok(post(request(IBV_WR_RDMA_WRITE, 8)));
	expect_completion(&the.a, IBV_WC_SUCCESS);
	expect_completion(&the.a, IBV_WC_LOC_PROT_ERR);
	expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR);

	reset_pair();
	wr = request(IBV_WR_RDMA_READ, 8);
	wr.sg_list->lkey = read_only->lkey;
	run(wr, IBV_WC_LOC_PROT_ERR);
}

TEST(a_message_longer_than_its_receive_fails_both)
{
	connect_pair(IBV_QPT_RC);
	post_receive(&the.b, 2000);
	run(request(IBV_WR_SEND, 2001), IBV_WC_REM_INV_REQ_ERR);
	expect_completion(&the.b, IBV_WC_LOC_LEN_ERR);
	expect_untouched(the.b.buffer + 2000, HALF - 2000);
}

TEST(a_receive_outside_its_region_fails_both)
{
	connect_pair(IBV_QPT_RC);
	post_receive(&the.b, HALF + 1);
	run(request(IBV_WR_SEND, HALF + 1), IBV_WC_REM_OP_ERR);
	expect_completion(&the.b, IBV_WC_LOC_PROT_ERR);
}

TEST(a_misaligned_atomic_is_an_invalid_request)
{
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_RC);
	wr = request(IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	wr.wr.atomic.remote_addr += 4;
	run(wr, IBV_WC_REM_INV_REQ_ERR);
	expect_event(IBV_EVENT_QP_REQ_ERR);
	expect_untouched(the.b.buffer, HALF);
}

TEST(ends_that_disagree_on_the_mtu_fail_and_do_not_hang)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		struct ibv_qp_attr attr;
		struct ibv_wc wc;

		create_pair(IBV_QPT_RC);
		attr = path_to(&the.b);
		attr.path_mtu = i % 2 ? IBV_MTU_512 : IBV_MTU_2048;
		attr.timeout = 12;
		connect_pair_with(attr);
		post_receive(&the.b, HALF);
		assert_ok(post(request(opcodes[i / 2], 8192)));
		assert_true(await_completion(the.a.cq, &wc));
		assert_int_not_equal(wc.status, IBV_WC_SUCCESS);
	}
}

TEST(a_silent_peer_uses_up_every_retry_and_no_less_time)
{
	struct ibv_qp_attr attr;
	uint64_t start;

	create_pair(IBV_QPT_RC);
	attr = path_to(&the.b);
	attr.timeout = 12;
	attr.retry_cnt = 3;
	assert_ok(connect_qp(the.a.qp, attr));
	start = clock_now();
	run(request(IBV_WR_SEND, 8), IBV_WC_RETRY_EXC_ERR);
	assert_true(clock_now() - start >= 4 * (4096 << 12));
}

static void connect_without_receives(uint8_t rnr_retry, uint8_t timer)
{
	struct ibv_qp_attr attr;

	create_pair(IBV_QPT_RC);
	attr = path_to(&the.b);
	attr.rnr_retry = rnr_retry;
	attr.min_rnr_timer = timer;
	connect_pair_with(attr);
	assert_ok(ibv_modify_qp(the.b.qp, &attr, IBV_QP_MIN_RNR_TIMER));
}

TEST(without_a_receive_rnr_retry_0_fails)
{
	connect_without_receives(0, 0);
	run(request(IBV_WR_SEND, 8), IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST(rnr_timer_code_0_means_655_ms)
{
	uint64_t start;

	connect_without_receives(1, 0);
	start = clock_now();
	run(request(IBV_WR_SEND, 8), IBV_WC_RNR_RETRY_EXC_ERR);
	assert_true(clock_now() - start >= 655 * MILLISECOND);
}

TEST(rnr_retry_7_never_gives_up)
{
	connect_without_receives(7, 1);
	assert_ok(post(request(IBV_WR_SEND, 8)));
	expect_no_completion(&the.a);
	post_receive(&the.b, 8);
	expect_completion(&the.a, IBV_WC_SUCCESS);
}

TEST(a_datagram_needs_the_qkey_and_a_receive)
{
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_UD);
	run(datagram_to_b(1), IBV_WC_SUCCESS);
	expect_no_completion(&the.b);
	post_receive(&the.b, HALF);
	wr = datagram_to_b(2);
	wr.wr.ud.remote_qkey++;
	run(wr, IBV_WC_SUCCESS);
	/* The top bit asks for the sending QP's own. */
	wr = datagram_to_b(3);
	wr.wr.ud.remote_qkey = 0x80000000;
	run(wr, IBV_WC_SUCCESS);
	assert_int_equal(expect_completion(&the.b, IBV_WC_SUCCESS).byte_len, GRH_SIZE + 3);
}

TEST(a_window_grants_its_range_only_and_only_while_bound)
{
	struct ibv_mw *mw = made(ibv_alloc_mw(the.pd, IBV_MW_TYPE_1));
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { the.mr, (uintptr_t)the.b.buffer, 100, IBV_ACCESS_REMOTE_READ },
	};
	uint32_t old_key;

	connect_pair(IBV_QPT_RC);
	assert_ok(ibv_bind_mw(the.b.qp, mw, &bind));
	expect_completion(&the.b, IBV_WC_SUCCESS);
	assert_int_equal(ibv_dereg_mr(the.mr), EBUSY);
	run(request_with_key(IBV_WR_RDMA_READ, 100, mw->rkey), IBV_WC_SUCCESS);
	expect_access_error(request_with_key(IBV_WR_RDMA_READ, 101, mw->rkey));
	expect_access_error(request_with_key(IBV_WR_RDMA_WRITE, 100, mw->rkey));

	old_key = mw->rkey;
	bind.bind_info.length = 0;
	assert_ok(ibv_bind_mw(the.b.qp, mw, &bind));
	expect_completion(&the.b, IBV_WC_SUCCESS);
	expect_access_error(request_with_key(IBV_WR_RDMA_READ, 1, old_key));
	expect_access_error(request_with_key(IBV_WR_RDMA_READ, 1, mw->rkey));
	assert_ok(ibv_dereg_mr(the.mr));
}

TEST(a_region_answers_to_its_iova_and_follows_reregistration)
{
	struct ibv_mr *mr = made(ibv_reg_mr_iova2(the.pd, the.b.buffer, 100, 0x5000, FULL_ACCESS));
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_RC);
	expect_access_error(request_with_key(IBV_WR_RDMA_WRITE, 8, mr->rkey));
	wr = request_with_key(IBV_WR_RDMA_WRITE, 8, mr->rkey);
	wr.wr.rdma.remote_addr = 0x5010;
	run(wr, IBV_WC_SUCCESS);
	assert_memory_equal(the.b.buffer + 0x10, the.a.buffer, 8);

	memset(the.b.buffer, 0, HALF);
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			       IBV_ACCESS_LOCAL_WRITE));
	wr.wr.rdma.rkey = mr->rkey;
	expect_access_error(wr);
}

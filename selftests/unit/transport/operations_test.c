/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each operation does on each service, when nothing goes wrong. */
#include <sys/mman.h>
#include <unistd.h>

#include "unit/support/pair.h"
#include "transport/datagram.h"

static const uint32_t lengths[] = { 0, 1, 2, 3, MTU - 1, MTU, MTU + 1, 3 * MTU, 200 * MTU + 5 };

static void move_every_length(struct pair *pair, enum ibv_wr_opcode opcode)
{
	bool send = opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
	bool immediate = opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	memcpy(pair->b.memory, pair->b.original, MEMORY_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		if (send || immediate)
			post_receive(&pair->b, send ? MEMORY_SIZE : 0);

		struct ibv_send_wr wr = request(&pair->a, opcode, lengths[i]);

		wr.wr_id = wr.imm_data = 100 + i;
		submit(&pair->a, wr);
		run_until_idle(pair);

		struct ibv_wc wc = expect_completion(
			pair->a.send_cq, send ? IBV_WC_SEND : IBV_WC_RDMA_WRITE, lengths[i]);

		assert_int_equal(wc.wr_id, wr.wr_id);
		expect_bytes_from_peer(&pair->b, lengths[i]);
		if (send || immediate) {
			wc = expect_completion(pair->b.recv_cq,
					       send ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
					       lengths[i]);
			assert_int_equal(wc.wc_flags, immediate ? IBV_WC_WITH_IMM : 0);
			assert_int_equal(wc.imm_data, immediate ? wr.imm_data : 0);
			assert_int_equal(wc.qp_num, qp_number(pair->b.qp));
		}
		expect_nothing(pair->b.recv_cq);
	}
}

static void sends_and_writes_arrive_whole_on_rc_uc_and_xrc(void **state)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_XRC_SEND };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct pair *pair = connect_qps(*state, types[i]);

		for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_SEND_WITH_IMM; opcode++)
			move_every_length(pair, opcode);
		assert_int_equal(pair->a.counters->retransmitted_pkts, 0);
		assert_int_equal(pair->b.counters->sent_pkts == 0, types[i] == IBV_QPT_UC);
	}
}

static void reads_fetch_every_length_on_rc_and_xrc(void **state)
{
	for (int xrc = 0; xrc < 2; xrc++) {
		struct pair *pair = connect_qps(*state, xrc ? IBV_QPT_XRC_SEND : IBV_QPT_RC);

		memcpy(pair->a.memory, pair->a.original, MEMORY_SIZE);
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			post(&pair->a, IBV_WR_RDMA_READ, lengths[i]);
			run_until_idle(pair);

			expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, lengths[i]);
			expect_bytes_from_peer(&pair->a, lengths[i]);
		}
	}
}

static void atomics_return_the_old_value(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	uint64_t *result = (uint64_t *)pair->a.memory, *word = (uint64_t *)pair->b.memory;
	const struct {
		enum ibv_wr_opcode opcode;
		uint64_t compare_add, swap, after;
	} steps[] = {
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, 1ULL << 40, 0, (1ULL << 40) + 5 },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, 5, 9, (1ULL << 40) + 5 },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, (1ULL << 40) + 5, 9, 9 },
	};

	*word = 5;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct ibv_send_wr wr = request(&pair->a, steps[i].opcode, 8);
		uint64_t before = *word;

		wr.wr.atomic.compare_add = steps[i].compare_add;
		wr.wr.atomic.swap = steps[i].swap;
		submit(&pair->a, wr);
		run_until_idle(pair);

		expect_completion(pair->a.send_cq, i ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD, 8);
		assert_int_equal(*result, before);
		assert_int_equal(*word, steps[i].after);
	}
}

static void atomic_write_is_answered_as_an_empty_read(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post(&pair->a, IBV_WR_ATOMIC_WRITE, 8);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_ATOMIC_WRITE, 8);
	expect_bytes_from_peer(&pair->b, 8);
	assert_int_equal(count_sent(pair, ROCE_READ_RESPONSE_ONLY), 1);
}

static void inline_data_is_taken_at_the_post_and_needs_no_key(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE, TEST_INLINE);

	wr.send_flags |= IBV_SEND_INLINE;
	wr.sg_list->lkey = 0;
	submit(&pair->a, wr);
	memset(pair->a.memory, 0, TEST_INLINE);
	run_until_idle(pair);

	expect_bytes_from_peer(&pair->b, TEST_INLINE);
}

static void only_signalled_requests_complete(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	for (int i = 0; i < 3; i++) {
		struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE, 1);

		wr.wr_id = i;
		wr.send_flags = i == 1 ? IBV_SEND_SIGNALED : 0;
		submit(&pair->a, wr);
	}
	run_until_idle(pair);

	assert_int_equal(expect_status(pair->a.send_cq, IBV_WC_SUCCESS).wr_id, 1);
	expect_nothing(pair->a.send_cq);
	assert_int_equal(pair->b.counters->rx_write_requests, 3);
}

static void only_a_solicited_message_wakes_a_cq_armed_for_those(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	cq_arm(pair->b.recv_cq, CQ_ARMED_SOLICITED);
	for (int i = 0; i < 3; i++) {
		struct ibv_send_wr wr = request(&pair->a, IBV_WR_SEND, 2 * MTU);

		wr.send_flags = i ? IBV_SEND_SOLICITED : 0;
		post_receive(&pair->b, 2 * MTU);
		submit(&pair->a, wr);
		run_until_idle(pair);
		assert_int_equal(pair->b.host->notifications, i > 0);
	}
	/* The third came while the CQ was not armed. */
	cq_arm(pair->b.recv_cq, CQ_ARMED_SOLICITED);
	assert_int_equal(pair->b.host->notifications, 2);
	cq_pop(pair->b.recv_cq);
	cq_arm(pair->b.recv_cq, CQ_ARMED_SOLICITED);
	assert_int_equal(pair->b.host->notifications, 2);
}

static void fence_holds_a_request_until_earlier_reads_are_done(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post(&pair->a, IBV_WR_RDMA_READ, 3 * MTU);

	struct ibv_send_wr echo = request(&pair->a, IBV_WR_RDMA_WRITE, 3 * MTU);

	echo.send_flags |= IBV_SEND_FENCE;
	submit(&pair->a, echo);
	drop_next(pair, ROCE_READ_RESPONSE_MIDDLE);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 3 * MTU);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 3 * MTU);
	expect_untouched(&pair->b);
}

static void no_more_reads_are_open_than_max_rd_atomic(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.max_rd_atomic = 2;
	connect_qps(pair, IBV_QPT_RC);
	for (int i = 0; i < 5; i++)
		post(&pair->a, IBV_WR_RDMA_READ, 1);
	run_for(pair, LATENCY);
	assert_int_equal(count_sent(pair, ROCE_READ_REQUEST), 2);

	run_until_idle(pair);
	assert_int_equal(pair->a.send_cq->count, 5);
}

static void datagram_has_the_ipv4_header_at_the_end_of_its_grh(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UD);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_SEND_WITH_IMM, XROCE_MAX_MTU);

	wr.imm_data = 7;
	post_receive(&pair->b, ROCE_GRH_SIZE + XROCE_MAX_MTU);
	submit(&pair->a, wr);
	run_until_idle(pair);

	struct ibv_wc wc =
		expect_completion(pair->b.recv_cq, IBV_WC_RECV, ROCE_GRH_SIZE + XROCE_MAX_MTU);

	expect_completion(pair->a.send_cq, IBV_WC_SEND, XROCE_MAX_MTU);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
	assert_int_equal(wc.imm_data, 7);
	assert_int_equal(wc.src_qp, qp_number(pair->a.qp));
	assert_memory_equal(pair->b.memory, ((uint8_t[21]){ [20] = 0x45 }), 21);
	assert_memory_equal(pair->b.memory + 32, ((uint8_t[]){ 192, 0, 2, 1, 192, 0, 2, 2 }), 8);
	assert_memory_equal(pair->b.memory + ROCE_GRH_SIZE, pair->a.memory, XROCE_MAX_MTU);
}

static void datagram_needs_the_qkey_and_a_receive(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UD);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_SEND, 1);

	post_receive(&pair->b, MTU);
	wr.wr.ud.remote_qkey = TEST_QKEY + 1;
	submit(&pair->a, wr);
	/* With the top bit, the QP's own is sent. */
	wr.wr.ud.remote_qkey = 1U << 31;
	submit(&pair->a, wr);
	submit(&pair->a, wr);
	run_until_idle(pair);

	assert_int_equal(pair->b.counters->drop_bad_qkey, 1);
	assert_int_equal(pair->b.recv_cq->count, 1);
	assert_int_equal(pair->b.counters->out_of_buffer, 1);
}

static void multicast_reaches_each_member_once(void **state)
{
	struct pair *pair = *state;
	struct xroce_route route = pair->fabric.a.route;
	union ibv_gid group = { { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct qp *members[3];

	memcpy(route.dgid, group.raw, sizeof(group));
	path_init(&pair->fabric.a.to_peer.path, &route, &(struct path_options){ 0 });
	for (int i = 0; i < 3; i++) {
		members[i] = connect_qps(pair, IBV_QPT_UD)->b.qp;
		post_receive(&pair->b, MTU);
		assert_int_equal(group_attach(members[i], &group), 0);
		assert_int_equal(group_attach(members[i], &group), 0);
	}
	assert_int_equal(group_detach(members[0], &group), 0);

	struct ibv_send_wr wr = request(&pair->a, IBV_WR_SEND, 1);

	wr.wr.ud.remote_qpn = ROCE_MULTICAST_QPN;
	submit(&pair->a, wr);
	run_until_idle(pair);

	for (int i = 0; i < 3; i++) {
		assert_int_equal(members[i]->stats->counters.rcvd_pkts, i > 0);
		assert_int_equal(group_detach(members[i], &group), i ? 0 : EINVAL);
	}
	assert_int_equal(pair->b.recv_cq->count, 2);
}

static void srq_serves_two_qps_and_reports_its_limit_once(void **state)
{
	struct pair *pair = *state;
	const uint32_t *events = &pair->b.host->events[IBV_EVENT_SRQ_LIMIT_REACHED];

	pair->b.srq = host_add_srq(pair->b.host, 4, NULL);
	for (int i = 0; i < 4; i++)
		post_receive(&pair->b, MTU);
	assert_int_equal(
		srq_modify(pair->b.srq, &(struct ibv_srq_attr){ .srq_limit = 3 }, IBV_SRQ_LIMIT),
		0);

	for (int i = 0; i < 4; i++) {
		if (i % 2 == 0)
			connect_qps(pair, IBV_QPT_RC);
		post(&pair->a, IBV_WR_SEND, 1);
		run_until_idle(pair);

		assert_int_equal(expect_status(pair->b.recv_cq, IBV_WC_SUCCESS).qp_num,
				 qp_number(pair->b.qp));
		assert_int_equal(*events, i >= 1);
	}
}

static void xrc_sender_chooses_the_srq_for_each_message(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_XRC_SEND);
	struct cq *other_cq = host_add_cq(pair->b.host, 1);

	post_receive(&pair->b, MTU);
	post(&pair->a, IBV_WR_SEND, 1);
	pair->b.srq = host_add_srq(pair->b.host, 1, other_cq);
	post_receive(&pair->b, MTU);
	post(&pair->a, IBV_WR_SEND, 2);
	run_until_idle(pair);

	expect_completion(pair->b.recv_cq, IBV_WC_RECV, 1);
	expect_completion(other_cq, IBV_WC_RECV, 2);
}

enum {
	ALIAS_SIZE = 16 << 20
};

/* Address space for the longest message, in which the same few pages come round again. */
static void map_aliases(struct end *end)
{
	uint8_t *start =
		mmap(NULL, XROCE_MAX_MESSAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("alias", 0);

	require(start != MAP_FAILED && !ftruncate(fd, 2 * ALIAS_SIZE));
	/* The last part has pages of its own, to show that the end came from the right place. */
	for (size_t at = 0; at < XROCE_MAX_MESSAGE; at += ALIAS_SIZE)
		require(mmap(start + at, ALIAS_SIZE, PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd,
			     at + ALIAS_SIZE == XROCE_MAX_MESSAGE ? ALIAS_SIZE : 0) != MAP_FAILED);
	close(fd);
	end->memory = start;
	end->region = host_add_region(end->host, start, XROCE_MAX_MESSAGE, ALL_RIGHTS);
}

static void message_of_2_gib_arrives_and_one_byte_more_is_refused(void **state)
{
	struct pair *pair = *state;
	size_t tail = XROCE_MAX_MESSAGE - MEMORY_SIZE;

	pair->a.attr.path_mtu = pair->b.attr.path_mtu = IBV_MTU_4096;
	connect_qps(pair, IBV_QPT_RC);
	map_aliases(&pair->a);
	map_aliases(&pair->b);
	memcpy(pair->a.memory + tail, pair->a.original, MEMORY_SIZE);

	struct ibv_send_wr too_long = request(&pair->a, IBV_WR_SEND, XROCE_MAX_MESSAGE + 1);

	assert_int_equal(post_request(pair->a.qp, &too_long), EINVAL);
	post_receive(&pair->b, XROCE_MAX_MESSAGE);
	post(&pair->a, IBV_WR_SEND, XROCE_MAX_MESSAGE);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_SEND, XROCE_MAX_MESSAGE);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV, XROCE_MAX_MESSAGE);
	assert_memory_equal(pair->b.memory + tail, pair->a.original, MEMORY_SIZE);
	munmap(pair->a.memory, XROCE_MAX_MESSAGE);
	munmap(pair->b.memory, XROCE_MAX_MESSAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(sends_and_writes_arrive_whole_on_rc_uc_and_xrc),
		pair_test(reads_fetch_every_length_on_rc_and_xrc),
		pair_test(atomics_return_the_old_value),
		pair_test(atomic_write_is_answered_as_an_empty_read),
		pair_test(inline_data_is_taken_at_the_post_and_needs_no_key),
		pair_test(only_signalled_requests_complete),
		pair_test(only_a_solicited_message_wakes_a_cq_armed_for_those),
		pair_test(fence_holds_a_request_until_earlier_reads_are_done),
		pair_test(no_more_reads_are_open_than_max_rd_atomic),
		pair_test(datagram_has_the_ipv4_header_at_the_end_of_its_grh),
		pair_test(datagram_needs_the_qkey_and_a_receive),
		pair_test(multicast_reaches_each_member_once),
		pair_test(srq_serves_two_qps_and_reports_its_limit_once),
		pair_test(xrc_sender_chooses_the_srq_for_each_message),
		pair_test(message_of_2_gib_arrives_and_one_byte_more_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

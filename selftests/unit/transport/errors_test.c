/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each NAK and error completion, and the packets that are dropped without one. */
#include <sys/mman.h>

#include "base/user_memory.h"
#include "unit/support/pair.h"

static const enum ibv_wr_opcode remote_opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_ATOMIC_FETCH_AND_ADD,
						     IBV_WR_ATOMIC_WRITE };

static uint32_t *rkey_of(struct ibv_send_wr *wr)
{
	return wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? &wr->wr.atomic.rkey : &wr->wr.rdma.rkey;
}

/* The request fails, the one behind it is flushed, and neither moves a byte. */
static void expect_refusal(struct pair *pair, struct ibv_send_wr wr, enum ibv_wc_status status)
{
	submit(&pair->a, wr);
	post(&pair->a, IBV_WR_RDMA_WRITE, 1);
	run_until_idle(pair);

	expect_status(pair->a.send_cq, status);
	expect_status(pair->a.send_cq, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(pair->a.qp->state, IBV_QPS_ERR);
	expect_untouched(&pair->a);
	expect_untouched(&pair->b);
}

static void expect_access_error(struct pair *pair, struct ibv_send_wr wr, const char *reason)
{
	pair->b.host->events[IBV_EVENT_QP_ACCESS_ERR] = 0;
	expect_refusal(pair, wr, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(pair->b.qp->state, IBV_QPS_ERR);
	assert_int_equal(pair->b.host->events[IBV_EVENT_QP_ACCESS_ERR], 1);
	assert_non_null(strstr(pair->b.host->failure, reason));
}

static void expect_invalid_request(struct pair *pair, struct ibv_send_wr wr, const char *reason)
{
	pair->b.host->events[IBV_EVENT_QP_REQ_ERR] = 0;
	expect_refusal(pair, wr, IBV_WC_REM_INV_REQ_ERR);
	assert_int_equal(pair->b.host->events[IBV_EVENT_QP_REQ_ERR], 1);
	assert_non_null(strstr(pair->b.host->failure, reason));
}

static void wrong_rkey_is_an_access_error(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(remote_opcodes); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);
		struct ibv_send_wr wr = request(&pair->a, remote_opcodes[i], 8);

		*rkey_of(&wr) ^= 1;
		expect_access_error(pair, wr, "no region or window");
	}
}

static void range_outside_the_region_is_an_access_error(void **state)
{
	for (size_t i = 0; i < 3 * ARRAY_SIZE(remote_opcodes); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);
		struct ibv_send_wr wr = request(&pair->a, remote_opcodes[i / 3], 8);
		uint64_t start = wr.wr.rdma.remote_addr;
		uint64_t addresses[] = { start - 1, start + MEMORY_SIZE - 7, UINT64_MAX - 3 };

		wr.wr.rdma.remote_addr = addresses[i % 3];
		expect_access_error(pair, wr, "outside");
	}
}

static void region_and_qp_must_both_give_the_right(void **state)
{
	static const uint32_t rights[] = { IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ,
					   IBV_ACCESS_REMOTE_ATOMIC, IBV_ACCESS_REMOTE_WRITE };
	struct pair *pair = *state;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(remote_opcodes); i++) {
		bool by_qp = i % 2;

		pair->b.attr.qp_access_flags = REMOTE_RIGHTS & ~(by_qp ? rights[i / 2] : 0);
		pair->b.region->key.access = ALL_RIGHTS & ~(by_qp ? 0 : rights[i / 2]);
		connect_qps(pair, IBV_QPT_RC);

		struct ibv_send_wr wr = request(&pair->a, remote_opcodes[i / 2], 8);

		if (by_qp)
			expect_invalid_request(pair, wr, "qp_access_flags");
		else
			expect_access_error(pair, wr, "this right");
	}
}

static void rkey_of_another_protection_domain_is_an_access_error(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	pair->b.region->key.domain = pair;
	expect_access_error(pair, request(&pair->a, IBV_WR_RDMA_READ, 8), "protection domain");
}

static void empty_write_and_read_need_no_rkey(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	for (int i = 0; i < 2; i++) {
		struct ibv_send_wr wr = request(&pair->a, remote_opcodes[i], 0);

		wr.wr.rdma.rkey = 0;
		submit(&pair->a, wr);
		run_until_idle(pair);
		expect_status(pair->a.send_cq, IBV_WC_SUCCESS);
	}
}

static void region_that_goes_away_stops_a_write_under_way(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	add_rule(pair, (struct rule){ DELAYED, ROCE_WRITE_MIDDLE, .count = 1 });
	post(&pair->a, IBV_WR_RDMA_WRITE, 3 * MTU);
	run_for(pair, LATENCY);
	key_remove(&pair->b.host->engine, &pair->b.region->key);
	run_until_idle(pair);

	expect_status(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);
	expect_bytes_from_peer(&pair->b, MTU);
}

static void *hole(struct end *end, uint32_t *key)
{
	void *page = mmap(NULL, MTU, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	user_memory_protect();
	*key = host_add_region(end->host, page, MTU, ALL_RIGHTS)->key.value;
	return page;
}

static void memory_that_is_gone_fails_the_request_and_not_the_process(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(remote_opcodes); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);
		struct ibv_send_wr wr = request(&pair->a, remote_opcodes[i], 8);

		wr.wr.rdma.remote_addr = (uintptr_t)hole(&pair->b, rkey_of(&wr));
		submit(&pair->a, wr);
		run_until_idle(pair);
		expect_status(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);

		connect_qps(pair, IBV_QPT_RC);
		wr = request(&pair->a, remote_opcodes[i], 8);
		wr.sg_list->addr = (uintptr_t)hole(&pair->a, &wr.sg_list->lkey);
		submit(&pair->a, wr);
		run_until_idle(pair);
		expect_status(pair->a.send_cq, IBV_WC_LOC_PROT_ERR);
	}
}

static void misaligned_atomic_is_an_invalid_request(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	wr.wr.atomic.remote_addr += 4;
	expect_invalid_request(pair, wr, "multiple of 8");
}

static void read_needs_resources_at_both_ends(void **state)
{
	struct pair *pair = *state;

	pair->b.attr.max_dest_rd_atomic = 0;
	connect_qps(pair, IBV_QPT_RC);
	expect_refusal(pair, request(&pair->a, IBV_WR_RDMA_READ, 8), IBV_WC_REM_INV_REQ_ERR);

	pair->a.attr.max_rd_atomic = 0;
	connect_qps(pair, IBV_QPT_RC);
	expect_refusal(pair, request(&pair->a, IBV_WR_RDMA_READ, 8), IBV_WC_LOC_QP_OP_ERR);
}

static void unknown_xrc_srq_is_an_invalid_request(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_XRC_SEND);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_SEND, 8);

	wr.qp_type.xrc.remote_srqn ^= 1;
	expect_refusal(pair, wr, IBV_WC_REM_INV_REQ_ERR);
}

static void message_longer_than_its_receive_fails_at_both_ends(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post_receive(&pair->b, 7);
	post_receive(&pair->b, 8);
	expect_refusal(pair, request(&pair->a, IBV_WR_SEND, 8), IBV_WC_REM_INV_REQ_ERR);
	expect_status(pair->b.recv_cq, IBV_WC_LOC_LEN_ERR);
	expect_status(pair->b.recv_cq, IBV_WC_WR_FLUSH_ERR);
}

static void receive_into_read_only_memory_is_an_operation_error(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	pair->b.region->key.access = 0;
	post_receive(&pair->b, 8);
	expect_refusal(pair, request(&pair->a, IBV_WR_SEND, 8), IBV_WC_REM_OP_ERR);
	expect_status(pair->b.recv_cq, IBV_WC_LOC_PROT_ERR);
}

static void bad_sge_fails_in_its_turn_and_sends_nothing(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	drop_next(pair, ROCE_ACK);
	post(&pair->a, IBV_WR_RDMA_WRITE, 1);
	post(&pair->a, IBV_WR_RDMA_WRITE, MEMORY_SIZE + 1);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 1);
	expect_status(pair->a.send_cq, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(count_sent(pair, ROCE_WRITE_FIRST), 0);
}

static void requests_before_a_refused_one_succeed(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post(&pair->a, IBV_WR_RDMA_READ, 40 * MTU);
	post(&pair->a, IBV_WR_RDMA_WRITE, 0);

	struct ibv_send_wr bad = request(&pair->a, IBV_WR_RDMA_WRITE, 1);

	bad.wr.rdma.rkey = 0;
	submit(&pair->a, bad);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 40 * MTU);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 0);
	expect_status(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);
}

static void ends_that_disagree_on_the_mtu_get_an_error_that_says_so(void **state)
{
	struct pair *pair = *state;

	for (int i = 0; i < 4; i++) {
		bool read = i / 2;

		pair->b.attr.path_mtu = i % 2 ? IBV_MTU_512 : IBV_MTU_2048;
		connect_qps(pair, IBV_QPT_RC);
		post(&pair->a, read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 4 * MTU);

		assert_true(run_until_idle(pair) < MILLISECOND);
		expect_status(pair->a.send_cq, read ? IBV_WC_BAD_RESP_ERR : IBV_WC_REM_INV_REQ_ERR);
		assert_non_null(strstr(pair->a.host->failure, "MTU"));
	}
}

static void packets_that_do_not_fit_their_message_are_invalid(void **state)
{
	static const struct {
		uint8_t first, second;
		uint32_t dma_length, length;
	} cases[] = {
		{ ROCE_WRITE_ONLY, ROCE_SEND_MIDDLE, MTU, MTU },
		{ ROCE_WRITE_FIRST, ROCE_WRITE_FIRST, 3 * MTU, MTU },
		{ ROCE_WRITE_FIRST, ROCE_SEND_LAST, 2 * MTU, MTU },
		{ ROCE_WRITE_FIRST, ROCE_READ_REQUEST, 2 * MTU, 0 },
		{ ROCE_WRITE_FIRST, ROCE_WRITE_MIDDLE, 2 * MTU, MTU },
		{ ROCE_WRITE_FIRST, ROCE_WRITE_LAST, MTU + 1, 2 },
		{ ROCE_WRITE_FIRST, ROCE_WRITE_LAST, MTU + 2, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);
		struct headers headers = { cases[i].first, .rkey = pair->b.region->key.value,
					   .dma_length = cases[i].dma_length,
					   .address = (uintptr_t)pair->b.memory };

		post_receive(&pair->b, MEMORY_SIZE);
		forge(&pair->a, headers, MTU);
		headers.opcode = cases[i].second;
		headers.psn++;
		forge(&pair->a, headers, cases[i].length);
		run_until_idle(pair);

		assert_int_equal(nth_sent(pair, ROCE_ACK, i)->headers.syndrome,
				 NAK_INVALID_REQUEST);
		assert_int_equal(nth_sent(pair, ROCE_ACK, i)->headers.psn, 1);
		expect_bytes_from_peer(&pair->b, MTU);
	}
}

static void response_of_the_wrong_kind_is_a_bad_response(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	drop_next(pair, ROCE_WRITE_ONLY);
	post(&pair->a, IBV_WR_RDMA_WRITE, 8);
	forge(&pair->b, (struct headers){ .opcode = ROCE_READ_RESPONSE_ONLY }, 8);
	run_until_idle(pair);

	expect_status(pair->a.send_cq, IBV_WC_BAD_RESP_ERR);
	expect_untouched(&pair->a);
}

static void carry_within_the_host(struct fabric *fabric, struct frame *frame,
				  __attribute__((unused)) const struct tx_packet *packet)
{
	frame->bytes[offsetof(struct xroce_stamp, looped)] = true;
	fabric_schedule(fabric, frame, 0);
}

static void frame_from_this_host_cannot_pose_as_a_remote_peer(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UC);

	pair->fabric.carry = carry_within_the_host;
	post(&pair->a, IBV_WR_RDMA_WRITE, 100);
	run_until_idle(pair);
	assert_int_equal(pair->b.counters->drop_wrong_peer, 1);
	expect_untouched(&pair->b);

	pair->b.qp->path.local = true;
	post(&pair->a, IBV_WR_RDMA_WRITE, 100);
	run_until_idle(pair);
	assert_int_equal(pair->b.counters->rcvd_msgs, 1);
}

static void a_wrong_peers_packets_are_counted_and_leave_the_qp_alone(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct xroce_route route = pair->fabric.a.route;

	forge(&pair->a, (struct headers){ ROCE_SEND_LAST, .dest_qp = 5 }, 1);
	forge(&pair->a, (struct headers){ ROCE_SEND_LAST, .pkey = 0x8001 }, 1);
	forge(&pair->a, (struct headers){ .opcode = ROCE_UC | ROCE_SEND_LAST }, 1);
	forge(&pair->a, (struct headers){ ROCE_ACK, .syndrome = NAK_REMOTE_ACCESS }, 0);
	route.sgid[15]++;
	path_init(&pair->fabric.a.to_peer.path, &route, &(struct path_options){ 0 });
	forge(&pair->a, (struct headers){ .opcode = ROCE_SEND_LAST }, 1);
	run_until_idle(pair);

	assert_int_equal(pair->b.host->link.drop_unknown_qp, 1);
	assert_int_equal(pair->b.counters->drop_bad_pkey, 1);
	assert_int_equal(pair->b.counters->drop_wrong_service, 1);
	assert_int_equal(pair->b.counters->duplicate_response, 1);
	assert_int_equal(pair->b.counters->drop_wrong_peer, 1);
	assert_int_equal(pair->b.counters->sent_pkts, 0);
	assert_int_equal(pair->b.qp->state, IBV_QPS_RTS);
}

static void uc_drops_a_bad_or_broken_message_and_takes_the_next(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UC);
	struct ibv_send_wr bad = request(&pair->a, IBV_WR_RDMA_WRITE, 9 * MTU);

	bad.wr.rdma.rkey = 0;
	submit(&pair->a, bad);
	drop_next(pair, ROCE_UC | ROCE_SEND_MIDDLE);
	post(&pair->a, IBV_WR_SEND, 3 * MTU);
	post(&pair->a, IBV_WR_SEND, 2 * MTU);
	post_receive(&pair->b, 3 * MTU);
	run_until_idle(pair);

	expect_completion(pair->b.recv_cq, IBV_WC_RECV, 2 * MTU);
	expect_bytes_from_peer(&pair->b, 2 * MTU);
	assert_int_equal(pair->b.counters->resp_remote_access_errors, 1);
}

static void long_datagram_costs_one_receive_and_not_the_qp(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UD);

	for (int i = 0; i < 2; i++) {
		post_receive(&pair->b, ROCE_GRH_SIZE + 8);
		post(&pair->a, IBV_WR_SEND, 9 - i);
	}
	run_until_idle(pair);

	expect_status(pair->b.recv_cq, IBV_WC_LOC_LEN_ERR);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV, ROCE_GRH_SIZE + 8);
}

static void refused_write_with_immediate_fails_its_receive(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE_WITH_IMM, 8);

	post_receive(&pair->b, 0);
	post_receive(&pair->b, 0);
	wr.wr.rdma.rkey ^= 1;
	expect_refusal(pair, wr, IBV_WC_REM_ACCESS_ERR);
	expect_status(pair->b.recv_cq, IBV_WC_LOC_ACCESS_ERR);
	expect_status(pair->b.recv_cq, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(pair->b.host->events[IBV_EVENT_QP_ACCESS_ERR], 0);

	/* With no receive to blame, an event reports it. */
	expect_access_error(connect_qps(pair, IBV_QPT_RC), wr, "no region or window");
}

static void refused_uc_write_with_immediate_costs_no_receive(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UC);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE_WITH_IMM, 8);

	post_receive(&pair->b, 8);
	wr.wr.rdma.rkey ^= 1;
	submit(&pair->a, wr);
	post(&pair->a, IBV_WR_SEND, 8);
	run_until_idle(pair);

	expect_completion(pair->b.recv_cq, IBV_WC_RECV, 8);
}

static void request_beyond_max_dest_rd_atomic_is_invalid(void **state)
{
	struct pair *pair = *state;

	for (uint8_t most = 1; most < 16; most += 7) {
		for (size_t i = 1; i < ARRAY_SIZE(remote_opcodes); i++) {
			pair->b.attr.max_dest_rd_atomic = most;
			connect_qps(pair, IBV_QPT_RC);
			widen_window(&pair->a);
			for (int n = 0; n < 16; n++)
				post(&pair->a, remote_opcodes[i], 8);
			run_until_idle(pair);

			for (int n = 0; n < most; n++)
				expect_status(pair->a.send_cq, IBV_WC_SUCCESS);
			expect_status(pair->a.send_cq, IBV_WC_REM_INV_REQ_ERR);
			for (int n = most + 1; n < 16; n++)
				expect_status(pair->a.send_cq, IBV_WC_WR_FLUSH_ERR);
			assert_non_null(strstr(pair->b.host->failure, "max_dest_rd_atomic"));
		}
	}
}

static void parts_of_one_read_count_once_against_max_dest_rd_atomic(void **state)
{
	struct pair *pair = *state;

	pair->b.attr.max_dest_rd_atomic = 1;
	connect_qps(pair, IBV_QPT_RC);
	for (int i = 0; i < 2; i++) {
		post(&pair->a, IBV_WR_RDMA_READ, MEMORY_SIZE);
		run_until_idle(pair);
		expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, MEMORY_SIZE);
	}
}

static void reserved_opcode_is_invalid_only_in_its_turn(void **state)
{
	static const uint8_t reserved[] = { 0x15, 0x18, 0x19, 0x1a, 0x1b, 0x1e, 0x1f };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);

		post(&pair->a, IBV_WR_RDMA_WRITE, 0);
		run_until_idle(pair);
		forge(&pair->a, (struct headers){ reserved[i], .psn = 0 }, 4 * i);
		run_until_idle(pair);
		assert_int_equal(pair->b.counters->sent_pkts, 1);

		forge(&pair->a, (struct headers){ reserved[i], .psn = 1 }, 4 * i);
		run_until_idle(pair);
		assert_int_equal(pair->b.counters->sent_pkts, 2);

		const struct headers *nak = &nth_sent(pair, ROCE_ACK, 2 * i + 1)->headers;

		assert_int_equal(nak->syndrome, NAK_INVALID_REQUEST);
		assert_int_equal(nak->psn, 1);
		assert_int_equal(pair->b.host->events[IBV_EVENT_QP_REQ_ERR], i + 1);
		assert_non_null(strstr(pair->b.host->failure, "reserved"));
	}
}

static void invalid_packet_within_a_send_fails_its_receive(void **state)
{
	/* The first does not belong here, and the second must not be empty. */
	static const uint8_t sequels[] = { ROCE_SEND_ONLY, ROCE_SEND_LAST };

	for (size_t i = 0; i < ARRAY_SIZE(sequels); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);

		post_receive(&pair->b, MEMORY_SIZE);
		forge(&pair->a, (struct headers){ .opcode = ROCE_SEND_FIRST }, MTU);
		forge(&pair->a, (struct headers){ sequels[i], .psn = 1 }, 0);
		run_until_idle(pair);

		expect_status(pair->b.recv_cq, IBV_WC_REM_INV_REQ_ERR);
		assert_int_equal(nth_sent(pair, ROCE_ACK, i)->headers.syndrome,
				 NAK_INVALID_REQUEST);
		assert_int_equal(pair->b.host->events[IBV_EVENT_QP_REQ_ERR], 0);
	}
}

static void long_uc_message_costs_one_receive_and_not_the_qp(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UC);

	for (int i = 0; i < 2; i++) {
		post_receive(&pair->b, MTU + 8);
		post(&pair->a, IBV_WR_SEND, i ? 8 : 4 * MTU);
	}
	run_until_idle(pair);

	expect_status(pair->b.recv_cq, IBV_WC_LOC_LEN_ERR);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(wrong_rkey_is_an_access_error),
		pair_test(range_outside_the_region_is_an_access_error),
		pair_test(region_and_qp_must_both_give_the_right),
		pair_test(rkey_of_another_protection_domain_is_an_access_error),
		pair_test(empty_write_and_read_need_no_rkey),
		pair_test(region_that_goes_away_stops_a_write_under_way),
		pair_test(memory_that_is_gone_fails_the_request_and_not_the_process),
		pair_test(misaligned_atomic_is_an_invalid_request),
		pair_test(read_needs_resources_at_both_ends),
		pair_test(unknown_xrc_srq_is_an_invalid_request),
		pair_test(message_longer_than_its_receive_fails_at_both_ends),
		pair_test(receive_into_read_only_memory_is_an_operation_error),
		pair_test(bad_sge_fails_in_its_turn_and_sends_nothing),
		pair_test(requests_before_a_refused_one_succeed),
		pair_test(ends_that_disagree_on_the_mtu_get_an_error_that_says_so),
		pair_test(packets_that_do_not_fit_their_message_are_invalid),
		pair_test(response_of_the_wrong_kind_is_a_bad_response),
		pair_test(frame_from_this_host_cannot_pose_as_a_remote_peer),
		pair_test(a_wrong_peers_packets_are_counted_and_leave_the_qp_alone),
		pair_test(uc_drops_a_bad_or_broken_message_and_takes_the_next),
		pair_test(long_datagram_costs_one_receive_and_not_the_qp),
		pair_test(refused_write_with_immediate_fails_its_receive),
		pair_test(refused_uc_write_with_immediate_costs_no_receive),
		pair_test(request_beyond_max_dest_rd_atomic_is_invalid),
		pair_test(parts_of_one_read_count_once_against_max_dest_rd_atomic),
		pair_test(reserved_opcode_is_invalid_only_in_its_turn),
		pair_test(invalid_packet_within_a_send_fails_its_receive),
		pair_test(long_uc_message_costs_one_receive_and_not_the_qp),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

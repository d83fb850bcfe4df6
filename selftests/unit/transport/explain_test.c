/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the engine says of each failure and drop, and what it publishes of a QP. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/user_memory.h"
#include "unit/support/pair.h"

__attribute__((format(printf, 3, 4))) static const struct incident *
expect_said(const struct end *end, enum incident_kind kind, const char *format, ...)
{
	char part[XROCE_INCIDENT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(part, sizeof(part), format, arguments);
	va_end(arguments);
	if (!strstr(end->host->said, part))
		fail_msg("'%s' lacks '%s'", end->host->said, part);
	assert_int_equal(end->host->incident.kind, kind);
	return &end->host->incident;
}

static void run(struct pair *pair, struct ibv_send_wr wr)
{
	wr.wr_id = 7;
	submit(&pair->a, wr);
	run_until_idle(pair);
}

static void send_bytes(struct pair *pair, uint32_t length)
{
	run(pair, request(&pair->a, IBV_WR_SEND, length));
}

static void raise_both(struct pair *pair, enum ibv_qp_state receivers)
{
	raise_qp(pair->a.qp, IBV_QPS_RTS, &pair->a.attr);
	raise_qp(pair->b.qp, receivers, &pair->b.attr);
}

static void receive_into(struct end *end, void *start, uint32_t length, uint32_t lkey)
{
	struct ibv_sge sge = { (uintptr_t)start, length, lkey };

	assert_int_equal(post_buffers(end->qp, NULL, 9, &sge, 1), 0);
}

static void bad_rkey_gives_the_key_the_range_and_the_bounds(void **state)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);
		struct ibv_send_wr wr = request(&pair->a, opcodes[i], 3000);
		uint64_t start = wr.wr.rdma.remote_addr, address = start + MEMORY_SIZE - 8;
		uint32_t rkey = wr.wr.rdma.rkey;

		wr.wr.rdma.remote_addr = address;
		run(pair, wr);

		const struct incident *there =
			expect_said(&pair->b, INCIDENT_BAD_RKEY,
				    "rkey %#x, 3000 bytes at %#" PRIx64
				    "; the region has %d bytes, from %#" PRIx64 " to %#" PRIx64
				    ", rights LOCAL_WRITE|REMOTE_WRITE",
				    rkey, address, MEMORY_SIZE, start, start + MEMORY_SIZE);
		const struct incident *here =
			expect_said(&pair->a, INCIDENT_BAD_RKEY,
				    "rkey %#x, 3000 bytes at %#" PRIx64, rkey, address);

		assert_true(there->is_fatal && !there->is_requester && !there->has_wr_id);
		assert_true(here->is_fatal && here->is_requester && here->has_wr_id);
		assert_true(there->key == rkey && here->key == rkey && here->wr_id == 7);
	}
}

static void bad_lkey_names_the_sge_at_fault(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE, 8);
	struct ibv_sge sges[] = { *wr.sg_list, *wr.sg_list };

	sges[1].addr--;
	wr.sg_list = sges;
	wr.num_sge = 2;
	run(pair, wr);
	expect_said(&pair->a, INCIDENT_BAD_LKEY,
		    "outside its lkey's region; lkey %#x, 8 bytes at %#" PRIx64
		    " in sg_list[1]; the region",
		    sges[1].lkey, sges[1].addr);

	connect_qps(pair, IBV_QPT_RC);
	receive_into(&pair->b, pair->b.memory, 8, 0x1234);
	send_bytes(pair, 8);

	const struct incident *incident =
		expect_said(&pair->b, INCIDENT_BAD_LKEY, "no region has an SGE's lkey");

	assert_true(incident->key == 0x1234 && incident->has_wr_id && incident->wr_id == 9);
	expect_said(&pair->a, INCIDENT_OTHER, "could not carry it out");
}

static void memory_that_is_gone_is_not_the_keys_fault(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	void *page = mmap(NULL, MTU, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint32_t lkey = host_add_region(pair->b.host, page, MTU, ALL_RIGHTS)->key.value;

	user_memory_protect();
	receive_into(&pair->b, page, 8, lkey);
	send_bytes(pair, 8);
	assert_int_equal(expect_said(&pair->b, INCIDENT_MEMORY_GONE, "8 bytes at %p", page)->key,
			 lkey);
	munmap(page, MTU);
}

static void short_receive_gives_both_lengths(void **state)
{
	static const struct {
		enum ibv_qp_type type;
		uint32_t room;
		enum incident_kind kind;
	} cases[] = { { IBV_QPT_RC, 99, INCIDENT_RECEIVE_TOO_SHORT },
		      { IBV_QPT_UC, 99, INCIDENT_RECEIVE_TOO_SHORT },
		      { IBV_QPT_UD, 99, INCIDENT_RECEIVE_TOO_SHORT },
		      { IBV_QPT_UD, 100, INCIDENT_NO_ROOM_FOR_GRH },
		      { IBV_QPT_UD, 139, INCIDENT_NO_ROOM_FOR_GRH } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pair *pair = connect_qps(*state, cases[i].type);

		receive_into(&pair->b, pair->b.memory, cases[i].room, pair->b.region->key.value);
		send_bytes(pair, 100);
		assert_int_equal(expect_said(&pair->b, cases[i].kind,
					     "the message has 100 bytes; receive 0x9 has %u bytes",
					     cases[i].room)
					 ->is_fatal,
				 cases[i].type == IBV_QPT_RC);
	}
}

static void missing_receive_is_told_once_until_a_reset(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.rnr_retry = 3;
	send_bytes(connect_qps(pair, IBV_QPT_RC), 8);
	assert_false(expect_said(&pair->b, INCIDENT_NO_RECEIVE, "no receive was posted")->is_fatal);
	assert_true(expect_said(&pair->a, INCIDENT_NO_RECEIVE, "rnr_retry")->is_fatal);
	assert_int_equal(pair->b.host->incidents, 1);

	move_to(&pair->a, IBV_QPS_RESET);
	move_to(&pair->b, IBV_QPS_RESET);
	assert_int_equal(pair->b.qp->stats->last_error, CAUSE_NONE);
	raise_both(pair, IBV_QPS_RTS);
	send_bytes(pair, 8);
	assert_int_equal(pair->b.host->incidents, 2);
}

static void wrong_psn_is_told_at_both_ends(void **state)
{
	for (uint32_t psn = 500; psn <= 1500; psn += 1000) {
		struct pair *pair = create_qps(*state, IBV_QPT_RC);

		pair->a.attr.sq_psn = psn;
		pair->b.attr.rq_psn = 1000;
		raise_both(pair, IBV_QPS_RTS);
		post(&pair->a, IBV_WR_SEND, 8);
		run_for(pair, 3 * LATENCY);
		expect_said(&pair->b, INCIDENT_SEQUENCE, "PSN %u, expected 1000", psn);
		expect_said(&pair->a, INCIDENT_OTHER, "PSN %u, expected 1000", psn);
		run_until_idle(pair);
		expect_said(&pair->a, INCIDENT_OTHER, "failed: this QP's sq_psn is %s",
			    psn < 1000 ? "behind" : "ahead");
	}
}

static void plain_loss_is_no_incident(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	drop_next(pair, ROCE_WRITE_MIDDLE);
	add_rule(pair, (struct rule){ DUPLICATED, ROCE_WRITE_LAST, .count = 1 });
	run(pair, request(&pair->a, IBV_WR_RDMA_WRITE, 4 * MTU));
	assert_true(pair->b.counters->out_of_seq_request && pair->b.counters->duplicate_request);
	assert_int_equal(pair->a.host->incidents + pair->b.host->incidents, 0);
	assert_int_equal(pair->b.qp->stats->last_error, CAUSE_NONE);
}

static void only_reset_and_init_are_not_ready(void **state)
{
	struct pair *pair = create_qps(*state, IBV_QPT_UC);

	raise_qp(pair->a.qp, IBV_QPS_RTS, &pair->a.attr);
	send_bytes(pair, 8);
	expect_said(&pair->b, INCIDENT_NOT_READY, "still in RESET");
	move_to(&pair->b, IBV_QPS_RESET);
	raise_qp(pair->b.qp, IBV_QPS_INIT, &pair->b.attr);
	send_bytes(pair, 8);
	expect_said(&pair->b, INCIDENT_NOT_READY, "still in INIT");
	move_to(&pair->b, IBV_QPS_ERR);
	send_bytes(pair, 8);
	expect_said(&pair->b, INCIDENT_OTHER, "in the error state");
	assert_int_equal(pair->b.qp->stats->last_error, CAUSE_IN_INIT);
}

static void packets_for_no_qp_are_told_once_a_second(void **state)
{
	struct pair *pair = create_qps(*state, IBV_QPT_RC);

	pair->a.attr.dest_qp_num = 0x4321;
	pair->a.attr.timeout = 1;
	raise_both(pair, IBV_QPS_RTS);
	send_bytes(pair, 8);
	assert_null(
		expect_said(&pair->b, INCIDENT_NO_QP, "QP 0x004321 was not taken: no such QP")->qp);
	assert_true(pair->b.host->link.drop_unknown_qp > 1);
	assert_int_equal(pair->b.host->incidents, 1);
	expect_said(&pair->a, INCIDENT_OTHER, "to QP 0x004321 at 192.0.2.2 failed: no answer");
}

static void answers_from_another_gid_are_told(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	pair->a.qp->attr.ah_attr.grh.dgid.raw[15] = 9;
	run(pair, request(&pair->a, IBV_WR_RDMA_WRITE, 8));
	expect_said(&pair->a, INCIDENT_OTHER, "packets from another GID");
	connect_qps(pair, IBV_QPT_RC)->b.qp->attr.ah_attr.grh.dgid.raw[15] = 9;
	send_bytes(pair, 8);
	expect_said(&pair->b, INCIDENT_WRONG_PEER, "GID 192.0.2.1, expected 192.0.2.9");
}

static void wrong_qkey_gives_both(void **state)
{
	struct pair *pair = *state;

	pair->b.attr.qkey = 5;
	send_bytes(connect_qps(pair, IBV_QPT_UD), 8);
	expect_said(&pair->b, INCIDENT_WRONG_QKEY, "Q_Key %#x, expected 0x5", TEST_QKEY);
}

static void psns_and_depths_are_published(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.sq_psn = 100;
	connect_qps(pair, IBV_QPT_RC);

	const struct xroce_qp_stats *a = pair->a.qp->stats, *b = pair->b.qp->stats;

	for (int i = 0; i < 3; i++)
		post_receive(&pair->b, 2 * MTU);
	post(&pair->a, IBV_WR_SEND, 2 * MTU);
	assert_true(a->sq_used == 1 && a->sq_size == DEPTH && b->rq_used == 3 &&
		    b->rq_size == DEPTH);
	run_until_idle(pair);
	assert_true(a->sq_used == 0 && b->rq_used == 2);
	assert_int_equal(a->send_psn & ROCE_PSN_MASK, 102);
	assert_int_equal(b->expected_psn & ROCE_PSN_MASK, 102);
	move_to(&pair->b, IBV_QPS_ERR);
	assert_int_equal(b->rq_used, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(bad_rkey_gives_the_key_the_range_and_the_bounds),
		pair_test(bad_lkey_names_the_sge_at_fault),
		pair_test(memory_that_is_gone_is_not_the_keys_fault),
		pair_test(short_receive_gives_both_lengths),
		pair_test(missing_receive_is_told_once_until_a_reset),
		pair_test(wrong_psn_is_told_at_both_ends),
		pair_test(plain_loss_is_no_incident),
		pair_test(only_reset_and_init_are_not_ready),
		pair_test(packets_for_no_qp_are_told_once_a_second),
		pair_test(answers_from_another_gid_are_told),
		pair_test(wrong_qkey_gives_both),
		pair_test(psns_and_depths_are_published),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a program sees of the rules that fail a device or a work request. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

void fault(const char *format, ...)
{
	char words[128], command[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(words, sizeof(words), format, arguments);
	va_end(arguments);
	snprintf(command, sizeof(command), "xroce fault --device xroce0 %s >/dev/null", words);
	assert_ok(system(command)); /* NOLINT(cert-env33-c) */
}

/* One that gives up within a second. */
static void connect_impatient_pair(void)
{
	create_pair(IBV_QPT_RC);

	struct ibv_qp_attr attr = path_to(&the.b);

	attr.timeout = 12;
	attr.retry_cnt = 2;
	connect_pair_with(attr);
}

static enum ibv_port_state port_state(void)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(the.context, 1, &port));
	return port.state;
}

TEST(a_rule_takes_the_port_down_until_it_is_cleared)
{
	connect_impatient_pair();
	expect_traffic();
	fault("port-down");
	assert_int_equal(expect_event(IBV_EVENT_PORT_ERR).element.port_num, 1);
	assert_int_equal(port_state(), IBV_PORT_DOWN);
	run(request(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(state_of(the.b.qp), IBV_QPS_RTS);

	fault("clear");
	expect_event(IBV_EVENT_PORT_ACTIVE);
	assert_int_equal(port_state(), IBV_PORT_ACTIVE);
	reset_pair();
	expect_traffic();
}

TEST(a_rule_flaps_the_port_after_a_count_and_a_patient_qp_goes_on)
{
	connect_pair(IBV_QPT_RC);
	fault("port-down --skip 3 --opcode write --for 50ms");
	for (int i = 0; i < 3; i++)
		run(request(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
	assert_false(becomes_readable(the.context->async_fd, 20));
	run(request(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
	expect_event(IBV_EVENT_PORT_ERR);
	expect_event(IBV_EVENT_PORT_ACTIVE);
	fault("clear");
	assert_false(becomes_readable(the.context->async_fd, 20));
}

static int index_of_own_gid(void)
{
	union ibv_gid gid;
	int index = 1;

	while (!ibv_query_gid(the.context, 1, index, &gid) &&
	       memcmp(&gid, &the.gid, sizeof(gid)) != 0)
		index++;
	return index;
}

TEST(a_rule_moves_a_gid_and_only_the_new_index_works)
{
	connect_impatient_pair();
	fault("gid-change");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_event(IBV_EVENT_GID_CHANGE);
	assert_in_range(index_of_own_gid(), 2, 8);
	run(request(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
	expect_untouched(the.b.buffer, 8);

	create_pair(IBV_QPT_RC);
	assert_int_equal(connect_qp(the.a.qp, path_to(&the.b)), EINVAL);
	create_pair(IBV_QPT_RC);
	assert_ok(connect_qp(the.a.qp,
			     connection_to(&the.gid, the.b.qp->qp_num, index_of_own_gid())));
	assert_ok(connect_qp(the.b.qp,
			     connection_to(&the.gid, the.a.qp->qp_num, index_of_own_gid())));
	expect_traffic();

	fault("clear");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_event(IBV_EVENT_GID_CHANGE);
	assert_int_equal(index_of_own_gid(), GID_INDEX);
}

TEST(a_rule_gives_one_qp_a_fatal_error_once)
{
	connect_pair(IBV_QPT_RC);
	post_receive(&the.b, 8);
	fault("qp-fatal --qp %u", the.b.qp->qp_num);
	assert_ptr_equal(expect_event(IBV_EVENT_QP_FATAL).element.qp, the.b.qp);
	expect_completion(&the.b, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(state_of(the.b.qp), IBV_QPS_ERR);
	assert_int_equal(state_of(the.a.qp), IBV_QPS_RTS);

	reset_pair();
	fault("drop --opcode cnp");
	expect_traffic();
	fault("clear");
	assert_false(becomes_readable(the.context->async_fd, 20));
}

TEST(a_rule_gives_a_cq_a_fatal_error_and_its_qps_follow)
{
	struct ibv_wc wc;

	connect_pair(IBV_QPT_RC);
	fault("cq-fatal --qp %u", the.a.qp->qp_num);
	assert_ptr_equal(expect_event(IBV_EVENT_CQ_ERR).element.cq, the.a.cq);
	assert_ptr_equal(expect_event(IBV_EVENT_QP_FATAL).element.qp, the.a.qp);
	assert_true(ibv_poll_cq(the.a.cq, 1, &wc) < 0);
	assert_int_equal(state_of(the.a.qp), IBV_QPS_ERR);
	assert_int_equal(state_of(the.b.qp), IBV_QPS_RTS);
	fault("clear");
}

static bool is_listed(void)
{
	struct ibv_device **list = made(ibv_get_device_list(NULL));
	bool found = *list && !strcmp((*list)->name, "xroce0");

	ibv_free_device_list(list);
	assert_int_equal(!access("/sys/class/infiniband/xroce0", F_OK), found);
	return found;
}

TEST(a_rule_removes_the_device_and_it_returns_only_for_a_new_context)
{
	struct ibv_qp_init_attr init = qp_settings(&the.a, IBV_QPT_RC);

	connect_pair(IBV_QPT_RC);
	post_receive(&the.b, 8);
	fault("remove");
	expect_event(IBV_EVENT_PORT_ERR);
	expect_event(IBV_EVENT_DEVICE_FATAL);
	expect_completion(&the.b, IBV_WC_WR_FLUSH_ERR);
	assert_false(is_listed());
	assert_refused(ibv_open_device(the.context->device), ENODEV);

	fault("clear");
	assert_true(is_listed());
	assert_refused(ibv_create_qp(the.pd, &init), ENODEV);
	assert_ok(close_fixture(NULL));
	open_fixture(NULL);
	connect_pair(IBV_QPT_RC);
	expect_traffic();
}

TEST(a_rule_completes_a_chosen_request_with_its_status_and_flushes_the_rest)
{
	connect_pair(IBV_QPT_RC);
	fault("complete IBV_WC_REM_ACCESS_ERR --opcode write --skip 1 --first 1");
	run(request(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
	run(request(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
	run(request(IBV_WR_RDMA_WRITE, HALF), IBV_WC_REM_ACCESS_ERR);
	expect_untouched(the.b.buffer + 8, HALF - 8);
	run(request(IBV_WR_RDMA_READ, 8), IBV_WC_WR_FLUSH_ERR);
	reset_pair();
	run(request(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
	fault("clear");
}

TEST(a_rule_completes_a_receive_with_its_status_and_the_sender_hears)
{
	connect_pair(IBV_QPT_RC);
	fault("complete loc_prot_err --direction rx");
	post_receive(&the.b, HALF);
	run(request(IBV_WR_SEND, 5000), IBV_WC_REM_OP_ERR);
	expect_completion(&the.b, IBV_WC_LOC_PROT_ERR);
	fault("clear");
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a forked child can do with its parent's objects. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

static void in_a_child(void (*body)(void))
{
	int status;
	pid_t child = fork();

	if (!child) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		body();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static struct ibv_srq_init_attr small_srq = { .attr = { 1, 1, 0 } };
static struct ibv_srq *srq;
static struct ibv_cq_ex *extended_cq;

static void try_to_post(void)
{
	struct ibv_recv_wr receive = { 0 }, *bad = NULL;

	assert_int_equal(ibv_post_recv(the.b.qp, &receive, &bad), EIO);
	assert_ptr_equal(bad, &receive);
	bad = NULL;
	assert_int_equal(ibv_post_srq_recv(srq, &receive, &bad), EIO);
	assert_ptr_equal(bad, &receive);
	assert_int_equal(post(request(IBV_WR_SEND, 1)), EIO);
}

static void try_to_poll(void)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(the.a.cq, 1, &wc), -EIO);
	assert_int_equal(ibv_start_poll(extended_cq, &(struct ibv_poll_cq_attr){ 0 }), EIO);
	assert_int_equal(ibv_req_notify_cq(the.a.cq, 0), EIO);
}

static void try_to_change(void)
{
	assert_int_equal(set_state(the.a.qp, IBV_QPS_ERR), EIO);
	assert_int_equal(ibv_modify_srq(srq, &small_srq.attr, IBV_SRQ_LIMIT), EIO);
	assert_int_equal(ibv_resize_cq(the.a.cq, 4 * DEPTH), EIO);
	assert_int_equal(ibv_rereg_mr(the.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				      IBV_ACCESS_LOCAL_WRITE),
			 IBV_REREG_MR_ERR_INPUT);
	assert_int_equal(errno, EIO);
	assert_int_equal(state_of(the.a.qp), IBV_QPS_RTS);
}

static void try_to_create(void)
{
	struct ibv_qp_init_attr qp = qp_settings(&the.a, IBV_QPT_RC);
	struct ibv_qp_attr path = path_to(&the.b);

	assert_refused(ibv_create_qp(the.pd, &qp), EIO);
	assert_refused(ibv_create_ah(the.pd, &path.ah_attr), EIO);
}

TEST(a_child_gets_eio_for_every_use_of_what_it_inherited)
{
	srq = made(ibv_create_srq(the.pd, &small_srq));
	extended_cq =
		made(ibv_create_cq_ex(the.context, &(struct ibv_cq_init_attr_ex){ .cqe = 1 }));
	connect_pair(IBV_QPT_RC);
	in_a_child(try_to_post);
	in_a_child(try_to_poll);
	in_a_child(try_to_change);
	in_a_child(try_to_create);
	expect_traffic();
}

static const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };

static void try_to_attach(void)
{
	assert_int_equal(ibv_attach_mcast(the.b.qp, &group, 0), EIO);
	assert_ok(ibv_detach_mcast(the.a.qp, &group, 0));
	assert_ok(ibv_destroy_qp(the.a.qp));
}

TEST(a_child_can_detach_an_inherited_qp_but_not_attach_one)
{
	create_pair(IBV_QPT_UD);
	assert_ok(ibv_attach_mcast(the.a.qp, &group, 0));
	in_a_child(try_to_attach);
}

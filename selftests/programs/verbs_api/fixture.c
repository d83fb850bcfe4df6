/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fixture.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct fixture the;

int open_fixture(void **state)
{
	uint8_t *buffer = made(aligned_alloc(4096, 2 * HALF));

	for (size_t i = 0; i < 2 * HALF; i++)
		buffer[i] = i < HALF ? 1 + i % 251 : 0;
	the = (struct fixture){ .context = open_device(state ? *state : NULL) };
	done(ibv_query_device(the.context, &the.limits));
	done(ibv_query_gid(the.context, 1, GID_INDEX, &the.gid));
	the.pd = made(ibv_alloc_pd(the.context));
	the.mr = made(ibv_reg_mr(the.pd, buffer, 2 * HALF, FULL_ACCESS | IBV_ACCESS_MW_BIND));
	the.channel = made(ibv_create_comp_channel(the.context));
	the.a.cq = made(ibv_create_cq(the.context, 4 * DEPTH, &the.a, the.channel, 0));
	the.b.cq = made(ibv_create_cq(the.context, 4 * DEPTH, &the.b, the.channel, 0));
	the.a.buffer = buffer;
	the.b.buffer = buffer + HALF;
	return 0;
}

void need_second_device(void)
{
	if (getenv("NO_SECOND_DEVICE")) {
		print_message("a second device needs XDP\n");
		skip();
	}
}

/* Closing a device frees whatever a test left in it. */
int close_fixture(void **state)
{
	int error = ibv_close_device(the.context);

	(void)state;
	free(the.a.buffer);
	return error;
}

struct ibv_qp_init_attr qp_settings(const struct side *side, enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){
		.qp_type = type,
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.cap = { DEPTH, DEPTH, 2, 2, 64 },
	};
}

void create_qp(struct side *side, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = qp_settings(side, type);

	side->qp = ibv_create_qp(the.pd, &init);
	assert_non_null(side->qp);
}

void create_pair(enum ibv_qp_type type)
{
	create_qp(&the.a, type);
	create_qp(&the.b, type);
}

struct ibv_qp_attr path_to(const struct side *side)
{
	return connection_to(&the.gid, side->qp->qp_num, GID_INDEX);
}

void connect_pair_with(struct ibv_qp_attr attr)
{
	assert_ok(connect_qp(the.a.qp, attr));
	assert_ok(connect_qp(the.b.qp, path_to(&the.a)));
}

void connect_pair(enum ibv_qp_type type)
{
	create_pair(type);
	connect_pair_with(path_to(&the.b));
}

void reset_pair(void)
{
	assert_ok(set_state(the.a.qp, IBV_QPS_RESET));
	assert_ok(set_state(the.b.qp, IBV_QPS_RESET));
	connect_pair_with(path_to(&the.b));
}

enum ibv_qp_state state_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

int set_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
	return ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE);
}

struct ibv_send_wr request(enum ibv_wr_opcode opcode, uint32_t length)
{
	static struct ibv_sge sge;
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { (uintptr_t)the.b.buffer, the.mr->rkey },
	};

	sge = (struct ibv_sge){ (uintptr_t)the.a.buffer, length, the.mr->lkey };
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic =
			(typeof(wr.wr.atomic)){ (uintptr_t)the.b.buffer, 1, 0, the.mr->rkey };
	return wr;
}

struct ibv_send_wr datagram_to_b(uint32_t length)
{
	struct ibv_send_wr wr = request(IBV_WR_SEND, length);
	struct ibv_ah_attr address = path_to(&the.b).ah_attr;

	wr.wr.ud.ah = made(ibv_create_ah(the.pd, &address));
	wr.wr.ud.remote_qpn = the.b.qp->qp_num;
	wr.wr.ud.remote_qkey = TEST_QKEY;
	return wr;
}

int post(struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad = NULL;
	int error = ibv_post_send(the.a.qp, &wr, &bad);

	if (error && !wr.next)
		assert_ptr_equal(bad, &wr);
	return error;
}

void post_receive(struct side *side, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)side->buffer, length, the.mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	if (side->qp->srq)
		assert_ok(ibv_post_srq_recv(side->qp->srq, &wr, &bad));
	else
		assert_ok(ibv_post_recv(side->qp, &wr, &bad));
}

struct ibv_wc expect_completion(struct side *side, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	assert_true(await_completion(side->cq, &wc));
	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	return wc;
}

void run(struct ibv_send_wr wr, enum ibv_wc_status status)
{
	assert_ok(post(wr));
	expect_completion(&the.a, status);
}

void expect_no_completion(struct side *side)
{
	struct ibv_wc wc;

	for (int i = 0; i < 20; i++) {
		assert_int_equal(ibv_poll_cq(side->cq, 1, &wc), 0);
		usleep(1000);
	}
}

void expect_traffic(void)
{
	memset(the.b.buffer, 0, HALF);
	post_receive(&the.b, HALF);
	run(request(IBV_WR_SEND, 5000), IBV_WC_SUCCESS);
	assert_int_equal(expect_completion(&the.b, IBV_WC_SUCCESS).byte_len, 5000);
	assert_memory_equal(the.a.buffer, the.b.buffer, 5000);
}

void expect_untouched(const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		assert_int_equal(bytes[i], 0);
}

char state_of_task(pid_t id)
{
	char text[128];

	snprintf(text, sizeof(text), "/proc/%d/stat", id);

	FILE *file = made(fopen(text, "re"));

	made(fgets(text, sizeof(text), file));
	fclose(file);
	return strrchr(text, ')')[2];
}

bool becomes_readable(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) == 1;
}

struct ibv_async_event expect_event(enum ibv_event_type type)
{
	struct ibv_async_event event;

	assert_true(becomes_readable(the.context->async_fd, 30000));
	assert_ok(ibv_get_async_event(the.context, &event));
	ibv_ack_async_event(&event);
	assert_string_equal(ibv_event_type_str(event.event_type), ibv_event_type_str(type));
	return event;
}

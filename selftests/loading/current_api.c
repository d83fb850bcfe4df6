/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What rdma-core has added since release 44. It compiles only against the current headers. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "programs/common/cm_ids.h"

#define check(condition) \
	((condition) ? (void)0 : errx(1, "line %d: not so: %s", __LINE__, #condition))
#define fails(call, result, error) check((errno = 0, (call) == (result)) && errno == (error))

enum {
	SIZE = 10000,
	IOVA = 0x123000,
};

static struct ibv_context *context;
static struct ibv_pd *pd;

/* A QP that is connected to itself copies from one key to another. */
static void expect_read(const struct ibv_mr *into, uint64_t address, uint32_t rkey, size_t length)
{
	struct ibv_cq *cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr settings = small_qp(IBV_QPT_RC, cq);
	struct ibv_qp *qp = made(ibv_create_qp(pd, &settings));
	struct ibv_sge sge = { (uintptr_t)into->addr, length, into->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_RDMA_READ,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.rdma = { address, rkey } };
	union ibv_gid gid;
	struct ibv_wc wc;

	done(ibv_query_gid(context, 1, 0, &gid));
	done(connect_qp(qp, connection_to(&gid, qp->qp_num, 0)));
	done(ibv_post_send(qp, &wr, &bad));
	check(await_completion(cq, &wc) && wc.status == IBV_WC_SUCCESS);
	done(ibv_destroy_qp(qp));
	done(ibv_destroy_cq(cq));
}

static void buffers_are_registered_within_their_bounds(void)
{
	static char text[] = "carried by a key with an iova of its own";
	struct ibv_buf *buf;
	char *bytes = made(ibv_alloc_buf(pd, SIZE, &buf));
	struct ibv_mr *into = made(ibv_reg_buf_mr(pd, buf, bytes + 8, SIZE - 8, FULL_ACCESS));
	struct ibv_mr_init_attr attr = { .length = sizeof(text),
					 .access = IBV_ACCESS_REMOTE_READ,
					 .comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_IOVA,
					 .iova = IOVA,
					 .addr = text };

	check((uintptr_t)bytes % getpagesize() == 0);
	expect_read(into, IOVA, made(ibv_reg_mr_ex(pd, &attr))->rkey, sizeof(text));
	check(!strcmp(bytes + 8, text));
	attr.comp_mask = IBV_REG_MR_MASK_ADDR;
	expect_read(into, (uintptr_t)text + 8, made(ibv_reg_mr_ex(pd, &attr))->rkey, 2);
	check(!memcmp(bytes + 8, "by", 2));

	fails(ibv_reg_buf_mr(pd, buf, bytes + 1, SIZE, 0), NULL, EINVAL);
	fails(ibv_reg_buf_mr(pd, buf, bytes - 1, 1, 0), NULL, EINVAL);
	fails(ibv_reg_buf_mr(made(ibv_alloc_pd(context)), buf, bytes, 1, 0), NULL, EINVAL);
	attr.comp_mask |= IBV_REG_MR_MASK_BUF;
	attr.buf = buf;
	fails(ibv_reg_mr_ex(pd, &attr), NULL, EINVAL);
	attr.addr = bytes;
	done(ibv_dereg_mr(made(ibv_reg_mr_ex(pd, &attr))));
	fails(ibv_export_buf_dmabuf_fd(buf), -1, ENODATA);
	done(ibv_dereg_mr(into));
	ibv_free_buf(buf);
	fails(ibv_alloc_buf(pd, SIZE_MAX, &buf), NULL, ENOMEM);
}

static void a_registration_needs_one_source_that_exists(void)
{
	static const struct {
		uint64_t mask;
		int error;
	} cases[] = {
		{ 0, EINVAL },
		{ IBV_REG_MR_MASK_BUF, EINVAL },
		{ IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_FD, EINVAL },
		{ IBV_REG_MR_MASK_FD | IBV_REG_MR_MASK_FD_OFFSET, EOPNOTSUPP },
		{ IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_DMAH, EOPNOTSUPP },
		{ IBV_REG_MR_MASK_ADDR | UINT64_C(1) << 40, EOPNOTSUPP },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		fails(ibv_reg_mr_ex(pd, &(struct ibv_mr_init_attr){ .comp_mask = cases[i].mask }),
		      NULL, cases[i].error);
}

static struct ibv_qp_ex *flushing_qp(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr_ex settings = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_FLUSH,
	};
	struct ibv_qp *qps[] = { made(ibv_create_qp_ex(context, &settings)),
				 made(ibv_create_qp_ex(context, &settings)) };
	union ibv_gid gid;

	done(ibv_query_gid(context, 1, 0, &gid));
	for (int i = 0; i < 2; i++) {
		struct ibv_qp_attr attr = connection_to(&gid, qps[!i]->qp_num, 0);

		attr.qp_access_flags = IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT;
		done(connect_qp(qps[i], attr));
	}
	return ibv_qp_to_qp_ex(qps[0]);
}

static void a_flush_gives_visibility_and_no_persistence(void)
{
	static const struct {
		size_t length;
		uint8_t type, level;
		enum ibv_wc_status status;
	} cases[] = {
		{ SIZE, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE, IBV_WC_SUCCESS },
		{ SIZE + 1, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR },
		{ SIZE + 1, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR, IBV_WC_SUCCESS },
		{ SIZE, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR },
	};
	static char bytes[SIZE];
	struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, SIZE, IBV_ACCESS_FLUSH_GLOBAL));
	struct ibv_cq *cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_device_attr_ex device;
	struct ibv_wc wc;

	done(ibv_query_device_ex(context, NULL, &device));
	/* Only Linux's ib_user_verbs.h names these bits: global visibility, and persistence. */
	check((device.device_cap_flags_ex >> 38 & 3) == 1);
	fails(ibv_reg_mr(pd, bytes, SIZE, IBV_ACCESS_FLUSH_PERSISTENT), NULL, EOPNOTSUPP);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct ibv_qp_ex *qp = flushing_qp(cq);

		ibv_wr_start(qp);
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_flush(qp, mr->rkey, (uintptr_t)bytes, cases[i].length, cases[i].type,
			     cases[i].level);
		done(ibv_wr_complete(qp));
		check(await_completion(cq, &wc) && wc.status == cases[i].status);
		check(wc.status || wc.opcode == IBV_WC_FLUSH);
	}
}

static void a_parent_domain_may_allow_unprotected_memory(void)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd, .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC
	};

	done(ibv_dealloc_pd(made(ibv_alloc_parent_domain(context, &attr))));
}

static void the_port_has_the_speed_of_a_veth(void)
{
	uint64_t speed;

	done(ibv_query_port_speed(context, 1, &speed));
	check(speed == 100);
	check(ibv_query_port_speed(context, 257, &speed) == EINVAL);
}

static void what_needs_an_adapter_is_refused(void)
{
	struct ibv_dm *dm = made(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 8 }));
	struct ibv_comp_cntr_caps caps;

	fails(ibv_alloc_dmah(context, &(struct ibv_dmah_init_attr){ 0 }), NULL, EOPNOTSUPP);
	fails(ibv_dm_export_dmabuf_fd(dm), -1, EOPNOTSUPP);
	check(ibv_query_comp_cntr_caps(context, &caps) == EOPNOTSUPP);
	fails(ibv_create_comp_cntr(context, &(struct ibv_comp_cntr_init_attr){ 0 }), NULL,
	      EOPNOTSUPP);
}

static void expect_resolved(struct rdma_cm_id *id)
{
	struct rdma_addrinfo *info;

	fails(rdma_resolve_addrinfo(id, "192.0.2.9", "1", NULL), -1, EBUSY);
	done(rdma_query_addrinfo(id, &info));
	check(!memcmp(info->ai_dst_addr, address_of("192.0.2.2", 7471), info->ai_dst_len));
	check(info->ai_dst_len == sizeof(struct sockaddr_in));
	rdma_freeaddrinfo(info);
	fails(rdma_query_addrinfo(id, &info), -1, ENOENT);
}

static void names_resolve_through_events(void)
{
	struct rdma_addrinfo *info, hints = { .ai_flags = RAI_DNS | RAI_NUMERICHOST };
	struct rdma_event_channel *channel = made(rdma_create_event_channel());
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);
	struct rdma_cm_id *synchronous = new_id(NULL, RDMA_PS_TCP);

	done(rdma_resolve_addrinfo(id, "no number", "7471", &hints));

	struct rdma_cm_event *event = next_event(channel);

	check(event->event == RDMA_CM_EVENT_ADDRINFO_ERROR && event->status == -ENOENT);
	done(rdma_ack_cm_event(event));
	fails(rdma_query_addrinfo(id, &info), -1, ENOENT);
	done(rdma_resolve_addrinfo(id, "192.0.2.2", "7471", &hints));
	check(pass_event(channel, RDMA_CM_EVENT_ADDRINFO_RESOLVED) == id);
	expect_resolved(id);

	fails(rdma_resolve_addrinfo(synchronous, "no number", "7471", &hints), -1, ENOENT);
	done(rdma_resolve_addrinfo(synchronous, "192.0.2.2", "7471", NULL));
	expect_resolved(synchronous);

	hints.ai_flags = RAI_SA;
	fails(rdma_resolve_addrinfo(id, NULL, "7471", &hints), -1, EOPNOTSUPP);
	fails(rdma_getaddrinfo(NULL, "7471", &hints, &info), -1, EOPNOTSUPP);
	fails(rdma_resolve_addrinfo(id, NULL, NULL, NULL), -1, EINVAL);
	check(poll(&(struct pollfd){ channel->fd, POLLIN, 0 }, 1, 0) == 0);
}

static void a_program_gets_its_own_event(void)
{
	struct rdma_event_channel *channel = made(rdma_create_event_channel());
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	fails(rdma_write_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0), -1, EINVAL);
	done(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -7, UINT64_MAX - 1));

	struct rdma_cm_event *event = next_event(channel);

	check(event->event == RDMA_CM_EVENT_USER && event->id == id);
	check(event->status == -7 && event->param.arg == UINT64_MAX - 1);
	done(rdma_ack_cm_event(event));
	/* One that nobody reads goes with the id. */
	done(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0));
	done(rdma_destroy_id(id));
}

int main(void)
{
	context = open_device(NULL);
	pd = made(ibv_alloc_pd(context));
	buffers_are_registered_within_their_bounds();
	a_registration_needs_one_source_that_exists();
	a_flush_gives_visibility_and_no_persistence();
	a_parent_domain_may_allow_unprotected_memory();
	the_port_has_the_speed_of_a_veth();
	what_needs_an_adapter_is_refused();
	names_resolve_through_events();
	a_program_gets_its_own_event();
	return ibv_close_device(context);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Queries, and the making and destroying of objects. */
#include <fcntl.h>
#include <rdma/rsocket.h>
#include <sys/mman.h>

#include "fixture.h"

TEST(queries_refuse_what_does_not_exist)
{
	struct ibv_gid_entry entries[8];
	struct ibv_port_attr port;
	union ibv_gid gid;
	__be16 pkey;

	assert_int_equal(ibv_query_port(the.context, 0, &port), EINVAL);
	assert_int_equal(ibv_query_port(the.context, 2, &port), EINVAL);
	assert_ok(ibv_query_port(the.context, 1, &port));
	assert_int_equal(ibv_query_gid(the.context, 1, port.gid_tbl_len, &gid), -1);
	assert_int_equal(ibv_query_gid(the.context, 1, -1, &gid), -1);
	assert_int_equal(ibv_query_gid_ex(the.context, 1, port.gid_tbl_len - 1, entries, 0),
			 ENODATA);
	assert_int_equal(ibv_query_gid_ex(the.context, 1, port.gid_tbl_len, entries, 0), EINVAL);
	assert_int_equal(ibv_query_gid_table(the.context, entries, 2, 0), -EINVAL);
	assert_int_equal(ibv_query_pkey(the.context, 1, port.pkey_tbl_len, &pkey), -1);

	assert_ok(ibv_query_pkey(the.context, 1, 0, &pkey));
	assert_int_equal(pkey, 0xffff);
	assert_int_equal(ibv_query_gid_table(the.context, entries, 8, 0), 3);
	assert_memory_equal(&entries[GID_INDEX].gid, &the.gid, sizeof(gid));
	assert_int_equal(entries[GID_INDEX].gid_type, IBV_GID_TYPE_ROCE_V2);
}

TEST(the_device_advertises_what_middleware_needs)
{
	assert_int_not_equal(the.limits.vendor_id, 0);
	assert_int_equal(the.limits.atomic_cap, IBV_ATOMIC_HCA);
	assert_false(the.limits.device_cap_flags & IBV_DEVICE_UD_IP_CSUM);
	assert_true(the.limits.max_sge >= 32 && the.limits.max_qp_rd_atom >= 128);
	assert_true(the.limits.max_qp >= 16384);
	assert_true(the.limits.max_mr >= 1 << 20 && the.limits.max_cqe >= 1 << 20);
}

TEST(objects_in_use_are_busy)
{
	struct ibv_srq_init_attr queue = { .attr = { 4, 1, 0 } };
	struct ibv_qp_init_attr init = qp_settings(&the.b, IBV_QPT_RC);
	struct ibv_srq *srq = init.srq = made(ibv_create_srq(the.pd, &queue));

	the.b.qp = made(ibv_create_qp(the.pd, &init));
	assert_int_equal(ibv_destroy_srq(srq), EBUSY);
	assert_int_equal(ibv_destroy_cq(the.b.cq), EBUSY);
	assert_int_equal(ibv_destroy_comp_channel(the.channel), EBUSY);
	assert_ok(ibv_dereg_mr(the.mr));
	assert_int_equal(ibv_dealloc_pd(the.pd), EBUSY);
	assert_ok(ibv_destroy_qp(the.b.qp));
	assert_int_equal(ibv_dealloc_pd(the.pd), EBUSY);

	assert_ok(ibv_destroy_srq(srq));
	assert_ok(ibv_destroy_cq(the.a.cq));
	assert_ok(ibv_destroy_cq(the.b.cq));
	assert_ok(ibv_destroy_comp_channel(the.channel));
	assert_ok(ibv_dealloc_pd(the.pd));
}

TEST(a_region_window_or_address_keeps_its_domain_busy)
{
	struct ibv_ah_attr address = connection_to(&the.gid, 0, GID_INDEX).ah_attr;
	struct ibv_ah *ah;
	struct ibv_mw *mw;

	assert_int_equal(ibv_dealloc_pd(the.pd), EBUSY);
	assert_ok(ibv_dereg_mr(the.mr));
	ah = made(ibv_create_ah(the.pd, &address));
	assert_int_equal(ibv_dealloc_pd(the.pd), EBUSY);
	assert_ok(ibv_destroy_ah(ah));
	mw = made(ibv_alloc_mw(the.pd, IBV_MW_TYPE_1));
	assert_int_equal(ibv_dealloc_pd(the.pd), EBUSY);
	assert_ok(ibv_dealloc_mw(mw));
	assert_ok(ibv_dealloc_pd(the.pd));
}

TEST(device_memory_and_xrc_domains_in_use_are_busy)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };
	struct ibv_qp_init_attr_ex target = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = made(ibv_open_xrcd(the.context, &domain)),
	};
	struct ibv_qp *qp = made(ibv_create_qp_ex(the.context, &target));
	struct ibv_dm *dm =
		made(ibv_alloc_dm(the.context, &(struct ibv_alloc_dm_attr){ 64, 0, 0 }));
	struct ibv_mr *mr = made(ibv_reg_dm_mr(the.pd, dm, 0, 64, IBV_ACCESS_ZERO_BASED));

	assert_int_equal(ibv_close_xrcd(target.xrcd), EBUSY);
	assert_ok(ibv_destroy_qp(qp));
	assert_ok(ibv_close_xrcd(target.xrcd));
	assert_int_equal(ibv_memcpy_to_dm(dm, 60, the.a.buffer, 8), EFAULT);
	assert_int_equal(ibv_memcpy_to_dm(dm, 1, the.a.buffer, 4), EINVAL);
	assert_int_equal(ibv_free_dm(dm), EBUSY);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(ibv_free_dm(dm));
}

TEST(registration_checks_the_range_and_its_rights)
{
	uint8_t *pages =
		mmap(NULL, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ok(mprotect(pages + 4096, 4096, PROT_READ));
	assert_ok(mprotect(pages + 2 * 4096, 4096, PROT_NONE));
	assert_ok(munmap(pages + 3 * 4096, 4096));
	assert_refused(ibv_reg_mr(the.pd, pages + 3 * 4096, 1, 0), EFAULT);
	assert_refused(ibv_reg_mr(the.pd, pages, 2 * 4096 + 1, 0), EFAULT);
	assert_refused(ibv_reg_mr(the.pd, pages, 4097, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	assert_refused(ibv_reg_mr(the.pd, pages, 1, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_refused(ibv_reg_mr(the.pd, pages, 1, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	assert_null(ibv_reg_mr(the.pd, pages, SIZE_MAX, 0));
	assert_non_null(ibv_reg_mr(the.pd, pages, 2 * 4096, IBV_ACCESS_REMOTE_READ));
	assert_non_null(ibv_reg_mr(the.pd, pages, 4096, FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING));
}

TEST(remote_keys_are_hard_to_guess)
{
	unsigned int flips[32] = { 0 };
	uint32_t last = 0;

	for (int i = 0; i < 1000; i++) {
		uint32_t key = made(ibv_reg_mr(the.pd, the.a.buffer, 1, FULL_ACCESS))->rkey;

		for (size_t bit = 0; bit < ARRAY_SIZE(flips); bit++)
			flips[bit] += (key ^ last) >> bit & 1;
		last = key;
	}
	for (size_t bit = 0; bit < ARRAY_SIZE(flips); bit++)
		assert_in_range(flips[bit], 350, 650);
}

TEST(an_address_needs_a_grh_a_gid_and_an_sl_below_8)
{
	const struct ibv_ah_attr good = connection_to(&the.gid, 0, GID_INDEX).ah_attr;
	struct ibv_ah_attr bad[] = { good, good, good, good, good };

	bad[0].is_global = 0;
	bad[1].grh.sgid_index = 100;
	bad[2].sl = 8;
	bad[3].port_num = 2;
	/* An IPv6 source for an IPv4 peer. */
	bad[4].grh.sgid_index = 2;
	create_pair(IBV_QPT_RC);
	assert_ok(step_qp(the.a.qp, path_to(&the.b), IBV_QPS_INIT));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct ibv_qp_attr attr = path_to(&the.b);

		attr.ah_attr = bad[i];
		assert_refused(ibv_create_ah(the.pd, &bad[i]), EINVAL);
		assert_int_equal(step_qp(the.a.qp, attr, IBV_QPS_RTR), EINVAL);
	}
}

TEST(what_is_unsupported_says_so)
{
	struct ibv_qp_init_attr raw = qp_settings(&the.a, IBV_QPT_RAW_PACKET);

	create_qp(&the.a, IBV_QPT_UD);
	assert_refused(ibv_create_qp(the.pd, &raw), EOPNOTSUPP);
	assert_refused(ibv_reg_dmabuf_mr(the.pd, 0, 4096, 0, 0, 0), EOPNOTSUPP);
	assert_refused(ibv_import_pd(the.context, 1), EOPNOTSUPP);
	assert_refused(ibv_create_flow(the.a.qp, &(struct ibv_flow_attr){ 0 }), EOPNOTSUPP);
	assert_int_equal(rsocket(AF_INET, SOCK_STREAM, 0), -1);
}

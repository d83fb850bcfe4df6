/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Defined only so that they do not fall through to libibverbs, which would crash on our objects. */
#include <infiniband/verbs.h>

#include "runtime/log.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static const char no_import[] = "objects live in their process, and cannot be imported";
static const char no_ece[] = "there are no enhanced connection establishment options";

struct ibv_context *ibv_import_device(int cmd_fd)
{
	VERB();
	return refuse_null(EOPNOTSUPP, no_import);
}

struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
	VERB();
	return refuse_null(EOPNOTSUPP, no_import);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
	VERB();
	return refuse_null(EOPNOTSUPP, no_import);
}

struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
	VERB();
	return refuse_null(EOPNOTSUPP, no_import);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
	VERB();
	log_refusal(EOPNOTSUPP, no_import);
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
	VERB();
	log_refusal(EOPNOTSUPP, no_import);
}

void ibv_unimport_dm(struct ibv_dm *dm)
{
	VERB();
	log_refusal(EOPNOTSUPP, no_import);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access)
{
	VERB();
	return refuse_null(EOPNOTSUPP, "a dma-buf cannot be registered");
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	VERB();
	return refuse(EOPNOTSUPP, no_ece);
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	VERB();
	return refuse(EOPNOTSUPP, no_ece);
}
/* NOLINTEND(misc-unused-parameters) */

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Functions that no rdma-core has yet, named as it names its own. */
#pragma once

#include <rdma/rdma_cma.h>

struct ibv_gadget *ibv_create_gadget(struct ibv_context *context);
int ibv_query_gadgets(struct ibv_context *context);
int ibv_export_gadgets_fd(struct ibv_context *context);
const char *ibv_gadget_type_str(int type);
int rdma_attach_gadget(struct rdma_cm_id *id);

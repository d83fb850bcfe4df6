/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Comes first in each file of verbs/ and rdmacm/, so that a function which rdma-core declares is
 * exported by being defined. exports.map gives it its version.
 */
#pragma once

#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>

/* libibverbs keeps this for its own tools, under a version that changes with the release. */
enum ibv_gid_type_sysfs;
int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
		       enum ibv_gid_type_sysfs *type);
#pragma GCC visibility pop

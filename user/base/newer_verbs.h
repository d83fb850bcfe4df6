/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The names that rdma-core 35 lacks. As macros, they suit later headers too. */
#pragma once

#include <infiniband/verbs.h>

#define IBV_WR_ATOMIC_WRITE 15
#define IBV_WC_ATOMIC_WRITE 9
#define IBV_QP_EX_WITH_ATOMIC_WRITE (1 << 12)

#define IBV_WR_FLUSH 14
#define IBV_WC_FLUSH 8
#define IBV_QP_EX_WITH_FLUSH (1 << 11)
#define IBV_ACCESS_FLUSH_GLOBAL (1 << 8)
#define IBV_ACCESS_FLUSH_PERSISTENT (1 << 9)
#define IBV_ODP_SUPPORT_FLUSH (1 << 6)
#define IBV_FLUSH_GLOBAL 1
#define IBV_FLUSH_PERSISTENT 2
#define IBV_FLUSH_RANGE 0
#define IBV_FLUSH_MR 1
#define DEVICE_FLUSH_GLOBAL (1ULL << 38) /* in device_cap_flags_ex */

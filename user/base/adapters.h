/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The adapters that --like can imitate. docs/internals/adapters.md gives the sources. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define XROCE_LIKE_VARIABLE "XROCE_LIKE"

/* X(identifier, how a sentence names it) */
#define ADAPTER_FEATURES(X)                           \
	X(UC, "UC QPs")                               \
	X(XRC, "XRC")                                 \
	X(SRQ, "shared receive queues")               \
	X(SRQ_RESIZE, "way to resize an SRQ")         \
	X(MULTICAST, "multicast")                     \
	X(WINDOWS, "memory windows")                  \
	X(ON_DEMAND, "on-demand paging")              \
	X(REREG, "ibv_rereg_mr")                      \
	X(DEVICE_MEMORY, "device memory")             \
	X(PARENT_DOMAINS, "parent or thread domains") \
	X(EXTENDED_QP, "ibv_wr_* interface")          \
	X(EXTENDED_CQ, "ibv_create_cq_ex")            \
	X(TIMESTAMPS, "completion timestamps")        \
	X(ATOMICS, "atomic operations")               \
	X(ATOMIC_WRITE, "ATOMIC WRITE")               \
	X(FLUSH, "FLUSH")

#define FEATURE_NUMBER(identifier, name) FEATURE_##identifier,

enum feature {
	ADAPTER_FEATURES(FEATURE_NUMBER)
};

/* Where an adapter allows more than xroce can give, its row has xroce's limit. */
struct adapter {
	const char *name, *title;

	uint32_t max_qp, max_cq, max_srq, max_ah;
	uint32_t max_wr, max_sge, max_inline, max_srq_wr, max_srq_sge, max_cqe;
	/* For a connected QP without send_ops_flags, whose slots must fit any request; or 0. */
	uint32_t max_plain_send_wr, max_plain_inline;
	uint32_t max_rd_atomic, max_mcast_qps, max_device_memory, max_message, max_gids;
	uint64_t max_mr_size;

	uint32_t lacked_features; /* a bit for each enum feature */
	uint32_t lacked_opcodes; /* a bit for each enum ibv_wr_opcode */
	int qp_type_error, mr_size_error; /* errno values, in which drivers differ */
	bool lowers_rd_atomic; /* to its limit, where others refuse */
	bool pairs_gids; /* each address has a RoCE v1 entry, and then a v2 one */

	/* Arming a CQ raises an event for completions that it already holds. */
	bool arming_reports_earlier;
	/* It honours IBV_ACCESS_RELAXED_ORDERING, so a WRITE's last byte may land first. */
	bool relaxes_order;
	bool reads_ah_late; /* an address handle must live until its send completes */
};

extern const struct adapter xroce_adapter;
/* What --like takes. The last has no name. */
extern const struct adapter adapters[];

/* Ignores case and surrounding space. NULL if there is none. */
const struct adapter *adapter_find(const char *name);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The engine simulator. A seed makes an episode: a link with its faults, and some connections.
 * sim_episode.c runs it, sim_requests.c plays the programs, and sim_checks.c holds the engines to
 * what those programs asked for.
 */
#pragma once

#include "go_back_n.h"
#include "seeded.h"

enum {
	SIM_MOST_DEPTH = GO_BACK_N_DEPTH,
	SIM_MOST_CONNECTIONS = 12,
	SIM_LONGEST_MESSAGE = 1 << 18,
	SIM_PATTERNS = 1 << 16,
	SIM_GUARD = 32,
	SIM_POISON = 0xa5
};

/* Slots for messages. Whatever holds no message holds poison, the guards around the region too. */
struct arena {
	uint8_t *start;
	size_t size;
	struct region *region;
};

struct buffer {
	struct ibv_sge sges[TEST_SGES];
	int count;
};

struct request {
	enum ibv_wr_opcode opcode;
	uint32_t length;
	bool signalled;
	enum ibv_wc_status status;
	bool on_word; /* acts on the flow's word, and not on a slot */
	uint64_t word_before;
	struct buffer local;
	uint8_t *remote;
	uint32_t invalidated_rkey;
};

/* Either a QP of the engine or a peer that only goes back. */
struct party {
	struct host *host;
	struct qp *qp;
	struct go_back_n *plain;
	struct cq *send_cq, *recv_cq;
	struct srq *srq;
};

/* One direction of a connection. Requests and receives are numbered from 0. */
struct flow {
	struct sim *sim;
	enum ibv_qp_type type;
	struct party *sender, *receiver;
	struct flow *reverse;
	uint32_t salt, depth, longest;
	uint32_t opcodes; /* a bit for each that it uses */
	struct arena source, target, inbox;
	uint64_t send_at, receive_at;

	struct request requests[SIM_MOST_DEPTH];
	uint32_t total, posted, completed;
	bool ends_badly;

	struct buffer receives[SIM_MOST_DEPTH];
	uint32_t receives_posted, receives_done;
	uint32_t delivered; /* no request before this one may still reach a receive */

	/* Each change of it depends on all before, so it shows their order and their number. */
	uint64_t *word, word_value;
	struct region *word_region;
	bool word_is_read;

	struct window *local_window, *remote_window;
	bool local_window_bound, remote_window_busy;
};

struct connection {
	struct party ends[2];
	struct flow flows[2];
};

/* Each fault strikes one frame in so many, and 0 is never. */
struct faults {
	uint32_t drop, duplicate, reorder, corrupt, mark, no_room, outage;
	uint32_t move; /* of the RC QPs to another engine, by turns of theirs */
	uint64_t latency, longest_delay;
};

struct sim {
	struct fabric fabric;
	uint64_t *random;
	uint32_t mtu;
	struct faults faults;
	uint8_t timeout;
	uint64_t outage_end, last_progress;
	uint32_t connection_count;
	struct connection connections[SIM_MOST_CONNECTIONS];
};

extern uint8_t sim_patterns[SIM_PATTERNS + SIM_LONGEST_MESSAGE];

/* Adds the hosts' counters to totals, and returns the number of packets. Aborts on a failure. */
uint64_t sim_run_episode(uint64_t seed, struct xroce_qp_counters *totals);

void flow_init(struct flow *flow);
/* Posts what is due, and returns when it next wants to. */
uint64_t flow_post(struct flow *flow);
void flow_check_completions(struct flow *flow);
/* When all traffic has died down. */
void flow_check_end(struct flow *flow);

static inline bool flow_is_reliable(const struct flow *flow)
{
	return flow->type != IBV_QPT_UC && flow->type != IBV_QPT_UD;
}

static inline const uint8_t *flow_pattern(const struct flow *flow, uint32_t number)
{
	return sim_patterns + (flow->salt + number * 40503) % SIM_PATTERNS;
}

static inline bool takes_receive(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static inline bool is_write(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

/* It follows from the number, since an unreliable message may arrive long after its request. */
uint32_t flow_message_length(const struct flow *flow, uint32_t number);
bool is_poison(const uint8_t *bytes, size_t size);

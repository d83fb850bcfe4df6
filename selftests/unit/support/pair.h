/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fixture for stories about two engines: a QP and some memory at each end, and a wire. */
#pragma once

#include "fabric.h"
#include "unit.h"

#define LATENCY (10 * MICROSECOND)

enum {
	MTU = 1024,
	DEPTH = 256,
	WIDE_WINDOW = 64,
	MEMORY_SIZE = 1 << 20,
	LOG_SIZE = 1 << 14,
	ANY_OPCODE = -1
};

struct end {
	struct host *host;
	struct end *peer;
	struct qp *qp;
	struct xroce_qp_counters *counters;
	struct cq *send_cq, *recv_cq;
	/* A test may change these two before it connects. */
	struct srq *srq;
	struct ibv_qp_attr attr;
	/* Random bytes at first, and a copy of them. */
	uint8_t *memory, *original;
	struct region *region;
	struct ibv_sge sge;
};

enum fate {
	DROPPED,
	DUPLICATED,
	DELAYED,
	MARKED
};

struct rule {
	enum fate fate;
	int opcode;
	uint32_t skip, count;
};

struct sent_packet {
	struct headers headers;
	uint64_t time;
};

struct pair {
	struct fabric fabric;
	struct end a, b;
	struct rule rules[4];
	uint32_t rule_count;
	struct sent_packet log[LOG_SIZE]; /* the first of fabric.sent */
};

int pair_setup(void **state);
int pair_teardown(void **state);
#define pair_test(story) cmocka_unit_test_setup_teardown(story, pair_setup, pair_teardown)

/* New QPs become the ends', and earlier ones live on. For XRC_SEND, b's is the target. */
struct pair *create_qps(struct pair *pair, enum ibv_qp_type type);
/* The same, and takes both to RTS. */
struct pair *connect_qps(struct pair *pair, enum ibv_qp_type type);
/* Gives a new QP the window of one that has been busy: WIDE_WINDOW. */
void widen_window(struct end *end);
/* To a state that needs no attribute. */
void move_to(struct end *end, enum ibv_qp_state state);

void add_rule(struct pair *pair, struct rule rule);
void drop_next(struct pair *pair, int opcode);
/* Everything is lost until rule_count is cleared. */
void cut_link(struct pair *pair);

/* Signalled, between the starts of the two memories. Its SGE is the end's. */
struct ibv_send_wr request(struct end *end, enum ibv_wr_opcode opcode, uint32_t length);
void submit(struct end *end, struct ibv_send_wr wr);
void post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length);
void post_receive(struct end *end, uint32_t length);
/* A packet from this end that its engine did not make. It has the start of the end's memory. */
void forge(struct end *end, struct headers headers, uint32_t length);

void run_for(struct pair *pair, uint64_t duration);
/* Returns the time that it took. */
uint64_t run_until_idle(struct pair *pair);

uint32_t count_sent(const struct pair *pair, int opcode);
const struct sent_packet *nth_sent(const struct pair *pair, int opcode, uint32_t n);

struct ibv_wc expect_completion(struct cq *cq, enum ibv_wc_opcode opcode, uint32_t length);
struct ibv_wc expect_status(struct cq *cq, enum ibv_wc_status status);
#define expect_nothing(cq) assert_int_equal((cq)->count, 0)
/* The end's memory starts with this much of what its peer had, and the rest is as it was. */
void expect_bytes_from_peer(const struct end *end, uint32_t length);
#define expect_untouched(end) expect_bytes_from_peer(end, 0)

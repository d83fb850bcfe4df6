/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The pair's engines as the library runs them: each under a pump, the wrappers and a link, with a
 * simulated progress thread. The test is the program on both hosts.
 */
#pragma once

#include "pair.h"
#include "runtime/pump.h"

/* What a turn of the thread, or a call of the program, takes. */
#define TICK MICROSECOND
/* How long a link without room has its caller wait. */
#define LINK_RETRY (50 * MICROSECOND)

enum {
	BATCH_PACKETS = 16,
	BATCH_BYTES = 32 * MTU,
	WIRE_RING = 4096
};

/* The innermost link. It has room while its host has. */
struct wire_link {
	struct link link;
	struct host *host;
	struct frame incoming[WIRE_RING];
	uint32_t arrived, taken;
	struct {
		struct frame frame;
		struct headers headers;
	} batch[WIRE_RING];
	uint32_t batched;
	bool refused;
	uint64_t retry_at;
	uint32_t flushes; /* that sent something */
	uint32_t refusals;
};

struct sim_lane {
	struct end *end;
	struct wire_link wire;
	struct xroce_delayed_acks delayed_acks;
	struct xroce_fault_counts fault_counts;
	struct xroce_device_info device;
	struct pump pump;
	struct doorbell doorbell;

	bool awake, dead;
	uint64_t alarm_at, rings_at; /* as last set, and NEVER once it has rung */
	uint32_t wakeups, turns, waiters_sleeps;
};

struct lanes {
	struct pair *pair;
	struct sim_lane a, b;
};

/* The ends have RC QPs that are connected. */
int lanes_setup(void **state);
int lanes_teardown(void **state);
#define lanes_test(story) cmocka_unit_test_setup_teardown(story, lanes_setup, lanes_teardown)

/* It matches the opcode, which may be ANY_OPCODE. */
void add_fault(struct sim_lane *lane, int opcode, struct xroce_fault_rule rule);
void clear_faults(struct sim_lane *lane);

/* The program's calls, which take no time. */
void program_submit(struct sim_lane *lane, struct ibv_send_wr wr);
void program_post(struct sim_lane *lane, enum ibv_wr_opcode opcode, uint32_t length);
/* True if the CQ has a completion, which stays there. */
bool program_poll(struct sim_lane *lane, const struct cq *cq);
void program_arm(struct sim_lane *lane);
/* As a waiter: time passes. True if the CQ got a completion before it had to hand over. */
bool program_wait(struct lanes *lanes, struct sim_lane *lane, const struct cq *cq);

/* Time passes while the programs make no call. */
void pass_time(struct lanes *lanes, uint64_t duration);
/* The same until no frame is under way and no alarm is set. */
void pass_time_until_idle(struct lanes *lanes);

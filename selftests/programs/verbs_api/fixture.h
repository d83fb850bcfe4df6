/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two queue pairs of one process, and what the tests do to them. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "../common/queue_pair.h"
#include "base/util.h"

enum {
	GID_INDEX = 1,
	DEPTH = 16,
	HALF = 64 << 10,
};

struct side {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	uint8_t *buffer; /* HALF bytes: a's count up, and b's are zero */
};

/* Made afresh for each test. a and b have their CQs, but no QP yet. */
extern struct fixture {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	union ibv_gid gid;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_comp_channel *channel;
	struct side a, b;
} the;

/* *state, if there is one, names the device. */
int open_fixture(void **state);
int close_fixture(void **state);
/* Skips the test where the kernel is too old for xroce1, which is on XDP. */
void need_second_device(void);

/* Defines a test and adds it to the list. */
void add_test(const char *name, CMUnitTestFunction function);
#define TEST(name)                                                \
	static void name(void **state);                           \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		add_test(#name, name);                            \
	}                                                         \
	static void name(__attribute__((unused)) void **state)

#define assert_ok(call) assert_int_equal(call, 0)
#define assert_refused(call, error)                                   \
	(errno = 0, _assert_true(!(call), #call, __FILE__, __LINE__), \
	 assert_int_equal(errno, error))

struct ibv_qp_init_attr qp_settings(const struct side *side, enum ibv_qp_type type);
void create_qp(struct side *side, enum ibv_qp_type type);
void create_pair(enum ibv_qp_type type);
struct ibv_qp_attr path_to(const struct side *side);
void connect_pair(enum ibv_qp_type type);
/* Of a pair that has its QPs: a gets these attributes, and b the usual ones. */
void connect_pair_with(struct ibv_qp_attr attr);
void reset_pair(void);
enum ibv_qp_state state_of(struct ibv_qp *qp);
int set_state(struct ibv_qp *qp, enum ibv_qp_state state);

/* A signalled request from a's buffer to b's. Its one SGE lasts until the next call. */
struct ibv_send_wr request(enum ibv_wr_opcode opcode, uint32_t length);
struct ibv_send_wr datagram_to_b(uint32_t length);
int post(struct ibv_send_wr wr);
void post_receive(struct side *side, uint32_t length);
struct ibv_wc expect_completion(struct side *side, enum ibv_wc_status status);
/* Posts it on a, and awaits its completion. */
void run(struct ibv_send_wr wr, enum ibv_wc_status status);
void expect_no_completion(struct side *side);
/* A SEND from a arrives at b. */
void expect_traffic(void);
void expect_untouched(const uint8_t *bytes, size_t length);

/* Runs `xroce fault` with these words, for the first device. */
__attribute__((format(printf, 1, 2))) void fault(const char *format, ...);

/* The letter that ps shows for a process or thread. */
char state_of_task(pid_t id);

bool becomes_readable(int fd, int milliseconds);
/* It has been acknowledged. */
struct ibv_async_event expect_event(enum ibv_event_type type);

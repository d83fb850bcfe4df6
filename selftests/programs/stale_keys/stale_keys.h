/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process that sends requests to itself, at memory that it then takes away. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "programs/common/queue_pair.h"

#define PAGE ((size_t)getpagesize())
#define require(condition)     \
	((condition) ? (void)0 \
		     : errx(1, "%s: %s:%d: not true: %s", story, __FILE__, __LINE__, #condition))

enum {
	SENT = 0x5e, /* every byte that a request carries */
	FRESH = 0xf5, /* every byte of what comes in place of lost memory */
	MESSAGE = 1 << 16, /* the longest */
	QUEUE_DEPTH = 16,
	KERNEL_LACKS_IT = 77 /* an exit status */
};

extern const char *story; /* for messages */
extern struct ibv_pd *pd;

struct place {
	uint8_t *bytes;
	uint32_t key;
};

struct connection {
	struct ibv_qp *requester, *responder;
};

void requests_start(void);
struct connection connection_open(void);
void connection_reset(struct connection connection);
void connection_close(struct connection connection);

/* Between the place and a buffer that is always there. at_requester: the place is the local end. */
void post(struct connection connection, enum ibv_wr_opcode opcode, struct place place,
	  size_t length, bool at_requester);
enum ibv_wc_status next_status(struct connection connection);

/* Each tries every kind of request, from either end, within one page. */
void expect_reachable(struct place place);
void expect_lost(struct place place);
/* By a READ alone, which must fetch bytes of this value, or else be refused. */
void expect_readable(struct place place, uint8_t value);
void expect_unreadable(struct place place);

uint8_t *map_anywhere(size_t length);
/* Maps FRESH bytes into a hole. */
void fill_hole(uint8_t *start, size_t length);
bool is_all(const uint8_t *bytes, uint8_t value, size_t length);

/* A system call that the C library does not see. */
long raw_call(long number, long a, long b, long c, long d, long e);
void raw_fill_hole(uint8_t *page);

/* Sets a handler that fails the test on any fault, and blocks every signal on this thread. */
void claim_faults(void);

void run_losses(void);
void run_survivals(void);
void run_raw_losses(void);
void run_discards(void);
void run_guards(void);
void run_process_advice(void);
void run_beside_write_protection(void);
void run_stops(void);
void run_stops_after_a_shortage(void);
void run_raw_stops(void);
void run_churn(void);
void run_breakpoints(void);
void run_parking(void);
void run_habits(void);
void run_many_mappings(void);
void run_races(void);
void run_raw_races(void);
void run_beside_userfaultfd(void);
void run_old_key(const char *server, bool replaced);

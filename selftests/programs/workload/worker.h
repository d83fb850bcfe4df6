/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A worker is a process whose threads each serve some ends of connections. */
#pragma once

#include "board.h"

/* Registered memory that holds its background, except where a request is at work. */
struct region {
	uint8_t *bytes;
	uint32_t size, background;
	bool mapped;
	struct ibv_mr *mr;
};

/* The buffers of a QP's own receive queue, or of an SRQ. */
struct receives {
	struct region region;
	struct ibv_srq *srq;
	unsigned int users;
	uint32_t posted, completed;
	/* Each buffer's place in the order of posting, or 0 while it is not posted. */
	uint32_t serials[MAX_REQUESTS];
};

struct family {
	struct ibv_cq *cq;
	struct receives shared;
};

struct thread {
	unsigned int number;
	uint64_t random;
	struct totals *totals;
	struct ibv_comp_channel *channel; /* NULL if it polls */
	/* RC has one to itself, so that it can move to another lane. */
	struct family families[2];
	struct end *ends[2 * MAX_CONNECTIONS];
};

struct posted {
	enum operation operation;
	bool signalled;
	const struct request *request; /* of the round, or NULL */
};

struct requester {
	struct round round;
	struct region region;
	uint32_t peer_background;
	bool in_round;
	uint64_t repeat_at, repeat_after;
	struct posted queue[2 * MAX_REQUESTS];
	uint32_t posted, completed;
};

struct responder {
	struct round round;
	struct region region;
	unsigned int next; /* the first request that may yet arrive */
	struct request previous_last;
	struct receives own, *receives;
	uint64_t refill_at;
	struct ibv_mw *window;
	uint32_t window_key;
};

enum phase {
	CONNECTING,
	RUNNING,
	ORPHANED, /* the peer is leaving */
	FLUSHING,
};

struct end {
	struct thread *thread;
	struct connection *connection;
	const struct plan *plan;
	int side;
	struct notice *ours, *theirs;
	enum phase phase;
	uint64_t leave_at;
	bool failed;
	atomic_bool last_wqe_reached;
	struct family *family;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct requester requester;
	struct responder responder;
};

extern struct device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_xrcd *xrcd;
	union ibv_gid gid;
	enum ibv_mtu mtu;
} device;

#define RECEIVE_ID (UINT64_C(1) << 63)

#define check(end, condition, ...) ((condition) ? (void)0 : fail(end, __VA_ARGS__))

/* worker.c */
int work(unsigned int process, unsigned int life);
__attribute__((noreturn, format(printf, 2, 3))) void fail(const struct end *end, const char *format,
							  ...);
bool drain(struct thread *thread, struct ibv_cq *cq);

/* end.c */
struct end *end_open(struct thread *thread, struct connection *connection, int side);
/* False once it has closed and freed the end. */
bool end_step(struct end *end);
void end_complete(struct end *end, const struct ibv_wc *wc);
void wake_peer(const struct end *end);

/* requester.c */
void requester_step(struct end *end);
void requester_complete(struct end *end, const struct ibv_wc *wc);
void requester_post_local(struct end *end, enum operation operation, struct ibv_send_wr *wr);
void requester_close(struct end *end);

/* responder.c */
void responder_next_round(struct end *end);
void responder_offer(struct end *end);
void responder_complete(struct end *end, const struct ibv_wc *wc);
void responder_close(struct end *end);

/* receives.c */
void receives_open(struct end *end);
void receives_refill(struct end *end);
/* Returns the offset of the completion's buffer in the region. */
uint32_t receives_take(struct end *end, const struct ibv_wc *wc);
/* Its first `used` bytes may have changed, and no others. */
void receives_recycle(struct end *end, uint32_t offset, uint32_t used);
void receives_close(struct end *end);

/* region.c */
/* Now and then it replaces a region that would have served. */
void region_provide(struct end *end, struct region *region, uint32_t size);
void region_free(struct end *end, struct region *region);
void region_restore(struct region *region, uint32_t offset, uint32_t length);
void region_expect(const struct end *end, const struct region *region, uint32_t offset,
		   const void *expected, uint32_t length, const char *what);
void region_expect_background(const struct end *end, const struct region *region, uint32_t offset,
			      uint32_t length);

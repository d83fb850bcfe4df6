/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Both sides derive the same rounds of requests from a seed. Each fills its arena with bytes that
 * depend on the round, the side and the offset, so after a round it knows what every byte must be.
 */
#pragma once

#include <stdint.h>

#include "../common/queue_pair.h"

enum {
	MAX_REQUESTS = 64,
	MAX_PIECES = 32,
	/* All that a shared queue of Soft-RoCE takes. */
	MAX_SHARED_PIECES = 27,
	MAX_INLINE = 256,
	/* The server's first eight bytes are the target of every atomic. */
	COUNTER_OFFSET = 0,
};

enum side {
	CLIENT,
	SERVER
};

enum service {
	SERVICE_RC,
	SERVICE_UC,
	SERVICE_UD,
	SERVICE_XRC
};

enum memory {
	MEMORY_PINNED,
	MEMORY_ON_DEMAND,
	MEMORY_IMPLICIT,
	MEMORY_DEVICE
};

struct options {
	const char *device, *server, *port;
	int gid_index, sl, traffic_class;
	unsigned int mtu, random_sizes;
	uint32_t max_size;
	uint64_t seed;
	enum service service;
	enum memory memory;
	int atomics, atomic_write, srq, windows, wr_interface, late_receives, checksum;
	int no_fences, no_invalidate_flag;
};

/* Pieces of one side's arena, with guard bytes between them. */
struct extent {
	enum side side;
	unsigned int count;
	struct {
		size_t offset;
		uint32_t length;
	} pieces[MAX_PIECES];
};

struct request {
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	uint32_t size, immediate;
	struct extent local, remote;
	/* Where the bytes first were: a request may pass on what the one before it moved. */
	struct extent origin;
	uint64_t compare_add, swap, fetched;
};

enum window_use {
	WINDOW_NONE,
	WINDOW_TYPE_1,
	WINDOW_REMOTE_INVALIDATE,
	WINDOW_LOCAL_INVALIDATE
};

/* Its requests are all in flight at once. The last is a signalled SEND. */
struct round {
	uint64_t key;
	enum window_use window;
	size_t used[2];
	uint64_t counter; /* after the last atomic */
	unsigned int count;
	struct request requests[MAX_REQUESTS];
};

/* How the client names the server's arena in a round. */
struct target {
	uint64_t address;
	uint32_t rkey, zero;
};

struct endpoint {
	const struct options *options;
	enum side side;
	int side_socket;
	unsigned int mtu;
	bool small_buffer; /* the server's, which receives all that is unreliable */
	uint8_t *arena;
	uint64_t address; /* of the arena, in work requests */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_xrcd *xrcd;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_dm *dm;
	struct ibv_mr *mr;
	struct ibv_mw *windows[2]; /* of type 1 and 2 */
	uint32_t peer_qpn, peer_srqn;
};

static inline unsigned int most_pieces(const struct options *options)
{
	return options->srq ? MAX_SHARED_PIECES : MAX_PIECES;
}

static inline bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static inline bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV;
}

static inline bool has_immediate(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static inline const struct extent *destination(const struct request *request)
{
	bool fetches = request->opcode == IBV_WR_RDMA_READ || is_atomic(request->opcode);

	return fetches ? &request->local : &request->remote;
}

/* plan.c */
size_t arena_size(const struct options *options);
void plan_start(const struct options *options, unsigned int mtu, bool small_buffer);
bool plan_next_round(struct round *round);

/* arena.c */
uint64_t scramble(uint64_t value);
uint64_t pattern_word(const struct round *round, enum side side, size_t offset);
void arena_fill(struct endpoint *endpoint, const struct round *round);
void arena_invert(struct endpoint *endpoint, const struct extent *extent);
void arena_check(struct endpoint *endpoint, const struct round *round);

/* endpoint.c */
void endpoint_open(struct endpoint *endpoint, const struct options *options);
void endpoint_close(struct endpoint *endpoint);
int endpoint_gather(const struct endpoint *endpoint, const struct extent *extent,
		    struct ibv_sge *sges);
struct ibv_wc endpoint_await(struct endpoint *endpoint, uint64_t wr_id, enum ibv_wc_opcode opcode);

/* client.c and server.c */
void client_run_round(struct endpoint *endpoint, const struct round *round);
void server_run_round(struct endpoint *endpoint, const struct round *round);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Traffic must not depend on the heap or on the process's memory map.
 *
 *   memory_map count [SERVER]      neither side may allocate, on any thread, while requests flow
 *   memory_map register [SERVER]   they flow while the server registers 4 GiB and makes other QPs
 */
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "common/choice.h"
#include "common/queue_pair.h"
#include "common/side_socket.h"

#define FRESH_SIZE (4UL << 30)

enum {
	QPS = 32,
	MESSAGE = 100000,
	GID_INDEX = 1
};

static atomic_uint allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static void *counted(void *bytes)
{
	allocations++;
	return bytes;
}

void *malloc(size_t size)
{
	return counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	return counted(__libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
	return counted(__libc_realloc(old, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **bytes, size_t alignment, size_t size)
{
	*bytes = aligned_alloc(alignment, size);
	return *bytes ? 0 : ENOMEM;
}

void *mmap(void *start, size_t length, int protection, int flags, int fd, off_t offset)
{
	return counted((void *)syscall(SYS_mmap, start, length, protection, flags, fd, offset));
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static struct end {
	union ibv_gid gid;
	uint64_t address;
	uint32_t rkey, qpn;
} peer;

static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qps[QPS];
static atomic_bool registered;

static struct ibv_qp *create_qp(uint32_t depth)
{
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { depth, depth, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };

	return made(ibv_create_qp(mr->pd, &init));
}

static struct ibv_qp *connect_one(int side_socket)
{
	struct ibv_qp *qp = create_qp(1);
	struct end self = { .address = (uintptr_t)mr->addr, .rkey = mr->rkey, .qpn = qp->qp_num };

	done(ibv_query_gid(mr->context, 1, GID_INDEX, &self.gid));
	side_socket_send(side_socket, &self, sizeof(self));
	side_socket_receive(side_socket, &peer, sizeof(peer));

	struct ibv_qp_attr attr = connection_to(&peer.gid, peer.qpn, GID_INDEX);

	attr.timeout = 14;
	done(connect_qp(qp, attr));
	return qp;
}

static enum ibv_wc_status next_status(void)
{
	struct ibv_wc wc;

	if (!await_completion(cq, &wc))
		errx(1, "no completion came");
	return wc.status;
}

static void expect_success(void)
{
	enum ibv_wc_status status = next_status();

	if (status)
		errx(1, "a request ended with \"%s\"", ibv_wc_status_str(status));
}

static void post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t rkey)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, MESSAGE, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1, .opcode = opcode };

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic = (typeof(wr.wr.atomic)){ peer.address, 1, 0, rkey };
	else
		wr.wr.rdma = (typeof(wr.wr.rdma)){ peer.address, rkey };
	done(ibv_post_send(qp, &wr, &bad));
}

static void run(struct ibv_qp *qp, enum ibv_wr_opcode opcode)
{
	post(qp, opcode, peer.rkey);
	expect_success();
}

static void run_one_sided(struct ibv_qp *qp)
{
	run(qp, IBV_WR_RDMA_READ);
	run(qp, IBV_WR_RDMA_WRITE);
	run(qp, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

static void receive_with_event(struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, MESSAGE, mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	void *context;

	done(ibv_req_notify_cq(cq, 0));
	done(ibv_post_recv(qp, &wr, &bad));
	done(ibv_get_cq_event(cq->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	expect_success();
}

static void send_every_kind(void)
{
	for (int i = 0; i < QPS; i++) {
		run_one_sided(qps[i]);
		run(qps[i], IBV_WR_SEND);
	}
	post(qps[0], IBV_WR_RDMA_WRITE, 0);
	if (!next_status())
		errx(1, "a WRITE without a key did not fail");
}

static void serve_every_kind(void)
{
	struct ibv_async_event event;

	for (int i = 0; i < QPS; i++)
		receive_with_event(qps[i]);
	done(ibv_get_async_event(mr->context, &event));
	ibv_ack_async_event(&event);
}

static void count_allocations(int side_socket, void (*traffic)(void))
{
	if (atomic_exchange(&allocations, 0) < QPS)
		errx(1, "the library's allocations are not being counted");
	side_socket_meet(side_socket);
	traffic();
	side_socket_meet(side_socket);
	if (allocations)
		errx(1, "%u allocations while requests flowed", allocations);
}

/* Queues so long that the C library maps memory for each. */
static void *make_other_qps(void *argument)
{
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	for (; !registered; usleep(10000))
		done(ibv_destroy_qp(create_qp(32768)));
	return argument;
}

static void register_fresh_memory(int side_socket)
{
	void *bytes = made(malloc(FRESH_SIZE));
	pthread_t thread;

	done(pthread_create(&thread, NULL, make_other_qps, NULL));
	side_socket_meet(side_socket);
	made(ibv_reg_mr(mr->pd, bytes, FRESH_SIZE, FULL_ACCESS));
	registered = true;
	done(pthread_join(thread, NULL));
}

/* The pauses spread the QPs' first READs over the registration. */
static void run_until_registered(int side_socket)
{
	struct pollfd server = { .fd = side_socket, .events = POLLIN };

	side_socket_meet(side_socket);
	for (int i = 0; !poll(&server, 1, 20) || !i; i++)
		run_one_sided(qps[i % QPS]);
}

int main(int argc, char **argv)
{
	static _Alignas(8) uint8_t buffer[MESSAGE];

	if (argc < 2)
		errx(2, "usage: memory_map count|register [SERVER]");

	bool counts = !strcmp(one_of(argv[1], "count", "register"), "count");
	bool client = argv[2];
	int side_socket = side_socket_open(argv[2], "18515");
	struct ibv_context *context = open_device(NULL);

	mr = made(ibv_reg_mr(made(ibv_alloc_pd(context)), buffer, MESSAGE, FULL_ACCESS));
	cq = made(ibv_create_cq(context, 4, NULL, made(ibv_create_comp_channel(context)), 0));
	for (int i = 0; i < QPS; i++)
		qps[i] = connect_one(side_socket);
	if (counts)
		count_allocations(side_socket, client ? send_every_kind : serve_every_kind);
	else if (client)
		run_until_registered(side_socket);
	else
		register_fresh_memory(side_socket);
	side_socket_meet(side_socket);
	return 0;
}

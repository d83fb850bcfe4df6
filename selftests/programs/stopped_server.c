/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * stopped_server [-q QPS] [-r RNR_RETRY] [-t TIMEOUT] SCENE [SERVER]: the server stops itself with
 * SIGSTOP, and whoever runs it sends SIGCONT or SIGKILL. The client works on any verbs device. Its
 * retry_cnt is 6, since Soft-RoCE takes 7 to mean for ever.
 *
 *   before   Then the client posts a SEND, a WRITE, a READ or an atomic on each QP.
 *   midway   It stops in the middle of a long READ's responses.
 *   orphan   As "before", but it leaves a child that holds its descriptors.
 *   asked    Alone. It connects to itself through rdma_cm, and only one side allows RNR retries.
 *   forged   As "before", but its stats claim the client's QP numbers, and not its own.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/choice.h"
#include "common/cm_ids.h"
#include "common/side_socket.h"
#include "xroce/stats.h"

#define check(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

enum {
	SIZE = 5000,
	SLOT = 8192,
	LONG_READ = 8 << 20,
	MOST_QPS = LONG_READ / SLOT
};

static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
					      IBV_WR_ATOMIC_FETCH_AND_ADD };

static struct greeting {
	union ibv_gid gid;
	uint64_t address;
	uint32_t rkey, qpns[MOST_QPS];
} own, peer;

static int side_socket, qp_count = 4, rnr_retry = 7, timeout = 15;
static const char *scene;
static struct ibv_qp *qps[MOST_QPS];
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static _Alignas(8) uint8_t memory[LONG_READ];

static uint8_t pattern(bool server, size_t at)
{
	return (at % 251 + 1) * (server ? 1 : 3);
}

static void connect_qps(void)
{
	struct ibv_context *context = open_device(NULL);
	struct ibv_pd *pd = made(ibv_alloc_pd(context));

	cq = made(ibv_create_cq(context, MOST_QPS, NULL, NULL, 0));
	mr = made(ibv_reg_mr(pd, memory, sizeof(memory), FULL_ACCESS));
	own = (struct greeting){ .address = (uintptr_t)memory, .rkey = mr->rkey };
	done(ibv_query_gid(context, 1, 1, &own.gid));
	for (int i = 0; i < qp_count; i++) {
		qps[i] =
			made(ibv_create_qp(pd, &(struct ibv_qp_init_attr){ .send_cq = cq,
									   .recv_cq = cq,
									   .cap = { 1, 1, 1, 1, 0 },
									   .qp_type = IBV_QPT_RC,
									   .sq_sig_all = 1 }));
		own.qpns[i] = qps[i]->qp_num;
	}
	side_socket_send(side_socket, &own, sizeof(own));
	side_socket_receive(side_socket, &peer, sizeof(peer));
	for (int i = 0; i < qp_count; i++) {
		struct ibv_qp_attr attr = connection_to(&peer.gid, peer.qpns[i], 1);

		attr.timeout = timeout;
		attr.retry_cnt = 6;
		attr.rnr_retry = rnr_retry;
		attr.sq_psn = attr.rq_psn = 1000;
		done(connect_qp(qps[i], attr));
	}
	side_socket_meet(side_socket);
}

static void await_completions(int count)
{
	for (struct ibv_wc wc; count--;) {
		while (!await_completion(cq, &wc))
			;
		if (wc.status)
			errx(1, "request %lu: %s", wc.wr_id, ibv_wc_status_str(wc.status));
	}
}

static struct ibv_sge slot_of(int qp, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)&memory[(size_t)qp * SLOT], length, mr->lkey };
}

static void post(int qp, enum ibv_wr_opcode opcode, uint32_t length)
{
	uint64_t address = peer.address + (size_t)qp * SLOT;
	bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct ibv_sge sge = slot_of(qp, atomic ? 8 : length);
	struct ibv_send_wr *refused, wr = { .wr_id = qp,
					    .sg_list = &sge,
					    .num_sge = 1,
					    .opcode = opcode,
					    .wr.rdma = { address, peer.rkey } };

	if (atomic)
		wr.wr.atomic = (typeof(wr.wr.atomic)){ address, 1, 0, peer.rkey };
	done(ibv_post_send(qps[qp], &wr, &refused));
}

static void expect_pattern(bool server, size_t from, size_t length)
{
	for (size_t at = from; at < from + length; at++)
		check(memory[at] == pattern(server, at));
}

static struct xroce_client_stats *own_stats(void)
{
	FILE *maps = made(fopen("/proc/self/maps", "r"));
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "xroce-stats"))
			return (struct xroce_client_stats *)strtoul(line, NULL, 16);
	errx(1, "no stats are mapped");
}

static void prepare_to_stop(void)
{
	if (!strcmp(scene, "midway")) {
		const __u64 *sent = &own_stats()->total.sent_pkts;

		while (__atomic_load_n(sent, __ATOMIC_RELAXED) < 70)
			ibv_poll_cq(cq, 1, &(struct ibv_wc){ 0 });
		return;
	}
	side_socket_meet(side_socket);
	if (!strcmp(scene, "orphan") && !_Fork())
		for (;;)
			pause();
	for (int i = 0; !strcmp(scene, "forged") && i < qp_count; i++)
		own_stats()->qps[i].qpn = peer.qpns[i];
}

static void serve(void)
{
	bool midway = !strcmp(scene, "midway");
	int receives = 0;

	for (int i = 0; i < qp_count && !midway; i += 4, receives++) {
		struct ibv_sge sge = slot_of(i, SIZE);
		struct ibv_recv_wr *refused, wr = { .sg_list = &sge, .num_sge = 1 };

		done(ibv_post_recv(qps[i], &wr, &refused));
	}
	prepare_to_stop();
	raise(SIGSTOP);
	await_completions(receives);
	side_socket_meet(side_socket);
	for (int i = 0; i < qp_count && !midway; i++) {
		size_t slot = (size_t)i * SLOT;

		if (opcodes[i % 4] == IBV_WR_ATOMIC_FETCH_AND_ADD)
			check(memory[slot] + 256 * memory[slot + 1] ==
			      pattern(true, slot) + 256 * pattern(true, slot + 1) + 1);
		else
			expect_pattern(opcodes[i % 4] == IBV_WR_RDMA_READ, slot, SIZE);
	}
}

static void request(void)
{
	/* So that the first PSN that is not executed is not the very first. */
	for (int i = 0; i < qp_count; i++)
		post(i, IBV_WR_RDMA_WRITE, 0);
	await_completions(qp_count);
	if (!strcmp(scene, "midway")) {
		post(0, IBV_WR_RDMA_READ, LONG_READ);
		await_completions(1);
		expect_pattern(true, 0, LONG_READ);
		side_socket_meet(side_socket);
		return;
	}
	side_socket_meet(side_socket);
	/* The server stops, and the daemon takes it for idle. */
	usleep(400000);
	for (int i = 0; i < qp_count; i++)
		post(i, opcodes[i % 4], SIZE);
	await_completions(qp_count);
	for (int i = 0; i < qp_count; i++)
		if (i % 4 >= 2)
			expect_pattern(true, (size_t)i * SLOT,
				       opcodes[i % 4] == IBV_WR_RDMA_READ ? SIZE : 8);
	side_socket_meet(side_socket);
}

static void check_what_was_asked(const char *address)
{
	struct rdma_event_channel *passive = made(rdma_create_event_channel()),
				  *active = made(rdma_create_event_channel());
	struct rdma_cm_id *listener = listen_on(passive, address, 0, 1);
	struct rdma_cm_id *id = resolve(new_id(active, RDMA_PS_TCP), address, port_of(listener));

	give_qp(id, NULL);
	done(rdma_connect(id, &(struct rdma_conn_param){ .rnr_retry_count = 0 }));
	id = pass_event(passive, RDMA_CM_EVENT_CONNECT_REQUEST);
	give_qp(id, NULL);
	done(rdma_accept(id, &(struct rdma_conn_param){ .rnr_retry_count = 7 }));
	pass_event(active, RDMA_CM_EVENT_ESTABLISHED);
	check(own_stats()->qps[0].peer_counts_rnr && !own_stats()->qps[1].peer_counts_rnr);
}

int main(int argc, char **argv)
{
	for (int option; (option = getopt(argc, argv, "q:r:t:")) != -1;) {
		check(option != '?');
		*(option == 'q'	  ? &qp_count
		  : option == 'r' ? &rnr_retry
				  : &timeout) = (int)strtol(optarg, NULL, 10);
	}
	check(optind < argc && qp_count <= MOST_QPS);
	scene = one_of(argv[optind], "before", "midway", "orphan", "asked", "forged");

	const char *server = argv[optind + 1];

	if (!strcmp(scene, "asked")) {
		check_what_was_asked(made(argv[optind + 1]));
		return 0;
	}
	for (size_t at = 0; at < sizeof(memory); at++)
		memory[at] = pattern(!server, at);
	side_socket = side_socket_open(server, "18600");
	connect_qps();
	if (server)
		request();
	else
		serve();
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "pair.h"

#include "seeded.h"

#define DELAY (50 * MICROSECOND)
#define PATIENCE (600 * SECOND)

static struct rule *pick_rule(struct pair *pair, uint8_t opcode)
{
	for (struct rule *rule = pair->rules; rule < pair->rules + pair->rule_count; rule++) {
		if (!rule->count || (rule->opcode != ANY_OPCODE && rule->opcode != opcode))
			continue;
		if (!rule->skip) {
			rule->count--;
			return rule;
		}
		rule->skip--;
	}
	return NULL;
}

static void carry(struct fabric *fabric, struct frame *frame, const struct tx_packet *packet)
{
	struct pair *pair = container_of(fabric, struct pair, fabric);
	const struct rule *rule = pick_rule(pair, packet->headers.opcode);

	if (fabric->sent <= LOG_SIZE) {
		pair->log[fabric->sent - 1] = (struct sent_packet){ packet->headers, fabric->now };
		pair->log[fabric->sent - 1].headers.psn &= ROCE_PSN_MASK;
	}
	if (rule && rule->fate == MARKED)
		fabric_mark_congested(frame);
	if (!rule || rule->fate == MARKED || rule->fate == DUPLICATED)
		fabric_schedule(fabric, frame, LATENCY);
	if (rule && (rule->fate == DELAYED || rule->fate == DUPLICATED))
		fabric_schedule(fabric, frame, LATENCY + DELAY);
}

static void end_init(struct end *end, struct host *host, struct end *peer)
{
	static uint8_t originals[2][MEMORY_SIZE];
	static bool made;

	if (!made)
		seeded_fill(&(uint64_t){ 1 }, (uint8_t *)originals, sizeof(originals));
	made = true;
	*end = (struct end){ host, peer, .attr = usual_attributes };
	end->send_cq = host_add_cq(host, 16 * DEPTH);
	end->recv_cq = host_add_cq(host, 16 * DEPTH);
	end->original = originals[host == &host->fabric->b];
	end->memory = memcpy(host_allocate(host, MEMORY_SIZE), end->original, MEMORY_SIZE);
	end->region = host_add_region(host, end->memory, MEMORY_SIZE, ALL_RIGHTS);
}

int pair_setup(void **state)
{
	struct pair *pair = calloc(1, sizeof(*pair));

	require(pair);
	fabric_init(&pair->fabric, NETWORK_IPV4, 1);
	pair->fabric.carry = carry;
	end_init(&pair->a, &pair->fabric.a, &pair->b);
	end_init(&pair->b, &pair->fabric.b, &pair->a);
	*state = pair;
	return 0;
}

int pair_teardown(void **state)
{
	struct pair *pair = *state;

	fabric_free(&pair->fabric);
	free(pair);
	return 0;
}

static void create_qp(struct end *end, enum ibv_qp_type type)
{
	if (type == IBV_QPT_XRC_RECV)
		end->srq = host_add_srq(end->host, DEPTH, end->recv_cq);
	end->qp = host_add_qp(end->host, type, DEPTH, end->send_cq, end->recv_cq, end->srq);
	end->counters = &end->qp->stats->counters;
	end->peer->attr.dest_qp_num = qp_number(end->qp);
	end->peer->attr.rq_psn = end->attr.sq_psn;
}

struct pair *create_qps(struct pair *pair, enum ibv_qp_type type)
{
	create_qp(&pair->a, type);
	create_qp(&pair->b, type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : type);
	return pair;
}

struct pair *connect_qps(struct pair *pair, enum ibv_qp_type type)
{
	create_qps(pair, type);
	raise_qp(pair->a.qp, IBV_QPS_RTS, &pair->a.attr);
	raise_qp(pair->b.qp, IBV_QPS_RTS, &pair->b.attr);
	return pair;
}

void widen_window(struct end *end)
{
	end->qp->requester.congestion.cwnd *= WIDE_WINDOW / WINDOW_INITIAL;
}

void move_to(struct end *end, enum ibv_qp_state state)
{
	assert_int_equal(change_qp(end->qp, state, &end->attr, IBV_QP_STATE), 0);
}

void add_rule(struct pair *pair, struct rule rule)
{
	require(pair->rule_count < ARRAY_SIZE(pair->rules));
	pair->rules[pair->rule_count++] = rule;
}

void drop_next(struct pair *pair, int opcode)
{
	add_rule(pair, (struct rule){ DROPPED, opcode, .count = 1 });
}

void cut_link(struct pair *pair)
{
	add_rule(pair, (struct rule){ DROPPED, ANY_OPCODE, .count = UNLIMITED });
}

static struct ibv_sge *start_of_memory(struct end *end, uint32_t length)
{
	end->sge = (struct ibv_sge){ (uintptr_t)end->memory, length, end->region->key.value };
	return &end->sge;
}

struct ibv_send_wr request(struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	const struct end *peer = end->peer;
	struct ibv_send_wr wr = {
		.sg_list = start_of_memory(end, length),
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)peer->memory, peer->region->key.value },
		.qp_type.xrc.remote_srqn = peer->srq ? peer->srq->entry.key : 0,
	};

	if (end->qp->type == IBV_QPT_UD) {
		wr.wr.ud.ah = &end->host->to_peer.ibv;
		wr.wr.ud.remote_qpn = qp_number(peer->qp);
		wr.wr.ud.remote_qkey = TEST_QKEY;
	} else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic.compare_add = 1;
		wr.wr.atomic.swap = 0;
		wr.wr.atomic.rkey = peer->region->key.value;
	}
	return wr;
}

void submit(struct end *end, struct ibv_send_wr wr)
{
	assert_int_equal(post_request(end->qp, &wr), 0);
}

void post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	submit(end, request(end, opcode, length));
}

void post_receive(struct end *end, uint32_t length)
{
	assert_int_equal(post_buffers(end->qp, end->srq, 0, start_of_memory(end, length), 1), 0);
}

void forge(struct end *end, struct headers headers, uint32_t length)
{
	struct iovec payload = { end->memory, length };

	headers.pkey = headers.pkey ?: ROCE_DEFAULT_PKEY;
	headers.dest_qp = headers.dest_qp ?: qp_number(end->peer->qp);
	host_send(end->host, &(struct tx_packet){ headers, &end->host->to_peer.path, &payload, 1,
						  .length = length });
}

/* Leaves the clock at the last thing that happened. */
static void run_until(struct fabric *fabric, uint64_t limit)
{
	for (uint64_t next; (next = fabric_deadline(fabric)) <= limit;) {
		fabric_advance(fabric, MAX(next, fabric->now));
		engine_transmit(&fabric->a.engine);
		engine_transmit(&fabric->b.engine);
	}
}

void run_for(struct pair *pair, uint64_t duration)
{
	uint64_t end = pair->fabric.now + duration;

	run_until(&pair->fabric, end);
	fabric_advance(&pair->fabric, end);
}

uint64_t run_until_idle(struct pair *pair)
{
	uint64_t start = pair->fabric.now;

	run_until(&pair->fabric, start + PATIENCE);
	assert_true(fabric_deadline(&pair->fabric) == NEVER);
	return pair->fabric.now - start;
}

static const struct sent_packet *find_sent(const struct pair *pair, int opcode, uint32_t *skip)
{
	require(pair->fabric.sent <= LOG_SIZE);
	for (const struct sent_packet *sent = pair->log; sent < pair->log + pair->fabric.sent;
	     sent++)
		if ((opcode == ANY_OPCODE || sent->headers.opcode == opcode) && !(*skip)--)
			return sent;
	return NULL;
}

uint32_t count_sent(const struct pair *pair, int opcode)
{
	uint32_t left = LOG_SIZE;

	find_sent(pair, opcode, &left);
	return LOG_SIZE - left;
}

const struct sent_packet *nth_sent(const struct pair *pair, int opcode, uint32_t n)
{
	const struct sent_packet *sent = find_sent(pair, opcode, &n);

	assert_non_null(sent);
	return sent;
}

struct ibv_wc expect_status(struct cq *cq, enum ibv_wc_status status)
{
	assert_int_not_equal(cq->count, 0);

	struct ibv_wc wc = cq_pop(cq)->wc;

	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	return wc;
}

struct ibv_wc expect_completion(struct cq *cq, enum ibv_wc_opcode opcode, uint32_t length)
{
	struct ibv_wc wc = expect_status(cq, IBV_WC_SUCCESS);

	assert_int_equal(wc.opcode, opcode);
	assert_int_equal(wc.byte_len, length);
	return wc;
}

void expect_bytes_from_peer(const struct end *end, uint32_t length)
{
	assert_true(!memcmp(end->memory, end->peer->original, length));
	assert_true(!memcmp(end->memory + length, end->original + length, MEMORY_SIZE - length));
}

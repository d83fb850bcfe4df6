/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sim.h"

#define LONGEST_OUTAGE (60 * MILLISECOND)
#define LONGEST_STALL (120 * SECOND)

uint8_t sim_patterns[SIM_PATTERNS + SIM_LONGEST_MESSAGE];

#define PICK(sim, ...)                                   \
	((const uint32_t[]){ __VA_ARGS__ }[seeded_below( \
		(sim)->random, ARRAY_SIZE(((const uint32_t[]){ __VA_ARGS__ })))])

static void choose_faults(struct sim *sim)
{
	struct faults *faults = &sim->faults;

	faults->latency = PICK(sim, 1, 5, 50, 1000) * MICROSECOND;
	faults->longest_delay = PICK(sim, 10, 200, 5000, 100000) * MICROSECOND;
	faults->drop = PICK(sim, 0, 0, 1000, 100, 20, 6);
	faults->duplicate = PICK(sim, 0, 0, 100, 10);
	faults->reorder = PICK(sim, 0, 0, 100, 10, 2);
	faults->corrupt = PICK(sim, 0, 0, 1000, 200);
	faults->mark = PICK(sim, 0, 0, 100, 5);
	faults->no_room = PICK(sim, 0, 20, 2);
	faults->outage = PICK(sim, 0, 0, 1000);
	faults->move = PICK(sim, 0, 0, 300);

	/* Short timeouts only where eight in a row are out of the question. */
	bool harsh = (faults->drop && faults->drop < 100) ||
		     (faults->reorder && faults->longest_delay > 10 * MILLISECOND);

	sim->timeout = harsh ? PICK(sim, 0, 20) : PICK(sim, 0, 13, 14);
}

static void carry(struct fabric *fabric, struct frame *frame,
		  const struct tx_packet *packet __attribute__((unused)))
{
	struct sim *sim = container_of(fabric, struct sim, fabric);
	const struct faults *faults = &sim->faults;
	uint64_t delay = faults->latency;

	if (seeded_one_in(sim->random, faults->outage) &&
	    fabric->now > sim->outage_end + SECOND / 4)
		sim->outage_end = fabric->now + seeded_below(sim->random, LONGEST_OUTAGE);
	if (fabric->now < sim->outage_end || seeded_one_in(sim->random, faults->drop))
		return;
	if (seeded_one_in(sim->random, faults->mark))
		fabric_mark_congested(frame);
	if (seeded_one_in(sim->random, faults->corrupt)) {
		uint32_t bit = seeded_below(sim->random, 8 * frame->size);

		frame->bytes[bit / 8] ^= 1 << bit % 8;
	}
	if (seeded_one_in(sim->random, faults->reorder))
		delay += seeded_below(sim->random, faults->longest_delay);
	fabric_schedule(fabric, frame, delay);
	if (seeded_one_in(sim->random, faults->duplicate))
		fabric_schedule(fabric, frame,
				delay + seeded_below(sim->random, faults->longest_delay));
}

static bool give_to_plain_peer(struct fabric *fabric, const struct rx_packet *packet)
{
	struct sim *sim = container_of(fabric, struct sim, fabric);

	for (uint32_t i = 0; i < sim->connection_count; i++) {
		struct go_back_n *peer = sim->connections[i].ends[1].plain;

		if (!peer || peer->qpn != packet->headers.dest_qp)
			continue;
		if (packet->flags & IS_RESPONSE)
			go_back_n_take_response(peer, packet);
		else if (packet->headers.opcode != ROCE_CNP)
			go_back_n_take_request(peer, packet);
		return true;
	}
	return false;
}

static void make_party(struct sim *sim, struct party *party, enum ibv_qp_type type, bool plain,
		       const struct ibv_qp_attr *attr)
{
	struct host *host = party->host;

	party->send_cq = host_add_cq(host, SIM_MOST_DEPTH);
	party->recv_cq = host_add_cq(host, SIM_MOST_DEPTH);
	if (type == IBV_QPT_XRC_RECV)
		party->srq = host_add_srq(host, SIM_MOST_DEPTH, party->recv_cq);
	else if (plain || (type != IBV_QPT_XRC_SEND && seeded_one_in(sim->random, 4)))
		party->srq = host_add_srq(host, SIM_MOST_DEPTH, NULL);
	if (!plain) {
		party->qp = host_add_qp(host, type, SIM_MOST_DEPTH, party->send_cq, party->recv_cq,
					party->srq);
		raise_qp(party->qp, IBV_QPS_RTS, attr);
		return;
	}
	party->plain = host_allocate(host, sizeof(*party->plain));
	go_back_n_init(party->plain, host, attr);
	party->plain->requester.cq = party->send_cq;
	party->plain->responder.cq = party->recv_cq;
	party->plain->responder.receives = &party->srq->queue;
	party->plain->responder.restarts_with_first = seeded_one_in(sim->random, 2);
}

/* Half are just short of the wrap. */
static uint32_t first_psn(struct sim *sim)
{
	uint32_t psn = seeded_next(sim->random);

	return psn & 1 ? psn >> 1 : ROCE_PSN_MASK - (psn >> 1) % 1000;
}

static void make_connection(struct sim *sim, struct connection *connection)
{
	enum ibv_qp_type type = PICK(sim, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC,
				     IBV_QPT_RC, IBV_QPT_XRC_SEND, IBV_QPT_UC, IBV_QPT_UD);
	bool plain = type == IBV_QPT_RC && seeded_one_in(sim->random, 2);
	struct host *host = seeded_one_in(sim->random, 2) ? &sim->fabric.a : &sim->fabric.b;
	struct party *ends = connection->ends;
	struct flow *flows = connection->flows;
	struct ibv_qp_attr near = usual_attributes, far;

	near.path_mtu = __builtin_ctz(sim->mtu / 128);
	near.timeout = sim->timeout;
	near.min_rnr_timer = PICK(sim, 1, 8, 14);
	near.max_rd_atomic = near.max_dest_rd_atomic = PICK(sim, 1, 2, 16, 128);
	far = near;
	near.sq_psn = far.rq_psn = first_psn(sim);
	near.rq_psn = far.sq_psn = first_psn(sim);
	near.dest_qp_num = host->peer->last_qpn + 1;
	far.dest_qp_num = host->last_qpn + 1;

	ends[0].host = host;
	ends[1].host = host->peer;
	make_party(sim, &ends[0], type, false, &near);
	make_party(sim, &ends[1], type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : type, plain, &far);
	for (int i = 0; i < 2; i++) {
		flows[i] = (struct flow){ sim, type, &ends[i], &ends[!i], .reverse = &flows[!i] };
		flow_init(&flows[i]);
	}
}

/* Returns when they next want to run. */
static uint64_t run_programs(struct sim *sim)
{
	uint64_t deadline = NEVER, wanted;

	for (uint32_t i = 0; i < sim->connection_count; i++) {
		struct connection *connection = &sim->connections[i];

		for (int j = 0; j < 2; j++)
			flow_check_completions(&connection->flows[j]);
		for (int j = 0; j < 2; j++) {
			wanted = flow_post(&connection->flows[j]);
			deadline = MIN(deadline, wanted);
		}
		wanted = connection->ends[1].plain ? go_back_n_run(connection->ends[1].plain)
						   : NEVER;
		deadline = MIN(deadline, wanted);
	}
	return deadline;
}

static bool move_reliable_qps(struct sim *sim, const struct host *host, struct engine *to,
			      struct xroce_qp_stats **slots)
{
	bool moved_all = true;

	require(!qps_reserve(to, sim->connection_count));
	for (uint32_t i = 0; i < sim->connection_count; i++) {
		const struct party *ends = sim->connections[i].ends;
		struct qp *qp = ends[ends[1].host == host].qp;

		if (!qp)
			continue;
		moved_all &= qp->type == IBV_QPT_RC;
		if (qp->type != IBV_QPT_RC)
			continue;

		struct xroce_qp_stats *old = qp->stats;

		qp_move(qp, to, slots[i]);
		slots[i] = old;
	}
	return moved_all;
}

static bool is_bare(const struct engine *engine)
{
	return !engine->qps.count && !engine->in_flight && !engine->timers.armed &&
	       !engine_has_packets(engine) && !engine_has_acks(engine) &&
	       !engine_has_parked(engine);
}

/* There and back. Whatever a move left behind would be missed from then on. */
static void visit_another_engine(struct sim *sim, struct host *host)
{
	struct xroce_qp_stats places[SIM_MOST_CONNECTIONS], *slots[SIM_MOST_CONNECTIONS];
	struct engine other;

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		slots[i] = &places[i];
	engine_init(&other, host->engine.ops, &host->keys, &host->link, &host->counters);
	other.now = host->engine.now;
	if (move_reliable_qps(sim, host, &other, slots))
		require(is_bare(&host->engine));
	move_reliable_qps(sim, host, &host->engine, slots);
	require(is_bare(&other));
	engine_free(&other);
}

static void run_engine(struct sim *sim, struct host *host)
{
	if (seeded_one_in(sim->random, sim->faults.move))
		visit_another_engine(sim, host);
	if (seeded_one_in(sim->random, sim->faults.no_room))
		host->room = seeded_below(sim->random, 8);
	engine_transmit(&host->engine);
	host->room = UNLIMITED;
}

static void run_until_quiet(struct sim *sim)
{
	struct fabric *fabric = &sim->fabric;

	for (sim->last_progress = fabric->now;;) {
		run_engine(sim, &fabric->a);
		run_engine(sim, &fabric->b);

		uint64_t next = run_programs(sim);

		next = MIN(next, fabric_deadline(fabric));
		if (next == NEVER)
			return;
		require(next < sim->last_progress + LONGEST_STALL);
		/* A host that comes late finds a batch. */
		next = MAX(next, fabric->now) + 1;
		fabric_advance(fabric, next + seeded_below(sim->random, 4 * MICROSECOND));
	}
}

static void check_host(const struct sim *sim, const struct host *host)
{
	const struct faults *faults = &sim->faults;

	require(!host->engine.in_flight);
	require(!host->events[IBV_EVENT_CQ_ERR] && !host->events[IBV_EVENT_QP_FATAL]);
	require(faults->corrupt || !(host->link.drop_malformed + host->link.drop_bad_icrc));
	require(faults->drop || faults->corrupt || faults->outage || faults->reorder ||
		!host->counters.local_ack_timeout_err);
}

uint64_t sim_run_episode(uint64_t seed, struct xroce_qp_counters *totals)
{
	static struct sim sim;
	struct fabric *fabric = &sim.fabric;

	if (!sim.random)
		seeded_fill(&(uint64_t){ 1 }, sim_patterns, sizeof(sim_patterns));
	sim = (struct sim){ .random = &fabric->random };
	fabric_init(fabric, seed % (NETWORK_ROCE_V1 + 1), seed * 0x9e3779b97f4a7c15);
	fabric->carry = carry;
	fabric->intercept = give_to_plain_peer;
	choose_faults(&sim);
	sim.mtu = PICK(&sim, 256, 256, 512, 1024, 4096);
	sim.connection_count = PICK(&sim, 1, 1, 2, 3, 4, SIM_MOST_CONNECTIONS);
	for (uint32_t i = 0; i < sim.connection_count; i++)
		make_connection(&sim, &sim.connections[i]);

	run_until_quiet(&sim);

	for (uint32_t i = 0; i < 2 * sim.connection_count; i++)
		flow_check_end(&sim.connections[i / 2].flows[i % 2]);
	check_host(&sim, &fabric->a);
	check_host(&sim, &fabric->b);
#define ADD(name, help) totals->name += fabric->a.counters.name + fabric->b.counters.name;
	XROCE_QP_COUNTERS(ADD)
	fabric_free(fabric);
	return fabric->sent;
}

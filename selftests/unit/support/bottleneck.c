/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "bottleneck.h"

#include "seeded.h"

#define STEP (25 * MICROSECOND)

enum {
	MESSAGE_PACKETS = 64,
	MESSAGE = MESSAGE_PACKETS * XROCE_MIN_MTU,
	ALL_REQUESTS = 1024, /* in the queues of all QPs together */
	SENDER_SHIFT = 12 /* a QP's number says whose it is */
};

struct sender {
	struct fabric fabric; /* only its host a is used */
	struct bottleneck *bottleneck;
	struct cq *cq;
	struct qp **qps;
	struct ibv_sge sge;
	struct ibv_send_wr wr;
	uint64_t acknowledged_before;
};

static bool is_dropped_at_random(struct bottleneck *bottleneck)
{
	return seeded_one_in(&bottleneck->hub.random, bottleneck->settings.drop_one_in);
}

static void carry_to_receiver(struct fabric *fabric, struct frame *frame,
			      const struct tx_packet *packet __attribute__((unused)))
{
	struct bottleneck *bottleneck = container_of(fabric, struct sender, fabric)->bottleneck;
	const struct bottleneck_settings *settings = &bottleneck->settings;
	uint64_t service = SECOND / settings->rate;
	uint64_t wait = MAX(bottleneck->queue_empty_at, fabric->now) - fabric->now + service;

	if (bottleneck->drop_next) {
		bottleneck->drop_next--;
	} else if (wait > settings->queue * service ||
		   (settings->time_slice && bottleneck->hub.in_transit >= settings->queue)) {
		bottleneck->overflows++;
	} else if (!is_dropped_at_random(bottleneck)) {
		bottleneck->queue_empty_at = fabric->now + wait;
		frame->to = &bottleneck->hub.b;
		wait += seeded_below(&bottleneck->hub.random, settings->jitter);
		fabric_schedule(&bottleneck->hub, frame, wait + settings->round_trip / 2);
	}
}

static void carry_to_sender(struct fabric *hub, struct frame *frame, const struct tx_packet *packet)
{
	struct bottleneck *bottleneck = container_of(hub, struct bottleneck, hub);
	struct fabric *fabric =
		&bottleneck->senders[(packet->headers.dest_qp >> SENDER_SHIFT) - 1].fabric;

	frame->to = &fabric->a;
	if (!is_dropped_at_random(bottleneck))
		fabric_schedule(fabric, frame, bottleneck->settings.round_trip / 2);
}

static void post_write(struct sender *sender, uint32_t qp_index)
{
	sender->wr.wr_id = qp_index;
	require(!post_request(sender->qps[qp_index], &sender->wr));
}

static void connect_to(struct qp *qp, const struct qp *peer)
{
	struct ibv_qp_attr attr = usual_attributes;

	attr.path_mtu = IBV_MTU_256;
	attr.dest_qp_num = qp_number(peer);
	raise_qp(qp, IBV_QPS_RTS, &attr);
}

static void add_sender(struct bottleneck *bottleneck, uint32_t index, const struct key *target)
{
	struct sender *sender = &bottleneck->senders[index];
	struct host *host = &sender->fabric.a, *receiver = &bottleneck->hub.b;
	uint32_t qps = bottleneck->settings.qps;
	uint32_t depth = MAX(ALL_REQUESTS / bottleneck->settings.senders / qps, 4);
	struct cq *unused_cq = host_add_cq(receiver, 1);

	fabric_init(&sender->fabric, NETWORK_IPV4, index);
	sender->fabric.carry = carry_to_receiver;
	sender->bottleneck = bottleneck;
	host->last_qpn = (index + 1) << SENDER_SHIFT;

	void *bytes = host_allocate(host, MESSAGE);

	sender->sge = (struct ibv_sge){ (uintptr_t)bytes, MESSAGE,
					host_add_region(host, bytes, MESSAGE, 0)->key.value };
	sender->wr = (struct ibv_send_wr){ .sg_list = &sender->sge,
					   .num_sge = 1,
					   .opcode = IBV_WR_RDMA_WRITE,
					   .send_flags = IBV_SEND_SIGNALED,
					   .wr.rdma = { target->iova, target->value } };
	sender->cq = host_add_cq(host, depth * qps);
	sender->qps = host_allocate(host, qps * sizeof(struct qp *));
	for (uint32_t i = 0; i < qps; i++) {
		struct qp *peer = host_add_qp(receiver, IBV_QPT_RC, 1, unused_cq, unused_cq, NULL);

		sender->qps[i] = host_add_qp(host, IBV_QPT_RC, depth, sender->cq, sender->cq, NULL);
		connect_to(sender->qps[i], peer);
		connect_to(peer, sender->qps[i]);
		for (uint32_t j = 0; j < depth; j++)
			post_write(sender, i);
	}
}

struct bottleneck *bottleneck_make(struct bottleneck_settings settings)
{
	struct bottleneck *bottleneck = calloc(1, sizeof(*bottleneck));

	require(bottleneck);

	struct host *receiver = &bottleneck->hub.b;

	settings.qps = settings.qps ?: 1;
	bottleneck->settings = settings;
	fabric_init(&bottleneck->hub, NETWORK_IPV4, 1);
	bottleneck->hub.carry = carry_to_sender;
	bottleneck->start = bottleneck->hub.now;
	bottleneck->senders = host_allocate(receiver, settings.senders * sizeof(struct sender));

	const struct region *target =
		host_add_region(receiver, host_allocate(receiver, MESSAGE), MESSAGE, ALL_RIGHTS);

	for (uint32_t i = 0; i < settings.senders; i++)
		add_sender(bottleneck, i, &target->key);
	return bottleneck;
}

void bottleneck_free(struct bottleneck *bottleneck)
{
	for (uint32_t i = 0; i < bottleneck->settings.senders; i++)
		fabric_free(&bottleneck->senders[i].fabric);
	fabric_free(&bottleneck->hub);
	free(bottleneck);
}

static void run_host(struct host *host)
{
	while (engine_has_packets(&host->engine) || engine_has_acks(&host->engine))
		engine_transmit(&host->engine);
}

/* Returns the packets that it then has in flight, or 0 if it had nothing to do. */
static uint32_t run_sender(struct sender *sender)
{
	struct fabric *fabric = &sender->fabric;
	uint32_t in_flight = 0;

	if (fabric_deadline(fabric) > fabric->now)
		return 0;
	fabric_advance(fabric, fabric->now);
	while (sender->cq->count) {
		struct ibv_wc wc = cq_pop(sender->cq)->wc;

		require(wc.status == IBV_WC_SUCCESS);
		post_write(sender, wc.wr_id);
	}
	run_host(&fabric->a);
	for (uint32_t i = 0; i < sender->bottleneck->settings.qps; i++)
		in_flight += sender->qps[i]->requester.next - sender->qps[i]->requester.oldest;
	return in_flight;
}

static uint32_t take_step(struct bottleneck *bottleneck)
{
	const struct bottleneck_settings *settings = &bottleneck->settings;
	uint64_t now = bottleneck->hub.now += STEP, age = now - bottleneck->start;
	bool shared = settings->time_slice;
	bool receivers_turn = shared && age / settings->time_slice % 2;
	uint32_t most_in_flight = 0;

	for (uint32_t i = 0; i < settings->senders; i++) {
		/* No sender is always the first at the queue. */
		uint32_t index = (i + age / STEP) % settings->senders;
		struct sender *sender = &bottleneck->senders[index];

		sender->fabric.now = now;
		if (!receivers_turn && age >= index * settings->stagger) {
			uint32_t in_flight = run_sender(sender);

			most_in_flight = MAX(most_in_flight, in_flight);
		}
	}
	if (receivers_turn || !shared) {
		fabric_advance(&bottleneck->hub, now);
		run_host(&bottleneck->hub.b);
	}
	return most_in_flight;
}

static uint64_t acknowledged(const struct sender *sender)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < sender->bottleneck->settings.qps; i++)
		sum += sender->qps[i]->requester.oldest;
	return sum;
}

struct run_figures bottleneck_run(struct bottleneck *bottleneck, uint64_t duration)
{
	struct sender *first = bottleneck->senders, *end = first + bottleneck->settings.senders;
	uint64_t total = 0, least = UINT64_MAX, most = 0, sent = 0, resent = 0;
	struct run_figures outcome = { 0 };

	bottleneck->overflows = 0;
	for (struct sender *sender = first; sender < end; sender++) {
		sender->acknowledged_before = acknowledged(sender);
		sender->fabric.a.counters = (struct xroce_qp_counters){ 0 };
	}
	for (uint64_t time = 0; time < duration; time += STEP) {
		uint32_t in_flight = take_step(bottleneck);

		outcome.most_in_flight = MAX(outcome.most_in_flight, in_flight);
	}
	for (const struct sender *sender = first; sender < end; sender++) {
		uint64_t packets = acknowledged(sender) - sender->acknowledged_before;

		total += packets;
		least = MIN(least, packets);
		most = MAX(most, packets);
		sent += sender->fabric.a.counters.sent_pkts;
		resent += sender->fabric.a.counters.retransmitted_pkts;
		outcome.timeouts += sender->fabric.a.counters.local_ack_timeout_err;
		for (uint32_t i = 0; i < bottleneck->settings.qps; i++)
			outcome.distance = MAX(outcome.distance,
					       sender->qps[i]->requester.congestion.base_rtt);
	}

	double mean = (double)total / bottleneck->settings.senders;

	outcome.utilization = (double)total / bottleneck->settings.rate * SECOND / (double)duration;
	outcome.retransmissions = (double)resent / (double)sent;
	outcome.least_share = (double)least / mean;
	outcome.most_share = (double)most / mean;
	outcome.overflows = bottleneck->overflows;
	return outcome;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sim_lane.h"

#include "link/faults.h"
#include "link/delayed_acks.h"

#define wire_of(pointer) container_of(pointer, struct wire_link, link)

static struct lanes *the_lanes;

static void arrive(struct host *host, struct frame frame)
{
	struct wire_link *wire =
		host == the_lanes->a.wire.host ? &the_lanes->a.wire : &the_lanes->b.wire;

	require(wire->arrived - wire->taken < WIRE_RING);
	wire->incoming[wire->arrived++ % WIRE_RING] = frame;
}

static unsigned int receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	struct wire_link *wire = wire_of(link);
	unsigned int count = 0;

	(void)now;
	for (; count < LINK_BATCH && wire->taken != wire->arrived; count++) {
		struct frame frame = wire->incoming[wire->taken++ % WIRE_RING];
		struct rx_packet packet;
		enum parse_result result = packet_parse(&packet, frame.bytes, frame.size);

		require(result != PARSE_MALFORMED);
		if (result == PARSE_OK)
			receiver(context, &packet);
		else
			link->counters->drop_bad_icrc++;
		free(frame.bytes);
	}
	return count;
}

static int transmit(struct link *link, const struct tx_packet *packet)
{
	struct wire_link *wire = wire_of(link);

	if (!wire->host->room) {
		wire->refused = true;
		wire->refusals++;
		return EAGAIN;
	}

	struct frame frame = { wire->host->peer, .bytes = malloc(XROCE_MAX_FRAME) };

	require(frame.bytes && wire->batched < WIRE_RING);
	frame.size = packet_write_frame(packet, frame.bytes);
	require(frame.size);
	memset(frame.bytes, 0, sizeof(struct xroce_stamp));
	wire->host->room--;
	wire->batch[wire->batched].frame = frame;
	wire->batch[wire->batched++].headers = packet->headers;
	return 0;
}

static void flush(struct link *link, uint64_t now)
{
	struct wire_link *wire = wire_of(link);
	struct fabric *fabric = wire->host->fabric;

	for (uint32_t i = 0; i < wire->batched; i++) {
		fabric->sent++;
		fabric->carry(fabric, &wire->batch[i].frame,
			      &(struct tx_packet){ .headers = wire->batch[i].headers });
		free(wire->batch[i].frame.bytes);
	}
	wire->flushes += wire->batched > 0;
	wire->batched = 0;
	wire->retry_at = wire->refused ? now + LINK_RETRY : NEVER;
	wire->refused = false;
}

static uint64_t deadline(const struct link *link)
{
	return wire_of(link)->retry_at;
}

static void configure(struct link *link, const struct xroce_device_info *device)
{
	(void)link, (void)device;
}

static void close_link(struct link *link)
{
	struct wire_link *wire = wire_of(link);

	while (wire->taken != wire->arrived)
		free(wire->incoming[wire->taken++ % WIRE_RING].bytes);
	while (wire->batched)
		free(wire->batch[--wire->batched].frame.bytes);
}

static void lane_setup(struct sim_lane *lane, struct end *end)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = receive,
					     .transmit = transmit,
					     .flush = flush,
					     .deadline = deadline };
	struct host *host = end->host;

	lane->end = end;
	lane->wire.link = (struct link){ .ops = &ops,
					 .traits.window = TEST_WINDOW,
					 .traits.batch_packets = BATCH_PACKETS,
					 .traits.batch_bytes = BATCH_BYTES,
					 .counters = &host->link };
	lane->wire.host = host;
	lane->wire.retry_at = lane->alarm_at = lane->rings_at = NEVER;
	host->arrive = arrive;
	host->through = delayed_acks_wrap(
		faults_wrap(&lane->wire.link,
			    (struct faults_owner){ &lane->fault_counts, .now = &host->engine.now }),
		&lane->delayed_acks);
	pump_init(&lane->pump, &host->engine);
	pump_connect(&lane->pump, host->through);
}

int lanes_setup(void **state)
{
	pair_setup(state);
	the_lanes = calloc(1, sizeof(*the_lanes));
	require(the_lanes);
	the_lanes->pair = connect_qps(*state, IBV_QPT_RC);
	lane_setup(&the_lanes->a, &the_lanes->pair->a);
	lane_setup(&the_lanes->b, &the_lanes->pair->b);
	*state = the_lanes;
	return 0;
}

int lanes_teardown(void **state)
{
	struct lanes *lanes = *state;

	pair_teardown(&(void *){ lanes->pair });
	link_close(lanes->a.pump.link);
	link_close(lanes->b.pump.link);
	free(lanes);
	return 0;
}

void add_fault(struct sim_lane *lane, int opcode, struct xroce_fault_rule rule)
{
	rule.slot = lane->device.fault_count;
	if (opcode == ANY_OPCODE)
		memset(rule.opcodes, 0xff, sizeof(rule.opcodes));
	else
		rule.opcodes[opcode / 8] = 1 << opcode % 8;
	lane->device.faults[lane->device.fault_count++] = rule;
	link_configure(lane->pump.link, &lane->device);
}

void clear_faults(struct sim_lane *lane)
{
	lane->device.fault_count = 0;
	link_configure(lane->pump.link, &lane->device);
}

/* As lane_leave() does it: only when the time has changed, and never to cancel. */
static void set_alarm(struct sim_lane *lane)
{
	uint64_t time = lane->pump.policy.alarm_at;

	if (time != lane->alarm_at && time != NEVER)
		lane->rings_at = time;
	lane->alarm_at = time;
}

void program_submit(struct sim_lane *lane, struct ibv_send_wr wr)
{
	struct qp *qp = lane->end->qp;
	uint32_t first = qp->sq.ring.tail;

	submit(lane->end, wr);
	if (pump_posted(&lane->pump, qp, &lane->doorbell, first))
		pump_send_more(&lane->pump, true);
	set_alarm(lane);
}

void program_post(struct sim_lane *lane, enum ibv_wr_opcode opcode, uint32_t length)
{
	program_submit(lane, request(lane->end, opcode, length));
}

bool program_poll(struct sim_lane *lane, const struct cq *cq)
{
	pump_polled(&lane->pump, cq);
	set_alarm(lane);
	return cq_has_news(cq);
}

void program_arm(struct sim_lane *lane)
{
	pump_armed(&lane->pump);
	set_alarm(lane);
}

bool program_wait(struct lanes *lanes, struct sim_lane *lane, const struct cq *cq)
{
	uint64_t until = lanes->pair->fabric.now + POLICY_LONGEST_WAIT;
	enum policy_step step;

	while (lanes->pair->fabric.now < until && pump_take_waiters_turn(&lane->pump, &step)) {
		set_alarm(lane);
		if (cq_has_news(cq) && step != STEP_SLEEP)
			return true;
		if (cq_has_news(cq))
			break;
		lane->waiters_sleeps += step == STEP_SLEEP;
		do
			pass_time(lanes, TICK);
		while (step == STEP_SLEEP && lanes->pair->fabric.now < until &&
		       lane->wire.taken == lane->wire.arrived && !cq_has_news(cq));
	}
	pump_hand_over(&lane->pump);
	set_alarm(lane);
	return false;
}

static bool packets_would_wake(const struct sim_lane *lane)
{
	return policy_listens_to_link(&lane->pump.policy) && lane->wire.taken != lane->wire.arrived;
}

static void run_thread(struct sim_lane *lane, uint64_t now)
{
	if (lane->dead)
		return;
	if (!lane->awake) {
		if (lane->rings_at >= now && !packets_would_wake(lane))
			return;
		if (lane->rings_at < now)
			lane->rings_at = NEVER;
		lane->wakeups++;
		pump_woke(&lane->pump);
	}
	lane->turns++;
	lane->awake = pump_take_turn(&lane->pump) != STEP_SLEEP;
	set_alarm(lane);
}

static uint64_t thread_deadline(const struct sim_lane *lane)
{
	if (lane->dead)
		return NEVER;
	return lane->awake || packets_would_wake(lane) ? 0 : lane->rings_at;
}

static uint64_t next_event(const struct lanes *lanes)
{
	uint64_t threads = MIN(thread_deadline(&lanes->a), thread_deadline(&lanes->b));

	return MIN(threads, fabric_deadline(&lanes->pair->fabric));
}

static void step(struct lanes *lanes, uint64_t limit)
{
	struct fabric *fabric = &lanes->pair->fabric;
	uint64_t next = MAX(next_event(lanes), fabric->now + TICK);

	fabric_advance(fabric, MIN(next, limit));
	run_thread(&lanes->a, fabric->now);
	run_thread(&lanes->b, fabric->now);
}

void pass_time(struct lanes *lanes, uint64_t duration)
{
	uint64_t end = lanes->pair->fabric.now + duration;

	while (lanes->pair->fabric.now < end)
		step(lanes, end);
}

void pass_time_until_idle(struct lanes *lanes)
{
	uint64_t limit = lanes->pair->fabric.now + 10 * SECOND;

	while (next_event(lanes) != NEVER) {
		assert_true(lanes->pair->fabric.now < limit);
		step(lanes, limit);
	}
}

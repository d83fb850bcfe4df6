/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/pump.h"

#include "base/watch.h"
#include "runtime/sanitizer.h"

/* Timers wait for the link to be empty, since it may hold their answers, but not for ever. */
#define LONGEST_TIMER_DELAY (10 * MILLISECOND)
/* For posts that were gathered while nobody is awake, in case no ACK comes sooner. */
#define LONGEST_GATHERING (50 * MICROSECOND)

enum {
	/* A request and its answer, with one to spare. */
	ROUNDS_WITHIN_THE_PROCESS = 3
};

struct work {
	bool received, sent;
};

void pump_init(struct pump *pump, struct engine *engine)
{
	*pump = (struct pump){ .engine = engine, .receive = pump_receive };
	policy_init(&pump->policy);
}

void pump_connect(struct pump *pump, struct link *link)
{
	pump->link = link;
	pump->engine->window = link->traits.window;
}

void pump_configure(struct pump *pump, const struct xroce_device_info *device)
{
	link_configure(pump->link, device);
	pump->engine->window = pump->link->traits.window;
	/* Packets that a fault rule delayed may be free now. */
	policy_schedule(&pump->policy, MAX(link_deadline(pump->link), pump->engine->now));
}

void pump_receive(void *context, const struct rx_packet *packet)
{
	struct pump *pump = context;

	if (pump_drops(pump, packet)) {
		pump->engine->link_counters->drop_after_stop++;
		return;
	}
	if (!(packet->flags & IS_RESPONSE))
		pump->last_request = packet->flags;
	sanitizer_note_received(packet->headers.dest_qp);
	engine_receive(pump->engine, packet);
}

static unsigned int take_in(struct pump *pump)
{
	/* A batch whose time was read before the stop may not have looked at the whole link. */
	uint32_t stops = pump->stops_seen;

	pump->stops_seen = pump_stops(pump);

	unsigned int packets = link_receive(pump->link, pump->engine->now, pump->receive, pump);

	if (packets < LINK_BATCH) {
		pump->stops_cleared = stops;
		if (pump->emptied_at)
			*pump->emptied_at = pump->engine->now;
	}
	return packets;
}

static unsigned int receive_batch(struct pump *pump)
{
	struct engine *engine = pump->engine;

	if (pump_is_deaf(pump))
		return 0;
	watch_enter_gate(&pump->gate);

	unsigned int packets = take_in(pump);

	if (packets < LINK_BATCH || engine_deadline(engine) < engine->now - LONGEST_TIMER_DELAY)
		engine_run_timers(engine);
	gate_leave(&pump->gate);
	return packets;
}

static bool can_send(const struct pump *pump)
{
	return !pump->link_full &&
	       (engine_has_packets(pump->engine) || engine_has_acks(pump->engine));
}

static bool is_turned_back(const struct pump *pump)
{
	return pump->memory && memory_link_has_own_packets(pump->memory);
}

/* What the process sends to itself arrives within the same gate, and is answered at once. */
static void transmit_batch(struct pump *pump)
{
	struct engine *engine = pump->engine;

	watch_enter_gate(&pump->gate);
	for (int round = 0; round < ROUNDS_WITHIN_THE_PROCESS; round++) {
		pump->link_full = !engine_transmit(engine);
		if (likely(!is_turned_back(pump)))
			break;
		take_in(pump);
		if (!can_send(pump))
			break;
	}
	gate_leave(&pump->gate);
}

static bool send_batch(struct pump *pump, bool delays_acks)
{
	if (pump->delays_acks != delays_acks)
		link_delay_acks(pump->link, pump->delays_acks = delays_acks);
	pump->gathers = false;
	if (!can_send(pump) && pump->engine->now < link_deadline(pump->link))
		return false;
	transmit_batch(pump);
	link_flush(pump->link, pump->engine->now);
	pump->batches++;
	return !pump->link_full;
}

/*
 * In a ring, delaying an ACK saves no system call. It still helps a peer that will spin on its
 * memory, whose poll for the ACK then takes in the reply.
 */
static bool ack_is_best_sent_at_once(const struct pump *pump)
{
	return pump->last_request & (IS_SEND | HAS_IMMEDIATE) && pump->memory &&
	       memory_link_heard_only_rings(pump->memory);
}

static struct work act(struct pump *pump, unsigned int actions)
{
	struct work work = { 0 };

	if (actions & POLICY_RECEIVE) {
		struct intake intake = { .packets = receive_batch(pump) };

		intake.owes_acks = engine_has_acks(pump->engine) && !ack_is_best_sent_at_once(pump);
		intake.ends_mid_message = !(pump->last_request & ENDS_MESSAGE);
		policy_received(&pump->policy, pump->engine->now, intake);
		work.received = intake.packets;
	}
	if (actions & POLICY_SEND)
		work.sent = send_batch(pump, pump->policy.delays_acks);
	return work;
}

/* Readies the link for a sleep. Returns when there is work though no packet comes. */
static uint64_t rest(const struct pump *pump)
{
	const struct engine *engine = pump->engine;
	uint64_t time = link_rest(pump->link);

	if (can_send(pump) && !pump->gathers)
		return engine->now;
	if (can_send(pump))
		time = MIN(time, engine->now + LONGEST_GATHERING);
	else if (pump_is_deaf(pump))
		return pump->deaf_until;
	time = MIN(time, engine_deadline(engine));
	time = MIN(time, link_deadline(pump->link));
	return MAX(time, engine->now);
}

static void schedule(struct pump *pump)
{
	bool sleeps = pump->policy.state == THREAD_SLEEPS || pump->policy.state == WAITER_SLEEPS;

	policy_schedule(&pump->policy, sleeps ? rest(pump) : NEVER);
}

static struct work act_and_schedule(struct pump *pump, unsigned int actions)
{
	struct work work = act(pump, actions);

	schedule(pump);
	return work;
}

void pump_polled(struct pump *pump, const struct cq *cq)
{
	struct poll poll = { cq_has_news(cq), cq->arming,
			     pump->delays_acks && engine_has_packets(pump->engine) };

	if (likely(pump->link))
		act_and_schedule(pump, policy_polled(&pump->policy, pump->engine->now, poll));
}

void pump_armed(struct pump *pump)
{
	if (likely(pump->link))
		act_and_schedule(pump, policy_armed(&pump->policy, pump->engine->now));
}

void pump_hand_over(struct pump *pump)
{
	if (pump->link)
		act_and_schedule(pump, policy_handed_over(&pump->policy, pump->engine->now));
}

/* With packets left, the alarm would ring at once, for work that the caller is about to do. */
static bool schedule_unless(struct pump *pump, bool goes_on)
{
	if (!goes_on)
		schedule(pump);
	return goes_on;
}

bool pump_posted(struct pump *pump, const struct qp *qp, struct doorbell *doorbell, uint32_t first)
{
	struct post post = { qp, first, pump->engine->now, pump->batches,
			     policy_expects_poll(&pump->policy) };
	bool rang = doorbell_rings(doorbell, &post, &pump->link->traits);

	pump->gathers |= !rang;

	bool sent = act(pump, policy_posted(&pump->policy, post.time, rang)).sent;
	bool more = sent && engine_has_packets(pump->engine);

	pump->gathers |= more && !doorbell_rings_on(doorbell, qp, pump->batches);
	return schedule_unless(pump, more && !pump->gathers);
}

bool pump_send_more(struct pump *pump, bool is_last)
{
	if (!pump->link)
		return false;

	bool sent = act(pump, policy_posted(&pump->policy, pump->engine->now, true)).sent;

	return schedule_unless(pump, sent && engine_has_packets(pump->engine) && !is_last);
}

void pump_send(struct pump *pump)
{
	if (!pump->link)
		return;
	send_batch(pump, false);
	schedule(pump);
}

bool pump_cycle(struct pump *pump)
{
	if (!pump->link)
		return false;

	unsigned int packets = receive_batch(pump);

	pump_send(pump);
	return packets >= LINK_BATCH;
}

void pump_empty_link(struct pump *pump)
{
	for (int i = 0; i < DRAIN_BATCHES && pump->link && receive_batch(pump); i++)
		;
}

static enum policy_step take_turn(struct pump *pump, unsigned int actions)
{
	struct work work = act(pump, actions);
	enum policy_step step =
		policy_turn_ended(&pump->policy, pump->engine->now, work.received || work.sent);

	schedule(pump);
	return step;
}

void pump_woke(struct pump *pump)
{
	policy_woke(&pump->policy, pump->engine->now);
}

enum policy_step pump_take_turn(struct pump *pump)
{
	/* The thread starts before the link is connected, and a stop wakes it. */
	if (!pump->link)
		return STEP_SLEEP;
	if (pump->policy.state == THREAD_RUNS)
		return take_turn(pump, policy_turn_began(&pump->policy, pump->engine->now));
	schedule(pump);
	return STEP_SLEEP;
}

bool pump_take_waiters_turn(struct pump *pump, enum policy_step *step)
{
	unsigned int actions = pump->link && !pump_is_deaf(pump)
				       ? policy_waited(&pump->policy, pump->engine->now)
				       : 0;

	if (actions)
		*step = take_turn(pump, actions);
	return actions;
}

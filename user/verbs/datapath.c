/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/datapath.h"

/* Timers wait for the ring to be empty, since it may hold their answers, but not for ever. */
#define LONGEST_TIMER_DELAY (10 * MILLISECOND)

enum {
	/* Enough for a full ring, and bounded in case a peer keeps it full. */
	FLUSH_BATCHES = 64,
	MOST_HELD_ACKS = 8
};

int datapath_transmit(struct engine *engine, const struct tx_packet *packet)
{
	struct link *link = container_of(engine, struct device, engine)->link;

	return likely(link) ? link_transmit(link, packet) : EAGAIN;
}

static void receive_packet(void *engine, const struct rx_packet *packet)
{
	engine_receive(engine, packet);
}

unsigned int datapath_receive(struct device *device)
{
	struct engine *engine = &device->engine;

	if (unlikely(!device->link))
		return 0;

	unsigned int frames = link_receive(device->link, engine->now, receive_packet, engine);

	device->progress.last_receive = engine->now;
	if (frames < LINK_BATCH || engine_deadline(engine) < engine->now - LONGEST_TIMER_DELAY)
		engine_run_timers(engine);
	return frames;
}

static bool send_batch(struct device *device, bool hold_acks)
{
	struct engine *engine = &device->engine;
	struct progress *progress = &device->progress;

	if (unlikely(!device->link))
		return false;

	bool has_work = engine_has_packets(engine) || (!hold_acks && engine_has_acks(engine));

	if (engine->now < link_deadline(device->link) && (!has_work || progress->link_full))
		return false;
	progress->link_full = !engine_transmit(engine, hold_acks);
	link_flush(device->link, engine->now);
	return has_work && !progress->link_full;
}

bool datapath_send(struct device *device)
{
	return send_batch(device, false);
}

void datapath_send_holding_acks(struct device *device)
{
	struct tx_packet acks[MOST_HELD_ACKS];

	send_batch(device, true);

	unsigned int count = engine_held_acks(&device->engine, acks, ARRAY_SIZE(acks));

	/* The program may see its completion and end at once, in a way that runs no code of ours.
	 */
	if (count && (count > ARRAY_SIZE(acks) || !link_leave_behind(device->link, acks, count)))
		send_batch(device, false);
}

void datapath_flush(struct device *device)
{
	for (int i = 0; i < FLUSH_BATCHES; i++) {
		device->engine.now = clock_now();

		bool more = datapath_receive(device) >= LINK_BATCH;

		if (datapath_send(device) || more)
			continue;
		/* A busy interface soon has room. One that is down has backed off further. */
		if (!device->link || link_deadline(device->link) > device->engine.now + MILLISECOND)
			break;
		clock_sleep(200 * MICROSECOND);
	}
}

uint64_t datapath_deadline(const struct device *device)
{
	const struct engine *engine = &device->engine;

	if (!device->link)
		return NEVER;
	if (!device->progress.link_full && (engine_has_packets(engine) || engine_has_acks(engine)))
		return engine->now;
	return MIN(engine_deadline(engine), link_deadline(device->link));
}

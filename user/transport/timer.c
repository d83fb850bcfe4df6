/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/timer.h"

void timer_wheel_init(struct timer_wheel *wheel)
{
	*wheel = (struct timer_wheel){ 0 };
	for (int i = 0; i < TIMER_SLOTS; i++)
		list_init(&wheel->slots[i]);
}

static void disarm(struct timer_wheel *wheel, struct timer *timer)
{
	list_remove(&timer->link);
	wheel->armed--;
	if (list_empty(&wheel->slots[timer->slot]))
		wheel->occupied[timer->slot / 64] &= ~(1ULL << timer->slot % 64);
}

/* A deadline beyond the wheel waits in its farthest slot, and is placed again from there. */
static void place(struct timer_wheel *wheel, struct timer *timer)
{
	uint64_t tick = (timer->deadline >> TIMER_TICK_SHIFT) + 1;

	tick = MIN(MAX(tick, wheel->tick + 1), wheel->tick + TIMER_SLOTS - 1);
	timer->slot = tick % TIMER_SLOTS;
	list_append(&wheel->slots[timer->slot], &timer->link);
	wheel->occupied[timer->slot / 64] |= 1ULL << timer->slot % 64;
	wheel->armed++;
}

void timer_set(struct timer_wheel *wheel, struct timer *timer, uint64_t now, uint64_t deadline)
{
	if (list_linked(&timer->link))
		disarm(wheel, timer);
	timer->deadline = deadline;
	if (deadline == NEVER)
		return;
	if (!wheel->armed)
		wheel->tick = now >> TIMER_TICK_SHIFT;
	place(wheel, timer);
}

/* The wheel must have a timer. */
static uint64_t next_occupied_tick(const struct timer_wheel *wheel)
{
	for (uint64_t tick = wheel->tick + 1;; tick = (tick | 63) + 1) {
		uint64_t ahead = wheel->occupied[tick % TIMER_SLOTS / 64] >> tick % 64;

		if (ahead)
			return tick + __builtin_ctzll(ahead);
	}
}

struct timer *timer_wheel_expire(struct timer_wheel *wheel, uint64_t now)
{
	uint64_t present = now >> TIMER_TICK_SHIFT;

	while (wheel->armed && wheel->tick < present) {
		uint64_t tick = next_occupied_tick(wheel);

		wheel->tick = MIN(tick - 1, present);
		if (tick > present)
			break;

		struct timer *timer =
			list_first(&wheel->slots[tick % TIMER_SLOTS], struct timer, link);

		disarm(wheel, timer);
		if (timer->deadline <= now)
			return timer;
		place(wheel, timer);
	}
	return NULL;
}

uint64_t timer_wheel_deadline(const struct timer_wheel *wheel)
{
	return wheel->armed ? next_occupied_tick(wheel) << TIMER_TICK_SHIFT : NEVER;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/progress.h"

#include "transport/qp.h"
#include "verbs/datapath.h"
#include "verbs/events.h"
#include "verbs/progress_thread.h"

/* The thread takes over this long after the program's last poll, at the latest. */
#define WATCHDOG MILLISECOND
/* A program that has completions to read still takes in frames this often. */
#define RECEIVE_INTERVAL (50 * MICROSECOND)
/* Waking costs more than the gaps within a stream. */
#define SPIN (100 * MICROSECOND)
#define REPLY_PATIENCE (20 * MICROSECOND)
#define STEADY_DRIVING (10 * MILLISECOND)

enum {
	BATCHES_PER_POST = 4,
	POLLS_TO_TAKE_OVER = 128,
	FEW_FRAMES = 8,
	MOST_SPINS_SKIPPED = 63,
	TRIES_BEFORE_WAITING = 4096
};

void progress_reschedule(struct device *device)
{
	struct progress *progress = &device->progress;

	if (!device->link)
		return;
	if (progress->program_drives) {
		uint64_t due = progress->last_receive + WATCHDOG;

		if (progress->alarm_at < due - WATCHDOG / 2 && !progress->session_lost)
			progress_set_alarm(progress, due);
		return;
	}

	uint64_t deadline = datapath_deadline(device);

	if (deadline < progress->alarm_at)
		progress_set_alarm(progress, deadline);
}

static void hand_to_program(struct device *device)
{
	struct progress *progress = &device->progress;

	progress_forget_link(device);
	progress->program_drives = true;
	progress->driving_since = device->engine.now;
	progress_set_alarm(progress, device->engine.now + WATCHDOG);
}

void progress_hand_to_thread(struct device *device)
{
	device->progress.empty_polls = 0;
	if (!device->progress.program_drives || !device->link)
		return;
	device->progress.program_drives = false;
	datapath_send(device);
	progress_watch_link(device);
	progress_reschedule(device);
}

/*
 * A program that polls for a moment and then spins on its memory would wait for the watchdog each
 * time. So the more often it leaves work lying, the longer the thread stays in charge.
 */
static void distrust_program(struct progress *progress, uint64_t now)
{
	if (now - progress->driving_since > STEADY_DRIVING)
		progress->thread_keeps_for = 0;
	else
		progress->thread_keeps_for = MIN(4 * progress->thread_keeps_for + WATCHDOG, SECOND);
	progress->thread_keeps_until = now + progress->thread_keeps_for;
}

static void drive(struct device *device)
{
	struct progress *progress = &device->progress;
	struct engine *engine = &device->engine;
	uint64_t completions = engine->completions;
	unsigned int frames = datapath_receive(device);
	bool may_be_answered = engine_has_acks(engine) && engine->completions != completions &&
			       frames < FEW_FRAMES;

	if (progress->acks_held)
		progress->replies_at_once = false;
	if (may_be_answered)
		progress->acks_due_at = engine->now;
	/* The program's reply goes first and takes the ACK along. It has until its next poll. */
	if (may_be_answered && progress->replies_at_once && progress->program_drives)
		datapath_send_holding_acks(device);
	else
		datapath_send(device);
	progress->acks_held = engine_has_acks(engine);
}

bool progress_begin_poll(struct device *device, const struct cq *cq)
{
	static __thread unsigned int failed_tries __attribute__((tls_model("initial-exec")));
	struct progress *progress = &device->progress;
	bool has_news = cq_has_news(cq);

	/* The holder makes progress for all. It may need this CPU to finish, though. */
	if (!lock_try(&device->lock)) {
		if (!has_news && ++failed_tries < TRIES_BEFORE_WAITING)
			return false;
		lock_take(&device->lock);
	}
	failed_tries = 0;

	uint64_t now = device->engine.now = progress->last_call = clock_now();

	/* Armed CQs do not count: middleware keeps some armed for good while it polls the others.
	 */
	if (!progress->program_drives && !has_news &&
	    ++progress->empty_polls >= POLLS_TO_TAKE_OVER && device->link &&
	    now >= progress->thread_keeps_until)
		hand_to_program(device);
	if (!has_news || now - progress->last_receive > RECEIVE_INTERVAL)
		drive(device);
	progress_reschedule(device);
	return true;
}

void progress_posted(struct device *device, const struct qp *qp)
{
	struct progress *progress = &device->progress;

	uint64_t now = progress->last_call = device->engine.now;

	progress->replies_at_once |= now - progress->acks_due_at < REPLY_PATIENCE;
	/* A long burst of posts is no reason to wake the thread. */
	if (progress->program_drives && now - progress->last_receive > WATCHDOG / 4)
		drive(device);
	if (!progress->program_drives || requester_wants_doorbell(qp)) {
		datapath_send(device);
		for (int i = 1; i < BATCHES_PER_POST && engine_has_packets(&device->engine); i++) {
			device_leave(device);
			device_enter(device);
			datapath_send(device);
		}
		progress->acks_held = false;
	}
	progress_reschedule(device);
}

/* Returns whether there was work. */
static bool serve_once(struct device *device)
{
	struct progress *progress = &device->progress;
	uint64_t now = device->engine.now;

	if (!progress->program_drives) {
		bool received = datapath_receive(device);

		return datapath_send(device) || received;
	}
	if (now - progress->last_receive < WATCHDOG / 2)
		return false;

	bool left_work = datapath_receive(device) || datapath_deadline(device) <= now;

	if (left_work)
		distrust_program(progress, now);
	progress_hand_to_thread(device);
	return left_work;
}

/*
 * A spin cannot succeed while the sender waits for this very CPU, or sends seldom. So the more
 * spins in a row find nothing, the more chances to spin are let go.
 */
static void judge_spin(struct progress *progress, bool found_work)
{
	progress->spin_backoff =
		found_work ? 0 : MIN(2 * progress->spin_backoff + 1, MOST_SPINS_SKIPPED);
	progress->spins_to_skip = progress->spin_backoff;
}

/* Returns after a while even when busy, so that news from the daemon is not kept waiting. */
void progress_serve(struct device *device, bool alarm_rang)
{
	struct progress *progress = &device->progress;
	struct list notifications;

	events_enter_holding(device, &notifications);

	uint64_t start = device->engine.now, spin_until = 0,
		 completions = device->engine.completions;
	bool spinning = false, spin_found_work = false;

	if (alarm_rang && progress->alarm_at <= start)
		progress->alarm_at = NEVER;
	while (!progress->stopping && device->engine.now - start < 10 * MILLISECOND) {
		uint64_t now = device->engine.now;
		/* A program that is awake, or was just woken, may be waiting for this very CPU. */
		bool may_spin = now - progress->last_call > WATCHDOG &&
				device->engine.completions == completions;

		if (serve_once(device)) {
			spin_found_work = spinning;
			spin_until = clock_now() + SPIN;
		} else if (!may_spin || now >= spin_until || progress->spins_to_skip) {
			break;
		} else {
			spinning = true;
		}
		events_leave_and_notify(device);
		events_enter_holding(device, &notifications);
	}
	if (spinning)
		judge_spin(progress, spin_found_work);
	else if (progress->spins_to_skip)
		progress->spins_to_skip--;
	if (progress->program_drives && progress->alarm_at == NEVER)
		progress_set_alarm(progress, device->engine.now + WATCHDOG);
	progress_reschedule(device);
	events_leave_and_notify(device);
}

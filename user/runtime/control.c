/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/control.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/descriptors.h"
#include "runtime/client.h"
#include "runtime/log.h"
#include "runtime/peers.h"
#include "runtime/thread.h"
#include "runtime/userfault.h"

/* More than the daemon gets for a session and a port. */
#define NEW_LANE_PATIENCE (30 * SECOND)

enum {
	RETRY_MILLISECONDS = 100,
	NEIGHBOUR_MILLISECONDS = 20
};

enum news {
	NEWS_OF_THE_SESSION,
	ONLY_LOOKUPS,
	TIME_TO_END
};

static bool is_closing(const struct device *device)
{
	return __atomic_load_n(&device->first.session.closing, __ATOMIC_RELAXED);
}

static enum news await_news(struct device *device, int milliseconds)
{
	struct pollfd sources[1 + 2 * MOST_LANES] = { { device->control_wakeup, POLLIN, 0 } };
	eventfd_t wakeups = 0;
	nfds_t count = 1;

	pthread_mutex_lock(&device->sessions_lock);
	for_each_lane_session(lane_session, device) {
		sources[count++] = (struct pollfd){ lane_session->session.changed, POLLIN, 0 };
		sources[count++] = (struct pollfd){ lane_session->session.socket, POLLRDHUP, 0 };
	}
	pthread_mutex_unlock(&device->sessions_lock);

	int ready = poll(sources, count, milliseconds);

	/* It fails while RLIMIT_NOFILE is below the number of sources. */
	if (ready < 0)
		clock_sleep(RETRY_MILLISECONDS * MILLISECOND);
	if (descriptor_is_lost(device->control_wakeup)) {
		client_refresh(device);
		return TIME_TO_END;
	}
	if (sources[0].revents)
		eventfd_read(device->control_wakeup, &wakeups);
	if (is_closing(device))
		return TIME_TO_END;
	return milliseconds < 0 && wakeups && wakeups % CONTROL_LOOKUPS == 0 && ready == 1
		       ? ONLY_LOOKUPS
		       : NEWS_OF_THE_SESSION;
}

/* The thread keeps it to its end, which the kernel notes before it closes any descriptor. */
static void show_life(struct xroce_client_stats *stats)
{
	pthread_mutex_t *life = (pthread_mutex_t *)stats->life;
	pthread_mutexattr_t robust;

	_Static_assert(sizeof(pthread_mutex_t) <= sizeof(stats->life) &&
			       !offsetof(pthread_mutex_t, __data.__lock),
		       "the daemon must find the futex");
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(life, &robust);
	pthread_mutex_lock(life);
}

static struct lane_session *add_lane(struct device *device)
{
	struct lane_session *lane_session =
		device->lane_count < MOST_LANES ? calloc(1, sizeof(*lane_session)) : NULL;

	if (!lane_session || session_open(&lane_session->session, device->path)) {
		free(lane_session);
		return NULL;
	}
	show_life(lane_session->session.stats);
	device_add_lane(device, lane_session);
	return lane_session;
}

/* One that got no port is tried again. */
struct lane_session *control_open_lane(struct device *device)
{
	struct lane_session *lane_session = device->lane_sessions[device->lane_count - 1];

	if (clock_now() < device->no_lane_before)
		return NULL;
	if (lane_session == &device->first || lane_session->has_port)
		lane_session = add_lane(device);
	/* control_stop() may have missed the new one. */
	if (lane_session && !is_closing(device) && !client_open_port(lane_session))
		return lane_session;
	device->no_lane_before = clock_now() + PAUSE_AFTER_FAILED_MOVE;
	return NULL;
}

/* A session lives by the thread that opened it, so a program's thread cannot open its own. */
void control_ask_for_lane(struct device *device)
{
	uint32_t ticket = __atomic_add_fetch(&device->lanes_asked, 1, __ATOMIC_RELEASE);
	struct stopwatch waiting = stopwatch_start();

	client_pass_on_lookups(&device->first);
	while ((int32_t)(ticket - __atomic_load_n(&device->lanes_answered, __ATOMIC_ACQUIRE)) > 0 &&
	       stopwatch_read(&waiting) < NEW_LANE_PATIENCE &&
	       !descriptor_is_lost(device->control_wakeup))
		clock_sleep(200 * MICROSECOND);
}

static void open_asked_lanes(struct device *device)
{
	while (device->lanes_answered != __atomic_load_n(&device->lanes_asked, __ATOMIC_ACQUIRE)) {
		if (client_may_spread(device))
			control_open_lane(device);
		__atomic_add_fetch(&device->lanes_answered, 1, __ATOMIC_RELEASE);
	}
}

static void tend_contention(struct lane_session *lane_session)
{
	struct lane *lane = &lane_session->lane;

	lock_take(&lane->lock);

	bool is_reported = lane->contention.is_reported;

	lock_release(&lane->lock);
	if (!is_reported)
		return;

	bool relieved = client_may_spread(lane_session->device) &&
			lane_session->device->owner->relieve(lane_session);

	lane_enter(lane);
	contention_answer(&lane->contention, lane->engine.now, relieved);
	lane_leave(lane);
}

/* Returns the milliseconds after which to look again, or -1. */
static int take_up_news(struct device *device)
{
	if (!client_refresh(device))
		return RETRY_MILLISECONDS;
	userfault_entrust(device);
	return device->owner->follow_routes(device) ? -1 : NEIGHBOUR_MILLISECONDS;
}

static void *run(void *argument)
{
	struct device *device = argument;
	int patience = -1;
	enum news news;

	VERB_NAMED("control thread");
	show_life(device->first.session.stats);
	while ((news = await_news(device, patience)) != TIME_TO_END) {
		int cancel_state;

		if (news == NEWS_OF_THE_SESSION)
			patience = take_up_news(device);
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		open_asked_lanes(device);
		for_each_lane_session(lane_session, device) {
			peers_tend(lane_session);
			tend_contention(lane_session);
		}
		pthread_setcancelstate(cancel_state, NULL);
	}
	return NULL;
}

int control_start(struct device *device)
{
	device->control_wakeup = descriptor_hide(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (device->control_wakeup < 0)
		return errno;

	int error = thread_start(&device->control_thread, "xroce-control", run, device);

	if (error)
		descriptor_close(device->control_wakeup);
	return error;
}

void control_stop(struct device *device)
{
	if (!device->inherited) {
		for_each_lane_session(lane_session, device)
			__atomic_store_n(&lane_session->session.closing, true, __ATOMIC_RELAXED);
		if (descriptor_is_lost(device->control_wakeup))
			pthread_cancel(device->control_thread);
		else
			eventfd_write(device->control_wakeup, CONTROL_SESSION);
		pthread_join(device->control_thread, NULL);
	}
	descriptor_close(device->control_wakeup);
	device->control_wakeup = -1;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/control.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/descriptors.h"
#include "runtime/client.h"
#include "runtime/log.h"
#include "runtime/peers.h"
#include "runtime/thread.h"

enum {
	RETRY_MILLISECONDS = 100,
	NEIGHBOUR_MILLISECONDS = 20
};

enum news {
	NEWS_OF_THE_SESSION,
	ONLY_WISHES,
	TIME_TO_END
};

static enum news await_news(struct device *device, int milliseconds)
{
	struct session *session = &device->session;
	eventfd_t rings = 0;

	pthread_mutex_lock(&session->lock);

	struct pollfd sources[] = { { device->control_bell, POLLIN, 0 },
				    { session->changed, POLLIN, 0 },
				    { session->socket, POLLRDHUP, 0 } };

	pthread_mutex_unlock(&session->lock);
	/* It fails while RLIMIT_NOFILE is below the number of sources. */
	if (poll(sources, ARRAY_SIZE(sources), milliseconds) < 0)
		clock_sleep(RETRY_MILLISECONDS * MILLISECOND);
	if (descriptor_is_lost(device->control_bell)) {
		client_refresh(device);
		return TIME_TO_END;
	}
	if (sources[0].revents)
		eventfd_read(device->control_bell, &rings);
	if (__atomic_load_n(&session->closing, __ATOMIC_RELAXED))
		return TIME_TO_END;
	return milliseconds < 0 && rings && rings % CONTROL_WISHES == 0 && !sources[1].revents &&
			       !sources[2].revents
		       ? ONLY_WISHES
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

/* Returns the milliseconds after which to look again, or -1. */
static int take_up_news(struct device *device)
{
	if (!client_refresh(device))
		return RETRY_MILLISECONDS;
	return device->owner->follow_routes(device) ? -1 : NEIGHBOUR_MILLISECONDS;
}

static void *run(void *argument)
{
	struct device *device = argument;
	int patience = -1;
	enum news news;

	VERB_NAMED("control thread");
	show_life(device->session.stats);
	while ((news = await_news(device, patience)) != TIME_TO_END) {
		int cancel_state;

		if (news == NEWS_OF_THE_SESSION)
			patience = take_up_news(device);
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		peers_tend(device);
		pthread_setcancelstate(cancel_state, NULL);
	}
	return NULL;
}

int control_start(struct device *device)
{
	device->control_bell = descriptor_hide(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (device->control_bell < 0)
		return errno;

	int error = thread_start(&device->control_thread, "xroce-control", run, device);

	if (error)
		descriptor_close(device->control_bell);
	return error;
}

void control_stop(struct device *device)
{
	if (!device->inherited) {
		__atomic_store_n(&device->session.closing, true, __ATOMIC_RELAXED);
		if (descriptor_is_lost(device->control_bell))
			pthread_cancel(device->control_thread);
		else
			eventfd_write(device->control_bell, CONTROL_SESSION);
		pthread_join(device->control_thread, NULL);
	}
	descriptor_close(device->control_bell);
	device->control_bell = -1;
}

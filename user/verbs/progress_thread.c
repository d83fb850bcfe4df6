/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/progress_thread.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "verbs/progress.h"
#include "verbs/session.h"

#define RECONNECT_INTERVAL (100 * MILLISECOND)

enum source {
	SOURCE_LINK,
	SOURCE_ALARM,
	SOURCE_SESSION
};

void progress_set_alarm(struct progress *progress, uint64_t time)
{
	struct itimerspec setting = { .it_value = to_timespec(time == NEVER ? 0 : time) };

	progress->alarm_at = time;
	timerfd_settime(progress->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
}

static int watch(const struct progress *progress, int fd, uint32_t events, enum source source)
{
	struct epoll_event event = { .events = events, .data.u32 = source };

	return epoll_ctl(progress->epoll, EPOLL_CTL_ADD, fd, &event);
}

static void forget(const struct progress *progress, int fd)
{
	epoll_ctl(progress->epoll, EPOLL_CTL_DEL, fd, NULL);
}

void progress_watch_session(struct device *device)
{
	/* On edges, since a hang-up lasts until whoever holds the session has closed it. */
	watch(&device->progress, device->session.changed, EPOLLIN | EPOLLET, SOURCE_SESSION);
	watch(&device->progress, device->session.socket, EPOLLRDHUP | EPOLLET, SOURCE_SESSION);
}

void progress_forget_session(struct device *device)
{
	forget(&device->progress, device->session.changed);
	forget(&device->progress, device->session.socket);
	/* The thread may have missed the hang-up, and must look for the next daemon. */
	lock_take(&device->lock);
	device->progress.session_lost = !device->info.removed;
	progress_set_alarm(&device->progress, 1);
	lock_release(&device->lock);
}

void progress_watch_link(struct device *device)
{
	link_withdraw(device->link);
	for (unsigned int i = 0; i < link_socket_count(device->link); i++)
		watch(&device->progress, link_socket(device->link, i), EPOLLIN, SOURCE_LINK);
}

void progress_forget_link(struct device *device)
{
	for (unsigned int i = 0; i < link_socket_count(device->link); i++)
		forget(&device->progress, link_socket(device->link, i));
}

/* Since Linux 6.12, a short time slice lets a waking thread take the CPU from one that spins. */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attributes = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) ||
	    attributes.policy != SCHED_OTHER)
		return;
	attributes.runtime = 100 * MICROSECOND;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run(void *argument)
{
	struct device *device = argument;
	struct progress *progress = &device->progress;
	uint64_t refresh_at = NEVER;

	prctl(PR_SET_NAME, "xroce");
	ask_for_short_slices();
	for (bool stopping = false; !stopping;) {
		struct epoll_event events[8];
		int count = epoll_wait(
			progress->epoll, events, ARRAY_SIZE(events),
			refresh_at == NEVER ? -1 : (int)(RECONNECT_INTERVAL / MILLISECOND));
		unsigned int sources = 0;

		/* The program has closed our descriptors. */
		if (count < 0 && errno != EINTR)
			break;

		for (int i = 0; i < count; i++)
			sources |= 1U << events[i].data.u32;
		if (sources & 1 << SOURCE_SESSION ||
		    (refresh_at != NEVER && clock_now() >= refresh_at))
			refresh_at =
				session_refresh(device) ? NEVER : clock_now() + RECONNECT_INTERVAL;
		progress_serve(device, sources & 1 << SOURCE_ALARM);

		lock_take(&device->lock);
		if (progress->session_lost)
			refresh_at = MIN(refresh_at, device->engine.now);
		progress->session_lost = false;
		stopping = progress->stopping;
		lock_release(&device->lock);
	}
	return NULL;
}

static void close_descriptors(struct progress *progress)
{
	if (progress->epoll >= 0)
		close(progress->epoll);
	if (progress->alarm >= 0)
		close(progress->alarm);
	progress->epoll = progress->alarm = -1;
}

static int start_thread(struct device *device)
{
	sigset_t blocked, saved;

	/* Signals are the program's, but for those from memory that went away. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &saved);

	int error = pthread_create(&device->progress.thread, NULL, run, device);

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return error;
}

int progress_start(struct device *device)
{
	struct progress *progress = &device->progress;
	int error = 0;

	progress->alarm_at = NEVER;
	progress->epoll = epoll_create1(EPOLL_CLOEXEC);
	progress->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (progress->epoll < 0 || progress->alarm < 0 ||
	    watch(progress, progress->alarm, EPOLLIN | EPOLLET, SOURCE_ALARM))
		error = errno;
	if (!error) {
		progress_watch_session(device);
		error = start_thread(device);
	}
	if (error)
		close_descriptors(progress);
	return error;
}

void progress_stop(struct device *device)
{
	if (!device->inherited) {
		lock_take(&device->lock);
		device->progress.stopping = true;
		progress_set_alarm(&device->progress, 1);
		lock_release(&device->lock);
		pthread_join(device->progress.thread, NULL);
	}
	close_descriptors(&device->progress);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The lock, and the thread that turns the daemons' messages into events while the program sleeps.
 */
#include "rdmacm/private.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "protocol/socket.h"
#include "runtime/thread.h"

#define FIRST_PAUSE (MILLISECOND / 2)
#define NEIGHBOUR_PAUSE (STOPWATCH_TICK / 2)
#define DEVICE_PAUSE (200 * MILLISECOND)
/* A daemon makes its files a moment before it answers. */
#define SCAN_TIME (2 * SECOND)

struct process {
	pthread_mutex_t lock;
	pthread_cond_t acknowledged;
	int epoll, timer, folder;
	bool expects_devices, monitors_folder;
	uint64_t scan_until;
	uint64_t pause;
};

#define FRESH_PROCESS                                                                          \
	{                                                                                      \
		PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .epoll = -1, .timer = -1, \
								     .folder = -1              \
	}

static struct process process = FRESH_PROCESS;
static __thread int cancel_state;

unsigned int cma_generation;

void cma_lock(void)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&process.lock);
}

void cma_unlock(void)
{
	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

void cma_await_acknowledgement(void)
{
	pthread_cond_wait(&process.acknowledged, &process.lock);
}

void cma_announce_acknowledgement(void)
{
	pthread_cond_broadcast(&process.acknowledged);
}

static void close_once(int *fd)
{
	int open = *fd;

	*fd = -1;
	descriptor_close(open);
}

/* The child's copies of the sockets would hide the parent's death from its peers. */
static void start_afresh(void)
{
	for (struct cma_device *device = cma_devices; device; device = device->next) {
		close_once(&device->fd);
		device->removed = true;
	}
	close_once(&process.epoll);
	close_once(&process.timer);
	close_once(&process.folder);
	process = (struct process)FRESH_PROCESS;
	cma_devices = NULL;
	cma_forget_wildcards();
	cma_forget_neighbours();
	cma_forget_deferred_disconnects();
	cma_generation++;
	pthread_setcancelstate(cancel_state, NULL);
}

__attribute__((constructor)) static void follow_forks(void)
{
	pthread_atfork(cma_lock, cma_unlock, start_afresh);
}

static void set_timer(uint64_t deadline)
{
	struct itimerspec setting = { .it_value = to_timespec(deadline == NEVER ? 0 : deadline) };

	if (!descriptor_is_lost(process.timer))
		timerfd_settime(process.timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

void cma_wake(void)
{
	/* Not again if it is about to fire: a stream of calls would put it off for ever. */
	if (process.pause != FIRST_PAUSE)
		set_timer(clock_now() + FIRST_PAUSE);
	process.pause = FIRST_PAUSE;
}

static int add_source(int fd, void *tag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = tag };

	return fd < 0 || epoll_ctl(process.epoll, EPOLL_CTL_ADD, fd, &event) ? errno : 0;
}

static void monitor_folder(void)
{
	char path[PROTOCOL_PATH_SIZE];

	process.monitors_folder =
		!protocol_directory(path) &&
		inotify_add_watch(process.folder, path, IN_CREATE | IN_MOVED_TO) >= 0;
}

void cma_expect_new_devices(void)
{
	if (process.expects_devices)
		return;
	process.folder = descriptor_hide(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	int error = add_source(process.folder, &process.folder);

	if (error) {
		log_debug("wildcards will miss devices that come up later: inotify: %s",
			  strerror(error));
		close_once(&process.folder);
		return;
	}
	process.expects_devices = true;
	monitor_folder();
}

/* Daemons keep other files there too. The folder itself goes with the last device. */
static bool may_be_new_device(const struct inotify_event *change)
{
	return !change->len || strstr(change->name, ".sock");
}

static void note_folder_changes(void)
{
	char changes[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size = read(process.folder, changes, sizeof(changes));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *change = (const struct inotify_event *)&changes[at];

		at += sizeof(*change) + change->len;
		if (!may_be_new_device(change))
			continue;
		monitor_folder();
		process.scan_until = clock_now() + SCAN_TIME;
		cma_wake();
	}
}

/* True while it should be called again. */
static bool look_for_devices(uint64_t now)
{
	if (process.expects_devices && !process.monitors_folder) {
		monitor_folder();
		process.scan_until = now + SCAN_TIME;
	}
	if (!process.scan_until)
		return false;
	/* Once more after the time, which a stop of the process may have used up. */
	cma_scan();
	if (now >= process.scan_until)
		process.scan_until = 0;
	return process.scan_until;
}

static void do_chores(void)
{
	uint64_t now = clock_now();

	process.pause = MIN(2 * process.pause, DEVICE_PAUSE);
	uint64_t next = cma_poll_neighbours(now),
		 deferral_ends = cma_poll_deferred_disconnects(now);

	next = MIN(next, deferral_ends);
	if (next != NEVER)
		next = MIN(next, now + MIN(process.pause, NEIGHBOUR_PAUSE));
	if (cma_recover_devices())
		next = MIN(next, now + process.pause);
	if (look_for_devices(now))
		next = MIN(next, now + process.pause);
	if (cma_await_devices())
		next = MIN(next, now + process.pause);
	/* A chore may have called cma_wake(). */
	set_timer(process.pause == FIRST_PAUSE ? now + FIRST_PAUSE : next);
}

static void serve(void *source)
{
	if (source == &process.timer)
		do_chores();
	else if (source == &process.folder)
		note_folder_changes();
	else
		cma_read_events(source);
}

/* It ends if the program closes the descriptors, though only once something wakes it. */
static void *run(void *set)
{
	VERB_NAMED("rdma_cm thread");
	int epoll = (int)(intptr_t)set;

	for (;;) {
		struct epoll_event event;
		int count = epoll_wait(epoll, &event, 1, -1);

		if ((count < 0 && errno != EINTR) || descriptor_is_lost(epoll))
			return NULL;
		if (count < 1)
			continue;
		cma_lock();
		serve(event.data.ptr);
		cma_unlock();
	}
}

static int start_thread(void)
{
	pthread_t thread;

	process.epoll = descriptor_hide(epoll_create1(EPOLL_CLOEXEC));
	if (process.epoll < 0)
		return errno;
	process.timer = descriptor_hide(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	int error = add_source(process.timer, &process.timer);

	if (error)
		goto close_descriptors;
	error = thread_start(&thread, "xroce-cm", run, (void *)(intptr_t)process.epoll);
	if (error)
		goto close_descriptors;
	pthread_detach(thread);
	return 0;

close_descriptors:
	close_once(&process.timer);
	close_once(&process.epoll);
	return error;
}

/* The set keeps its number, by which its thread knows that it is to end. */
static void forget_lost_descriptors(void)
{
	if (!descriptor_is_lost(process.epoll))
		return;
	process.epoll = -1;
	close_once(&process.timer);
	close_once(&process.folder);
	process.expects_devices = process.monitors_folder = false;
	process.pause = 0;
}

int cma_start_monitoring(struct cma_device *device)
{
	forget_lost_descriptors();

	int error = process.epoll < 0 ? start_thread() : 0;

	if (!error)
		error = add_source(device->fd, device);
	if (error)
		close_once(&device->fd);
	return error;
}

void cma_stop_monitoring(struct cma_device *device)
{
	if (device->fd >= 0 && !descriptor_is_lost(process.epoll))
		epoll_ctl(process.epoll, EPOLL_CTL_DEL, device->fd, NULL);
	close_once(&device->fd);
}

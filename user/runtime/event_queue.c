/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/event_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "runtime/deferred_signals.h"
#include "runtime/log.h"
#include "runtime/observer.h"
#include "runtime/policy.h"

/* From <linux/timerfd.h>, which clashes with the C library's headers. */
#define TFD_IOC_SET_TICKS _IOW('T', 0, uint64_t)

/*
 * The descriptor is a timerfd that has ticks while the list has events. Like the kernel's channels,
 * it is one file that is never writable, and a read of it heeds O_NONBLOCK and SA_RESTART.
 */
struct event_queue {
	pthread_mutex_t lock;
	struct list events;
	int fd;
	/* Also the number of ticks, which tells a reader whether it has taken the latest. */
	uint64_t wakeups;
	bool may_have_ticks, may_lack_ticks;
	bool has_events;
	unsigned int waiters;
	bool destroyed;
	/* A forked child shares the file, and may have copied the lock while it was taken. */
	unsigned int generation;

	pthread_mutex_t working; /* held by the waiter that does the work */
	event_work *work;
	void *source;
	bool waits_long; /* the last wait outlasted any work, so the next probably will */
};

static unsigned int generation, sleepers;
/* The events that a waiter raises for itself need no system call. */
static __thread const struct event_queue *works_for __attribute__((tls_model("initial-exec")));

static void begin_generation(void)
{
	generation++;
	sleepers = 0;
}

static __attribute__((constructor)) void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, begin_generation);
}

struct event_queue *event_queue_create(void)
{
	struct event_queue *queue = malloc(sizeof(*queue));
	int fd = queue ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;

	if (fd < 0) {
		free(queue);
		return NULL;
	}
	*queue = (struct event_queue){ PTHREAD_MUTEX_INITIALIZER, .fd = descriptor_keep(fd),
				       .generation = generation,
				       .working = PTHREAD_MUTEX_INITIALIZER };
	list_init(&queue->events);
	return queue;
}

static void free_queue(struct event_queue *queue)
{
	descriptor_close(queue->fd);
	free(queue);
}

/* The last waiter to leave frees a destroyed queue. */
static void unlock_or_free(struct event_queue *queue)
{
	bool unused = queue->destroyed && !queue->waiters;

	pthread_mutex_unlock(&queue->lock);
	if (unused)
		free_queue(queue);
}

void event_queue_destroy(struct event_queue *queue)
{
	if (queue->generation != generation) {
		free_queue(queue);
		return;
	}
	pthread_mutex_lock(&queue->lock);
	queue->destroyed = true;
	unlock_or_free(queue);
}

int event_queue_fd(const struct event_queue *queue)
{
	return queue->fd;
}

/* Each call wakes a reader, and makes an edge for an edge-triggered epoll. */
static void make_readable(struct event_queue *queue)
{
	static const struct itimerspec long_ago = { .it_value.tv_nsec = 1 };

	queue->wakeups++;
	queue->may_have_ticks = true;
	queue->may_lack_ticks = false;
	/* Without CONFIG_CHECKPOINT_RESTORE, a tick takes a timer interrupt. */
	if (!descriptor_is_lost(queue->fd) && ioctl(queue->fd, TFD_IOC_SET_TICKS, &queue->wakeups))
		timerfd_settime(queue->fd, TFD_TIMER_ABSTIME, &long_ago, NULL);
}

/* After events have gone. Those that are left may have raised no ticks, or lost them to a read. */
static void show_what_is_left(struct event_queue *queue)
{
	bool has_events = !list_empty(&queue->events);

	__atomic_store_n(&queue->has_events, has_events, __ATOMIC_RELAXED);
	if (has_events && queue->may_lack_ticks)
		make_readable(queue);
	else if (!has_events && queue->may_have_ticks)
		timerfd_settime(queue->fd, 0, &(struct itimerspec){ 0 }, NULL);
	queue->may_have_ticks &= has_events;
}

void event_queue_set_source(struct event_queue *queue, event_work *work, void *source)
{
	__atomic_store_n(&queue->work, work, __ATOMIC_RELAXED);
	__atomic_store_n(&queue->source, source, __ATOMIC_RELEASE);
}

void event_queue_clear_source(struct event_queue *queue)
{
	__atomic_store_n(&queue->source, NULL, __ATOMIC_RELAXED);
	pthread_mutex_lock(&queue->working);
	pthread_mutex_unlock(&queue->working);
}

bool event_queue_has_events(const struct event_queue *queue)
{
	return __atomic_load_n(&queue->has_events, __ATOMIC_RELAXED);
}

bool event_queues_have_sleepers(void)
{
	return __atomic_load_n(&sleepers, __ATOMIC_RELAXED);
}

void event_queue_push(struct event_queue *queue, struct list *event, event_added *added, int detail)
{
	pthread_mutex_lock(&queue->lock);
	if (added)
		added(event, detail);
	if (!list_linked(event))
		list_append(&queue->events, event);
	__atomic_store_n(&queue->has_events, true, __ATOMIC_RELAXED);
	if (works_for == queue)
		queue->may_lack_ticks = true;
	else
		make_readable(queue);
	pthread_mutex_unlock(&queue->lock);
}

struct wait {
	struct event_queue *queue;
	uint64_t ticks;
	bool counts_as_sleeper;
};

static void do_work(struct event_queue *queue)
{
	if (pthread_mutex_trylock(&queue->working))
		return;

	void *source = __atomic_load_n(&queue->source, __ATOMIC_ACQUIRE);

	works_for = queue;
	if (source)
		__atomic_load_n(&queue->work, __ATOMIC_RELAXED)(source, queue);
	works_for = NULL;
	pthread_mutex_unlock(&queue->working);
}

static int work_for_events(struct event_queue *queue, bool is_futile)
{
	int flags = fcntl(queue->fd, F_GETFL);

	if (flags < 0 || flags & O_NONBLOCK)
		return flags < 0 ? errno : EAGAIN;
	if (is_futile || !__atomic_load_n(&queue->source, __ATOMIC_RELAXED))
		return 0;

	uint64_t mask = signals_defer();

	do_work(queue);

	bool interrupted = !event_queue_has_events(queue) && signals_would_interrupt(mask);

	/* A handler may destroy a CQ, or jump out, so no lock is held by now. */
	signals_release(mask);
	return interrupted ? EINTR : 0;
}

static void end_wait(struct wait *wait)
{
	if (wait->counts_as_sleeper)
		__atomic_sub_fetch(&sleepers, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&wait->queue->lock);
	wait->queue->waiters--;
	wait->queue->may_have_ticks &= wait->ticks != wait->queue->wakeups;
	wait->queue->may_lack_ticks |= wait->ticks != 0;
}

/* The thread's read may have taken the ticks. */
static void end_cancelled_wait(void *argument)
{
	struct wait *wait = argument;

	end_wait(wait);
	if (!list_empty(&wait->queue->events))
		make_readable(wait->queue);
	unlock_or_free(wait->queue);
	/* The verb never returns. An observer still needs its name, and clears it later. */
	if (!observer)
		log_verb = NULL;
}

static __attribute__((noinline)) int take_ticks(struct wait *wait)
{
	volatile ssize_t size;

	wait->counts_as_sleeper = __atomic_load_n(&wait->queue->work, __ATOMIC_RELAXED);
	if (wait->counts_as_sleeper)
		__atomic_add_fetch(&sleepers, 1, __ATOMIC_RELAXED);
	pthread_cleanup_push(end_cancelled_wait, wait);
	size = read(wait->queue->fd, &wait->ticks, sizeof(wait->ticks));
	pthread_cleanup_pop(0);
	if (size < 0)
		return errno;
	return size == sizeof(wait->ticks) ? 0 : EBADF;
}

static int wait_for_event(struct event_queue *queue)
{
	struct wait wait = { .queue = queue };
	bool waits_long = queue->waits_long;
	uint64_t start = clock_now();

	queue->waiters++;
	pthread_mutex_unlock(&queue->lock);

	int error = work_for_events(queue, waits_long);

	if (!error && !event_queue_has_events(queue))
		error = take_ticks(&wait);
	end_wait(&wait);
	queue->waits_long = !error && wait.ticks && clock_now() - start > POLICY_LONGEST_WAIT;
	return error;
}

struct list *event_queue_pop(struct event_queue *queue, event_taken *taken, void *result)
{
	int error = 0;

	if (queue->generation != generation)
		return refuse_null(EIO, "the events are the parent process's");
	pthread_mutex_lock(&queue->lock);
	while (list_empty(&queue->events)) {
		if (error) {
			unlock_or_free(queue);
			errno = error;
			return NULL;
		}
		error = wait_for_event(queue);
	}

	struct list *event = queue->events.next;

	list_remove(event);
	if (taken && taken(event, result))
		list_append(&queue->events, event);
	show_what_is_left(queue);
	pthread_mutex_unlock(&queue->lock);
	return event;
}

bool event_queue_cancel(struct event_queue *queue, struct list *event)
{
	pthread_mutex_lock(&queue->lock);

	bool waiting = list_linked(event);

	list_remove(event);
	/* A program that has closed the descriptor may still destroy its objects. */
	queue->may_have_ticks &= !waiting || !descriptor_is_lost(queue->fd);
	if (waiting)
		show_what_is_left(queue);
	pthread_mutex_unlock(&queue->lock);
	return waiting;
}

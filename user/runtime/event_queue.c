/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/event_queue.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "runtime/log.h"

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
	unsigned int waiters;
	bool destroyed;
	/* A forked child shares the file, and may have copied the lock while it was taken. */
	pid_t owner;
};

struct event_queue *event_queue_create(void)
{
	struct event_queue *queue = malloc(sizeof(*queue));
	int fd = queue ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;

	if (fd < 0) {
		free(queue);
		return NULL;
	}
	*queue = (struct event_queue){ PTHREAD_MUTEX_INITIALIZER, .fd = descriptor_keep(fd),
				       .owner = getpid() };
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
	if (queue->owner != getpid()) {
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

/* Each call wakes a reader, and gives an edge-triggered watcher an edge. */
static void make_readable(struct event_queue *queue)
{
	static const struct itimerspec long_ago = { .it_value.tv_nsec = 1 };

	queue->wakeups++;
	/* Without CONFIG_CHECKPOINT_RESTORE, a tick takes a timer interrupt. */
	if (!descriptor_is_lost(queue->fd) && ioctl(queue->fd, TFD_IOC_SET_TICKS, &queue->wakeups))
		timerfd_settime(queue->fd, TFD_TIMER_ABSTIME, &long_ago, NULL);
}

static void make_unreadable(struct event_queue *queue)
{
	if (!descriptor_is_lost(queue->fd))
		timerfd_settime(queue->fd, 0, &(struct itimerspec){ 0 }, NULL);
}

void event_queue_push(struct event_queue *queue, struct list *event, event_added *added, int detail)
{
	pthread_mutex_lock(&queue->lock);
	if (added)
		added(event, detail);
	if (!list_linked(event))
		list_append(&queue->events, event);
	make_readable(queue);
	pthread_mutex_unlock(&queue->lock);
}

/* For a cancelled thread, whose read may have taken the ticks. */
static void stop_waiting(void *argument)
{
	struct event_queue *queue = argument;

	pthread_mutex_lock(&queue->lock);
	queue->waiters--;
	if (!list_empty(&queue->events))
		make_readable(queue);
	unlock_or_free(queue);
}

static __attribute__((noinline)) int take_ticks(struct event_queue *queue, uint64_t *ticks)
{
	volatile ssize_t size;

	pthread_cleanup_push(stop_waiting, queue);
	size = read(queue->fd, ticks, sizeof(*ticks));
	pthread_cleanup_pop(0);
	if (size < 0)
		return errno;
	return size == sizeof(*ticks) ? 0 : EBADF;
}

struct list *event_queue_pop(struct event_queue *queue, event_taken *taken, void *result)
{
	uint64_t ticks = 0;
	int error = 0;

	if (queue->owner != getpid())
		return refuse_null(EIO, "the events are the parent process's");
	pthread_mutex_lock(&queue->lock);
	while (list_empty(&queue->events)) {
		if (error) {
			unlock_or_free(queue);
			errno = error;
			return NULL;
		}
		queue->waiters++;
		pthread_mutex_unlock(&queue->lock);
		error = take_ticks(queue, &ticks);
		pthread_mutex_lock(&queue->lock);
		queue->waiters--;
	}

	struct list *event = queue->events.next;

	list_remove(event);
	if (taken && taken(event, result))
		list_append(&queue->events, event);
	if (list_empty(&queue->events) && ticks != queue->wakeups)
		make_unreadable(queue);
	else if (!list_empty(&queue->events) && ticks)
		make_readable(queue);
	pthread_mutex_unlock(&queue->lock);
	return event;
}

bool event_queue_cancel(struct event_queue *queue, struct list *event)
{
	pthread_mutex_lock(&queue->lock);

	bool waiting = list_linked(event);

	list_remove(event);
	if (waiting && list_empty(&queue->events))
		make_unreadable(queue);
	pthread_mutex_unlock(&queue->lock);
	return waiting;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/event_queue.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "runtime/log.h"

/*
 * One datagram sits in the socket while the list has events. A reader waits by peeking at it,
 * which heeds O_NONBLOCK and SA_RESTART just as a read of the kernel's channels does.
 */
struct event_queue {
	pthread_mutex_t lock;
	struct list events;
	int reader, writer;
	unsigned int waiters;
	bool destroyed;
	/* A forked child shares the socket, and may have copied the lock while it was taken. */
	pid_t owner;
};

struct event_queue *event_queue_create(void)
{
	struct event_queue *queue = malloc(sizeof(*queue));
	int pair[2];

	if (!queue || socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair)) {
		free(queue);
		return NULL;
	}
	*queue =
		(struct event_queue){ PTHREAD_MUTEX_INITIALIZER, .reader = descriptor_keep(pair[0]),
				      .writer = descriptor_hide(pair[1]), .owner = getpid() };
	list_init(&queue->events);
	return queue;
}

static void free_queue(struct event_queue *queue)
{
	descriptor_close(queue->reader);
	descriptor_close(queue->writer);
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
	return queue->reader;
}

/* A thread that was cancelled in a system call would keep the lock. */
static void set_readable(struct event_queue *queue, bool readable)
{
	char token = 0;
	int cancel_state;

	if (descriptor_is_lost(readable ? queue->writer : queue->reader))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (readable)
		send(queue->writer, &token, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	else
		recv(queue->reader, &token, 1, MSG_DONTWAIT);
	pthread_setcancelstate(cancel_state, NULL);
}

static void take_out(struct event_queue *queue, struct list *event)
{
	list_remove(event);
	if (list_empty(&queue->events))
		set_readable(queue, false);
}

/* A new datagram takes the old one's place. It wakes an edge-triggered watcher, and one reader. */
static void wake_again(struct event_queue *queue)
{
	set_readable(queue, true);
	set_readable(queue, false);
}

void event_queue_push(struct event_queue *queue, struct list *event, event_added *added, int detail)
{
	pthread_mutex_lock(&queue->lock);
	if (list_empty(&queue->events))
		set_readable(queue, true);
	else
		wake_again(queue);
	if (added)
		added(event, detail);
	if (!list_linked(event))
		list_append(&queue->events, event);
	pthread_mutex_unlock(&queue->lock);
}

static void stop_waiting(void *argument)
{
	struct event_queue *queue = argument;

	pthread_mutex_lock(&queue->lock);
	queue->waiters--;
	unlock_or_free(queue);
}

static __attribute__((noinline)) int wait_until_readable(struct event_queue *queue)
{
	volatile int error;
	char token;

	pthread_cleanup_push(stop_waiting, queue);
	error = recv(queue->reader, &token, 1, MSG_PEEK) < 0 ? errno : 0;
	pthread_cleanup_pop(0);
	return error;
}

struct list *event_queue_pop(struct event_queue *queue, event_taken *taken, void *result)
{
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
		error = wait_until_readable(queue);
		pthread_mutex_lock(&queue->lock);
		queue->waiters--;
	}

	struct list *event = queue->events.next;

	if (taken && taken(event, result)) {
		list_remove(event);
		list_append(&queue->events, event);
	} else {
		take_out(queue, event);
	}
	/* The kernel wakes one reader for a datagram, and this one may have used up several. */
	if (queue->waiters && !list_empty(&queue->events))
		wake_again(queue);
	pthread_mutex_unlock(&queue->lock);
	return event;
}

bool event_queue_cancel(struct event_queue *queue, struct list *event)
{
	pthread_mutex_lock(&queue->lock);

	bool waiting = list_linked(event);

	if (waiting)
		take_out(queue, event);
	pthread_mutex_unlock(&queue->lock);
	return waiting;
}

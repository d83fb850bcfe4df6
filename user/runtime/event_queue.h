/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Events behind a descriptor that is readable while any wait, for epoll and O_NONBLOCK. */
#pragma once

#include <pthread.h>

#include "base/list.h"

struct event_queue;

/* NULL with errno on failure. */
struct event_queue *event_queue_create(void);
/* The queue must be empty. A thread that is blocked in event_queue_pop() stays blocked. */
void event_queue_destroy(struct event_queue *queue);
int event_queue_fd(const struct event_queue *queue);

/*
 * One node may stand for several events of its object, so that raising one allocates nothing. These
 * two keep its count, with the queue locked. taken returns whether the node has more.
 */
typedef void event_added(struct list *event, int detail);
typedef bool event_taken(struct list *event, void *result);

/* The node is on no list, or on this queue. added may be NULL. */
void event_queue_push(struct event_queue *queue, struct list *event, event_added *added,
		      int detail);

/*
 * What one thread at a time does instead of blocking, for a short time and with signals deferred.
 */
typedef void event_work(void *source, const struct event_queue *queue);

/* Names what the next waiter works on. Clearing it waits for one that is at work. */
void event_queue_set_source(struct event_queue *queue, event_work *work, void *source);
void event_queue_clear_source(struct event_queue *queue);
/* These take no lock. The second is about all queues of the process that have a source. */
bool event_queue_has_events(const struct event_queue *queue);
bool event_queues_have_sleepers(void);

/*
 * Waits unless the descriptor has O_NONBLOCK. NULL with errno EAGAIN, EINTR, or in a forked child
 * EIO. taken may be NULL.
 */
struct list *event_queue_pop(struct event_queue *queue, event_taken *taken, void *result);

/* Takes one event back. False if it has been popped, which leaves it on no list. */
bool event_queue_cancel(struct event_queue *queue, struct list *event);

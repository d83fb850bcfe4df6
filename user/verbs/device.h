/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device as one process holds it: its session, port, engine and thread, shared by its contexts.
 */
#pragma once

#include "base/clock.h"
#include "link/link.h"
#include "protocol/socket.h"
#include "transport/engine.h"
#include "runtime/lock.h"

enum object_kind {
	/* In the order in which closing a context destroys them. */
	OBJECT_QP,
	OBJECT_MW,
	OBJECT_SRQ,
	OBJECT_MR,
	OBJECT_AH,
	OBJECT_CQ,
	OBJECT_DM,
	OBJECT_XRCD,
	OBJECT_PD,
	OBJECT_TD,
	OBJECT_KINDS,
};

/* The connection to the daemon. Its lock is taken before the device's. */
struct session {
	pthread_mutex_t lock;
	int socket; /* -1 while there is no daemon */
	int changed;
	int stats_fd;
	struct xroce_fault_counts *fault_counts;
};

/* Who moves packets: the program, from within its calls, or the thread. */
struct progress {
	pthread_t thread;
	int epoll, alarm;
	uint64_t alarm_at;
	bool stopping;
	bool session_lost;

	bool program_drives; /* the thread then ignores the sockets, and the alarm is a watchdog */
	uint64_t driving_since;
	uint64_t thread_keeps_until, thread_keeps_for;
	uint64_t last_call, last_receive;
	unsigned int empty_polls; /* since the thread was last put in charge */
	unsigned int spin_backoff, spins_to_skip;
	uint64_t acks_due_at; /* when a poll last found requests to acknowledge */
	bool replies_at_once; /* it did the last time */
	bool acks_held;
	bool link_full;
};

struct device {
	struct lock lock; /* for all below, up to the session */
	struct engine engine;
	struct link *link; /* NULL until the first QP, since a port is slow to make */
	struct progress progress;
	struct xroce_device_info info;
	struct xroce_client_stats *stats;
	bool inherited; /* by a forked child, which must leave the parent's traffic alone */
	struct list *held_notifications; /* while the thread has the lock */

	struct list contexts, qps, xrc_domains;
	uint32_t object_counts[OBJECT_KINDS];
	uint32_t next_handle;
	size_t device_memory;
	uint32_t free_slot_count;
	uint16_t free_slots[XROCE_MAX_QP]; /* of the stats */

	struct session session;
	pthread_mutex_t notifying; /* taken after the device's lock, and kept beyond it */

	/* Under the registry's lock. */
	struct list registered;
	unsigned int references;
	char name[XROCE_NAME_SIZE];
	char path[PROTOCOL_PATH_SIZE]; /* of the daemon's socket */
};

/* NULL with errno on failure. */
struct device *device_get(const char *name);
void device_put(struct device *device);
/* Asks anew. A device whose daemon merely died is not gone; one that another has replaced is. */
bool device_is_gone(struct device *device);

/* For calls that may complete a request or set a timer, and so need the time. */
static inline void device_enter(struct device *device)
{
	lock_take(&device->lock);
	device->engine.now = clock_now();
}

static inline void device_leave(struct device *device)
{
	lock_release(&device->lock);
}

/* Takes up a new description from the daemon, and raises the events that the difference calls for.
 */
void device_update(struct device *device, const struct xroce_device_info *info);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device as one process holds it, for all its contexts: its description, keys and lanes. */
#pragma once

#include "runtime/lane_session.h"

enum {
	MOST_LANES = 32
};

/* The layer that keeps the program's objects, in a structure that begins with the device. */
struct device_owner {
	size_t size;
	void (*init)(struct device *device);
	/* The device has been entered, and has its new description. */
	void (*changed)(struct device *device, const struct xroce_device_info *before);
	/* For the control thread, with no lock. False while a neighbour is being asked for. */
	bool (*follow_routes)(struct device *device);
	/* Likewise. Takes one thread's QPs off a contended lane, and says whether it could. */
	bool (*relieve)(struct lane_session *lane_session);
	struct engine_ops events; /* as lane_init() takes them */
};

/* What is added to control_wakeup. */
#define CONTROL_SESSION UINT64_C(1)
#define CONTROL_LOOKUPS (UINT64_C(1) << 32)

struct device {
	pthread_mutex_t arranging; /* see device_begin_arranging() */
	pthread_mutex_t sessions_lock;
	struct lock lock; /* for the description, and for the owner's objects */
	struct xroce_device_info info; /* changes under the sessions' lock too */
	struct xroce_device_info before; /* while it changes; too large for a verb's stack */
	uint32_t carrier_changes_at_open;
	struct table keys; /* changes only while the device is entered */
	bool fails_calls; /* atomic; it has such fault rules */
	bool is_direct; /* under the sessions' lock */

	/* The control thread adds them, under both locks. They last as long as the device. */
	struct lane_session *lane_sessions[MOST_LANES];
	unsigned int lane_count;
	uint64_t no_lane_before; /* the control thread's, after one could not be had */
	uint32_t lanes_asked, lanes_answered; /* atomic; see control_ask_for_lane() */
	struct lane_session first; /* where objects begin, and whose session speaks for all */

	/* These do not change while a second thread exists. */
	const struct device_owner *owner;
	const struct link_kind *link_kind;
	int cpu_count; /* that the thread which opened it could use */
	bool inherited; /* by a forked child, which must leave the parent's traffic alone */
	pthread_t control_thread;
	int control_wakeup; /* an eventfd that has the control thread look around */
	char name[XROCE_NAME_SIZE];
	char path[PROTOCOL_PATH_SIZE]; /* of the daemon's socket */

	/* Under the registry's lock. */
	struct list registered;
	unsigned int references;
};

#define for_each_lane_session(lane_session, device)                                      \
	for (struct lane_session *const *place = (device)->lane_sessions, *lane_session; \
	     place < (device)->lane_sessions +                                           \
			     __atomic_load_n(&(device)->lane_count, __ATOMIC_ACQUIRE) && \
	     (lane_session = *place);                                                    \
	     place++)

/* Takes the device's lock and every lane's, for what is rare and touches both. */
void device_enter(struct device *device);
void device_leave(struct device *device);

/*
 * Between these, no other thread moves objects to another lane, or makes or destroys a QP. The
 * caller may wait for the daemon, and cannot be cancelled. The first returns what the second takes.
 */
int device_begin_arranging(struct device *device);
void device_end_arranging(struct device *device, int cancel_state);

/* With the device entered, when a lane may have gained its first QP or lost its last. */
void device_count_busy_lanes(struct device *device);

/* Takes one whose session is open, and starts its lane, which has no port yet. */
void device_add_lane(struct device *device, struct lane_session *lane_session);
void device_free_lanes(struct device *device);

/* In a forked child, where their holders do not exist, and for a new device. */
void device_init_locks(struct device *device);

/* Takes up a new description from the daemon. */
void device_update(struct device *device, const struct xroce_device_info *info);
void device_declare_removed(struct device *device);

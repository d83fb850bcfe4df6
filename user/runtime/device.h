/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device as one process holds it, for all its contexts: its description, keys and lanes. */
#pragma once

#include "runtime/lane.h"
#include "runtime/session.h"

struct device;

/* The layer that keeps the program's objects, in a structure that begins with the device. */
struct device_owner {
	size_t size;
	void (*init)(struct device *device);
	/* The device has been entered, and has its new description. */
	void (*changed)(struct device *device, const struct xroce_device_info *before);
	/* For the control thread, with no lock. False while a neighbour is being asked for. */
	bool (*follow_routes)(struct device *device);
	struct engine_ops events; /* as lane_init() takes them */
};

/* What is added to control_bell. */
#define CONTROL_SESSION UINT64_C(1)
#define CONTROL_WISHES (UINT64_C(1) << 32)

struct device {
	struct lock lock; /* for the description, and for the owner's objects */
	struct xroce_device_info info; /* changes under the session's lock too */
	struct table keys; /* changes only while the device is entered */
	struct lane lane;
	struct session session;

	uint32_t peers[XROCE_MAX_PORTS]; /* the control thread's: those that it has dealt with */

	/* These do not change while a second thread exists. */
	const struct device_owner *owner;
	const struct link_kind *link_kind;
	bool inherited; /* by a forked child, which must leave the parent's traffic alone */
	pthread_t control_thread;
	int control_bell; /* an eventfd that has the control thread look around */
	char name[XROCE_NAME_SIZE];
	char path[PROTOCOL_PATH_SIZE]; /* of the daemon's socket */

	/* Under the registry's lock. */
	struct list registered;
	unsigned int references;
};

/* Takes the device's lock and every lane's, for what is rare and touches both. */
void device_enter(struct device *device);
void device_leave(struct device *device);

/* The lane that a new CQ or SRQ, or a QP that has neither, belongs to. */
struct lane *device_choose_lane(struct device *device);

/* Takes up a new description from the daemon. */
void device_update(struct device *device, const struct xroce_device_info *info);

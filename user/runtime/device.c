/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/device.h"

#include <stdlib.h>

#include "protocol/outage.h"
#include "runtime/observer.h"

void device_enter(struct device *device)
{
	lock_take(&device->lock);
	for_each_lane_session(lane_session, device)
		lane_enter(&lane_session->lane);
}

void device_leave(struct device *device)
{
	for_each_lane_session(lane_session, device)
		lane_leave(&lane_session->lane);
	lock_release(&device->lock);
}

int device_begin_arranging(struct device *device)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&device->arranging);
	return cancel_state;
}

void device_end_arranging(struct device *device, int cancel_state)
{
	pthread_mutex_unlock(&device->arranging);
	pthread_setcancelstate(cancel_state, NULL);
}

void device_count_busy_lanes(struct device *device)
{
	int busy = 0;

	for_each_lane_session(lane_session, device)
		busy += lane_session->lane.engine.qps.count != 0;
	for_each_lane_session(lane_session, device)
		lane_session->lane.shares_cpu = busy > device->cpu_count;
}

void device_add_lane(struct device *device, struct lane_session *lane_session)
{
	lane_session->device = device;
	lane_init(&lane_session->lane, device->link_kind, &device->owner->events, &device->keys,
		  lane_session->session.stats);
	if (observer)
		observer->adopt_lane(&lane_session->lane);
	pthread_mutex_lock(&device->sessions_lock);
	lock_take(&device->lock);
	lane_session->lane.ops.pick_status = device->first.lane.ops.pick_status;
	device->lane_sessions[device->lane_count] = lane_session;
	__atomic_store_n(&device->lane_count, device->lane_count + 1, __ATOMIC_RELEASE);
	lock_release(&device->lock);
	pthread_mutex_unlock(&device->sessions_lock);
}

void device_free_lanes(struct device *device)
{
	for_each_lane_session(lane_session, device) {
		lane_free(&lane_session->lane);
		session_close(&lane_session->session);
		if (lane_session != &device->first)
			free(lane_session);
	}
}

void device_init_locks(struct device *device)
{
	device->arranging = device->sessions_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	device->lock = (struct lock)LOCK_INITIALIZER;
}

static bool begin_change(struct device *device)
{
	if (device->info.removed)
		return false;
	device_enter(device);
	device->before = device->info;
	return true;
}

static void end_change(struct device *device)
{
	for_each_lane_session(lane_session, device)
		if (lane_session->lane.pump.link)
			pump_configure(&lane_session->lane.pump, &device->info);
	device->owner->changed(device, &device->before);
	device_leave(device);
}

void device_update(struct device *device, const struct xroce_device_info *info)
{
	if (!begin_change(device))
		return;
	device->info = *info;
	if (info->carrier_changes == device->carrier_changes_at_open)
		outage_hide(&device->info);
	end_change(device);
}

void device_declare_removed(struct device *device)
{
	if (!begin_change(device))
		return;
	device->info.removed = true;
	device->info.has_carrier = false;
	end_change(device);
}

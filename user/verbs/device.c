/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "verbs/datapath.h"
#include "verbs/events.h"
#include "runtime/log.h"
#include "verbs/objects.h"
#include "verbs/progress_thread.h"
#include "verbs/session.h"

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list registry = { &registry, &registry };

static uint32_t draw_random(struct engine *engine)
{
	(void)engine;
	return arc4random();
}

static void log_failure(struct qp *qp, const char *reason)
{
	log_debug("error", "QP %#x: %s", qp_number(qp), reason);
}

static const struct engine_ops engine_ops = {
	.transmit = datapath_transmit,
	.cq_notify = events_cq_notify,
	.cq_overrun = events_cq_overrun,
	.srq_limit_reached = events_srq_limit_reached,
	.qp_event = events_qp,
	.qp_failed = log_failure,
	.random = draw_random,
};

static struct device *create(const char *name, const char *path)
{
	struct device *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	device->lock = (struct lock)LOCK_INITIALIZER;
	pthread_mutex_init(&device->notifying, NULL);
	snprintf(device->name, sizeof(device->name), "%s", name);
	snprintf(device->path, sizeof(device->path), "%s", path);
	list_init(&device->contexts);
	list_init(&device->qps);
	list_init(&device->xrc_domains);

	int error = session_open(device);

	if (error)
		goto free_device;
	engine_init(&device->engine, &engine_ops, &device->stats->link, &device->stats->total);
	error = progress_start(device);
	if (error)
		goto close_session;
	list_append(&registry, &device->registered);
	return device;

close_session:
	session_close(device);
free_device:
	free(device);
	errno = error;
	return NULL;
}

bool device_is_gone(struct device *device)
{
	/* The thread may not have heard yet of what the program did just before. */
	session_refresh(device);
	lock_take(&device->lock);

	bool removed = device->info.removed;

	lock_release(&device->lock);
	return removed;
}

static struct device *find_alive(const char *path)
{
	list_for_each(struct device, device, &registry, registered)
		if (!strcmp(device->path, path) && !device_is_gone(device))
			return device;
	return NULL;
}

struct device *device_get(const char *name)
{
	char path[PROTOCOL_PATH_SIZE];
	int error = protocol_path(path, name, ".sock"), cancel_state;

	if (error)
		return refuse_null(error, "cannot tell the network namespace");
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&registry_lock);

	struct device *device = find_alive(path) ?: create(name, path);

	if (device)
		device->references++;
	pthread_mutex_unlock(&registry_lock);
	pthread_setcancelstate(cancel_state, NULL);
	return device;
}

void device_put(struct device *device)
{
	pthread_mutex_lock(&registry_lock);

	bool last = !--device->references;

	if (last)
		list_remove(&device->registered);
	pthread_mutex_unlock(&registry_lock);
	if (!last)
		return;
	progress_stop(device);
	if (device->link)
		link_close(device->link);
	engine_free(&device->engine);
	session_close(device);
	free(device);
}

void device_update(struct device *device, const struct xroce_device_info *info)
{
	struct xroce_device_info *known = &device->info;

	device_enter(device);
	if (known->removed) {
		device_leave(device);
		return;
	}
	/* A flap that is over by now still gives both of its events. */
	if (known->link_up != info->link_up || known->link_changes != info->link_changes) {
		events_port(device, known->link_up ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE);
		if (known->link_up == info->link_up)
			events_port(device,
				    info->link_up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	}
	if (!info->removed && memcmp(known->gids, info->gids, sizeof(info->gids)) != 0)
		events_port(device, IBV_EVENT_GID_CHANGE);
	*known = *info;
	if (device->link)
		link_configure(device->link, known, device->session.fault_counts);

	if (info->removed) {
		log_debug("error", "%s is gone, and its QPs go to the error state", device->name);
		events_port(device, IBV_EVENT_DEVICE_FATAL);
	}
	list_for_each(struct shared_qp, shared, &device->qps, link) {
		if (shared->qp.type == IBV_QPT_UD)
			shared->qp.stats->mtu = shared->qp.mtu = info->mtu;
		if (info->removed && shared->qp.state != IBV_QPS_RESET)
			qp_enter_error(&shared->qp);
	}
	device_leave(device);
}

static void before_fork(void)
{
	pthread_mutex_lock(&registry_lock);
	list_for_each(struct device, device, &registry, registered)
		lock_take(&device->lock);
}

static void after_fork_in_parent(void)
{
	list_for_each(struct device, device, &registry, registered)
		lock_release(&device->lock);
	pthread_mutex_unlock(&registry_lock);
}

/* What the child inherits can only be destroyed. Opening the device again gives it its own port. */
static void after_fork_in_child(void)
{
	list_for_each(struct device, device, &registry, registered) {
		list_remove(&device->registered);
		device->lock = (struct lock)LOCK_INITIALIZER;
		pthread_mutex_init(&device->notifying, NULL);
		device->inherited = true;
		if (device->link)
			link_close(device->link);
		device->link = NULL;
		progress_stop(device);
		session_disown(device);
	}
	pthread_mutex_unlock(&registry_lock);
}

/* Early, so that before_fork() runs after the handlers of code that calls verbs under its locks. */
__attribute__((constructor(101))) static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* The locks may be this thread's own, if it exits from a signal handler. */
static bool lock_briefly(pthread_mutex_t *mutex)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline = to_timespec(deadline.tv_sec * SECOND + deadline.tv_nsec + 100 * MILLISECOND);
	return !pthread_mutex_timedlock(mutex, &deadline);
}

__attribute__((destructor)) static void flush_at_exit(void)
{
	if (!lock_briefly(&registry_lock))
		return;
	list_for_each(struct device, device, &registry, registered) {
		if (!lock_briefly(&device->lock.mutex))
			continue;
		datapath_flush(device);
		lock_release(&device->lock);
	}
	pthread_mutex_unlock(&registry_lock);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/registry.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "link/socket/socket_link.h"
#include "config.h"
#include "link/xdp/xdp_link.h"
#include "protocol/network.h"
#include "protocol/outage.h"
#include "runtime/client.h"
#include "runtime/control.h"
#include "runtime/faults.h"
#include "runtime/log.h"
#include "runtime/userfault.h"

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list registry = { &registry, &registry };
static bool open_devices; /* atomic; the list has any */

static int count_cpus(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
}

static struct device *create(const char *name, const char *path, const struct device_owner *owner)
{
	struct device *device = calloc(1, owner->size);

	if (!device)
		return NULL;
	device_init_locks(device);
	device->owner = owner;
	device->cpu_count = count_cpus();
	snprintf(device->name, sizeof(device->name), "%s", name);
	snprintf(device->path, sizeof(device->path), "%s", path);

	int error = session_open(&device->first.session, path);

	if (error == ENOENT || error == ECONNREFUSED)
		error = refuse(ENODEV, "%s has no daemon; start it with `xroce up`", name);
	if (error)
		goto free_device;
	device->info = device->first.session.reply.device;
	device->carrier_changes_at_open = device->info.carrier_changes;
	outage_hide(&device->info);
	device->link_kind = WITH_XDP && device->info.link == XROCE_LINK_XDP ? &xdp_link_kind
									    : &socket_link_kind;
	device_add_lane(device, &device->first);
	faults_follow_device(device);
	owner->init(device);
	error = control_start(device);
	if (error)
		goto free_lanes;
	list_append(&registry, &device->registered);
	__atomic_store_n(&open_devices, true, __ATOMIC_RELAXED);
	return device;

free_lanes:
	device_free_lanes(device);
free_device:
	free(device);
	log_limits_behind(error);
	errno = error;
	return NULL;
}

static struct device *find_alive(const char *path)
{
	list_for_each(struct device, device, &registry, registered)
		if (!strcmp(device->path, path) && !client_device_is_gone(device))
			return device;
	return NULL;
}

struct device *registry_get(const char *name, const struct device_owner *owner)
{
	char path[PROTOCOL_PATH_SIZE];
	int error = protocol_locate(path, name), cancel_state;

	if (error)
		return refuse_null(error, "cannot tell the network namespace");
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&registry_lock);

	struct device *device = find_alive(path) ?: create(name, path, owner);

	if (device)
		device->references++;
	pthread_mutex_unlock(&registry_lock);
	pthread_setcancelstate(cancel_state, NULL);
	return device;
}

static void entrust_another(void)
{
	pthread_mutex_lock(&registry_lock);
	list_for_each(struct device, device, &registry, registered)
		userfault_entrust(device);
	pthread_mutex_unlock(&registry_lock);
}

void registry_put(struct device *device)
{
	pthread_mutex_lock(&registry_lock);

	bool last = !--device->references;

	if (last)
		list_remove(&device->registered);
	__atomic_store_n(&open_devices, !list_empty(&registry), __ATOMIC_RELAXED);
	if (list_empty(&registry))
		userfault_stop();
	pthread_mutex_unlock(&registry_lock);
	if (!last)
		return;
	control_stop(device);
	for_each_lane_session(lane_session, device)
		if (lane_hurry(&lane_session->lane))
			lane_drain(&lane_session->lane);
	if (userfault_withdraw(device))
		entrust_another();
	device_free_lanes(device);
	table_free(&device->keys);
	free(device);
}

/* Not for long, since the call itself may need no daemon. */
static int ask_about_call(const char *name, enum xroce_call call)
{
	struct xroce_request request = { .op = XROCE_OP_TRY_CALL, .call = call };
	struct xroce_reply *reply = malloc(sizeof(*reply)); /* too large for a small stack */
	char path[PROTOCOL_PATH_SIZE];
	int fd, error = 0;

	if (reply && !protocol_locate(path, name) && !protocol_connect_now(path, &fd)) {
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 1 },
			   sizeof(struct timeval));
		error = protocol_call(fd, &request, NULL, reply, NULL) ? 0 : (int)reply->call_error;
		close(fd);
	}
	free(reply);
	return faults_refuse(error);
}

__attribute__((noinline)) static int ask_daemons_about_call(enum xroce_call call)
{
	char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE];
	unsigned int count = protocol_list_devices(names);
	int error = 0;

	for (unsigned int i = 0; i < (private_network.host ? 1 : count) && !error; i++)
		error = ask_about_call(names[i], call);
	return error;
}

int registry_try_call(enum xroce_call call, struct call_subject about)
{
	bool has_devices = __atomic_load_n(&open_devices, __ATOMIC_RELAXED);
	int error = 0, cancel_state;

	if (has_devices && !faults_have_failed_calls())
		return 0;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&registry_lock);
	list_for_each(struct device, device, &registry, registered) {
		if (!faults_may_fail(device))
			continue;
		error = faults_try_call(device, call, about);
		/* A private network's devices have the same rules, which would count it again. */
		if (error || private_network.host)
			break;
	}
	pthread_mutex_unlock(&registry_lock);
	if (!has_devices)
		error = ask_daemons_about_call(call);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}

static void before_fork(void)
{
	pthread_mutex_lock(&registry_lock);
	list_for_each(struct device, device, &registry, registered)
		device_enter(device);
}

static void after_fork_in_parent(void)
{
	list_for_each(struct device, device, &registry, registered)
		device_leave(device);
	pthread_mutex_unlock(&registry_lock);
}

/* What the child inherits can only be destroyed. Opening the device again gives it its own port. */
static void after_fork_in_child(void)
{
	open_devices = false;
	list_for_each(struct device, device, &registry, registered) {
		list_remove(&device->registered);
		device_init_locks(device);
		device->inherited = true;
		control_stop(device);
		for_each_lane_session(lane_session, device) {
			lane_disown(&lane_session->lane);
			session_disown(&lane_session->session);
		}
	}
	pthread_mutex_unlock(&registry_lock);
}

/* Early, so that before_fork() runs after the handlers of code that calls verbs under its locks. */
__attribute__((constructor(101))) static void register_fork_handlers(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* The locks may be this thread's own, if it exits from a signal handler. */
static bool lock_briefly(pthread_mutex_t *mutex)
{
	/* In steps, so that a stop costs only one. */
	for (int step = 0; step < 10; step++) {
		struct timespec deadline;

		clock_gettime(CLOCK_REALTIME, &deadline);
		deadline =
			to_timespec(deadline.tv_sec * SECOND + deadline.tv_nsec + 10 * MILLISECOND);
		if (!pthread_mutex_timedlock(mutex, &deadline))
			return true;
	}
	return false;
}

__attribute__((destructor)) static void flush_at_exit(void)
{
	if (!lock_briefly(&registry_lock))
		return;
	list_for_each(struct device, device, &registry, registered) {
		for_each_lane_session(lane_session, device) {
			if (!lock_briefly(&lane_session->lane.lock.mutex))
				continue;
			lock_release(&lane_session->lane.lock);
			lane_hurry(&lane_session->lane);
			lane_drain(&lane_session->lane);
		}
	}
	pthread_mutex_unlock(&registry_lock);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The devices, and talking to their daemons. */
#include "rdmacm/private.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "protocol/socket.h"
#include "runtime/client.h"
#include "runtime/registry.h"
#include "verbs/objects.h"

enum {
	/* Then the program's threads get the lock. */
	EVENTS_PER_TURN = 64
};

struct cma_device *cma_devices;

static int open_cm(struct cma_device *device, struct xroce_reply *reply)
{
	int error =
		protocol_begin(device->context->device->path, XROCE_OP_OPEN_CM, reply, &device->fd);

	if (error)
		return refuse(error, "%s: %s", device->name, reply->reason);
	device->fd = descriptor_hide(device->fd);
	return cma_start_monitoring(device);
}

static int reach_daemon(struct cma_device *device)
{
	struct xroce_reply *reply = malloc(sizeof(*reply)); /* too large for a small stack */
	int error = reply ? open_cm(device, reply) : ENOMEM;

	free(reply);
	return error;
}

static void lose_daemon(struct cma_device *device, bool for_good)
{
	log_debug(for_good ? "%s has been removed" : "the daemon of %s has died", device->name);
	cma_stop_monitoring(device);
	device->removed = for_good;
	device->lost_at = clock_now();
	cma_claims_lost(device);
	cma_wake();
}

static void reconnect(struct cma_device *device)
{
	int error = reach_daemon(device);

	if (client_device_is_gone(device->context->device))
		lose_daemon(device, true);
	else if (error)
		cma_claims_give_up(device);
	else
		cma_claims_restore(device);
}

/* Whoever began a restoration also starts it over. */
static bool may_reconnect(const struct cma_device *device)
{
	return device->fd < 0 && !device->removed && !device->restoring;
}

void cma_recover(struct cma_device *device)
{
	cma_read_events(device);
	if (may_reconnect(device))
		reconnect(device);
}

bool cma_recover_devices(void)
{
	bool waiting = false;

	cma_for_each_device(device) {
		if (device->fd < 0)
			reconnect(device);
		waiting |= device->fd < 0;
	}
	return waiting;
}

/* The device is as good as removed if the program has closed its socket. */
static bool has_socket(struct cma_device *device)
{
	if (descriptor_is_lost(device->fd))
		lose_daemon(device, true);
	return device->fd >= 0;
}

/* Returns 0 with a reply, EAGAIN if nothing came, EINPROGRESS after an event, or ENETDOWN. */
static int receive(struct cma_device *device, int flags, struct xroce_cm_event *event)
{
	if (!has_socket(device))
		return ENETDOWN;
	ssize_t size = TEMP_FAILURE_RETRY(recv(device->fd, event, sizeof(*event), flags));

	if (size < 0 && errno == EAGAIN)
		return EAGAIN;
	/* The daemon left a command unread. Its last events come after this error. */
	if (size < 0 && errno == ECONNRESET)
		return EINPROGRESS;
	if (size != sizeof(*event) || event->type == XROCE_CM_REMOVED) {
		device->may_return = size == sizeof(*event) && event->status;
		lose_daemon(device, size == sizeof(*event));
		return ENETDOWN;
	}
	if (event->type == XROCE_CM_REPLY)
		return 0;
	cma_dispatch(device, event);
	return EINPROGRESS;
}

void cma_read_events(struct cma_device *device)
{
	struct xroce_cm_event event;

	for (int i = 0; i < EVENTS_PER_TURN; i++)
		if (receive(device, MSG_DONTWAIT, &event) != EINPROGRESS)
			break;
}

bool cma_tell(struct cma_device *device, uint32_t handle, struct xroce_cm_command *command)
{
	if (device->fd < 0 || descriptor_is_lost(device->fd))
		return false;
	command->handle = handle;
	if (!protocol_send(device->fd, command, sizeof(*command), NULL))
		return true;
	/* Whoever reads next finds the end, after what the daemon had still said. */
	shutdown(device->fd, SHUT_RDWR);
	return false;
}

/* Returns 0 with a reply, EAGAIN if none came in time, or ENETDOWN. */
static int exchange(struct cma_device *device, const struct cma_claim *claim,
		    struct xroce_cm_command *command, struct xroce_cm_event *reply)
{
	int error;

	if (may_reconnect(device))
		reconnect(device);
	cma_tell(device, claim ? claim->handle.key : 0, command);
	do
		error = receive(device, 0, reply);
	while (error == EINPROGRESS);
	return error;
}

int cma_call(struct cma_device *device, const struct cma_claim *claim,
	     struct xroce_cm_command *command, struct xroce_cm_event *reply)
{
	int error, attempts = 0;
	uint64_t lost_before;

	memset(reply, 0, sizeof(*reply));
	do {
		lost_before = device->lost_at;
		error = exchange(device, claim, command, reply);
	} while (error == ENETDOWN && device->lost_at != lost_before && may_reconnect(device) &&
		 ++attempts < PROTOCOL_ATTEMPTS);
	if (!error)
		return reply->status;
	if (error == EAGAIN)
		lose_daemon(device, false);
	if (device->removed)
		return refuse(ENODEV, "%s has been removed", device->name);
	return refuse(ENETDOWN, "the daemon of %s does not answer; start it with `xroce up`",
		      device->name);
}

static int open_device(struct ibv_device *found)
{
	struct cma_device *device = calloc(1, sizeof(*device));
	struct cma_device **end = &cma_devices;
	int error;

	if (!device)
		return ENOMEM;
	snprintf(device->name, sizeof(device->name), "%s", ibv_get_device_name(found));
	list_init(&device->claims);
	device->fd = -1;
	device->verbs = ibv_open_device(found);
	if (!device->verbs) {
		error = errno;
		goto free_device;
	}
	device->context = context_of(device->verbs);
	device->pd = ibv_alloc_pd(device->verbs);
	if (!device->pd) {
		error = errno;
		goto close_context;
	}
	error = reach_daemon(device);
	if (error)
		goto free_pd;
	while (*end)
		end = &(*end)->next;
	*end = device;
	cma_bind_on_new_device(device);
	return 0;

free_pd:
	ibv_dealloc_pd(device->pd);
close_context:
	ibv_close_device(device->verbs);
free_device:
	free(device);
	return error;
}

static bool is_open(const char *name)
{
	cma_for_each_device(device)
		if (!strcmp(device->name, name))
			return true;
	return false;
}

static int device_count(void)
{
	int count = 0;

	cma_for_each_device(device)
		count++;
	return count;
}

static void forget_lost_devices(void)
{
	cma_for_each_device(device)
		has_socket(device);
}

/* Returns 0, or why the last that failed did. */
static int open_new_devices(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int error = list ? 0 : errno;

	forget_lost_devices();
	for (struct ibv_device **found = list; list && *found; found++)
		if (!is_open(ibv_get_device_name(*found)))
			error = open_device(*found);
	ibv_free_device_list(list);
	return error;
}

int cma_scan(void)
{
	int error = open_new_devices();

	if (device_count())
		return 0;
	return error ?: refuse(ENODEV, "there is no device; `xroce status` says why");
}

static bool misses_device(void)
{
	for (struct cma_device *device = cma_devices; device; device = device->next)
		if (device->may_return && !is_open(device->name))
			return true;
	return false;
}

bool cma_await_devices(void)
{
	for (struct cma_device *device = cma_devices; device; device = device->next)
		if (device->removed && !device->is_shown && device->verbs &&
		    !ibv_close_device(device->verbs))
			device->verbs = NULL;
	if (misses_device())
		open_new_devices();
	return misses_device();
}

int cma_try_call(struct rdma_cm_id *id, enum xroce_call call, const struct sockaddr *peer)
{
	struct device *device = id && id->verbs ? context_of(id->verbs)->device : NULL;
	struct call_subject about = { 0 };
	struct xroce_cm_address address;

	if (device && !faults_may_fail(device))
		return 0;
	if (peer && !cma_parse_address(peer, &address))
		about.peer_gid = address.gid;
	else if (device)
		about = (struct call_subject){ id->qp ? id->qp->qp_num : 0,
					       cma_id_of(id)->destination.gid };
	return device ? faults_try_call(device, call, about) : registry_try_call(call, about);
}

int cma_require_device(void)
{
	forget_lost_devices();
	return device_count() ? 0 : cma_scan();
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
	VERB(rdma_get_devices, num_devices);
	CMA_FAIL_BY_RULE(NULL, rdma_get_devices, NULL);
	struct ibv_context **list = NULL;
	int count = 0;

	cma_lock();
	int error = cma_scan();

	if (!error)
		list = calloc(device_count() + 1, sizeof(*list));
	if (list) {
		cma_for_each_device(device) {
			device->is_shown = true;
			list[count++] = device->verbs;
		}
	}
	cma_unlock();
	if (num_devices)
		*num_devices = count;
	if (error)
		errno = error;
	return list;
}

void rdma_free_devices(struct ibv_context **list)
{
	VOID_VERB(rdma_free_devices, list);
	free(list);
}

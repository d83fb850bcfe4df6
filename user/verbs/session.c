/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/session.h"

#include <fcntl.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "transport/datagram.h"
#include "runtime/log.h"
#include "verbs/progress_thread.h"

#define PATIENCE (5 * SECOND)

static int lock_session(struct device *device)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&device->session.lock);
	return cancel_state;
}

static void unlock_session(struct device *device, int cancel_state)
{
	pthread_mutex_unlock(&device->session.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static void *map_shared(void *place, int fd, size_t size)
{
	void *start = mmap(place, size, PROT_READ | PROT_WRITE,
			   MAP_SHARED | (place ? MAP_FIXED : 0), fd, 0);

	return start == MAP_FAILED ? NULL : start;
}

/* Opens a session or resumes one, and leaves its descriptors in the device. */
static int attach(struct device *device, enum xroce_op op, const struct fd_list *proof,
		  struct xroce_reply *reply)
{
	struct session *session = &device->session;
	struct fd_list fds;
	int socket, error = protocol_connect_at(device->path, &socket);

	if (error)
		return error;
	error = protocol_call(socket, &(struct xroce_request){ .op = op }, proof, reply, &fds);
	if (error) {
		close(socket);
		return refuse(error, "%s", reply->reason);
	}

	void *counts = map_shared(session->fault_counts, fds.fds[XROCE_FD_FAULT_COUNTS],
				  sizeof(*session->fault_counts));

	if (!counts) {
		close(socket);
		fd_list_close(&fds);
		return ENOMEM;
	}
	close(fds.fds[XROCE_FD_FAULT_COUNTS]);
	if (session->stats_fd >= 0)
		close(session->stats_fd);
	session->socket = socket;
	session->changed = fds.fds[XROCE_FD_CHANGED];
	session->stats_fd = fds.fds[XROCE_FD_STATS];
	session->fault_counts = counts;
	return 0;
}

static void detach(struct device *device)
{
	struct session *session = &device->session;

	if (session->socket < 0)
		return;
	close(session->socket);
	close(session->changed);
	session->socket = session->changed = -1;
}

/* The next call, or the thread, opens another session unless the device is gone. */
static void hang_up(struct device *device)
{
	progress_forget_session(device);
	detach(device);
}

int session_open(struct device *device)
{
	struct xroce_reply reply;

	device->session = (struct session){ PTHREAD_MUTEX_INITIALIZER, -1, -1, -1, NULL };

	int error = attach(device, XROCE_OP_OPEN_SESSION, NULL, &reply);

	if (error == ENOENT || error == ECONNREFUSED)
		return refuse(ENODEV, "%s has no daemon; start it with `xroce up`", device->name);
	if (error)
		return error;
	device->info = reply.device;
	device->stats = map_shared(NULL, device->session.stats_fd, sizeof(*device->stats));
	if (!device->stats)
		session_close(device);
	return device->stats ? 0 : ENOMEM;
}

void session_close(struct device *device)
{
	detach(device);
	if (device->session.stats_fd >= 0)
		close(device->session.stats_fd);
	if (device->stats)
		munmap(device->stats, sizeof(*device->stats));
	munmap(device->session.fault_counts, sizeof(*device->session.fault_counts));
}

void session_disown(struct device *device)
{
	struct session *session = &device->session;

	session->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	detach(device);
	(void)mmap(device->stats, sizeof(*device->stats), PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_FIXED, session->stats_fd, 0);
	close(session->stats_fd);
	session->stats_fd = -1;
}

static void declare_removed(struct device *device)
{
	struct xroce_device_info info = device->info;

	info.removed = true;
	info.link_up = false;
	device_update(device, &info);
}

static void rejoin_groups(struct device *device)
{
	struct xroce_request requests[XROCE_MAX_MCAST_GROUPS] = { 0 };
	struct xroce_reply reply;
	size_t count = 0;

	lock_take(&device->lock);
	list_for_each(struct group, group, &device->engine.groups, link) {
		requests[count].op = XROCE_OP_JOIN;
		memcpy(requests[count++].address.gid, &group->gid, sizeof(group->gid));
	}
	lock_release(&device->lock);
	while (count--)
		if (protocol_call(device->session.socket, &requests[count], NULL, &reply, NULL))
			log_debug(__func__, "%s", reply.reason);
}

/* A daemon deletes the port of a client that cannot take the session's descriptors. */
static bool has_room_for_session(const struct device *device)
{
	struct fd_list trial = { 0 };
	int fd = 0;

	while (trial.count < 1 + XROCE_SESSION_FDS &&
	       (fd = fcntl(device->session.stats_fd, F_DUPFD_CLOEXEC, 0)) >= 0)
		trial.fds[trial.count++] = fd;
	fd_list_close(&trial);
	if (fd < 0)
		log_debug(__func__, "too few descriptors are free to rejoin %s", device->name);
	return fd >= 0;
}

/* A thread that has moved to another network namespace cannot tell. */
static bool interface_is_gone(const struct device *device)
{
	char name[IF_NAMESIZE], path[PROTOCOL_PATH_SIZE];

	return !protocol_path(path, device->name, ".sock") && !strcmp(path, device->path) &&
	       !if_indextoname(device->info.ifindex, name) && errno == ENXIO;
}

static void resume(struct device *device)
{
	struct fd_list proof = { 1, { device->session.stats_fd } };
	struct xroce_reply reply = { 0 };

	if (!has_room_for_session(device))
		return;
	if (device->link)
		proof.fds[proof.count++] = link_socket(device->link, 0);

	int error = attach(device, XROCE_OP_RESUME_SESSION, &proof, &reply);

	if (!error) {
		progress_watch_session(device);
		device_update(device, &reply.device);
		rejoin_groups(device);
	} else if (reply.version[0] || error == ENOENT || interface_is_gone(device)) {
		/* Only a daemon's refusal is final. One that died leaves its socket behind. */
		declare_removed(device);
	}
}

/* The description changes only under the session's lock, so these read it without the device's. */
static int call_locked(struct device *device, struct xroce_request *request,
		       struct xroce_reply *reply, struct fd_list *fds)
{
	struct session *session = &device->session;

	if (device->inherited)
		return refuse(EIO, "the parent process opened this context; open the device again");
	for (int attempt = 0; attempt < 2 && !device->info.removed; attempt++) {
		if (session->socket < 0)
			resume(device);
		if (session->socket < 0)
			break;

		int error = protocol_call(session->socket, request, NULL, reply, fds);

		if (!error || error == EAGAIN)
			return error;
		if (reply->version[0])
			return refuse(error, "%s", reply->reason);
		hang_up(device);
	}
	if (device->info.removed)
		return refuse(ENODEV, "%s is gone", device->name);
	return refuse(ENOTCONN, "the daemon of %s is not running; start it with `xroce up`",
		      device->name);
}

int session_call(struct device *device, struct xroce_request *request, struct xroce_reply *reply)
{
	int cancel_state = lock_session(device);
	int error = call_locked(device, request, reply, NULL);

	unlock_session(device, cancel_state);
	return error;
}

bool session_refresh(struct device *device)
{
	struct xroce_reply reply;
	int cancel_state = lock_session(device);
	char signals[256];

	while (read(device->session.changed, signals, sizeof(signals)) > 0)
		;

	int error =
		call_locked(device, &(struct xroce_request){ .op = XROCE_OP_QUERY }, &reply, NULL);

	if (!error)
		device_update(device, &reply.device);
	if (device->info.removed)
		hang_up(device);
	unlock_session(device, cancel_state);
	return error != ENOTCONN;
}

/* After an EAGAIN from the daemon. False when it is time to give up. */
static bool wait_to_ask_again(uint64_t start)
{
	uint64_t waited = clock_now() - start;

	if (waited > PATIENCE)
		return false;
	clock_sleep(100 * MICROSECOND + waited / 8);
	return true;
}

static int open_port(struct device *device)
{
	const char *direct = getenv("XROCE_DIRECT");
	struct xroce_request request = { .op = XROCE_OP_OPEN_PORT,
					 .port_flags =
						 direct && *direct == '1' ? XROCE_PORT_DIRECT : 0 };
	struct queue_fds queues[XROCE_MAX_DIRECT_QUEUES];
	struct xroce_reply reply;
	struct fd_list fds;
	struct link *link;
	uint64_t start = clock_now();
	int error;

	while ((error = call_locked(device, &request, &reply, &fds)) == EAGAIN)
		if (!wait_to_ask_again(start))
			return refuse(EDQUOT, "%s", reply.reason);
	if (error)
		return error;

	const int *next = fds.fds + 2;
	struct link_config config = {
		.port = { fds.fds[0], fds.fds[1] },
		.train_socket = reply.port.trains ? *next++ : -1,
		.direct = queues,
		.direct_count = reply.port.direct_queues,
		.zero_copy = reply.port.zero_copy,
		.counters = &device->stats->link,
	};

	for (unsigned int i = 0; i < config.direct_count; i++, next += 2)
		queues[i] = (struct queue_fds){ next[0], next[1] };
	config.direct_train_socket = fds.fds[fds.count - 1];
	error = link_open(&link, &config);
	if (error) {
		/* A session gets one port. The daemon takes this one back with the session. */
		hang_up(device);
		return refuse(error, "cannot map the port's rings");
	}

	lock_take(&device->lock);
	link_configure(link, &device->info, device->session.fault_counts);
	device->link = link;
	progress_watch_link(device);
	lock_release(&device->lock);
	return 0;
}

int session_open_port(struct device *device)
{
	int cancel_state = lock_session(device);
	int error = device->link ? 0 : open_port(device);

	unlock_session(device, cancel_state);
	return error;
}

int session_resolve(struct device *device, const struct ibv_ah_attr *vector,
		    struct xroce_route *route)
{
	struct xroce_request request = { .op = XROCE_OP_RESOLVE,
					 .address.sgid_index = vector->grh.sgid_index };
	uint64_t start = clock_now();
	struct xroce_reply reply;
	int error;

	if (!vector->is_global)
		return refuse(
			EINVAL,
			"RoCE needs is_global and a GID; give the program a GID index, such as -g 1 or -x 1");
	if (vector->port_num != 1)
		return refuse(EINVAL, "the address vector's port_num is %u, and must be 1",
			      vector->port_num);
	if (vector->sl > XROCE_MAX_SL)
		return refuse(EINVAL, "sl is %u, and a VLAN priority is at most 7", vector->sl);

	memcpy(request.address.gid, &vector->grh.dgid, sizeof(request.address.gid));
	while ((error = session_call(device, &request, &reply)) == EAGAIN)
		if (!wait_to_ask_again(start))
			return refuse(ETIMEDOUT, "%s", reply.reason);
	if (!error)
		*route = reply.route;
	return error;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/backlog.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "base/watch.h"
#include "runtime/client.h"

#define OFFSET offsetof(struct xroce_client_stats, unmaps)

static const struct device *trustee;
static uint64_t told; /* the cookie of its session's socket, which is new with each daemon */
/* Lanes read it at any time, so it is only ever mapped over. */
static uint8_t *place;

static void set_told(uint64_t cookie)
{
	__atomic_store_n(&told, cookie, __ATOMIC_RELAXED);
}

/* Not mmap(), which ThreadSanitizer takes for a write that races with those reads. */
static bool map_backlog(long flags, long fd)
{
	size_t skipped = OFFSET % getpagesize();
	void *start =
		(void *)syscall(SYS_mmap, place, skipped + sizeof(struct xroce_unmap_backlog),
				(long)(PROT_READ | PROT_WRITE), flags | (place ? MAP_FIXED : 0), fd,
				fd < 0 ? 0 : OFFSET - skipped);

	if (start != MAP_FAILED)
		place = start;
	return start != MAP_FAILED;
}

/* On a connection of its own, which needs no answer: a stopped daemon must not hold up a region. */
static void send_descriptors(const struct device *device, int userfault)
{
	const struct session *session = &device->first.session;
	struct xroce_request request = { .op = XROCE_OP_READ_UNMAPS };
	struct fd_list fds = { 2, { session->stats_fd, userfault } };
	uint64_t cookie;
	int socket;

	if (getsockopt(session->socket, SOL_SOCKET, SO_COOKIE, &cookie,
		       &(socklen_t){ sizeof(cookie) }) ||
	    cookie == told)
		return;
	set_told(0);
	if (protocol_connect_now(device->path, &socket))
		return;
	if (!protocol_ask(socket, &request, &fds))
		set_told(cookie);
	close(socket);
}

void backlog_entrust(struct device *device, int userfault,
		     void (*take)(const struct uffd_msg *event))
{
	const struct session *session = &device->first.session;

	if (device->inherited || (trustee && trustee != device))
		return;
	if (pthread_mutex_trylock(&device->sessions_lock)) {
		client_tell_control_thread(device);
		return;
	}
	if (!device->info.removed && !session_is_lost(session) &&
	    (trustee || map_backlog(MAP_SHARED, session->stats_fd))) {
		watch_follow_backlog((void *)(place + OFFSET % getpagesize()), take);
		trustee = device;
		send_descriptors(device, userfault);
	}
	pthread_mutex_unlock(&device->sessions_lock);
}

bool backlog_is_entrusted(void)
{
	return __atomic_load_n(&told, __ATOMIC_RELAXED);
}

bool backlog_withdraw(const struct device *device)
{
	if (!trustee || (device && trustee != device))
		return false;
	map_backlog(MAP_PRIVATE | MAP_ANONYMOUS, -1);
	set_told(0);
	trustee = NULL;
	return true;
}

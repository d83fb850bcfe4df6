/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/store.h"
#include "host/capabilities.h"
#include "host/confinement.h"
#include "host/sudo.h"
#include "link/capture_ring.h"
#include "protocol/socket.h"

#define PATIENCE (5 * SECOND)

int owner_become(void)
{
	uid_t uid;
	gid_t gid;

	if (daemon_options.interface && sudo_caller(&uid, &gid) &&
	    (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid)))
		return log_error(errno, "cannot become user %u, who called sudo: %s", uid,
				 strerror(errno));
	daemon_options.owner = geteuid();

	/* Root's programs have capabilities, or are another user by now, and so are out of sight.
	 */
	int error = daemon_options.automatic && !geteuid() ? capabilities_keep_only_sight()
							   : capabilities_drop_all();

	return error ? log_error(error, "cannot drop capabilities: %s", strerror(error)) : 0;
}

int owner_check_limits(void)
{
	struct rlimit size;

	if (getrlimit(RLIMIT_FSIZE, &size) || size.rlim_cur >= sizeof(struct capture_ring))
		return 0;
	return log_error(
		EFBIG, "the daemon shares memory through files of up to %zu KiB, which is too much",
		sizeof(struct capture_ring) >> 10);
}

static int bind_to(int type, const char *path, int *fd)
{
	struct sockaddr_un address;

	*fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd < 0)
		return errno;
	if (!bind(*fd, (struct sockaddr *)&address, protocol_address(&address, path)))
		return 0;

	int error = errno;

	close(*fd);
	return error;
}

static bool answers(const char *path)
{
	int fd;

	if (protocol_connect_at(path, &fd))
		return false;
	close(fd);
	return true;
}

static bool has_live_device(__attribute__((unused)) const char *place)
{
	char name[XROCE_NAME_SIZE], path[PROTOCOL_PATH_SIZE];

	return protocol_find_user_device(daemon_options.owner, name) &&
	       !protocol_user_path(path, daemon_options.owner, name) && answers(path);
}

/* A daemon that is starting or ending has the address, and does not answer. EEXIST: one does. */
static int take_address(int type, const char *path, bool (*is_served)(const char *path), int *fd)
{
	uint64_t deadline = clock_now() + PATIENCE;
	int error;

	while ((error = bind_to(type, path, fd)) == EADDRINUSE) {
		if (is_served(path))
			return EEXIST;
		if (clock_now() > deadline)
			return log_error(
				EADDRINUSE,
				"the address of user %u's device is taken, and not by a daemon that answers.\n"
				"       `ss -xap | grep " XROCE_ABSTRACT_DIR "` shows by whom.",
				daemon_options.owner);
		usleep(10000);
	}
	return error ? log_error(error, "cannot make the daemon's socket: %s", strerror(error)) : 0;
}

int owner_listen_at(const char *path, int *fd)
{
	return bind_to(SOCK_SEQPACKET, path, fd) ?: listen(*fd, SOMAXCONN) ? errno : 0;
}

int owner_listen_for_runs(int *fd)
{
	char path[PROTOCOL_PATH_SIZE];
	int error = protocol_hold_path(path, confinement_key());

	if (error)
		return log_error(error, "cannot tell the network namespace: %s", strerror(error));
	error = take_address(SOCK_SEQPACKET, path, answers, fd);
	if (!error)
		listen(*fd, SOMAXCONN);
	return error;
}

static int take_place(void)
{
	char name[XROCE_NAME_SIZE] = "", path[PROTOCOL_PATH_SIZE];
	int lock, error = protocol_user_path(path, daemon_options.owner, NULL);

	if (error)
		return log_error(error, "cannot tell the network namespace: %s", strerror(error));
	error = take_address(SOCK_DGRAM, path, has_live_device, &lock);
	/* The `xroce run` that lost a race uses the winner's device, and needs no word. */
	if (error == EEXIST && daemon_options.interface) {
		protocol_find_user_device(daemon_options.owner, name);
		log_error(error,
			  "user %u already has the socket device %s, and can have only one here.\n"
			  "       Use that one, or run `xroce down %s` first.",
			  daemon_options.owner, name, name);
	}
	if (error)
		return error;
	shutdown(lock, SHUT_RD);
	store_put(STORED_LOCK_SOCKET, lock);
	return 0;
}

static bool is_taken(const char *name)
{
	char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE];

	for (unsigned int count = protocol_list_shared_devices(names); count--;)
		if (!strcasecmp(names[count], name))
			return true;
	return false;
}

int owner_claim(char name[XROCE_NAME_SIZE])
{
	const char *wanted = daemon_options.name;
	unsigned int number = 0;

	if (wanted && is_taken(wanted))
		return log_error(ENOTUNIQ,
				 "a device is named %s already.\n       Choose another name.",
				 wanted);
	if (wanted)
		snprintf(name, XROCE_NAME_SIZE, "%s", wanted);
	else
		do
			snprintf(name, XROCE_NAME_SIZE, "xroce%u", number++);
		while (is_taken(name));
	return take_place();
}

int owner_listen(const char *name, int *fd)
{
	char path[PROTOCOL_PATH_SIZE];
	int listener = store_get(STORED_LISTENER);
	int error = listener >= 0 ? 0
				  : protocol_user_path(path, daemon_options.owner, name)
					    ?: bind_to(SOCK_SEQPACKET, path, &listener);

	if (error)
		return error;
	store_put(STORED_LISTENER, listener);
	*fd = fcntl(listener, F_DUPFD_CLOEXEC, 0);
	/* A successor listens anew, which makes it the peer that clients see. */
	return *fd < 0 || listen(listener, SOMAXCONN) ? errno : 0;
}

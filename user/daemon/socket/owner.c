/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/owner.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "host/capabilities.h"
#include "host/sudo.h"
#include "protocol/socket.h"

#define PATIENCE (5 * SECOND)

static int place = -1;

int owner_become(void)
{
	uid_t uid;
	gid_t gid;

	if (daemon_options.interface && sudo_caller(&uid, &gid) &&
	    (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid)))
		return log_error(errno, "cannot become user %u, who called sudo: %s", uid,
				 strerror(errno));
	daemon_options.owner = geteuid();

	int error = capabilities_drop_all();

	return error ? log_error(error, "cannot drop capabilities: %s", strerror(error)) : 0;
}

static int bind_to(int type, const char *name, int *fd)
{
	char path[PROTOCOL_PATH_SIZE];
	struct sockaddr_un address;
	int error = protocol_user_path(path, daemon_options.owner, name);

	if (error)
		return error;
	*fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd < 0)
		return errno;
	if (!bind(*fd, (struct sockaddr *)&address, protocol_address(&address, path)))
		return 0;
	error = errno;
	close(*fd);
	*fd = -1;
	return error;
}

static bool has_live_device(char name[XROCE_NAME_SIZE])
{
	char path[PROTOCOL_PATH_SIZE];
	int fd;

	if (!protocol_find_user_device(daemon_options.owner, name) ||
	    protocol_user_path(path, daemon_options.owner, name) || protocol_connect_at(path, &fd))
		return false;
	close(fd);
	return true;
}

/* A daemon that is starting or ending has the place, and no socket that listens. */
static int take_place(void)
{
	uint64_t deadline = clock_now() + PATIENCE;
	char name[XROCE_NAME_SIZE];
	int error;

	while ((error = bind_to(SOCK_DGRAM, NULL, &place)) == EADDRINUSE) {
		/* The `xroce run` that lost a race uses the winner's device, and needs no word. */
		if (has_live_device(name))
			return !daemon_options.interface ? EEXIST
							 : log_error(
								   EEXIST,
								   "user %u already has the socket device %s, and can have only one here.\n"
								   "       Use that one, or run `xroce down %s` first.",
								   daemon_options.owner, name,
								   name);
		if (clock_now() > deadline)
			return log_error(
				EADDRINUSE,
				"the address of user %u's device is taken, and not by a daemon that answers.\n"
				"       `ss -xap | grep " XROCE_ABSTRACT_DIR "` shows by whom.",
				daemon_options.owner);
		usleep(10000);
	}
	if (error)
		return log_error(error, "cannot make the daemon's socket: %s", strerror(error));
	shutdown(place, SHUT_RD);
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
	int error = bind_to(SOCK_SEQPACKET, name, fd);

	return !error && listen(*fd, SOMAXCONN) ? errno : error;
}

void owner_let_go(void)
{
	if (place >= 0)
		close(place);
	place = -1;
}

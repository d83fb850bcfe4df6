/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/takedown.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/xdp/attachment.h"
#include "daemon/xdp/device_list.h"

enum {
	PATIENCE_MS = 5000,
	/* A daemon puts its state back first, and its socket straight afterwards. */
	CONNECT_ATTEMPTS = 100,
};

static int find_pid(const char *device, pid_t *pid)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	int fd, error = protocol_connect(device, &fd);

	for (int attempt = 1; error && attempt < CONNECT_ATTEMPTS; attempt++) {
		usleep(10000);
		error = protocol_connect(device, &fd);
	}
	if (error)
		return error;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	close(fd);
	*pid = peer.pid;
	return 0;
}

static bool ends_soon(int process)
{
	return poll(&(struct pollfd){ process, POLLIN, 0 }, 1, PATIENCE_MS) > 0;
}

static int end_process(int process, const char *device)
{
	if (pidfd_send_signal(process, SIGTERM, NULL, 0))
		return errno;
	pidfd_send_signal(process, SIGCONT, NULL, 0);
	if (ends_soon(process))
		return 0;
	log_error(0, "the daemon of %s has not ended in %d s, so it is being killed", device,
		  PATIENCE_MS / 1000);
	pidfd_send_signal(process, SIGKILL, NULL, 0);
	return ends_soon(process) ? 0 : ETIMEDOUT;
}

/* One that has no socket is starting or ending, and the clean-up waits for that. */
static int end_daemon(const char *device)
{
	pid_t pid;

	if (find_pid(device, &pid))
		return 0;
	if (!pid)
		return log_error(ESRCH,
				 "the daemon of %s is in another PID namespace.\n"
				 "       Run `xroce down` where it was started.",
				 device);

	log_error(0, "the daemon of %s (pid %d) is stopped or out of reach; ending it by signal",
		  device, pid);

	int process = pidfd_open(pid, 0);
	int error = process < 0 ? errno : end_process(process, device);

	if (process >= 0)
		close(process);
	if (error && error != ESRCH)
		return log_error(error, "cannot end the daemon of %s (pid %d): %s", device, pid,
				 strerror(error));
	return 0;
}

int daemon_take_down(const char *name)
{
	struct device_list list;
	int error = device_list_await_unlisted(name);

	if (error)
		return error;
	device_list_read(&list);

	const struct listing *found = device_list_find(&list, name);

	if (found && found->live && protocol_version_is_ours(found->version)) {
		error = end_daemon(found->name);
		if (error)
			return error;
		device_list_read(&list);
		if (!device_list_find(&list, name))
			return 0;
	}
	return daemon_clean_up(name);
}

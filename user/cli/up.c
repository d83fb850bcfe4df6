/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce up and xroce down: starting and stopping a device's daemon. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/device.h"
#include "cmdline/device_options.h"
#include "cmdline/text.h"

enum {
	READY_FD = 3,
	EXIT_PATIENCE_MS = 30000
};

static void become_daemon(const char **argv)
{
	execv(argv[0], (char **)argv);
	die("cannot run %s: %s", printable(argv[0]), strerror(errno));
}

/* Keeps only standard error, which the daemon gives up once it is ready. */
static void detach(int ready_fd)
{
	ready_fd = fcntl(ready_fd, F_DUPFD, READY_FD + 1);
	int null = open("/dev/null", O_RDWR);

	if (ready_fd < 0 || null < 0 || setsid() < 0 || chdir("/") ||
	    dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    dup2(ready_fd, READY_FD) < 0)
		die("cannot start the daemon: %s", strerror(errno));
	closefrom(READY_FD + 1);
}

static void describe_new_device(const char *name)
{
	const struct xroce_device_info *info = &device_require(name)->info;

	printf("%s is ready on %s, with MTU %u.\n", info->name, printable(info->ifname), info->mtu);
	if (!info->link_up)
		printf("Its port is down until %s is up and has a carrier.\n",
		       printable(info->ifname));
}

static int up(const struct arguments *arguments)
{
	const char *argv[COMMAND_MAX_OPTIONS + 5] = { own_file("xroced"),
						      text_format("--ready-fd=%d", READY_FD) };
	char name[XROCE_NAME_SIZE + 1] = "";
	int count = 2, ready[2], status;

	require_root("Starting a device");
	for (int i = 0; up_command.options[i].name; i++)
		if (arguments->options[i])
			argv[count++] = text_format("--%s%s%s", up_command.options[i].name,
						    up_command.options[i].value ? "=" : "",
						    arguments->options[i]);
	argv[count++] = "--";
	argv[count] = trimmed(arguments->operands[0]);

	pid_t pid = pipe(ready) ? -1 : fork();

	if (pid < 0)
		die("cannot start the daemon: %s", strerror(errno));
	if (!pid) {
		detach(ready[1]);
		become_daemon(argv);
	}
	close(ready[1]);
	if (read(ready[0], name, sizeof(name) - 1) > 0) {
		describe_new_device(trimmed(name));
		return EXIT_SUCCESS;
	}
	/* A daemon that exits has said why. */
	if (waitpid(pid, &status, 0) < 0)
		return EXIT_FAILURE;
	if (WIFEXITED(status))
		return WEXITSTATUS(status) ?: EXIT_FAILURE;
	die("the daemon died while starting: %s.\n`sudo xroce down %s` restores the interface.",
	    strsignal(WTERMSIG(status)), printable(argv[count]));
}

static int down(const struct arguments *arguments)
{
	const char *name = trimmed(arguments->operands[0]);

	require_root("Stopping a device");
	devices_hurry = true;

	const struct device_list *list = devices_find(name);

	/* If its daemon cannot be asked, a new one ends it and undoes what it left. */
	if (!list->count)
		become_daemon((const char *[]){ own_file("xroced"), "--stop", "--", name, NULL });

	/* A daemon in another PID namespace cannot be watched. */
	struct pollfd exited = { pidfd_open(daemon_pid(list->devices->fd), 0), POLLIN, 0 };

	device_call(list->devices, (struct xroce_request){ .op = XROCE_OP_STOP }, NULL);
	if (exited.fd >= 0 && !poll(&exited, 1, EXIT_PATIENCE_MS))
		die("the interface is restored, but its daemon has not exited.");
	return EXIT_SUCCESS;
}

const struct command up_command = {
	.name = "up",
	.operands = "IFACE",
	.summary = "make a RoCE device on an interface",
	.details = "Starts the daemon for an interface, and returns when its device is ready.\n"
		   "The first device in a network namespace is xroce0, unless it is given a name.\n"
		   "Needs root.",
	.options = { DEVICE_OPTIONS },
	.min_operands = 1,
	.max_operands = 1,
	.run = up,
};

const struct command down_command = {
	.name = "down",
	.operands = "IFACE|DEVICE",
	.summary = "remove the device, and leave the interface as it was found",
	.details =
		"Stops the daemon and leaves the interface as it was found, also after the\n"
		"daemon has crashed, or if it is stopped or hangs. Programs that use the device\n"
		"get errors. Needs root.",
	.min_operands = 1,
	.max_operands = 1,
	.run = down,
};

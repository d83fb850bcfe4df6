/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroced: serves one device, in the foreground. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cmdline/command.h"
#include "cmdline/device_options.h"
#include "cmdline/text.h"
#include "daemon/core/loop.h"
#include "daemon/core/quota.h"
#include "daemon/device.h"
#include "daemon/lifecycle.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "xroce/protocol.h"

enum {
	OPTION_READY_FD = DEVICE_OPTION_COUNT,
	OPTION_CLEANUP,
	OPTION_VERSION
};

static int ready_fd = -1;
static bool signalled;

static bool parse_queues(const char *text)
{
	char *end;
	long first = strtol(text, &end, 10), last = first;

	if (end != text && *end == '-') {
		text = end + 1;
		last = strtol(text, &end, 10);
	}
	daemon_options.first_zero_copy_queue = first;
	daemon_options.zero_copy_queues = last - first + 1;
	return end != text && !*end && first >= 0 && first <= last &&
	       last < XROCE_MAX_DIRECT_QUEUES;
}

static void take_options(const char *const *options)
{
	const char *queues = options[DEVICE_OPTION_ZERO_COPY_QUEUES];

	daemon_options.priority_tag = options[DEVICE_OPTION_PRIORITY_TAG];
	daemon_options.roce_v1 = options[DEVICE_OPTION_ROCE_V1];
	daemon_options.no_trains = options[DEVICE_OPTION_NO_TRAINS];
	daemon_options.generic = options[DEVICE_OPTION_GENERIC];
	if (queues && !parse_queues(trimmed(queues)))
		usage_error("--zero-copy-queues takes a queue or a range below %d, such as 4-7.",
			    XROCE_MAX_DIRECT_QUEUES);
	if (options[DEVICE_OPTION_QUOTA])
		quota_parse(options[DEVICE_OPTION_QUOTA]);
	if (options[OPTION_READY_FD]) {
		ready_fd = (int)parse_number("--ready-fd", options[OPTION_READY_FD], 0, INT_MAX);
		if (fcntl(ready_fd, F_GETFD) < 0)
			usage_error("--ready-fd takes an open descriptor's number.");
	}
}

static void notify_systemd(void)
{
	static const char ready[] = "READY=1";
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	size_t size = path ? strlen(path) : 0;

	if (!size || size > sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, size);
	if (path[0] == '@')
		address.sun_path[0] = 0;

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + size);
	close(fd);
}

static void announce_readiness(void)
{
	notify_systemd();
	if (ready_fd < 0) {
		log_error(0, "%s is up on %s", device.name, device.ifname);
		return;
	}
	dprintf(ready_fd, "%s\n", device.name);

	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	close(ready_fd);
	log_to_syslog();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
}

static void note_signal(__attribute__((unused)) struct watch *watch)
{
	signalled = true;
}

static int run(void)
{
	static const int endings[] = { SIGTERM, SIGINT, SIGHUP };
	static struct watch watches[ARRAY_SIZE(endings)];
	sigset_t held;

	/* One that comes during the start waits, so that it too leaves the interface as it was. */
	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaddset(&held, endings[i]);
	sigprocmask(SIG_BLOCK, &held, NULL);
	if (daemon_start())
		return EXIT_FAILURE;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		watch_signal(&watches[i], endings[i], note_signal);
	sigprocmask(SIG_UNBLOCK, &held, NULL);

	announce_readiness();
	while (daemon_should_run() && !signalled)
		loop_turn(true);
	if (device.removed)
		log_error(0, "%s has gone, and %s with it", device.ifname, device.name);
	daemon_stop();
	return EXIT_SUCCESS;
}

static int xroced(const struct arguments *arguments)
{
	struct rlimit files;

	if (arguments->options[OPTION_VERSION]) {
		puts("xroced " XROCE_VERSION);
		return EXIT_SUCCESS;
	}
	take_options(arguments->options);
	if (!arguments->count)
		usage_error("name one interface, as in `xroced eth0`.");
	daemon_options.interface = trimmed(arguments->operands[0]);
	signal(SIGPIPE, SIG_IGN);
	/* A client takes seven descriptors. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (arguments->options[OPTION_CLEANUP])
		return daemon_clean_up(daemon_options.interface) ? EXIT_FAILURE : EXIT_SUCCESS;
	return run();
}

static const struct command xroced_command = {
	.name = "xroced",
	.is_program = true,
	.operands = "IFACE",
	.details = "Serves a RoCE device on an Ethernet interface, in the foreground.\n"
		   "The quotas hold for each user but root. Their names are connections, ports,\n"
		   "memory (in MiB), qpns, groups, cm-ids and reports.",
	.options = {
		DEVICE_OPTIONS,
		[OPTION_READY_FD] = { "ready-fd", 0, "FD", "when ready, write the name there; log to syslog" },
		[OPTION_CLEANUP] = { "cleanup", 0, NULL, "only restore the interface of a daemon that died" },
		[OPTION_VERSION] = { "version", 0, NULL, "show the version" },
	},
	.max_operands = 1,
	.run = xroced,
};

int main(int argc, char **argv)
{
	return command_execute(&xroced_command, argc, argv);
}

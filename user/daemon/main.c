/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroced: serves one device, in the foreground. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/spelling.h"
#include "daemon/daemon.h"
#include "daemon/lifecycle.h"
#include "daemon/log.h"
#include "daemon/options.h"

enum {
	EXIT_USAGE = 2
};

#define QUOTA_NAMES "connections, ports, memory (MiB), qpns, groups, cm-ids, reports"

static const char usage[] =
	"Usage: xroced [OPTION...] IFACE\n"
	"Serves a RoCE device on an Ethernet interface, in the foreground.\n"
	"\n"
	"  --priority-tag       tag frames of untagged GIDs with VLAN 0, so that they carry the SL\n"
	"  --roce-v1            add RoCE v1 GIDs\n"
	"  --no-trains          send every packet singly\n"
	"  --generic            use generic XDP even if the driver has its own\n"
	"  --zero-copy-queues FIRST[-LAST]\n"
	"                       set these queues aside for zero-copy in direct mode\n"
	"  --quota NAME=N[,...] what each user but root may hold; NAME is one of\n"
	"                       " QUOTA_NAMES "\n"
	"  --ready-fd FD        when ready, write the device's name there and log to syslog\n"
	"  --cleanup            only restore the interface of a daemon that died\n"
	"  --help, --version\n";

static const struct option options[] = {
	{ "priority-tag", no_argument, NULL, 'p' },
	{ "roce-v1", no_argument, NULL, '1' },
	{ "no-trains", no_argument, NULL, 't' },
	{ "generic", no_argument, NULL, 'g' },
	{ "zero-copy-queues", required_argument, NULL, 'z' },
	{ "ready-fd", required_argument, NULL, 'r' },
	{ "quota", required_argument, NULL, 'q' },
	{ "cleanup", no_argument, NULL, 'c' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ 0 },
};

static int ready_fd = -1;
static bool clean_up, signalled;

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

static bool parse_ready_fd(const char *text)
{
	char *end;
	long fd = strtol(text, &end, 10);

	ready_fd = (int)fd;
	return end != text && !*end && fd == ready_fd && fcntl(ready_fd, F_GETFD) >= 0;
}

static void take_option(int option, const char *word)
{
	switch (option) {
	case 'p':
		daemon_options.priority_tag = true;
		break;
	case '1':
		daemon_options.roce_v1 = true;
		break;
	case 't':
		daemon_options.no_trains = true;
		break;
	case 'g':
		daemon_options.generic = true;
		break;
	case 'z':
		if (!parse_queues(optarg))
			exit(log_error(
				EXIT_USAGE,
				"--zero-copy-queues takes a queue or a range below %d, such as 4-7",
				XROCE_MAX_DIRECT_QUEUES));
		break;
	case 'q':
		if (!quota_set(optarg))
			exit(log_error(
				EXIT_USAGE,
				"--quota takes NAME=N, with N above 0 and NAME one of\n       " QUOTA_NAMES));
		break;
	case 'r':
		if (!parse_ready_fd(optarg))
			exit(log_error(EXIT_USAGE, "--ready-fd takes an open descriptor's number"));
		break;
	case 'c':
		clean_up = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case 'v':
		puts("xroced " XROCE_VERSION);
		exit(EXIT_SUCCESS);
	case ':':
		exit(log_error(EXIT_USAGE, "%s needs a value; see `xroced --help`.", word));
	default:
		exit(log_error(EXIT_USAGE, "unknown option \"%s\". Did you mean \"--%s\"?", word,
			       nearest_option(word, options)));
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
		log_error(0, "%s is up on %s", device_info->name, device_info->ifname);
		return;
	}
	dprintf(ready_fd, "%s\n", device_info->name);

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
	if (device_info->removed)
		log_error(0, "%s has gone, and %s with it", device_info->ifname, device_info->name);
	daemon_stop();
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct rlimit files;

	/* With getopt_long(), optind would not pass a mistake such as -genric. */
	for (int option; (option = getopt_long_only(argc, argv, ":h", options, NULL)) != -1;)
		take_option(option, argv[optind - 1]);
	if (optind != argc - 1)
		return log_error(EXIT_USAGE, "name one interface, as in `xroced eth0`.");
	daemon_options.interface = argv[optind];
	signal(SIGPIPE, SIG_IGN);
	/* A client takes seven descriptors. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (clean_up)
		return daemon_clean_up(daemon_options.interface) ? EXIT_FAILURE : EXIT_SUCCESS;
	return run();
}

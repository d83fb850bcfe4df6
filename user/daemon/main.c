/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroced: serves one device or a private network, in the foreground. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmdline/command.h"
#include "cmdline/device_options.h"
#include "cmdline/text.h"
#include "config.h"
#include "daemon/backend.h"
#include "daemon/core/loop.h"
#include "daemon/core/quota.h"
#include "daemon/core/resources.h"
#include "daemon/device.h"
#include "daemon/lifecycle.h"
#include "daemon/lifetime.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/server.h"
#include "daemon/socket/owner.h"
#include "daemon/socket/standby.h"
#include "daemon/socket/handover.h"
#include "daemon/store.h"
#include "daemon/xdp/attachment.h"
#include "daemon/xdp/takedown.h"
#include "host/capabilities.h"
#include "host/interface.h"
#include "host/kernel.h"
#include "link/xdp/sockets.h"
#include "protocol/network.h"

enum {
	OPTION_READY_FD = DEVICE_OPTION_COUNT,
	OPTION_AUTOMATIC,
	OPTION_PRIVATE,
	OPTION_HOLD,
	OPTION_STORE,
	OPTION_CLEANUP,
	OPTION_STOP,
	OPTION_VERSION
};

static int ready_fd = -1;
static int runs_listener = -1;
static bool is_signalled, is_idle;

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

static bool matches(const char *text, const char *pattern)
{
	return !fnmatch(pattern, text, FNM_EXTMATCH);
}

/* The name goes into paths, and into lists with colons and commas such as UCX_NET_DEVICES. */
static const char *parse_name(const char *text)
{
	const char *name = trimmed(text);

	if (!matches(name, "[A-Za-z]*([A-Za-z0-9_-])") || strlen(name) >= XROCE_NAME_SIZE)
		usage_error(
			"--name takes up to %d letters, digits, \"_\" and \"-\", with a letter first,\n"
			"not \"%s\".",
			XROCE_NAME_SIZE - 1, printable(text));
	if (if_nametoindex(name) || interface_is_internal(name))
		usage_error("%s is an interface's name, and commands take either. Choose another.",
			    name);
	return name;
}

static void take_options(const char *const *options)
{
	const char *queues = options[DEVICE_OPTION_ZERO_COPY_QUEUES];

	daemon_options.priority_tag = options[DEVICE_OPTION_PRIORITY_TAG];
	daemon_options.roce_v1 = options[DEVICE_OPTION_ROCE_V1];
	daemon_options.no_gso = options[DEVICE_OPTION_NO_GSO];
	daemon_options.no_stand_ins = options[DEVICE_OPTION_NO_STAND_INS];
	if (options[DEVICE_OPTION_GENERIC] && options[DEVICE_OPTION_NATIVE])
		usage_error("--generic and --native rule each other out. Give one, or neither.");
	if (options[DEVICE_OPTION_GENERIC])
		daemon_options.xdp = XDP_CHOICE_GENERIC;
	else if (options[DEVICE_OPTION_NATIVE])
		daemon_options.xdp = XDP_CHOICE_NATIVE;
	if (queues && !parse_queues(trimmed(queues)))
		usage_error("--zero-copy-queues takes a queue or a range below %d, such as 4-7.",
			    XROCE_MAX_DIRECT_QUEUES);
	if (options[DEVICE_OPTION_NAME])
		daemon_options.name = parse_name(options[DEVICE_OPTION_NAME]);
	if (options[DEVICE_OPTION_QUOTA])
		quota_parse(options[DEVICE_OPTION_QUOTA],
			    WITH_XDP ? howmany(queue_locked_bytes(), 1 << 20) : 0);
	if (options[OPTION_READY_FD]) {
		ready_fd = (int)parse_number("--ready-fd", options[OPTION_READY_FD], 0, INT_MAX);
		if (fcntl(ready_fd, F_GETFD) < 0)
			usage_error("--ready-fd takes an open descriptor's number.");
	}
}

/* NULL if there is no reason. */
static const char *why_sockets(const char *const *options)
{
	const char *name = daemon_options.interface;
	struct interface interface;

	if (!name)
		return daemon_options.is_private ? "the network is private" : "no device was up";
	if (options[DEVICE_OPTION_SOCKETS])
		return "--sockets asks for them";
	if (!WITH_XDP)
		return "xroce was built with XDP=no";
	if (!interface_query(if_nametoindex(name), &interface) && !interface.ethernet)
		return text_format("%s is not Ethernet", interface.name);
	if (!capabilities_reach_the_host())
		return "XDP needs root outside any user namespace";
	return geteuid() && capabilities_missing() ? "XDP needs root" : NULL;
}

static void choose_link(const char *const *options)
{
	static const struct command_option described[] = { DEVICE_OPTIONS };
	static const enum device_option for_xdp[] = { DEVICE_OPTION_PRIORITY_TAG,
						      DEVICE_OPTION_ROCE_V1, DEVICE_OPTION_GENERIC,
						      DEVICE_OPTION_NATIVE,
						      DEVICE_OPTION_ZERO_COPY_QUEUES };

	daemon_options.why_sockets = why_sockets(options);
	for (size_t i = 0; daemon_options.why_sockets && i < ARRAY_SIZE(for_xdp); i++)
		if (options[for_xdp[i]])
			die("--%s needs XDP, but this device would use UDP sockets, since %s.\n"
			    "Leave it out, or %s.",
			    described[for_xdp[i]].name, printable(daemon_options.why_sockets),
			    WITH_XDP ? "run `sudo xroce up` on an Ethernet interface"
				     : "build with `make XDP=yes`");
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

/* An empty name tells `xroce run` that another daemon serves the device, and nothing is wrong. */
static void release_starter(const char *name)
{
	if (runs_listener >= 0)
		lifetime_accept_runs(runs_listener);
	runs_listener = -1;
	if (ready_fd < 0)
		return;
	dprintf(ready_fd, "%s\n", name);

	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	close(ready_fd);
	ready_fd = -1;
	log_to_syslog();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
}

static void announce_standby(void)
{
	release_starter("");
}

static void announce_readiness(bool is_successor)
{
	notify_systemd();
	if (ready_fd < 0 && !is_successor)
		log_error(0, "%s is up on %s%s%s", device.name, device.ifname,
			  daemon_options.why_sockets ? ", with UDP sockets, since " : "",
			  daemon_options.why_sockets ?: "");
	release_starter(is_successor ? "" : device.name);
}

static void note_signal(__attribute__((unused)) struct loop_source *source)
{
	is_signalled = true;
	handover_request();
}

static void keep_up(struct loop_source *source)
{
	loop_on_deadline(source, clock_now() + UPKEEP_INTERVAL, keep_up);
	backend->keep_up();
	is_idle = lifetime_is_over(server_has_clients() || handover_has_standby());
}

/* The device goes on without this daemon, which starts again as a standby unless it was to end. */
__attribute__((noreturn)) static void give_way(void)
{
	jobs_finish();
	handover_step_down();
	/* Not by its path, where an upgrade may have put one that would misread the store. */
	if (!is_signalled)
		execl("/proc/self/exe", program_invocation_name, "--automatic", "--hold",
		      lifetime_list_holds(), "--store", store_bequeath(), NULL);
	exit(EXIT_SUCCESS);
}

static void inherit_descriptor(int fd)
{
	store_put(store_count(), fd);
}

static void for_each_number(const char *list, void (*take)(int number))
{
	for (char *rest = (char *)list; rest && *rest; rest += !!*rest)
		take((int)strtol(rest, &rest, 10));
}

static void take_up_holds(const char *const *options)
{
	int error = loop_open();

	if (error)
		exit(!!log_error(error, "cannot start: %s", strerror(error)));
	for_each_number(options[OPTION_HOLD], lifetime_hold);
}

/* Returns when this daemon is to serve the automatic device. */
static void await_turn(const char *const *options)
{
	/* Daemons know each other by it, and give_way() leaves "exe". */
	prctl(PR_SET_NAME, "xroced");

	int error = owner_become() ?: owner_check_limits() ?: owner_listen_for_runs(&runs_listener);

	if (error == EEXIST)
		release_starter("");
	if (error)
		exit(EXIT_FAILURE);
	for_each_number(options[OPTION_STORE], inherit_descriptor);
	if (!standby_wait(announce_standby))
		exit(EXIT_SUCCESS);
}

static int run(void)
{
	static const int endings[] = { SIGTERM, SIGINT, SIGHUP };
	static struct loop_source sources[ARRAY_SIZE(endings)];
	static struct loop_source upkeep;
	sigset_t blocked;

	/* One that comes during the start waits, so that it too leaves the interface as it was. */
	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaddset(&blocked, endings[i]);
	sigprocmask(SIG_BLOCK, &blocked, NULL);

	bool is_successor = store_count();
	int error = daemon_start();

	if (error == EEXIST && daemon_options.automatic)
		release_starter("");
	if (error)
		return EXIT_FAILURE;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		loop_on_signal(&sources[i], endings[i], note_signal);
	sigprocmask(SIG_UNBLOCK, &blocked, NULL);

	announce_readiness(is_successor);
	if (!daemon_options.is_private)
		loop_on_deadline(&upkeep, clock_now() + UPKEEP_INTERVAL, keep_up);
	while (daemon_should_run() && !is_idle && (!is_signalled || handover_has_standby())) {
		if (handover_is_due())
			give_way();
		loop_turn(true);
	}
	lifetime_refuse_runs();
	if (device.removed)
		log_error(0, "%s has gone, and %s with it", device.ifname, device.name);
	loop_remove(&upkeep);
	daemon_stop();
	return EXIT_SUCCESS;
}

static int xroced(const struct arguments *arguments)
{
	if (arguments->options[OPTION_VERSION]) {
		printf("xroced %s\n", protocol_version);
		return EXIT_SUCCESS;
	}
	if (kernel_obstacle())
		die("this is %s", kernel_obstacle());
	daemon_options.automatic = arguments->options[OPTION_AUTOMATIC];
	daemon_options.is_private = arguments->options[OPTION_PRIVATE];
	if (daemon_options.is_private != !!private_network.host)
		die(daemon_options.is_private ? "--private is for `xroce run --private`."
					      : "a private network takes no further device.");
	if (arguments->count + daemon_options.automatic + daemon_options.is_private != 1)
		usage_error("name one interface, as in `xroced eth0`.");
	if (arguments->count)
		daemon_options.interface = trimmed(arguments->operands[0]);
	else if (arguments->options[OPTION_CLEANUP] || arguments->options[OPTION_STOP])
		usage_error("an automatic device leaves nothing to clean up.");
	take_options(arguments->options);
	signal(SIGPIPE, SIG_IGN);
	resources_raise_limits();
	if (!WITH_XDP && (arguments->options[OPTION_CLEANUP] || arguments->options[OPTION_STOP]))
		die("only XDP leaves something to clean up, and xroce was built with XDP=no.");
	if (WITH_XDP && arguments->options[OPTION_CLEANUP])
		return daemon_clean_up(daemon_options.interface) ? EXIT_FAILURE : EXIT_SUCCESS;
	if (WITH_XDP && arguments->options[OPTION_STOP])
		return daemon_take_down(daemon_options.interface) ? EXIT_FAILURE : EXIT_SUCCESS;
	choose_link(arguments->options);
	if (!daemon_options.interface)
		take_up_holds(arguments->options);
	if (daemon_options.automatic)
		await_turn(arguments->options);
	return run();
}

static const struct command xroced_command = {
	.name = "xroced",
	.is_program = true,
	.operands = "IFACE",
	.details = "Serves a RoCE device on an interface, in the foreground.\n"
		   "The quotas hold for each user but root. Their names are connections, ports,\n"
		   "memory (in MiB), qpns, groups, cm-ids, reports and channels.\n"
		   "channels=0 holds for root too.",
	.options = {
		DEVICE_OPTIONS,
		[OPTION_READY_FD] = { "ready-fd", 0, "FD", "when ready, write the name there; log to syslog" },
		[OPTION_AUTOMATIC] = { "automatic", 0, NULL, "be the device of `xroce run`, with no IFACE" },
		[OPTION_PRIVATE] = { "private", 0, NULL, "be the network of `xroce run --private`" },
		[OPTION_HOLD] = { "hold", 0, "PIDS", "with either, last as long as these processes" },
		[OPTION_STORE] = { "store", 0, "FDS", "with --automatic, the descriptors that make up the device" },
		[OPTION_CLEANUP] = { "cleanup", 0, NULL, "only restore the interface of a daemon that died" },
		[OPTION_STOP] = { "stop", 0, NULL, "the same, after ending the daemon if it lives" },
		[OPTION_VERSION] = { "version", 0, NULL, "show the version" },
	},
	.max_operands = 1,
	.run = xroced,
};

int main(int argc, char **argv)
{
	return command_execute(&xroced_command, argc, argv);
}

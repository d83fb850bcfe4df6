/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce run: becomes the program, or waits for it, with the library preloaded. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/automatic.h"
#include "cli/commands.h"
#include "cli/keeper.h"
#include "cli/network.h"
#include "cli/report.h"
#include "cmdline/text.h"
#include "protocol/network.h"

#define LIBRARY "libxroce.so"

enum {
	OPTION_PRIVATE,
	OPTION_HOSTS,
	OPTION_DEVICES,
	OPTION_FAULT,
	OPTION_HOST,
	OPTION_SUMMARY,
	OPTION_DIRECT
};

/* The shell's statuses. */
enum {
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127
};

/* Adds to a list with colons, after what the caller has put there. */
static void extend_variable(const char *variable, const char *item)
{
	const char *old = getenv(variable);

	setenv(variable, old && *old ? text_format("%s:%s", old, item) : item, 1);
}

static void preload(const char *library)
{
	/* The loader has no quoting. LD_PRELOAD splits at spaces too, but its search path does not.
	 */
	if (strchr(library, ':') || (strchr(library, ' ') && strchr(library, ';')))
		die("the dynamic loader cannot preload %s,\n"
		    "since it splits paths at \":\" and \";\". Move xroce to a folder without them.",
		    printable(library));
	if (strchr(library, ' ')) {
		int folder_length = strlen(library) - strlen("/" LIBRARY);

		extend_variable("LD_LIBRARY_PATH", text_format("%.*s", folder_length, library));
		library = LIBRARY;
	}
	extend_variable("LD_PRELOAD", library);
	/* The library says so too, but a program's own __asan_default_options() would win. */
	extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
}

/* The library could only answer with an errno value. */
static void require_free_queues(const struct device *device)
{
	struct json_object *report = report_require(device);

	for_each_element(process, member(report, "processes"))
		if (member_flag(process, "direct"))
			die("direct mode is busy: %s (pid %s) has the queues of %s.\n"
			    "Wait for it to end, or run without --direct.",
			    member_text(process, "name"), member_text(process, "pid"),
			    member_text(report, "interface"));
	json_object_put(report);
}

static void ask_for_direct_mode(void)
{
	require_root("--direct takes the interface's own queues, so it");
	setenv("XROCE_DIRECT", "1", 1);

	const struct device_list *list = devices_require(NULL);

	/* With several devices, the program may use another. */
	if (list->count > 1)
		return;
	if (list->devices->info.link != XROCE_LINK_XDP)
		die("--direct needs XDP, and %s uses UDP sockets. Run without it.",
		    list->devices->info.name);
	require_free_queues(list->devices);
}

static void provide_devices(const char *const *options)
{
	bool makes_network = options[OPTION_PRIVATE] || options[OPTION_HOSTS] ||
			     options[OPTION_DEVICES] || options[OPTION_FAULT];

	if (makes_network && options[OPTION_HOST] && !options[OPTION_HOSTS] && private_network.host)
		usage_error(
			"--private, --devices and --fault make a new network, which has no other host.\n"
			"For this one, use `xroce fault`.");
	if (makes_network)
		network_plan(options[OPTION_HOSTS], options[OPTION_DEVICES], options[OPTION_FAULT]);
	if (options[OPTION_HOST])
		network_choose_host(options[OPTION_HOST]);
	if (options[OPTION_DIRECT] && private_network.host)
		usage_error("--direct needs XDP, which a private network does not use.");
	if (options[OPTION_DIRECT])
		ask_for_direct_mode();
	if (makes_network || options[OPTION_SUMMARY])
		keeper_run(makes_network, options[OPTION_SUMMARY]);
	else if (!options[OPTION_DIRECT])
		automatic_provide_device();
}

static int run(const struct arguments *arguments)
{
	const char *program = arguments->operands[0];

	provide_devices(arguments->options);
	preload(own_file(LIBRARY));
	/*
	 * UCX 1.13 reads a datagram's IP version from wc.sl, where only mlx5 puts it, and then
	 * drops IPv4 for its destination. The link has made that check already.
	 */
	setenv("UCX_UD_VERBS_ETH_DGID_CHECK", "n", 0);
	execvp(program, arguments->operands);

	int error = errno;

	notice("cannot run %s: %s", printable(program), strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

const struct command run_command = {
	.name = "run",
	.operands = "[--] PROGRAM [ARGUMENT...]",
	.summary = "run a verbs or rdma_cm program on xroce's devices",
	.details = "Runs a program with libxroce.so preloaded, so that it and its children see\n"
		   "xroce's devices and no others. The exit status is the program's.\n"
		   "If no device is up it makes one on UDP sockets, which needs no privilege and\n"
		   "ends soon after your last program.\n"
		   "A private network is only for this program and its descendants, and ends with\n"
		   "them. Host N has the address 127.0.0.N, and `xroce` commands there mean that\n"
		   "network. --hosts, --devices and --fault imply --private.\n"
		   "With XROCE_LOG=debug in the environment, the library says why a call was\n"
		   "refused or a QP went to error.",
	.options = {
		[OPTION_PRIVATE] = { "private", 0, NULL, "make a private network" },
		[OPTION_HOSTS] = { "hosts", 0, "N", "with this many hosts, up to 64 (default 1)" },
		[OPTION_DEVICES] = { "devices", 0, "N", "with this many devices on each, up to 4" },
		[OPTION_FAULT] = { "fault", 0, "'RULE'", "with a rule of `xroce fault`; may be repeated" },
		[OPTION_HOST] = { "host", 0, "N", "run on this host of the private network" },
		[OPTION_SUMMARY] = { "summary", 0, NULL, "end with the traffic, failed QPs and rules' hits" },
		[OPTION_DIRECT] = { "direct", 0, NULL, "use the NIC's own queues (root; one process only)" },
	},
	.min_operands = 1,
	.max_operands = INT_MAX,
	.wraps_program = true,
	.repeatable = 1U << OPTION_FAULT,
	.run = run,
};

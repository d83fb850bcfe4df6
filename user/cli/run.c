/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce run and xroce check: becomes the program, or waits for it, with the library preloaded. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/adapters.h"
#include "cli/automatic.h"
#include "cli/check/check.h"
#include "cli/check/ends.h"
#include "cli/check/suppressions.h"
#include "cli/commands.h"
#include "cli/supervisor.h"
#include "cli/network.h"
#include "cli/report.h"
#include "cli/trace_file.h"
#include "cmdline/text.h"
#include "protocol/network.h"
#include "xroce/trace.h"

#define LIBRARY "libxroce.so"

enum {
	OPTION_PRIVATE,
	OPTION_HOSTS,
	OPTION_DEVICES,
	OPTION_FAULT,
	OPTION_HOST,
	OPTION_SUMMARY,
	OPTION_LIKE,
	OPTION_TRACE,
	OPTION_DIRECT,
	OPTION_SEED,
	OPTION_SUPPRESS,
	OPTION_SUPPRESSIONS,
	OPTION_JSON
};

enum {
	MAX_ADAPTERS = 16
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

/* Returns whether there is one to make. */
static bool plan_network(const char *const *options, bool checks)
{
	bool joins_network = options[OPTION_HOST] && private_network.host;
	bool makes_network = options[OPTION_PRIVATE] || options[OPTION_HOSTS] ||
			     options[OPTION_DEVICES] || options[OPTION_FAULT] ||
			     (checks && !joins_network);

	if (makes_network && joins_network && !options[OPTION_HOSTS])
		usage_error(
			"--private, --devices and --fault make a new network, which has no other host.\n"
			"For this one, use `xroce fault`.");
	if (makes_network)
		network_plan(options[OPTION_HOSTS], options[OPTION_DEVICES], options[OPTION_FAULT]);
	if (options[OPTION_HOST])
		network_choose_host(options[OPTION_HOST]);
	return makes_network;
}

static void choose_adapter(const char *word)
{
	const char *names[MAX_ADAPTERS];
	unsigned int count = 0;

	for (; count < ARRAY_SIZE(names) && adapters[count].name; count++)
		names[count] = adapters[count].name;
	setenv(XROCE_LIKE_VARIABLE, adapters[choose("adapter", word, names, count)].name, 1);
}

static void provide_devices(const char *const *options, bool checks)
{
	const char *trace = options[OPTION_TRACE];
	struct supervisor_duties duties = { .makes_network = plan_network(options, checks),
					    .summarizes = options[OPTION_SUMMARY],
					    .checks = checks,
					    .ends_trace_file =
						    trace && xroce_trace_is_timeline(trace) };

	if (options[OPTION_DIRECT] && private_network.host)
		usage_error("--direct needs XDP, which a private network does not use.");
	if (options[OPTION_LIKE])
		choose_adapter(options[OPTION_LIKE]);
	if (options[OPTION_DIRECT])
		ask_for_direct_mode();
	if (checks) {
		suppressions_read(options[OPTION_SUPPRESS], options[OPTION_SUPPRESSIONS]);
		check_plan(options[OPTION_SEED], options[OPTION_JSON]);
		if (!duties.makes_network)
			ends_share_network(private_network.id);
	}
	if (trace)
		trace_file_begin(trace);
	if (duties.makes_network || duties.summarizes || duties.checks || duties.ends_trace_file)
		supervisor_run(duties);
	else if (!options[OPTION_DIRECT])
		automatic_provide_device();
}

static int run(const struct arguments *arguments)
{
	const char *program = arguments->operands[0];

	provide_devices(arguments->options, command_current() == &check_command);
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

/* clang-format off */
#define COMMON_OPTIONS \
	[OPTION_PRIVATE] = { "private", 0, NULL, "make a private network" }, \
	[OPTION_HOSTS] = { "hosts", 0, "N", "with this many hosts, up to 64 (default 1)" }, \
	[OPTION_DEVICES] = { "devices", 0, "N", "with this many devices on each, up to 4" }, \
	[OPTION_FAULT] = { "fault", 0, "'RULE'", "with a rule of `xroce fault`; may be repeated" }, \
	[OPTION_HOST] = { "host", 0, "N", "run on this host of the private network" }, \
	[OPTION_SUMMARY] = { "summary", 0, NULL, "end with the traffic, failed QPs and rules' hits" }, \
	[OPTION_LIKE] = { "like", 0, "ADAPTER", "have the limits of connectx, e810, bnxt or rxe" }, \
	[OPTION_TRACE] = { "trace", 0, "[=FILE]", "print each verb; FILE.json is for Perfetto" }
/* clang-format on */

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
		COMMON_OPTIONS,
		[OPTION_DIRECT] = { "direct", 0, NULL, "use the NIC's own queues (root; one process only)" },
	},
	.min_operands = 1,
	.max_operands = INT_MAX,
	.wraps_program = true,
	.repeatable = 1U << OPTION_FAULT,
	.run = run,
};

const struct command check_command = {
	.name = "check",
	.operands = "[--] PROGRAM [ARGUMENT...]",
	.summary = "run a program and report its misuse of verbs",
	.details = "Runs a program and its children on a private network, as `xroce run` does, with\n"
		   "timing that is legal but unkind. It reports what an adapter would not forgive,\n"
		   "once for each place in the source, and ends with a summary.\n"
		   "The exit status is the program's, or 1 if that is 0 and there was an error.\n"
		   "Notes and suppressed findings do not change it.\n"
		   "WHAT is a rule, a library such as 'libuct*', or RULE:LIBRARY.",
	.options = {
		COMMON_OPTIONS,
		[OPTION_DIRECT] = { "direct", 0, NULL, NULL },
		[OPTION_SEED] = { "seed", 0, "N", "choose the timing (default: at random)" },
		[OPTION_SUPPRESS] = { "suppress", 0, "WHAT", "leave out these findings; may be repeated" },
		[OPTION_SUPPRESSIONS] = { "suppressions", 0, "FILE", "the same for each line of a file" },
		[OPTION_JSON] = { "json", 0, "FILE", "also write the findings there, for tools" },
	},
	.min_operands = 1,
	.max_operands = INT_MAX,
	.wraps_program = true,
	.repeatable = 1U << OPTION_FAULT | 1U << OPTION_SUPPRESS | 1U << OPTION_SUPPRESSIONS,
	.run = run,
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Random traffic between processes that are stopped and killed, in which every byte is checked. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "supervisor.h"
#include "worker.h"

static const char usage[] =
	"usage: workload [OPTION...] HOST...\n"
	"Each HOST is the shell words that exec a verbs program there, as in 'xroce run --'.\n"
	"  --seed N        of the plan; a fresh one unless given\n"
	"  --operations N  at least so many work requests succeed (100000)\n"
	"  --stops N       SIGSTOPs (100)\n"
	"  --kills N       SIGKILLs (one for every 20 stops)\n"
	"  --processes N   workers, of three threads each (6)\n"
	"  --gid-index N   (1)\n"
	"  --timeout N     the QPs' attribute; a long stop outlasts their retries (14)\n"
	"  --patience N    seconds without progress that count as a hang (20)\n"
	"  --hold          after a failure, keep the other workers for a debugger\n";

static unsigned long number(const char *name, unsigned long least, unsigned long most)
{
	char *end;
	unsigned long value = strtoul(optarg, &end, 0);

	if (*end || end == optarg || *optarg == '-' || value < least || value > most)
		errx(2, "--%s takes a number from %lu to %lu, not '%s'", name, least, most, optarg);
	return value;
}

/* The supervisor passes the board's descriptor, the process's number, and a count of starts. */
static int become_worker(char *argument)
{
	board_join(strtol(argument, &argument, 10));

	unsigned int process = strtoul(argument + 1, &argument, 10);

	return work(process, strtoul(argument + 1, NULL, 10));
}

int main(int argc, char **argv)
{
	struct options options = { .seed = arc4random(),
				   .operations = 100000,
				   .stops = 100,
				   .kills = ULONG_MAX,
				   .processes = 6,
				   .gid_index = 1,
				   .timeout = 14,
				   .patience = 20 };
	const struct {
		const char *name;
		unsigned long *value, least, most;
	} numbers[] = {
		{ "seed", &options.seed, 0, ULONG_MAX },
		{ "operations", &options.operations, 1, LONG_MAX },
		{ "stops", &options.stops, 0, LONG_MAX },
		{ "kills", &options.kills, 0, LONG_MAX },
		{ "processes", &options.processes, 2, MAX_PROCESSES },
		{ "gid-index", &options.gid_index, 0, 255 },
		{ "timeout", &options.timeout, 1, 20 },
		{ "patience", &options.patience, 1, 86400 },
	};
	struct option known[ARRAY_SIZE(numbers) + 3] = {
		[ARRAY_SIZE(numbers)] = { "hold", no_argument, NULL, 'h' },
		{ "worker", required_argument, NULL, 'w' },
	};
	int option, index;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		known[i] = (struct option){ numbers[i].name, required_argument, NULL, 'n' };
	while ((option = getopt_long(argc, argv, "", known, &index)) > 0 && option != '?') {
		if (option == 'w')
			return become_worker(optarg);
		if (option == 'h')
			options.hold = true;
		else
			*numbers[index].value = number(numbers[index].name, numbers[index].least,
						       numbers[index].most);
	}
	if (option == '?' || optind == argc) {
		fputs(usage, stderr);
		return 2;
	}
	if (options.kills == ULONG_MAX)
		options.kills = options.stops / 20;
	options.hosts = argv + optind;
	options.host_count = argc - optind;
	return supervise(&options);
}

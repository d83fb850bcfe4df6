/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Moves seeded data over any verbs device, and compares every byte and the guard bytes around. */
#include <getopt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "bytecheck.h"

static const char usage[] =
	"usage: bytecheck [OPTION...] [SERVER]\n"
	"Without SERVER it is the server. Give both sides the same options, apart from -d and -g.\n"
	"  -d DEVICE   -g GID_INDEX (1)   -p TCP_PORT (18600)   -m MTU (the ports' own)\n"
	"  -l SL       -t TRAFFIC_CLASS   -S SEED (1)\n"
	"  -s BYTES    the largest message (4 MiB; at most 2 GiB)\n"
	"  -n COUNT    random sizes, besides the edge cases (200)\n"
	"  -T THREADS  that many checks at once, on the TCP ports and seeds that follow (1)\n"
	"  --both      be the server too, in the same process\n"
	"  --uc, --ud, --xrc                     another service than RC\n"
	"  --on-demand, --implicit, --device     another kind of memory region\n"
	"  --atomics, --atomic-write, --windows  more operations\n"
	"  --srq       receive through a shared queue\n"
	"  --wr        post with the ibv_wr_* interface\n"
	"  --rnr       post receives late\n"
	"  --checksum  send with IBV_SEND_IP_CSUM\n"
	"  --no-fences           Soft-RoCE hangs if it must send a fenced request again\n"
	"  --no-invalidate-flag  Soft-RoCE does not set IBV_WC_WITH_INV\n";

static struct options options = {
	.port = "18600",
	.gid_index = 1,
	.mtu = 4096,
	.random_sizes = 200,
	.max_size = 4 << 20,
	.seed = 1,
};

enum {
	MOST_THREADS = 16
};

static int threads = 1, is_both;

static const struct option switches[] = {
	{ "both", 0, &is_both, 1 },
	{ "uc", 0, (int *)&options.service, SERVICE_UC },
	{ "ud", 0, (int *)&options.service, SERVICE_UD },
	{ "xrc", 0, (int *)&options.service, SERVICE_XRC },
	{ "on-demand", 0, (int *)&options.memory, MEMORY_ON_DEMAND },
	{ "implicit", 0, (int *)&options.memory, MEMORY_IMPLICIT },
	{ "device", 0, (int *)&options.memory, MEMORY_DEVICE },
	{ "atomics", 0, &options.atomics, 1 },
	{ "atomic-write", 0, &options.atomic_write, 1 },
	{ "windows", 0, &options.windows, 1 },
	{ "srq", 0, &options.srq, 1 },
	{ "wr", 0, &options.wr_interface, 1 },
	{ "rnr", 0, &options.late_receives, 1 },
	{ "checksum", 0, &options.checksum, 1 },
	{ "no-fences", 0, &options.no_fences, 1 },
	{ "no-invalidate-flag", 0, &options.no_invalidate_flag, 1 },
	{ 0 },
};

static uint64_t number(uint64_t least, uint64_t most)
{
	char *end;
	uint64_t value = strtoull(optarg, &end, 0);

	if (end == optarg || *end || value < least || value > most)
		errx(2, "%s is not a number from %lu to %lu", optarg, least, most);
	return value;
}

static void parse_options(int argc, char **argv)
{
	int letter;

	while ((letter = getopt_long(argc, argv, "d:g:p:m:l:t:S:s:n:T:", switches, NULL)) != -1) {
		if (letter == 'd')
			options.device = optarg;
		else if (letter == 'p')
			options.port = optarg;
		else if (letter == 'g')
			options.gid_index = number(0, 255);
		else if (letter == 'm')
			options.mtu = number(256, 4096);
		else if (letter == 'l')
			options.sl = number(0, 15);
		else if (letter == 't')
			options.traffic_class = number(0, 255);
		else if (letter == 'S')
			options.seed = number(0, UINT64_MAX);
		else if (letter == 's')
			options.max_size = number(8, 1U << 31);
		else if (letter == 'n')
			options.random_sizes = number(0, 10000000);
		else if (letter == 'T')
			threads = (int)number(1, MOST_THREADS);
		else if (letter)
			errx(2, "%s", usage);
	}
	if (options.mtu & (options.mtu - 1))
		errx(2, "the MTU must be a power of two");
	options.server = argv[optind];
	/* ibv_post_send() has no way to say it. */
	options.wr_interface |= options.atomic_write;
}

struct check {
	pthread_t thread;
	struct options options;
	char port[16];
	struct round round;
};

static void *run(void *argument)
{
	struct check *check = argument;
	struct round *round = &check->round;
	struct endpoint endpoint;
	uint64_t requests = 0, bytes = 0;

	endpoint_open(&endpoint, &check->options);
	plan_start(&check->options, endpoint.mtu, endpoint.small_buffer);
	while (plan_next_round(round)) {
		(endpoint.side == CLIENT ? client_run_round : server_run_round)(&endpoint, round);
		requests += round->count;
		for (unsigned int i = 0; i < round->count; i++)
			bytes += round->requests[i].size;
	}
	endpoint_close(&endpoint);
	printf("%lu requests and %lu bytes were right at MTU %u\n", requests, bytes, endpoint.mtu);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct check checks[2 * MOST_THREADS];

	parse_options(argc, argv);

	int count = threads << is_both;

	for (int i = count - 1; i >= 0; i--) {
		struct check *check = &checks[i];

		check->options = options;
		check->options.seed += i % threads;
		check->options.server = i < threads ? options.server : NULL;
		check->options.port = check->port;
		snprintf(check->port, sizeof(check->port), "%ld",
			 strtol(options.port, NULL, 10) + i % threads);
		if (i)
			done(pthread_create(&check->thread, NULL, run, check));
	}
	run(checks);
	for (int i = 1; i < count; i++)
		pthread_join(checks[i].thread, NULL);
	return 0;
}

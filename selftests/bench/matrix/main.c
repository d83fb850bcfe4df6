/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Times each cell over verbs and, a moment apart, over TCP. */
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "programs/common/queue_pair.h"
#include "programs/common/side_socket.h"
#include "way.h"

static const char usage[] =
	"usage: matrix [-c REGEX] [-f] [-s SEED] [-t MILLISECONDS] [SERVER]\n"
	"TCP goes to the address SERVER, and verbs to GID 1 of its device. For each cell the client\n"
	"prints its name and unit, the figures of verbs and TCP, and their microseconds of CPU for\n"
	"each message.";

enum {
	STALL_SECONDS = 20,
	WARM_UP_SHARE = 8,
	WARM_UP_GROWTH = 8
};

/* Nanoseconds for each message. */
struct cost {
	double time, cpu;
};

static struct end end;
static uint64_t duration = 40 * MILLISECOND;
static const struct cell *current;

static uint64_t cpu_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* The server's half of time_run(), until it is asked for no messages. */
static void serve_runs(const struct way *way)
{
	for (;;) {
		uint32_t count;
		char token = 0;

		side_socket_receive(end.side_socket, &count, sizeof(count));
		if (!count)
			return;
		side_socket_send(end.side_socket, &token, 1);

		uint64_t cpu = cpu_now();

		way->run(count);
		side_socket_receive(end.side_socket, &token, 1);
		cpu = cpu_now() - cpu;
		side_socket_send(end.side_socket, &cpu, sizeof(cpu));
	}
}

static struct cost time_run(const struct way *way, uint32_t count)
{
	uint64_t server_cpu;
	char token;

	side_socket_send(end.side_socket, &count, sizeof(count));
	side_socket_receive(end.side_socket, &token, 1);

	uint64_t cpu = cpu_now(), time = clock_now();

	way->run(count);
	time = clock_now() - time;
	cpu = cpu_now() - cpu;
	side_socket_send(end.side_socket, &token, 1);
	side_socket_receive(end.side_socket, &server_cpu, sizeof(server_cpu));
	return (struct cost){ (double)time / count, (double)(cpu + server_cpu) / count };
}

/* Ever longer runs warm the connection up, and tell how many messages fill the duration. */
static struct cost time_long_run(const struct way *way)
{
	double warm = (double)duration / WARM_UP_SHARE;
	bool is_warm = false;

	/* The first message may wait for a neighbour's address or for memory, and tells nothing. */
	time_run(way, 1);
	for (uint32_t count = 2;;) {
		struct cost cost = time_run(way, count);
		double elapsed = cost.time * count;

		if (is_warm && elapsed >= (double)duration / 2)
			return cost;
		is_warm |= elapsed >= warm;
		if (is_warm)
			count = MAX(2, (double)duration / cost.time);
		else
			count = MIN(count * WARM_UP_GROWTH, 1 + 1.25 * warm / cost.time);
	}
}

static struct cost measure(const struct way *way, const struct cell *cell)
{
	struct cost cost = {};
	uint32_t none = 0;

	current = cell;
	alarm(STALL_SECONDS + 10 * duration / SECOND);
	way->open(cell);
	if (end.server) {
		cost = cell->shape == SHAPE_SHORT ? time_run(way, SHORT_RUN) : time_long_run(way);
		side_socket_send(end.side_socket, &none, sizeof(none));
	} else {
		serve_runs(way);
	}
	way->close();
	return cost;
}

static struct cost measure_fastest_tcp(const struct cell *cell)
{
	struct cost prompt = measure(&over_tcp, cell);

	if (cell->shape == SHAPE_TRIP)
		return prompt;

	struct cost gathered = measure(&over_tcp_with_nagle, cell);

	return gathered.time < prompt.time ? gathered : prompt;
}

static bool is_same_to_tcp(const struct cell *a, const struct cell *b)
{
	return a->shape == b->shape && a->wait == b->wait && a->size == b->size &&
	       (a->operation == OP_READ) == (b->operation == OP_READ);
}

static void print(const struct cell *cell, struct cost ours, struct cost theirs)
{
	if (cell->shape == SHAPE_TRIP)
		printf("%s us %.4f %.4f", cell->name, ours.time / MICROSECOND,
		       theirs.time / MICROSECOND);
	else
		printf("%s Gb/s %.6f %.6f", cell->name, cell->size * 8 / ours.time,
		       cell->size * 8 / theirs.time);
	printf(" %.4f %.4f\n", ours.cpu / MICROSECOND, theirs.cpu / MICROSECOND);
}

static void run_cells(const struct cell *cells, size_t count, const regex_t *chosen)
{
	const struct cell *previous = NULL;
	struct cost theirs = {};

	for (const struct cell *cell = cells; cell < cells + count; cell++) {
		if (regexec(chosen, cell->name, 0, NULL, 0))
			continue;
		if (!previous || !is_same_to_tcp(previous, cell))
			theirs = measure_fastest_tcp(cell);
		previous = cell;

		struct cost ours = measure(&over_verbs, cell);

		if (end.server)
			print(cell, ours, theirs);
	}
}

static void report_stall(int signal)
{
	static const char stalled[] = " has stalled\n";

	(void)signal;
	(void)!write(STDERR_FILENO, current->name, strlen(current->name));
	(void)!write(STDERR_FILENO, stalled, sizeof(stalled) - 1);
	_exit(1);
}

static uint8_t *new_buffer(void)
{
	return memset(made(aligned_alloc(getpagesize(), LARGEST_MESSAGE)), 1, LARGEST_MESSAGE);
}

static uint64_t positive_number(const char *text)
{
	char *rest;
	long number = strtol(text, &rest, 10);

	if (number <= 0 || *rest)
		errx(2, "'%s' is not a positive number", text);
	return number;
}

int main(int argc, char **argv)
{
	static struct cell cells[MOST_CELLS];
	const char *pattern = ".";
	bool full_product = false;
	uint64_t seed = 1;
	regex_t chosen;

	for (int option; (option = getopt(argc, argv, "c:fs:t:")) != -1;) {
		if (option == 'c')
			pattern = optarg;
		else if (option == 'f')
			full_product = true;
		else if (option == 's')
			seed = positive_number(optarg);
		else if (option == 't')
			duration = positive_number(optarg) * MILLISECOND;
		else
			errx(2, "\n%s", usage);
	}
	if (regcomp(&chosen, pattern, REG_EXTENDED | REG_NOSUB))
		errx(2, "'%s' is not a regular expression", pattern);
	setlinebuf(stdout);
	signal(SIGALRM, report_stall);
	end = (struct end){ .server = argv[optind],
			    .side_socket = side_socket_open(argv[optind], "18515"),
			    .outgoing = new_buffer(),
			    .incoming = new_buffer() };
	verbs_set_up(&end);
	tcp_set_up(&end);
	run_cells(cells, plan_cells(cells, seed, full_product), &chosen);
	side_socket_meet(end.side_socket);
	return 0;
}

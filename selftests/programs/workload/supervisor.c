/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "supervisor.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	RETRIES = 7,
	/* One stop in so many outlasts a QP's retries. An early one does, so a short run has it
	 * too. */
	LONG_STOP_PERIOD = 250,
	FIRST_LONG_STOP = 20,
};

enum state {
	ALIVE,
	STOPPING,
	STOPPED,
	DYING,
	ENDED,
};

struct process {
	pid_t pid;
	enum state state;
	uint64_t since, stop_length;
};

static const struct options *options;
static int board_fd;
static uint64_t random_state, started;
static struct process processes[MAX_PROCESSES];
static unsigned long lives, connections, stops, long_stops, kills;
static struct {
	unsigned int progress;
	uint64_t since;
} monitored[MAX_CONNECTIONS];

#define TOTAL(field) total(&board->threads->totals.field)

/* Sums a counter of the first thread with the same of all others. */
static unsigned long total(const atomic_ulong *first)
{
	unsigned long sum = 0;

	for (unsigned int i = 0; i < options->processes * THREADS; i++)
		sum += *(const atomic_ulong *)((const char *)first +
					       i * sizeof(struct board_entry));
	return sum;
}

static unsigned long operations_done(void)
{
	unsigned long sum = 0;

	for (int service = 0; service < SERVICES; service++)
		sum += TOTAL(by_service[service]);
	return sum;
}

static void print_totals(void)
{
	printf("seed %lu: %lu operations, %lu stops (%lu long), %lu kills in %.1f s\n",
	       options->seed, operations_done(), stops, long_stops, kills,
	       (double)(now() - started) / SECOND);
	printf("  %lu connections, %lu regions, %lu MB; %lu retried in vain after their peer had gone\n",
	       connections, TOTAL(regions), TOTAL(bytes) / 1000000, TOTAL(excused));
	printf("  %lu of %lu unreliable messages were dropped\n ", TOTAL(dropped),
	       TOTAL(unreliable));
	for (int service = 0; service < SERVICES; service++)
		printf(" %s=%lu", service_names[service], TOTAL(by_service[service]));
	printf("\n ");
	for (int operation = 0; operation < OPERATIONS; operation++)
		printf(" %s=%lu", operations[operation].name, TOTAL(by_operation[operation]));
	printf("\n");
	fflush(stdout);
}

static void describe_processes(void)
{
	static const char *const names[] = { "running", "stopping", "stopped", "dying", "ended" };

	for (unsigned int i = 0; i < options->processes; i++)
		fprintf(stderr, "  process %u: pid %d on host %u, %s for %lu ms\n", i,
			processes[i].pid, i % options->host_count, names[processes[i].state],
			(now() - processes[i].since) / MILLISECOND);
}

__attribute__((noreturn, format(printf, 1, 2))) static void give_up(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	describe_processes();
	print_totals();
	warnx("FAILED. For the same plan again: --seed %lu --operations %lu --stops %lu --kills %lu --processes %lu --timeout %lu",
	      options->seed, options->operations, options->stops, options->kills,
	      options->processes, options->timeout);
	if (options->hold)
		pause();
	for (unsigned int i = 0; i < options->processes; i++)
		if (processes[i].state != ENDED)
			kill(processes[i].pid, SIGKILL);
	exit(1);
}

static void enter(struct process *process, enum state state)
{
	process->state = state;
	process->since = now();
}

static void start(unsigned int number)
{
	char *program = made(realpath("/proc/self/exe", NULL)), *command;

	if (asprintf(&command, "exec %s \"$0\" --worker %d,%u,%lu",
		     options->hosts[number % options->host_count], board_fd, number, lives++) < 0)
		err(1, "asprintf");
	processes[number].pid = fork();
	if (processes[number].pid < 0)
		err(1, "fork");
	if (!processes[number].pid) {
		execl("/bin/sh", "sh", "-c", command, program, NULL);
		err(1, "/bin/sh");
	}
	enter(&processes[number], ALIVE);
	free(command);
	free(program);
}

static void for_each_end_of(unsigned int process, void (*action)(struct notice *))
{
	for (unsigned int i = 0; i < 2 * connection_count(); i++) {
		struct notice *end = &board->connections[i / 2].ends[i % 2];
		unsigned int owner = end->owner;

		if (owner && (owner - 1) / THREADS == process)
			action(end);
	}
}

static void excuse(struct notice *end)
{
	end->leaving = true;
}

static void bury(struct notice *end)
{
	excuse(end);
	end->owner = 0;
}

static void note_status(unsigned int number, int status)
{
	struct process *process = &processes[number];
	bool killed = process->state == DYING;

	if (WIFSTOPPED(status)) {
		if (process->state == STOPPING)
			enter(process, STOPPED);
		return;
	}
	enter(process, ENDED);
	if (killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
		for_each_end_of(number, bury);
		start(number);
	} else if (WIFSIGNALED(status)) {
		give_up("process %u died: %s", number, strsignal(WTERMSIG(status)));
	} else if (WEXITSTATUS(status) || !board->ending) {
		give_up("process %u ended with status %d", number, WEXITSTATUS(status));
	}
}

static bool overdue(uint64_t since)
{
	return now() - since > options->patience * SECOND;
}

/* Returns how many have not ended. */
static unsigned int tend_processes(void)
{
	unsigned int left = 0;

	for (unsigned int i = 0; i < options->processes; i++) {
		struct process *process = &processes[i];
		int status;

		if (process->state != ENDED &&
		    waitpid(process->pid, &status, WNOHANG | WUNTRACED) > 0)
			note_status(i, status);
		if (process->state == STOPPED && now() - process->since >= process->stop_length) {
			kill(process->pid, SIGCONT);
			enter(process, ALIVE);
		}
		if ((process->state == STOPPING || process->state == DYING) &&
		    overdue(process->since))
			give_up("a hang: process %u does not %s", i,
				process->state == DYING ? "die" : "stop");
		left += process->state != ENDED;
	}
	return left;
}

static void begin_connection(struct connection *connection)
{
	memset(connection, 0, sizeof(*connection));
	plan_connection(&connection->plan, options->seed, ++connections, options->processes,
			options->host_count);
	for (int side = 0; side < 2; side++) {
		unsigned int thread = connection->plan.threads[side];

		connection->ends[side].leaving = processes[thread / THREADS].state == DYING;
		connection->ends[side].owner = thread + 1;
		wake(thread);
	}
}

/* Returns how many are open. */
static unsigned int tend_connections(bool replace)
{
	unsigned int open = 0;

	for (unsigned int i = 0; i < connection_count(); i++) {
		struct connection *connection = &board->connections[i];
		const struct notice *ends = connection->ends;
		unsigned int progress = ends[0].progress + ends[1].progress;

		if (!ends[0].owner && !ends[1].owner) {
			if (!replace)
				continue;
			begin_connection(connection);
			monitored[i].since = now();
		} else if (progress != monitored[i].progress) {
			monitored[i].since = now();
		} else if (overdue(monitored[i].since)) {
			describe_connection(connection);
			give_up("a hang: connection %u has stood still for %lu s",
				connection->plan.number, options->patience);
		}
		monitored[i].progress = progress;
		open++;
	}
	return open;
}

/* Most are over before the daemon notices, and one in ten lasts until it stands in. */
static uint64_t choose_stop_length(void)
{
	uint64_t retries_last = (RETRIES + 1) * (UINT64_C(4096) << options->timeout);

	if (stops % LONG_STOP_PERIOD == FIRST_LONG_STOP) {
		long_stops++;
		return retries_last * (125 + seeded_below(&random_state, 50)) / 100;
	}
	return seeded_below(&random_state,
			    (seeded_one_in(&random_state, 10) ? 100 : 4) * MILLISECOND);
}

/* Stops and kills are spread evenly over the operations. */
static bool is_due(unsigned long so_far, unsigned long wanted)
{
	return so_far < wanted && (double)operations_done() * (wanted + 1) >=
					  (double)options->operations * (so_far + 1);
}

static void disturb(void)
{
	unsigned int number = seeded_below(&random_state, options->processes);
	struct process *process = &processes[number];

	if (is_due(kills, options->kills) && process->state != DYING) {
		for_each_end_of(number, excuse);
		kill(process->pid, SIGKILL);
		enter(process, DYING);
		kills++;
	} else if (is_due(stops, options->stops) && process->state == ALIVE) {
		process->stop_length = choose_stop_length();
		kill(process->pid, SIGSTOP);
		enter(process, STOPPING);
		stops++;
	}
}

static bool has_more_to_do(void)
{
	return operations_done() < options->operations || stops < options->stops ||
	       kills < options->kills;
}

int supervise(const struct options *given)
{
	options = given;
	board_fd = board_create(options->processes);
	board->seed = random_state = options->seed;
	board->gid_index = options->gid_index;
	board->timeout = options->timeout;
	started = now();
	for (unsigned int i = 0; i < options->processes; i++)
		start(i);

	while (tend_connections(has_more_to_do())) {
		disturb();
		usleep(1000);
		tend_processes();
	}
	board->ending = true;
	for (uint64_t since = now(); tend_processes(); usleep(1000))
		if (overdue(since))
			give_up("a hang: not every process ends");
	print_totals();
	return 0;
}

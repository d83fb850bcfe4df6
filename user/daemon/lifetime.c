/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/lifetime.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "cmdline/text.h"
#include "daemon/core/listener.h"
#include "daemon/core/resources.h"
#include "daemon/options.h"
#include "protocol/pass.h"

enum {
	IDLE_LOOKS = 2
};

struct hold {
	struct list node;
	struct loop_source source;
	pid_t pid;
	int pidfd;
};

static struct list holds = { &holds, &holds };
static unsigned int idle_looks;
static struct listener runs;

static void end_hold(struct loop_source *source)
{
	struct hold *hold = container_of(source, struct hold, source);

	loop_remove(source);
	close(hold->pidfd);
	list_remove(&hold->node);
	free(hold);
}

/* Without a hold, the process may still be found in /proc. */
void lifetime_hold(pid_t pid)
{
	struct hold *hold = resources_have_spare_descriptors() ? calloc(1, sizeof(*hold)) : NULL;

	idle_looks = 0;
	if (hold)
		hold->pidfd = pidfd_open(pid, 0);
	if (!hold || hold->pidfd < 0) {
		free(hold);
		return;
	}
	hold->pid = pid;
	loop_on_readable(&hold->source, hold->pidfd, end_hold);
	list_append(&holds, &hold->node);
}

const char *lifetime_list_holds(void)
{
	const char *pids = "";

	list_for_each(struct hold, hold, &holds, node)
		pids = text_format("%s %d", pids, hold->pid);
	return pids;
}

static void hold_run(__attribute__((unused)) struct listener *listener, int fd)
{
	struct connection *connection = connection_open(fd);

	if (!connection)
		return;
	if (protocol_peer_is(fd, protocol_user(geteuid()))) {
		lifetime_hold(connection->peer.pid);
		protocol_send(fd, "", 1, NULL);
	}
	connection_close(connection);
}

void lifetime_accept_runs(int listener)
{
	listener_start(&runs, listener, hold_run);
}

void lifetime_refuse_runs(void)
{
	listener_stop(&runs);
}

/* A process is its folder's name in /proc. The file is a run of records with this ending. */
static bool file_mentions(const char *process, const char *name, int ending, const char *text)
{
	char path[NAME_MAX + 32], *record = NULL;
	bool found = false;
	size_t room = 0;

	snprintf(path, sizeof(path), "/proc/%s/%s", process, name);

	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	while (!found && getdelim(&record, &room, ending, file) > 0)
		found = strstr(record, text);
	free(record);
	fclose(file);
	return found;
}

/* 0 if it has none. Unlike ns/net, these files are every user's to look at. */
static ino_t network_of(const char *process)
{
	char path[NAME_MAX + 32];
	struct stat file;

	snprintf(path, sizeof(path), "/proc/%s/net/dev", process);
	return stat(path, &file) ? 0 : file.st_ino;
}

/* Whether any process in this network namespace fits. The last one that did is asked first. */
static bool find_neighbour(bool (*fits)(const char *process), char last[NAME_MAX + 1])
{
	ino_t own = network_of("self");

	if (*last && network_of(last) == own && fits(last))
		return true;

	DIR *processes = opendir("/proc");
	const struct dirent *entry;

	if (!processes)
		return true;
	while ((entry = readdir(processes)) &&
	       (strtol(entry->d_name, NULL, 10) <= 0 || network_of(entry->d_name) != own ||
		!fits(entry->d_name)))
		;
	snprintf(last, NAME_MAX + 1, "%s", entry ? entry->d_name : "");
	closedir(processes);
	return *last;
}

/* Daemons do not keep each other alive, but one that is a container's first process stays. */
static bool is_no_daemon(const char *process)
{
	return !strcmp(process, "1") || !file_mentions(process, "comm", '\n', "xroced\n");
}

/* A static program has only the variable, and one that sets its title only the library. */
static bool is_program(const char *process)
{
	char path[NAME_MAX + 32];
	struct stat folder;

	snprintf(path, sizeof(path), "/proc/%s", process);
	if (stat(path, &folder) || (geteuid() && folder.st_uid != geteuid()) ||
	    !is_no_daemon(process))
		return false;
	/* Root's may have become another user. */
	if (folder.st_uid != geteuid())
		return file_mentions(process, "environ", 0, PASS_VARIABLE "=");
	return file_mentions(process, "environ", 0, "libxroce.so") ||
	       file_mentions(process, "maps", '\n', "libxroce.so");
}

static bool is_program_in_own_cgroups(const char *process)
{
	FILE *own = is_program(process) ? fopen("/proc/self/cgroup", "re") : NULL;
	char line[PATH_MAX];
	bool alike = own;

	while (alike && fgets(line, sizeof(line), own))
		alike = file_mentions(process, "cgroup", '\n', line);
	if (own)
		fclose(own);
	return alike;
}

/* Those that `xroce run` became have holds. This finds what they have left in the background. */
bool lifetime_has_programs(void)
{
	static char last[NAME_MAX + 1];

	return daemon_options.automatic &&
	       (!list_empty(&holds) || find_neighbour(is_program, last));
}

/* A name is a mount, and its root says which namespace. */
static bool namespace_has_name(void)
{
	char root[64];
	struct stat namespace;

	if (stat("/proc/self/ns/net", &namespace))
		return true;
	snprintf(root, sizeof(root), " net:[%ju] ", (uintmax_t) namespace.st_ino);
	return file_mentions("self", "mountinfo", '\n', root) ||
	       file_mentions("1", "mountinfo", '\n', root);
}

static bool namespace_is_deserted(void)
{
	static char last[NAME_MAX + 1];
	ino_t first = network_of("1");

	/* hidepid hides the first process along with the others. */
	return first && first != network_of("self") && !namespace_has_name() &&
	       !find_neighbour(is_no_daemon, last);
}

static bool stays_idle(bool idle)
{
	idle_looks = idle ? idle_looks + 1 : 0;
	return idle_looks >= IDLE_LOOKS;
}

bool lifetime_is_held(void)
{
	return !list_empty(&holds);
}

bool lifetime_is_over(bool has_clients)
{
	return stays_idle(!has_clients && (daemon_options.interface ? namespace_is_deserted()
								    : !lifetime_has_programs()));
}

/* Or else each job of a CI runner would leave one behind, while any program runs. */
bool lifetime_of_standby_is_over(void)
{
	static char last[NAME_MAX + 1];

	return stays_idle(list_empty(&holds) && !find_neighbour(is_program_in_own_cgroups, last));
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/lifetime.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/core/loop.h"
#include "daemon/device.h"

enum {
	IDLE_LOOKS = 2
};

struct hold {
	struct watch watch;
	int pidfd;
};

static unsigned int holds, idle_looks;

static void end_hold(struct watch *watch)
{
	struct hold *hold = container_of(watch, struct hold, watch);

	watch_stop(watch);
	close(hold->pidfd);
	free(hold);
	holds--;
}

int lifetime_hold(int pidfd)
{
	struct hold *hold = calloc(1, sizeof(*hold));

	if (!hold)
		return ENOMEM;
	hold->pidfd = pidfd;
	watch_readable(&hold->watch, pidfd, end_hold);
	holds++;
	idle_looks = 0;
	return 0;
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
	return !stat(path, &folder) && folder.st_uid == geteuid() && is_no_daemon(process) &&
	       (file_mentions(process, "environ", 0, "libxroce.so") ||
		file_mentions(process, "maps", '\n', "libxroce.so"));
}

/* Those that `xroce run` became have holds. This finds what they have left in the background. */
bool lifetime_has_programs(void)
{
	static char last[NAME_MAX + 1];

	return device.automatic && (holds || find_neighbour(is_program, last));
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

bool lifetime_is_over(bool has_clients)
{
	bool idle = !has_clients &&
		    (device.automatic ? !lifetime_has_programs() : namespace_is_deserted());

	idle_looks = idle ? idle_looks + 1 : 0;
	return idle_looks >= IDLE_LOOKS;
}

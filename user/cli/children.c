/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/children.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* 0 for a daemon, and for what has gone. */
static long parent_of_program(int process)
{
	int fd = openat(process, "stat", O_RDONLY | O_CLOEXEC);
	char line[128] = "";

	if (fd < 0)
		return 0;

	const char *name_end = read(fd, line, sizeof(line) - 1) > 0 ? strrchr(line, ')') : NULL;

	close(fd);
	return name_end && !strstr(line, " (xroced) ") ? strtol(name_end + strlen(") S"), NULL, 10)
						       : 0;
}

/* By their folders and not their numbers, since /proc may be an outer PID namespace's. */
bool children_signal(int signal)
{
	char self[16] = "";
	DIR *all = readlink("/proc/self", self, sizeof(self) - 1) > 0 ? opendir("/proc") : NULL;
	bool found = false;

	if (!all)
		return false;
	for (const struct dirent *entry; (entry = readdir(all));) {
		int process = strtol(entry->d_name, NULL, 10) > 0
				      ? openat(dirfd(all), entry->d_name, O_RDONLY | O_CLOEXEC)
				      : -1;

		if (process < 0)
			continue;
		if (parent_of_program(process) == strtol(self, NULL, 10))
			found |= !signal || !pidfd_send_signal(process, signal, NULL, 0);
		close(process);
	}
	closedir(all);
	return found;
}

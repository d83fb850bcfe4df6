/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/task.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"

/* Not stat, whose reader waits for an exec(). The file begins "Name:\tNAME\n", with \n escaped. */
char task_state(int base, const char *path, char name[TASK_NAME_SIZE])
{
	long folder = syscall(SYS_openat, base, path, O_PATH | O_CLOEXEC);
	long fd = folder < 0 ? -1 : syscall(SYS_openat, folder, "status", O_RDONLY | O_CLOEXEC);
	char text[128] = "";

	if (fd >= 0) {
		syscall(SYS_read, fd, text, sizeof(text) - 1);
		syscall(SYS_close, fd);
	}
	if (folder >= 0)
		syscall(SYS_close, folder);

	const char *state = strstr(text, "\nState:\t"), *start = text + strlen("Name:\t");

	if (!state)
		return 0;
	*(char *)mempcpy(name, start, MIN(strcspn(start, "\n"), TASK_NAME_SIZE - 1)) = 0;
	return state[strlen("\nState:\t")];
}

bool task_is_stopped(pid_t pid)
{
	char path[32], name[TASK_NAME_SIZE];

	snprintf(path, sizeof(path), "/proc/%d", pid);

	char state = task_state(AT_FDCWD, path, name);

	return state == 'T' || state == 't';
}

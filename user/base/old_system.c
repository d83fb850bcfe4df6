/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/old_system.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 36)
/* Not by getrandom(), which is a cancellation point. */
void arc4random_buf(void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		long got = syscall(SYS_getrandom, (char *)buffer + done, size - done, 0);

		if (got < 0 && errno != EINTR)
			abort();
		done += got < 0 ? 0 : got;
	}
}

uint32_t arc4random(void)
{
	uint32_t number;

	arc4random_buf(&number, sizeof(number));
	return number;
}

int pidfd_open(pid_t pid, unsigned int flags)
{
	return (int)syscall(SYS_pidfd_open, pid, flags);
}

int pidfd_send_signal(int pidfd, int signal, siginfo_t *info, unsigned int flags)
{
	return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, info, flags);
}
#endif

#if !__GLIBC_PREREQ(2, 34)
/* Not by close_range(), which an older seccomp profile refuses. */
void closefrom(int lowest)
{
	DIR *open_files = opendir("/proc/self/fd");

	if (!open_files)
		abort();
	for (const struct dirent *entry; (entry = readdir(open_files));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fd >= lowest && fd != dirfd(open_files))
			close(fd);
	}
	closedir(open_files);
}
#endif

#if !__GLIBC_PREREQ(2, 30)
pid_t gettid(void)
{
	return (pid_t)syscall(SYS_gettid);
}
#endif

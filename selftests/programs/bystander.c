/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program that uses no RDMA prints what it can see of itself, at its start and after some work.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <linux/userfaultfd.h>
#include <unistd.h>

#define show(call) (errno = EDOM, show_result(#call, (long)(call)))

static void show_result(const char *call, long result)
{
	printf("%s: %s, errno %d\n", call, result == -1 ? "fails" : "works", errno);
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void describe_process(void)
{
	sigset_t blocked;

	printf("descriptors: %d, threads: %d\n", count_entries("/proc/self/fd"),
	       count_entries("/proc/self/task"));
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action = { 0 };

		sigaction(number, NULL, &action);
		if (action.sa_handler != SIG_DFL || sigismember(&blocked, number))
			printf("signal %d is ignored, handled or blocked\n", number);
	}
	show(waitpid(-1, NULL, WNOHANG));
}

static void work(void)
{
	size_t size = getpagesize();
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct stat status;

	show(madvise(page, size, MADV_DONTNEED));
	show(madvise(page + 1, size, MADV_DONTNEED));
	show(mprotect(page, size, PROT_READ));
	show(mremap(page, size, size, 0));
	show(mmap(NULL, size, PROT_READ, MAP_PRIVATE, STDOUT_FILENO, 1));
	show(munmap(page, size));
	show(munmap(page, 0));
	show(sbrk(0));
	show(syscall(SYS_getpid));
	show(stat("/", &status));
	show(stat("infiniband", &status));
	show(open("/proc/infiniband/verbs.h", O_RDONLY));
	show(fstat(-1, &status));
	show(ioctl(-1, UFFDIO_API, page));
	show(read(-1, &status, 1));
	if (!fork())
		_exit(0);
	show(wait(NULL));
}

int main(void)
{
	int first_errno = errno;
	size_t heap = mallinfo2().arena;
	const char *complaint = dlerror();

	printf("errno: %d, dlerror: %s, heap: %zu\n", first_errno, complaint ?: "none", heap);
	describe_process();
	work();
	describe_process();
	return 0;
}

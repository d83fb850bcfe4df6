/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the library must do in another way before glibc 2.34: stat() and the count of threads. */
#include <dlfcn.h>
#include <err.h>
#include <gnu/libc-version.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define check(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static void say_goodbye(void)
{
	printf("glibc %s ended\n", gnu_get_libc_version());
}

static void check_folders(int (*look)(const char *path, struct stat *status))
{
	struct stat status;

	check(!look("/etc", &status) && S_ISDIR(status.st_mode));
	check(!look("/sys/class/infiniband/xroce0/ports", &status) && S_ISDIR(status.st_mode));
	check(look("/infiniband", &status) == -1 && errno == ENOENT);
}

int main(void)
{
	check(!dlerror());
	check_folders(stat);
	/* As a foreign function interface would find it. */
	check_folders(dlsym(RTLD_DEFAULT, "stat"));
	check_folders(dlsym(RTLD_DEFAULT, "lstat"));

	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices ? ibv_open_device(*devices) : NULL;

	check(context && !ibv_close_device(context));
	check(ibv_open_device(*devices));
	check(!atexit(say_goodbye));
	pthread_exit(NULL);
}

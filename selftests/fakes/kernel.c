/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Preloaded: uname() gives RELEASE and VERSION, and /proc/version_signature holds SIGNATURE. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	int result = (int)syscall(SYS_uname, name);

	snprintf(name->release, sizeof(name->release), "%s", getenv("RELEASE") ?: "");
	snprintf(name->version, sizeof(name->version), "%s", getenv("VERSION") ?: "");
	return result;
}

FILE *fopen(const char *path, const char *mode)
{
	FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
	char *signature = getenv("SIGNATURE");

	if (strcmp(path, "/proc/version_signature") != 0)
		return real(path, mode);
	return signature ? fmemopen(signature, strlen(signature), "r") : NULL;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The archive's bin/xroce. It is linked statically, so that it can explain itself on a system
 * without glibc, where a shell would say of the real command only that it is "not found".
 */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(__attribute__((unused)) int argc, char **argv)
{
	char self[PATH_MAX], *command;

	if (!realpath("/proc/self/exe", self))
		err(EXIT_FAILURE, "cannot tell where xroce is installed: /proc/self/exe");
	if (asprintf(&command, "%s/lib/xroce/xroce", dirname(dirname(self))) < 0)
		err(EXIT_FAILURE, "cannot start");
	if (access(command, F_OK))
		errx(EXIT_FAILURE,
		     "cannot find %s.\nKeep the archive's folders together, and link to bin/xroce.",
		     command);
	execv(command, argv);
	if (errno == ENOENT)
		errx(EXIT_FAILURE, "this system has no glibc, and musl is not supported.");
	err(EXIT_FAILURE, "cannot run %s", command);
}

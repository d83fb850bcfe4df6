/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/core/resources.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/rlimits.h"
#include "daemon/core/refusal.h"

enum {
	SPARE_DESCRIPTORS = 12
};

void resources_raise_limits(void)
{
	static const int resources[] = { RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_AS,
					 RLIMIT_DATA,	RLIMIT_CPU,   RLIMIT_NPROC };
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
		if (getrlimit(resources[i], &limit))
			continue;
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resources[i], &limit);
	}
}

bool resources_have_spare_descriptors(void)
{
	struct fd_list trial = { 0 };
	int fd = 0;

	while (trial.count < SPARE_DESCRIPTORS && (fd = eventfd(0, EFD_CLOEXEC)) >= 0)
		trial.fds[trial.count++] = fd;
	fd_list_close(&trial);
	return fd >= 0;
}

int refuse_failed_step(struct xroce_reply *reply, int error, const char *step)
{
	struct rlimits_hint hint = rlimits_behind(error);

	return refuse(reply, *hint.text ? EUSERS : error, "the daemon could not %s: %s%s", step,
		      strerror(error), hint.text);
}

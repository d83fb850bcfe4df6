/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/rlimits.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/util.h"

static const struct {
	int error, resource;
	char option;
	bool in_bytes;
} causes[] = {
	{ EMFILE, RLIMIT_NOFILE, 'n', false },
	{ EFBIG, RLIMIT_FSIZE, 'f', true },
	{ ENOMEM, RLIMIT_AS, 'v', true },
	{ ENOMEM, RLIMIT_DATA, 'd', true },
	/* pthread_create() says the same if there is no room for a stack. */
	{ EAGAIN, RLIMIT_NPROC, 'u', false },
	{ EAGAIN, RLIMIT_AS, 'v', true },
	{ EAGAIN, RLIMIT_DATA, 'd', true },
};

struct rlimits_hint rlimits_behind(int error)
{
	struct rlimits_hint hint = { "" };
	struct rlimit limit;

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		size_t used = strlen(hint.text);

		if (causes[i].error == error && !getrlimit(causes[i].resource, &limit) &&
		    limit.rlim_cur != RLIM_INFINITY)
			snprintf(hint.text + used, sizeof(hint.text) - used,
				 " (`ulimit -%c` is %ju%s)", causes[i].option,
				 (uintmax_t)limit.rlim_cur >> (causes[i].in_bytes ? 10 : 0),
				 causes[i].in_bytes ? " KiB" : "");
	}
	return hint;
}

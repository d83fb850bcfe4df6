/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/capabilities.h"

#include <errno.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* The kernel's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE 0xeffffffdU

static const cap_value_t needed[] = {
	CAP_NET_ADMIN, /* veth pairs, their programs, neighbours */
	CAP_NET_RAW, /* AF_XDP sockets */
	CAP_SYS_ADMIN, /* a network namespace for each port; it covers bpf() too */
	CAP_IPC_LOCK, /* pinning frames, which the quotas bound instead of RLIMIT_MEMLOCK */
};

bool capabilities_reach_the_host(void)
{
	struct stat namespace;

	/* A kernel without user namespaces has no such file. */
	return stat("/proc/self/ns/user", &namespace) || namespace.st_ino == FIRST_USER_NAMESPACE;
}

const char *capabilities_missing(void)
{
	static char names[128];
	cap_t held = cap_get_proc();
	int length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(held, needed[i], CAP_EFFECTIVE, &value);
		if (value == CAP_SET && capabilities_reach_the_host())
			continue;

		char *name = cap_to_name(needed[i]);

		length += sprintf(names + length, "%s%.20s", length ? ", " : "", name);
		cap_free(name);
	}
	cap_free(held);
	return length ? names : NULL;
}

static int keep(const cap_value_t *values, int count)
{
	cap_t kept = cap_init();
	int error = 0;

	/* With no_new_privs, not even running a program as root gives the others back. */
	if (!kept ||
	    (count && (cap_set_flag(kept, CAP_PERMITTED, count, values, CAP_SET) ||
		       cap_set_flag(kept, CAP_EFFECTIVE, count, values, CAP_SET))) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || cap_set_proc(kept))
		error = errno;
	cap_free(kept);
	return error;
}

int capabilities_keep_only_needed(void)
{
	return keep(needed, ARRAY_SIZE(needed));
}

int capabilities_drop_all(void)
{
	return keep(NULL, 0);
}

int capabilities_keep_only_sight(void)
{
	static const cap_value_t sight[] = { CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH };

	return keep(sight, ARRAY_SIZE(sight)) ? capabilities_drop_all() : 0;
}

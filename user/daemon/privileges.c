/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/privileges.h"

#include <errno.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "daemon/log.h"
#include "host/kernel.h"

static const cap_value_t needed[] = {
	CAP_NET_ADMIN, /* veth pairs, their programs, neighbours */
	CAP_NET_RAW, /* AF_XDP sockets */
	CAP_SYS_ADMIN, /* a network namespace for each port; it covers bpf() too */
	CAP_IPC_LOCK, /* pinning frames, which the quotas bound instead of RLIMIT_MEMLOCK */
};

int check_kernel_and_privilege(void)
{
	struct utsname system;

	uname(&system);
	if (kernel_is_too_old(system.release))
		return log_error(ENOSYS, "this is " KERNEL_TOO_OLD "\n       " KERNEL_ADVICE,
				 system.release);

	cap_t held = cap_get_proc();
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(needed); i++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(held, needed[i], CAP_EFFECTIVE, &value);
		if (value == CAP_SET)
			continue;

		char *name = cap_to_name(needed[i]);

		error = log_error(EPERM,
				  "the daemon needs root, and this process lacks %s.\n"
				  "       Use sudo, or in a container, grant that capability.",
				  name);
		cap_free(name);
	}
	cap_free(held);
	return error;
}

int drop_privileges(void)
{
	cap_t kept = cap_init();
	int error = 0;

	/* With no_new_privs, not even running a program as root gives the others back. */
	if (!kept || cap_set_flag(kept, CAP_PERMITTED, ARRAY_SIZE(needed), needed, CAP_SET) ||
	    cap_set_flag(kept, CAP_EFFECTIVE, ARRAY_SIZE(needed), needed, CAP_SET) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || cap_set_proc(kept))
		error = log_error(errno, "cannot drop capabilities: %s", strerror(errno));
	cap_free(kept);
	return error;
}

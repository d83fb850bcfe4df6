/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/privileges.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "daemon/log.h"
#include "host/capabilities.h"
#include "host/kernel.h"

int check_kernel_and_privilege(void)
{
	struct utsname system;

	uname(&system);
	if (kernel_is_too_old(system.release))
		return log_error(ENOSYS, "this is " KERNEL_TOO_OLD "\n       " KERNEL_ADVICE,
				 system.release);

	const char *missing = capabilities_missing();

	if (missing)
		return log_error(EPERM,
				 "XDP needs root, and this process lacks %s.\n"
				 "       Use sudo, or in a container, grant what is missing. "
				 "`xroce up --sockets` needs none.",
				 missing);
	return 0;
}

int drop_privileges(void)
{
	int error = capabilities_keep_only_needed();

	return error ? log_error(error, "cannot drop capabilities: %s", strerror(error)) : 0;
}

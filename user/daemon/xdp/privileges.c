/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/privileges.h"

#include <errno.h>
#include <string.h>

#include "daemon/log.h"
#include "host/capabilities.h"
#include "host/kernel.h"

int check_kernel_and_privilege(void)
{
	const char *obstacle = kernel_obstacle_to_xdp();

	if (obstacle)
		return log_error(ENOSYS,
				 "this is %s\n"
				 "       `xroce up --sockets` and plain `xroce run` work here.",
				 obstacle);
	return check_privilege();
}

int check_privilege(void)
{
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

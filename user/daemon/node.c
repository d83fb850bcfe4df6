/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/node.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/roster.h"

#define NODE_DIRECTORY "/dev/infiniband"

void node_make(const char *name)
{
	char path[PROTOCOL_PATH_SIZE];

	snprintf(path, sizeof(path), NODE_DIRECTORY "/%s", name);
	if (!mkdir(NODE_DIRECTORY, 0755))
		chmod(NODE_DIRECTORY, 0755);
	if (symlink("/dev/null", path) && errno != EEXIST)
		log_error(0, "cannot link %s to /dev/null (%s), so UCX will not see %s", path,
			  strerror(errno), name);
}

void node_remove_if_unused(const char *name)
{
	char path[PROTOCOL_PATH_SIZE];

	snprintf(path, sizeof(path), NODE_DIRECTORY "/%s", name);
	if (!roster_is_live_anywhere(name) && !unlink(path))
		rmdir(NODE_DIRECTORY);
}

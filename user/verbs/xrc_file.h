/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How a process tells the others of its device that it has an XRC domain on a file. */
#pragma once

#include <sys/stat.h>

#include "base/list.h"

struct device;

struct xrc_file {
	dev_t file_system;
	ino_t inode;
	int pin; /* keeps the inode's number from going to another file */
	int name; /* a socket, whose address the other processes see */
	struct list link;
};

/*
 * Both need the device's lock. The first takes ibv_open_xrcd()'s arguments and the file's status,
 * and returns 0, or EEXIST, ENOENT or EOPNOTSUPP for flags that cannot be met, or another errno.
 */
int xrc_file_open(struct xrc_file *file, const struct device *device, int fd, int oflags,
		  const struct stat *status);
void xrc_file_close(struct xrc_file *file);

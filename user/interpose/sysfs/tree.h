/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The folders in which the kernel shows RDMA devices, as they would be for ours. Nothing is
 * stored: each look asks the daemons. Errors are positive errno values.
 */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "protocol/socket.h"

enum {
	SYSFS_PATH_SIZE = 128,
	SYSFS_MAX_DEPTH = 8
};

/* What a node stands for in its folder. */
enum sysfs_naming {
	SYSFS_NAMED, /* one entry, under the node's name */
	SYSFS_INTERFACE, /* one, under the name of the device's interface */
	SYSFS_EACH_DEVICE,
	SYSFS_EACH_UVERBS, /* one for each device, as uverbsN */
	SYSFS_EACH_GID,
};

struct sysfs_place;

/* A folder has children, a file has text or show(), and a character device has neither. */
struct sysfs_node {
	const char *name;
	enum sysfs_naming naming;
	const struct sysfs_node *children; /* up to an empty one */
	const char *text;
	/* Writes to fd. ENODATA stands for a file that opens, and whose reads give EINVAL. */
	int (*show)(const struct sysfs_place *place, int fd);
	size_t counter; /* an offset in struct xroce_counters */
};

/* A node, with what the names on the way to it have chosen. */
struct sysfs_place {
	const struct sysfs_node *node;
	char path[SYSFS_PATH_SIZE];
	const struct sysfs_node *parents[SYSFS_MAX_DEPTH];
	unsigned int depth;
	unsigned int device_number, gid_index;
	struct xroce_device_info device;
};

/* Their names are absolute paths. */
extern const struct sysfs_node sysfs_roots[];

void sysfs_enter_root(struct sysfs_place *place, const struct sysfs_node *root);
/* The name need not be terminated. */
int sysfs_enter(struct sysfs_place *place, const char *name, size_t length);
/* False at a root. */
bool sysfs_leave(struct sysfs_place *place);

/* A folder's entries, "." and ".." first, to be freed. */
int sysfs_list(const struct sysfs_place *folder, struct dirent **entries, size_t *count);
void sysfs_stat(const struct sysfs_place *place, struct stat *status);
dev_t sysfs_uverbs_number(const struct sysfs_place *place);

/* The reply is to be freed, even after an error. It is too large for the stack of a fiber. */
int sysfs_ask_daemon(const char *device, enum xroce_op op, struct xroce_reply **reply);

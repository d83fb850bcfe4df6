/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finding this network namespace's devices, and calling their daemons. */
#pragma once

#include "protocol/socket.h"

struct device {
	int fd;
	char path[PROTOCOL_PATH_SIZE];
	struct xroce_device_info info;
};

struct device_list {
	unsigned int count;
	struct device devices[XROCE_MAX_HOSTS * XROCE_MAX_RAILS];
	/* Why a device that has a socket is not in the list, or "". */
	char trouble[512];
	pid_t stuck_pid; /* the daemon of such a socket device, if it is the one named */
};

/* Set it to pass over a daemon that has not answered within seconds. */
extern bool devices_hurry;

/*
 * In a private network, the caller's host's devices are found. From here on that host's are, whose
 * number it returns, or with NULL every host's.
 */
unsigned int devices_choose_host(const char *host);
#define HOST_OPTION                                                   \
	{                                                             \
		"host", 0, "N", "only this host of a private network" \
	}
/* For what takes the machine's own interfaces. */
void refuse_private_network(const char *command);

/*
 * The shared devices and the caller's own, and under sudo the calling user's. A name is a device's
 * or its interface's, and NULL picks all. The list is valid until the next.
 */
struct device_list *devices_find(const char *name);
/* Closes that list's connections. */
void devices_forget(void);
/* Each explains and exits if there is none, and the second also if there are several. */
struct device_list *devices_require(const char *name);
struct device *device_require(const char *name);

/* Returns NULL, or what is wrong with it, which is "" for one that has just ended. */
const char *device_open(struct device *device, const char *path, pid_t *pid);

/* Exits unless the caller is root, or has a socket device. */
void require_owner(const char *what);

/* Exits with the daemon's reason if it refuses. fds may be NULL. */
struct xroce_reply device_call(const struct device *device, struct xroce_request request,
			       struct fd_list *fds);
pid_t daemon_pid(int fd);

/* The path of one of xroce's files: beside this program, or in the prefix it is installed in. */
const char *own_file(const char *name);

/* As an address is written: an IPv4 GID has no ::ffff: in front. */
const char *gid_text(const uint8_t *gid);

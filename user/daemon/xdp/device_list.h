/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who has which interface and name in this network namespace, from the daemons' state files. */
#pragma once

#include "protocol/socket.h"

struct listing {
	char default_name[XROCE_NAME_SIZE]; /* xroceN, which also names the file */
	char path[PROTOCOL_PATH_SIZE];
	uint32_t ifindex; /* 0 in an empty slot, as is the rest */
	bool live;
	char version[XROCE_VERSION_SIZE];
	char name[XROCE_NAME_SIZE];
	char ifname[XROCE_NAME_SIZE];
};

struct device_list {
	struct listing slots[PROTOCOL_MAX_DEVICES];
};

void device_list_read(struct device_list *list);

/* Whether the socket device of root, or under sudo of the caller, has it. */
bool device_list_name_is_callers(const char *name);

/* These three give NULL if there is none. */
/* By the name of the interface or of the device. */
const struct listing *device_list_find(const struct device_list *list, const char *name);
/* The device that keeps a new one from having the name. */
const struct listing *device_list_name_holder(const struct device_list *list, const char *name);
/* For a new device of that name, or with NULL, of the slot's default name. */
const struct listing *device_list_free_slot(const struct device_list *list, const char *name);

/*
 * Gives daemons whose files were deleted the time to put them back. Fails, and prints why, if one
 * that has not serves the interface of that name.
 */
int device_list_await_unlisted(const char *name);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The descriptors that make up a socket device. A standby has a copy of each, so it finds them here
 * when it takes over.
 */
#pragma once

#include "base/util.h"

enum stored {
	STORED_HANDOVER,
	STORED_STATE,
	STORED_PORTS,
	STORED_FAULT_COUNTS,
	STORED_CAPTURE,
	STORED_CM_CONNECTIONS,
	STORED_LOCK_SOCKET,
	STORED_LISTENER,
	/* And on, by slot. Only these are added once the device is open. */
	STORED_SOCKETS
};

/* -1 if there is none. */
int store_get(unsigned int index);
void store_put(unsigned int index, int fd);
/* One more than the highest index in use. */
unsigned int store_count(void);

/* Maps a stored memfd, which it makes if there is none. NULL with errno set. */
void *store_map(enum stored index, const char *name, size_t size);

/* Lets them all outlast an exec, and lists their numbers. */
const char *store_bequeath(void);

/* Closes those from this index on, the last first. */
void store_close(unsigned int first);

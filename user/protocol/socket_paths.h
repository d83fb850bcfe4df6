/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Where the daemons of the caller's network namespace listen. An XDP device, which all users share,
 * has a file. A socket device has an abstract address, which starts with "@" here. In a private
 * network, protocol_locate() and protocol_list_devices() know only the devices of the caller's
 * host.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/util.h"
#include "xroce/protocol.h"

enum {
	PROTOCOL_PATH_SIZE = 108,
	PROTOCOL_MAX_DEVICES = 64
};

/* The namespace's folder under XROCE_RUN_DIR, or with a device, a file in it. */
int protocol_directory(char path[PROTOCOL_PATH_SIZE]);
int protocol_path(char path[PROTOCOL_PATH_SIZE], const char *device, const char *suffix);
/* The address of a user's socket device. With NULL, the one that its daemon holds as a lock. */
int protocol_user_path(char path[PROTOCOL_PATH_SIZE], uid_t uid, const char *device);
/* Where the caller's runs in that confinement tell their daemon that they need the device. */
int protocol_hold_path(char path[PROTOCOL_PATH_SIZE], uint64_t confinement);
/* Where a private network's daemon listens for one of its devices. */
void network_path(char path[PROTOCOL_PATH_SIZE], unsigned int host, const char *device);
/* The path of the shared device of that name, or else of the caller's own, or with a pass root's.
 */
int protocol_locate(char path[PROTOCOL_PATH_SIZE], const char *device);
socklen_t protocol_address(struct sockaddr_un *address, const char *path);

/* Each names devices that have a socket, in order, and returns how many. Some may be dead. */
unsigned int protocol_list_shared_devices(char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE]);
/* Those, and the caller's own. */
unsigned int protocol_list_devices(char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE]);
bool protocol_find_user_device(uid_t uid, char name[XROCE_NAME_SIZE]);
/* Visits the address of every user's socket device, until that returns true. */
bool protocol_find_user_path(bool (*visit)(const char *path, void *context), void *context);

/*
 * An address has the user's id outside any user namespace that the caller is in: root in one of
 * them is not root in another.
 */
uid_t protocol_user(uid_t uid);
uid_t protocol_user_of(const char *path);
/* Whether the other end of a socket is that user. */
bool protocol_peer_is(int fd, uid_t user);

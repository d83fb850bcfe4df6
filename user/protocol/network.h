/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The private network that this process is in, as `xroce run` hands it down. */
#pragma once

#include <sys/types.h>

#include "base/util.h"
#include "xroce/protocol.h"

#define NETWORK_VARIABLE "XROCE_NETWORK"
#define HOST_VARIABLE "XROCE_HOST"
/* With its rail. */
#define NETWORK_DEVICE_FORMAT "xroce%u"

struct private_network {
	struct xroce_network size;
	uint8_t host; /* 0 outside any */
	uid_t user; /* its owner, as protocol_user() gives it */
	uint64_t id;
};

extern struct private_network private_network;

/* Puts it into the environment. */
void network_hand_down(void);

void network_device_name(char name[XROCE_NAME_SIZE], unsigned int rail);
/* In network order. */
uint32_t network_address(struct xroce_position position);
void network_gid(uint8_t *gid, struct xroce_position position);

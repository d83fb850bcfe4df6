/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which interface the automatic device stands for. */
#pragma once

#include "base/gid.h"
#include "host/interface.h"

struct main_interface {
	struct interface interface;
	uint8_t source[GID_SIZE]; /* of its default route, or zeroes */
};

/* present is the ifindex of the last choice, or 0. With nothing better, it is loopback. */
int main_interface_find(uint32_t present, struct main_interface *found);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The XDP link: a port's AF_XDP rings, and GSO buffers. */
#pragma once

#include "link/link.h"

extern const struct link_kind xdp_link_kind;

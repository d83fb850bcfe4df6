/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The host's IP addresses, as GIDs. */
#pragma once

#include "base/gid.h"

typedef void address_visitor(void *context, uint32_t ifindex, const uint8_t *gid);

/* IPv4 first, and none that another host turned out to have. EINTR: they changed meanwhile. */
int addresses_visit(address_visitor *visit, void *context);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A socket device's view of the host, whose routes and neighbours carry its packets. */
#pragma once

#include "xroce/device.h"

/* As the backend's refresh() and find_route(). */
int host_refresh(void);
int host_find_route(const struct xroce_gid *source, struct xroce_route *route);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The socket link: ordinary UDP sockets, which need no privilege. */
#pragma once

#include "link/link.h"

extern const struct link_kind socket_link_kind;

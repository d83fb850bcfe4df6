/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One netlink request, and the attributes of its one answer. */
#pragma once

#include <libmnl/libmnl.h>

#include "base/util.h"

struct query {
	_Alignas(struct nlmsghdr) char buffer[8192];
	size_t header_size;
};

/* The family's header, zeroed, is the message's payload. */
struct nlmsghdr *query_start(struct query *query, uint16_t type, size_t header_size);
/* Returns 0 or an errno value. The answer takes the request's place. */
int query_send(struct query *query, int protocol);
/* NULL if the answer lacks it. */
const void *query_attribute(const struct query *query, uint16_t type);

/* Sends RTM_GETLINK. */
int query_link(struct query *query, unsigned int ifindex);

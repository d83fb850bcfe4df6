/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* rtnetlink. Each call acts in the calling thread's network namespace. */
#pragma once

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "base/util.h"

enum {
	NETLINK_BUFFER_SIZE = 32768
};

union netlink_request {
	struct nlmsghdr header;
	char room[512];
};

/* Starts a request with the fixed header that its type takes. */
struct nlmsghdr *netlink_start(union netlink_request *request, uint16_t type, uint16_t flags,
			       const void *fixed, size_t size);

/* Gives each answer to the callback, which may be NULL. EINTR: a dump changed meanwhile. */
int netlink_call(struct nlmsghdr *request, mnl_cb_t callback, void *context);
int netlink_call_on(int bus, struct nlmsghdr *request, mnl_cb_t callback, void *context);
/* In the socket's namespace. A dump that fails may leave answers in it. */
int netlink_call_through(struct mnl_socket *socket, struct nlmsghdr *request, mnl_cb_t callback,
			 void *context);

/* These fill table[0..last] with the attributes by type, and with NULL. nest may be NULL. */
void netlink_attributes(const struct nlmsghdr *message, size_t fixed_size,
			const struct nlattr **table, uint16_t last);
void netlink_nested(const struct nlattr *nest, const struct nlattr **table, uint16_t last);

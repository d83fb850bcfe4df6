/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/netlink.h"

#include <errno.h>
#include <string.h>

struct nlmsghdr *netlink_start(union netlink_request *request, uint16_t type, uint16_t flags,
			       const void *fixed, size_t size)
{
	memset(request, 0, sizeof(*request));

	struct nlmsghdr *header = mnl_nlmsg_put_header(request);

	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(header, size), fixed, size);
	return header;
}

int netlink_call_through(struct mnl_socket *socket, struct nlmsghdr *request, mnl_cb_t callback,
			 void *context)
{
	char answer[NETLINK_BUFFER_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));
	int status = mnl_socket_sendto(socket, request, request->nlmsg_len) < 0 ? MNL_CB_ERROR
										: MNL_CB_OK;

	while (status == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(socket, answer, sizeof(answer));

		status =
			size < 0 ? MNL_CB_ERROR : mnl_cb_run(answer, size, 0, 0, callback, context);
	}
	return status == MNL_CB_ERROR ? errno : 0;
}

int netlink_call_on(int bus, struct nlmsghdr *request, mnl_cb_t callback, void *context)
{
	struct mnl_socket *socket = mnl_socket_open2(bus, SOCK_CLOEXEC);

	if (!socket)
		return errno;

	int error = netlink_call_through(socket, request, callback, context);

	mnl_socket_close(socket);
	return error;
}

int netlink_call(struct nlmsghdr *request, mnl_cb_t callback, void *context)
{
	return netlink_call_on(NETLINK_ROUTE, request, callback, context);
}

static void index_attributes(const void *start, size_t size, const struct nlattr **table,
			     uint16_t last)
{
	memset(table, 0, (last + 1) * sizeof(*table));
	for (const struct nlattr *attribute = start;
	     size && mnl_attr_ok(attribute, (const char *)start + size - (const char *)attribute);
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) <= last)
			table[mnl_attr_get_type(attribute)] = attribute;
}

void netlink_attributes(const struct nlmsghdr *message, size_t fixed_size,
			const struct nlattr **table, uint16_t last)
{
	index_attributes(mnl_nlmsg_get_payload_offset(message, fixed_size),
			 mnl_nlmsg_get_payload_len(message) - MNL_ALIGN(fixed_size), table, last);
}

void netlink_nested(const struct nlattr *nest, const struct nlattr **table, uint16_t last)
{
	index_attributes(nest ? mnl_attr_get_payload(nest) : NULL,
			 nest ? mnl_attr_get_payload_len(nest) : 0, table, last);
}

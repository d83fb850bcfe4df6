/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/query.h"

#include <errno.h>
#include <linux/rtnetlink.h>

struct nlmsghdr *query_start(struct query *query, uint16_t type, size_t header_size)
{
	*query = (struct query){ .header_size = header_size };

	struct nlmsghdr *request = mnl_nlmsg_put_header(query->buffer);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	mnl_nlmsg_put_extra_header(request, header_size);
	return request;
}

int query_send(struct query *query, int protocol)
{
	struct nlmsghdr *message = (struct nlmsghdr *)query->buffer;
	struct mnl_socket *socket = mnl_socket_open(protocol);
	int error = 0;

	if (!socket)
		return errno;
	if (mnl_socket_sendto(socket, message, message->nlmsg_len) < 0 ||
	    mnl_socket_recvfrom(socket, message, sizeof(query->buffer)) < 0)
		error = errno;
	else if (message->nlmsg_type == NLMSG_ERROR)
		error = -((struct nlmsgerr *)mnl_nlmsg_get_payload(message))->error;
	mnl_socket_close(socket);
	return error;
}

const void *query_attribute(const struct query *query, uint16_t type)
{
	const struct nlmsghdr *answer = (const struct nlmsghdr *)query->buffer;
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, answer, query->header_size)
		if (mnl_attr_get_type(attribute) == type)
			return mnl_attr_get_payload(attribute);
	return NULL;
}

int query_link(struct query *query, unsigned int ifindex)
{
	struct nlmsghdr *request = query_start(query, RTM_GETLINK, sizeof(struct ifinfomsg));

	((struct ifinfomsg *)mnl_nlmsg_get_payload(request))->ifi_index = ifindex;
	return query_send(query, NETLINK_ROUTE);
}

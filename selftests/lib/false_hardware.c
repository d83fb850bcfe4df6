/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Preloaded, it has rtnetlink describe every link as hardware: as one of no virtual kind. */
#include <libmnl/libmnl.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

static void hide_kind(struct nlmsghdr *message)
{
	struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(struct ifinfomsg))
		if (mnl_attr_get_type(attribute) == IFLA_LINKINFO)
			attribute->nla_type = IFLA_PAD;
}

ssize_t mnl_socket_recvfrom(const struct mnl_socket *nl, void *buf, size_t siz)
{
	ssize_t size = recv(mnl_socket_get_fd(nl), buf, siz, 0);
	int left = size;

	for (struct nlmsghdr *message = buf; mnl_nlmsg_ok(message, left);
	     message = mnl_nlmsg_next(message, &left))
		if (message->nlmsg_type == RTM_NEWLINK)
			hide_kind(message);
	return size;
}

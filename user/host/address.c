/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/address.h"

#include <sys/socket.h>

#include "host/netlink.h"

struct visit {
	address_visitor *visitor;
	void *context;
};

static int take_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *table[IFA_MAX + 1];
	const struct visit *visit = context;
	uint8_t gid[GID_SIZE];

	netlink_attributes(message, sizeof(*fixed), table, IFA_MAX);

	/* On a point-to-point interface, IFA_ADDRESS is the peer's. */
	const struct nlattr *address = table[IFA_LOCAL] ?: table[IFA_ADDRESS];

	if (!address || fixed->ifa_flags & IFA_F_DADFAILED)
		return MNL_CB_OK;
	if (fixed->ifa_family == AF_INET)
		gid_from_ipv4(gid, mnl_attr_get_payload(address));
	else if (fixed->ifa_family == AF_INET6)
		memcpy(gid, mnl_attr_get_payload(address), GID_SIZE);
	else
		return MNL_CB_OK;
	visit->visitor(visit->context, fixed->ifa_index, gid);
	return MNL_CB_OK;
}

int addresses_visit(address_visitor *visit, void *context)
{
	const struct ifaddrmsg fixed = { 0 };
	union netlink_request request;

	return netlink_call(netlink_start(&request, RTM_GETADDR, NLM_F_DUMP, &fixed, sizeof(fixed)),
			    take_address, &(struct visit){ visit, context });
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Shows a private host's addresses in getifaddrs(), as labels of the loopback interface. Programs
 * such as libfabric find a device's address by binding to each that is not plain loopback.
 */
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "interpose/libc.h"
#include "protocol/network.h"

#define LABEL_FORMAT "lo:" NETWORK_DEVICE_FORMAT

struct entry {
	struct ifaddrs public;
	char name[IF_NAMESIZE];
	struct sockaddr_in address, netmask;
	struct ifaddrs *real; /* the C library's list, since programs may reorder it */
};

EXPORT int getifaddrs(struct ifaddrs **list)
{
	unsigned int count = private_network.size.rails;
	int result = libc(getifaddrs)(list);

	if (result || !count)
		return result;

	struct entry *entries = calloc(count, sizeof(*entries));

	if (!entries) {
		libc(freeifaddrs)(*list);
		errno = ENOMEM;
		return -1;
	}
	entries->real = *list;
	while (count--) {
		struct entry *entry = &entries[count];
		struct xroce_position position = { private_network.host, count };

		snprintf(entry->name, sizeof(entry->name), LABEL_FORMAT, position.rail);
		entry->address =
			(struct sockaddr_in){ AF_INET, .sin_addr = { network_address(position) } };
		entry->netmask =
			(struct sockaddr_in){ AF_INET, .sin_addr = { htonl(IN_CLASSC_NET) } };
		entry->public =
			(struct ifaddrs){ .ifa_next = *list,
					  .ifa_name = entry->name,
					  .ifa_flags = IFF_UP | IFF_RUNNING,
					  .ifa_addr = (struct sockaddr *)&entry->address,
					  .ifa_netmask = (struct sockaddr *)&entry->netmask };
		*list = &entry->public;
	}
	return 0;
}

EXPORT void freeifaddrs(struct ifaddrs *list)
{
	struct entry *entries = (struct entry *)list;
	bool is_ours = list && list->ifa_name == entries->name;

	libc(freeifaddrs)(is_ours ? entries->real : list);
	if (is_ours)
		free(entries);
}

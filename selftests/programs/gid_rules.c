/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Prints a line "RULE INDEX" for each way in which well-known programs pick a GID unaided. */
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "common/queue_pair.h"

typedef bool gid_test(const struct ibv_gid_entry *entry);

static struct ibv_context *context;
static int table_length;

static bool is_any(__attribute__((unused)) const struct ibv_gid_entry *entry)
{
	return true;
}

static bool is_v2(const struct ibv_gid_entry *entry)
{
	return entry->gid_type == IBV_GID_TYPE_ROCE_V2;
}

static bool is_v2_ipv4(const struct ibv_gid_entry *entry)
{
	return is_v2(entry) && IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)&entry->gid);
}

static bool is_v2_routable(const struct ibv_gid_entry *entry)
{
	char name[IF_NAMESIZE];

	return is_v2(entry) && !IN6_IS_ADDR_LINKLOCAL((const struct in6_addr *)&entry->gid) &&
	       if_indextoname(entry->ndev_ifindex, name) && !strstr(name, "docker");
}

/* The first index that passes, going from start by step, or the fallback. */
static int search(gid_test *passes, int start, int step, int fallback)
{
	struct ibv_gid_entry entry;

	for (int index = start; index >= 0 && index < table_length; index += step)
		if (!ibv_query_gid_ex(context, 1, index, &entry, 0) && passes(&entry))
			return index;
	return fallback;
}

int main(void)
{
	struct ibv_port_attr port;

	context = open_device(NULL);
	done(ibv_query_port(context, 1, &port));
	table_length = port.gid_tbl_len;

	/* uct_ib_device_select_gid(): the first on IPv4, or else the first on IPv6. */
	printf("ucx %d\n", search(is_v2_ipv4, 0, 1, search(is_v2, 0, 1, 0)));
	/* ncclIbGetGidIndex(): the first on IPv4, or else 0. */
	printf("nccl %d\n", search(is_v2_ipv4, 0, 1, 0));
	/* FindRdmaGid(): the highest in use. */
	printf("brpc %d\n", search(is_any, table_length - 1, -1, -1));
	/* rankAutoGidCandidates(): link-local addresses and overlay networks come last. */
	printf("mooncake %d\n", search(is_v2_routable, 0, 1, search(is_v2, 0, 1, -1)));
	/* Programs with a number built in. */
	printf("zero 0\none 1\n");
	return ibv_close_device(context);
}

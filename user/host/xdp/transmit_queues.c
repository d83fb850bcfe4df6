/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/xdp/transmit_queues.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/tc_act/tc_skbedit.h>
#include <stdio.h>
#include <unistd.h>

#include "host/ethtool.h"
#include "xroce/roce.h"

enum {
	FILTER_PRIORITY = ROCE_UDP_PORT,
	PATH_SIZE = 96
};

static const char *class_file(char path[PATH_SIZE], const char *nic, uint32_t queue)
{
	snprintf(path, PATH_SIZE, "/sys/class/net/%s/queues/tx-%u/traffic_class", nic, queue);
	return path;
}

uint32_t transmit_queues_count(const char *nic)
{
	char path[PATH_SIZE];
	uint32_t queues = 0;

	while (!access(class_file(path, nic, queues), F_OK))
		queues++;
	return queues;
}

/* ethtool also counts those that virtio-net keeps for XDP, and sysfs those that mlx5 keeps for PTP.
 */
uint32_t transmit_queues_to_pick_from(const struct interface *nic, uint32_t count)
{
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };
	char path[PATH_SIZE];
	FILE *last = count > 1 ? fopen(class_file(path, nic->name, count - 1), "re") : NULL;

	if (!last)
		return 1;

	bool undivided = fgetc(last) == '0';

	fclose(last);
	ethtool_ask(nic->ifindex, &channels);
	return undivided ? MIN(count, channels.tx_count + channels.combined_count ?: count) : 1;
}

static int call_for_qdisc(uint32_t ifindex, uint16_t type, uint16_t flags)
{
	const struct tcmsg fixed = { .tcm_ifindex = (int)ifindex,
				     .tcm_handle = TC_H_MAJ(TC_H_CLSACT),
				     .tcm_parent = TC_H_CLSACT };
	union netlink_request request;

	mnl_attr_put_strz(netlink_start(&request, type, flags, &fixed, sizeof(fixed)), TCA_KIND,
			  "clsact");
	return netlink_call(&request.header, NULL, NULL);
}

int transmit_queues_add_qdisc(uint32_t ifindex)
{
	int error = call_for_qdisc(ifindex, RTM_NEWQDISC, NLM_F_CREATE | NLM_F_EXCL);

	/* An empty change fails if the qdisc is "ingress", which would take our filter for its own.
	 */
	return error == EEXIST ? call_for_qdisc(ifindex, RTM_NEWQDISC, 0) ?: EEXIST : error;
}

static int note_filter(__attribute__((unused)) const struct nlmsghdr *message, void *found)
{
	*(bool *)found = true;
	return MNL_CB_OK;
}

static bool has_filters(uint32_t ifindex, uint32_t direction)
{
	const struct tcmsg fixed = { .tcm_ifindex = (int)ifindex,
				     .tcm_parent = TC_H_MAKE(TC_H_CLSACT, direction) };
	union netlink_request request;
	bool found = false;

	netlink_start(&request, RTM_GETTFILTER, NLM_F_DUMP, &fixed, sizeof(fixed));
	return netlink_call(&request.header, note_filter, &found) || found;
}

void transmit_queues_remove_qdisc(uint32_t ifindex)
{
	if (!has_filters(ifindex, TC_H_MIN_INGRESS) && !has_filters(ifindex, TC_H_MIN_EGRESS))
		call_for_qdisc(ifindex, RTM_DELQDISC, 0);
}

static struct nlmsghdr *start_filter(union netlink_request *request, uint32_t ifindex,
				     uint16_t type, uint16_t flags)
{
	const struct tcmsg fixed = { .tcm_ifindex = (int)ifindex,
				     .tcm_handle = ROCE_UDP_PORT,
				     .tcm_parent = TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_EGRESS),
				     .tcm_info = FILTER_PRIORITY << 16 | htons(ETH_P_ALL) };
	struct nlmsghdr *header = netlink_start(request, type, flags, &fixed, sizeof(fixed));

	mnl_attr_put_strz(header, TCA_KIND, "bpf");
	return header;
}

/* A queue that BPF sets is chosen anew afterwards. Only the action skbedit has the last word. */
static void put_action(struct nlmsghdr *header, uint32_t queues)
{
	const struct tc_skbedit go_on = { .action = TC_ACT_UNSPEC };
	struct nlattr *first = mnl_attr_nest_start(header, 1);

	mnl_attr_put_strz(header, TCA_ACT_KIND, "skbedit");

	struct nlattr *options = mnl_attr_nest_start(header, TCA_ACT_OPTIONS);

	mnl_attr_put(header, TCA_SKBEDIT_PARMS, sizeof(go_on), &go_on);
	mnl_attr_put_u64(header, TCA_SKBEDIT_FLAGS, SKBEDIT_F_TXQ_SKBHASH);
	mnl_attr_put_u16(header, TCA_SKBEDIT_QUEUE_MAPPING, 0);
	mnl_attr_put_u16(header, TCA_SKBEDIT_QUEUE_MAPPING_MAX, queues - 1);
	mnl_attr_nest_end(header, options);
	mnl_attr_nest_end(header, first);
}

int transmit_queues_set_filter(uint32_t ifindex, int classifier, uint32_t queues)
{
	union netlink_request request;
	struct nlmsghdr *header =
		start_filter(&request, ifindex, RTM_NEWTFILTER, NLM_F_CREATE | NLM_F_REPLACE);
	struct nlattr *options = mnl_attr_nest_start(header, TCA_OPTIONS);

	mnl_attr_put_u32(header, TCA_BPF_FD, classifier);
	mnl_attr_put_strz(header, TCA_BPF_NAME, "xroce");

	struct nlattr *actions = mnl_attr_nest_start(header, TCA_BPF_ACT);

	put_action(header, queues);
	mnl_attr_nest_end(header, actions);
	mnl_attr_nest_end(header, options);
	return netlink_call(header, NULL, NULL);
}

void transmit_queues_remove_filter(uint32_t ifindex)
{
	union netlink_request request;

	netlink_call(start_filter(&request, ifindex, RTM_DELTFILTER, 0), NULL, NULL);
}

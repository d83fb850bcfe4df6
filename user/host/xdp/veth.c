/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/xdp/veth.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/veth.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/ethtool.h"
#include "host/netlink.h"
#include "xroce/limits.h"

static void describe_end(struct nlmsghdr *header, const struct veth_end *end)
{
	mnl_attr_put_strz(header, IFLA_IFNAME, end->name);
	mnl_attr_put_u32(header, IFLA_MTU, XROCE_MAX_GSO_FRAME);
	mnl_attr_put_u32(header, IFLA_NUM_TX_QUEUES, 1);
	mnl_attr_put_u32(header, IFLA_NUM_RX_QUEUES, end->receive_queues ?: 1);
}

int veth_create(const struct veth_end *end, const struct veth_end *peer, int peer_namespace)
{
	struct ifinfomsg fixed = { .ifi_index = (int)end->ifindex };
	union netlink_request request;
	struct nlmsghdr *header = netlink_start(&request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL,
						&fixed, sizeof(fixed));

	describe_end(header, end);

	struct nlattr *info = mnl_attr_nest_start(header, IFLA_LINKINFO);

	mnl_attr_put_strz(header, IFLA_INFO_KIND, "veth");

	struct nlattr *data = mnl_attr_nest_start(header, IFLA_INFO_DATA);
	struct nlattr *other = mnl_attr_nest_start(header, VETH_INFO_PEER);

	fixed.ifi_index = (int)peer->ifindex;
	memcpy(mnl_nlmsg_put_extra_header(header, sizeof(fixed)), &fixed, sizeof(fixed));
	describe_end(header, peer);
	if (peer_namespace >= 0)
		mnl_attr_put_u32(header, IFLA_NET_NS_FD, peer_namespace);
	mnl_attr_nest_end(header, other);
	mnl_attr_nest_end(header, data);
	mnl_attr_nest_end(header, info);
	return netlink_call(header, NULL, NULL);
}

/* Otherwise the kernel's router solicitations would reach the guard and the client. */
static int turn_ipv6_off(uint32_t ifindex)
{
	char name[IF_NAMESIZE], path[64];

	if (!if_indextoname(ifindex, name))
		return errno;
	snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/disable_ipv6", name);

	int fd = open(path, O_WRONLY | O_CLOEXEC);

	/* A kernel may lack IPv6. In a container that forbids this, such frames are just dropped.
	 */
	if (fd < 0)
		return errno == ENOENT || errno == EROFS ? 0 : errno;

	int error = write(fd, "1", 1) < 0 ? errno : 0;

	close(fd);
	return error;
}

/* With clsact: a tcx link would die with the daemon, and open the host's stack to the client. */
static int attach_tc(uint32_t ifindex, enum bpf_tc_attach_point point, int program)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = (int)ifindex, .attach_point = point);
	LIBBPF_OPTS(bpf_tc_opts, options, .prog_fd = program);

	if (!program)
		return 0;

	int error = -bpf_tc_hook_create(&hook);

	return error && error != EEXIST ? error : -bpf_tc_attach(&hook, &options);
}

/* IPv6 stays on, with no address. The kernel then has nothing to say either. */
static int keep_ipv6_silent(uint32_t ifindex)
{
	const struct ifinfomsg fixed = { .ifi_index = (int)ifindex };
	union netlink_request request;
	struct nlmsghdr *header = netlink_start(&request, RTM_SETLINK, 0, &fixed, sizeof(fixed));
	struct nlattr *families = mnl_attr_nest_start(header, IFLA_AF_SPEC);
	struct nlattr *ipv6 = mnl_attr_nest_start(header, AF_INET6);

	mnl_attr_put_u8(header, IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_NONE);
	mnl_attr_nest_end(header, ipv6);
	mnl_attr_nest_end(header, families);

	int error = netlink_call(header, NULL, NULL);

	return error == EAFNOSUPPORT ? 0 : error;
}

int veth_start(uint32_t ifindex, const struct veth_setup *setup)
{
	const struct ifinfomsg up = { .ifi_index = (int)ifindex,
				      .ifi_flags = IFF_UP | IFF_NOARP,
				      .ifi_change = IFF_UP | IFF_NOARP };
	union netlink_request request;
	int error = setup->sends_ipv6 ? keep_ipv6_silent(ifindex) : turn_ipv6_off(ifindex);

	if (!error && setup->xdp)
		error = -bpf_xdp_attach((int)ifindex, setup->xdp,
					setup->generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE,
					NULL);
	/* Without native XDP, that is what lets XDP on another interface send to it. */
	if (!error && setup->generic && !ethtool_start_gro(ifindex))
		error = EOPNOTSUPP;
	if (!error)
		error = attach_tc(ifindex, BPF_TC_INGRESS, setup->ingress);
	if (!error)
		error = attach_tc(ifindex, BPF_TC_EGRESS, setup->egress);
	if (error)
		return error;
	return netlink_call(netlink_start(&request, RTM_SETLINK, 0, &up, sizeof(up)), NULL, NULL);
}

bool veth_exists(uint32_t ifindex, const char *name_prefix)
{
	char name[IF_NAMESIZE];

	return if_indextoname(ifindex, name) && !strncmp(name, name_prefix, strlen(name_prefix));
}

void veth_delete(uint32_t ifindex)
{
	const struct ifinfomsg fixed = { .ifi_index = (int)ifindex };
	union netlink_request request;

	netlink_call(netlink_start(&request, RTM_DELLINK, 0, &fixed, sizeof(fixed)), NULL, NULL);
}

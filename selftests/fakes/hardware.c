/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Preloaded, it has rtnetlink describe every link as hardware: as one of no virtual kind. With
 * DRIVER set, a veth also gives that driver's answers, as its source in Linux 6.12 has them. The
 * veth's rx-udp-gro-forwarding then stands for LRO, and its receive channels for combined ones.
 */
#include <dlfcn.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xdp/libxdp.h>

#define FALSE_LRO "rx-udp-gro-forwarding"

enum {
	MOST_FEATURES = 256,
	XDP_FEATURES_ATTRIBUTE = 3,
	BASIC_AND_REDIRECT = 3
};

union feature_names {
	struct ethtool_gstrings set;
	char room[sizeof(struct ethtool_gstrings) + MOST_FEATURES * ETH_GSTRING_LEN];
};

static bool bnxt_strips = true;

static bool driver_is(const char *name)
{
	const char *driver = getenv("DRIVER");

	return driver && !strcmp(driver, name);
}

static void ask_veth(unsigned long what, struct ifreq *request)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	strcpy(request->ifr_name, "eth0");
	if (syscall(SYS_ioctl, fd, what, request))
		abort();
	close(fd);
}

static void ask_ethtool(void *command)
{
	ask_veth(SIOCETHTOOL, &(struct ifreq){ .ifr_data = command });
}

static size_t feature_index(const char *name)
{
	union feature_names names = { .set = { .cmd = ETHTOOL_GSTRINGS,
					       .string_set = ETH_SS_FEATURES } };
	size_t index = 0;

	ask_ethtool(&names);
	while (strcmp((char *)names.set.data + index * ETH_GSTRING_LEN, name) != 0)
		index++;
	return index;
}

static bool is_on(const char *name)
{
	union {
		struct ethtool_gfeatures get;
		char room[sizeof(struct ethtool_gfeatures) +
			  2 * sizeof(struct ethtool_get_features_block)];
	} features = { .get = { ETHTOOL_GFEATURES, 2 } };
	size_t index = feature_index(name);

	ask_ethtool(&features);
	return features.get.features[index / 32].active >> index % 32 & 1;
}

static bool has_channels_for_xdp(void)
{
	struct ethtool_channels now = { .cmd = ETHTOOL_GCHANNELS };

	ask_ethtool(&now);
	return now.rx_count == now.tx_count && 2 * now.tx_count <= now.max_tx;
}

static bool refuses_xdp(void)
{
	struct ifreq mtu = { 0 };

	ask_veth(SIOCGIFMTU, &mtu);
	if (driver_is("ena"))
		return mtu.ifr_mtu > 4096 - 14 - 4 - 4 - 256 - 320 || !has_channels_for_xdp();
	if (driver_is("gve"))
		return is_on(FALSE_LRO) || mtu.ifr_mtu > 2048 - 14 - 2 || !has_channels_for_xdp();
	return driver_is("hv_netvsc") &&
	       (is_on(FALSE_LRO) || 256 + (mtu.ifr_mtu + 14 + 63) / 64 * 64 + 320 > 4096);
}

int xdp_program__attach(struct xdp_program *xdp_prog, int ifindex, enum xdp_attach_mode mode,
			unsigned int flags)
{
	typeof(xdp_program__attach) *real = dlsym(RTLD_NEXT, __func__);

	return mode == XDP_MODE_NATIVE && getenv("DRIVER") && refuses_xdp()
		       ? -EOPNOTSUPP
		       : real(xdp_prog, ifindex, mode, flags);
}

static void answer_as_bnxt(void *answer)
{
	bool c_tags = is_on("rx-vlan-hw-parse"), s_tags = is_on("rx-vlan-stag-hw-parse");
	uint32_t command = *(uint32_t *)answer, bit = 1U << feature_index("rx-vlan-hw-parse");

	if (command == ETHTOOL_SFEATURES || command == ETHTOOL_SFLAGS)
		bnxt_strips = c_tags == s_tags ? c_tags : !bnxt_strips;
	if (command == ETHTOOL_GFEATURES && bnxt_strips)
		((struct ethtool_gfeatures *)answer)->features[0].active |= bit;
	if (command == ETHTOOL_GFLAGS && bnxt_strips)
		((struct ethtool_value *)answer)->data |= ETH_FLAG_RXVLAN;
}

static void answer_as_driver(const char *driver, void *answer)
{
	uint32_t command = *(uint32_t *)answer;
	struct ethtool_channels *channels = answer;
	struct ethtool_drvinfo *info = answer;
	char *names = (char *)((struct ethtool_gstrings *)answer)->data;

	if (command == ETHTOOL_GDRVINFO)
		snprintf(info->driver, sizeof(info->driver), "%s", driver);
	if (command == ETHTOOL_GCHANNELS && driver_is("ena"))
		*channels = (struct ethtool_channels){ .max_combined = channels->max_rx,
						       .combined_count = channels->rx_count };
	if (command == ETHTOOL_GSTRINGS) {
		memcpy(names + feature_index("rx-lro") * ETH_GSTRING_LEN, FALSE_LRO,
		       sizeof(FALSE_LRO));
		memcpy(names + feature_index(FALSE_LRO) * ETH_GSTRING_LEN, "rx-lro",
		       sizeof("rx-lro"));
	}
	if (driver_is("bnxt_en"))
		answer_as_bnxt(answer);
}

int ioctl(int fd, unsigned long request, ...)
{
	const char *driver = getenv("DRIVER");
	va_list arguments;

	va_start(arguments, request);

	struct ifreq *argument = va_arg(arguments, struct ifreq *);
	int result = (int)syscall(SYS_ioctl, fd, request, argument);

	va_end(arguments);
	if (driver && result >= 0 && request == SIOCETHTOOL && !strcmp(argument->ifr_name, "eth0"))
		answer_as_driver(driver, argument->ifr_data);
	return result;
}

static void hide_kind(struct nlmsghdr *message)
{
	struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(struct ifinfomsg))
		if (mnl_attr_get_type(attribute) == IFLA_LINKINFO)
			attribute->nla_type = IFLA_PAD;
}

static void give_xdp_features(struct nlmsghdr *message)
{
	uint64_t features = driver_is("ena") && !has_channels_for_xdp() ? 0 : BASIC_AND_REDIRECT;
	struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(struct genlmsghdr))
		if (mnl_attr_get_type(attribute) == XDP_FEATURES_ATTRIBUTE)
			memcpy(mnl_attr_get_payload(attribute), &features, sizeof(features));
}

ssize_t mnl_socket_recvfrom(const struct mnl_socket *nl, void *buf, size_t siz)
{
	int bus = NETLINK_ROUTE;

	getsockopt(mnl_socket_get_fd(nl), SOL_SOCKET, SO_PROTOCOL, &bus,
		   &(socklen_t){ sizeof(bus) });

	ssize_t size = recv(mnl_socket_get_fd(nl), buf, siz, 0);
	int left = size;

	for (struct nlmsghdr *message = buf; mnl_nlmsg_ok(message, left);
	     message = mnl_nlmsg_next(message, &left)) {
		if (bus == NETLINK_ROUTE && message->nlmsg_type == RTM_NEWLINK)
			hide_kind(message);
		if (bus == NETLINK_GENERIC && message->nlmsg_type > GENL_ID_CTRL &&
		    getenv("DRIVER"))
			give_xdp_features(message);
	}
	return size;
}

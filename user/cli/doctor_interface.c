/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The interface: its link, MTU, driver and offloads, and who else has a claim on it. */
#include <errno.h>
#include <glob.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <xdp/libxdp.h>

#include "cli/doctor.h"
#include "cli/query.h"
#include "cli/text.h"

#define OWN_PROGRAM "xroce_receive"

/* From <linux/netdev.h>, which Debian 12 lacks. */
enum {
	NETDEV_CMD_DEV_GET = 1,
	NETDEV_A_DEV_IFINDEX = 1,
	NETDEV_A_DEV_XDP_FEATURES = 3,
	NETDEV_XDP_ACT_REDIRECT = 2,
};

enum {
	MAX_FEATURES = 256,
	FEATURE_BLOCKS = MAX_FEATURES / 32
};

static void check_mtu(const struct patient *patient)
{
	unsigned int mtu = active_mtu(patient->mtu);

	if (!mtu)
		finding(FAIL, "MTU",
			"%u is too small for any RoCE packet. Raise it with "
			"`sudo ip link set dev %s mtu 1500`.",
			patient->mtu, patient->shown);
	else if (mtu < XROCE_MAX_MTU)
		finding(NOTE, "MTU",
			"%u gives RDMA MTU %u, and programs that ask for more are refused. For 4096, "
			"which is faster, set this on every host and switch: "
			"`sudo ip link set dev %s mtu 4296`.",
			patient->mtu, mtu, patient->shown);
	else
		finding(FINE, "MTU", "%u gives RDMA MTU %u.", patient->mtu, mtu);
}

static struct nlmsghdr *start_generic(struct query *query, uint16_t family, uint8_t command)
{
	struct nlmsghdr *request = query_start(query, family, sizeof(struct genlmsghdr));

	*(struct genlmsghdr *)mnl_nlmsg_get_payload(request) = (struct genlmsghdr){ command, 1, 0 };
	return request;
}

static bool has_native_xdp(unsigned int ifindex)
{
	struct query query;
	uint16_t family;
	uint64_t features;

	mnl_attr_put_strz(start_generic(&query, GENL_ID_CTRL, CTRL_CMD_GETFAMILY),
			  CTRL_ATTR_FAMILY_NAME, "netdev");
	if (query_send(&query, NETLINK_GENERIC))
		return false;
	memcpy(&family, query_attribute(&query, CTRL_ATTR_FAMILY_ID), sizeof(family));
	mnl_attr_put_u32(start_generic(&query, family, NETDEV_CMD_DEV_GET), NETDEV_A_DEV_IFINDEX,
			 ifindex);
	if (query_send(&query, NETLINK_GENERIC))
		return false;
	memcpy(&features, query_attribute(&query, NETDEV_A_DEV_XDP_FEATURES), sizeof(features));
	return features & NETDEV_XDP_ACT_REDIRECT;
}

static bool ask_driver(const struct patient *patient, void *command)
{
	struct ifreq request = { .ifr_data = command };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	memcpy(request.ifr_name, patient->name, sizeof(request.ifr_name));
	bool answered = !ioctl(fd, SIOCETHTOOL, &request);

	close(fd);
	return answered;
}

static void check_driver(const struct patient *patient)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	const char *driver = ask_driver(patient, &info) ? printable(info.driver) : "The driver";

	if (has_native_xdp(patient->ifindex))
		finding(FINE, "driver", "%s has native XDP.", driver);
	else
		finding(NOTE, "driver",
			"%s has no XDP, so xroce runs in generic mode, which is slower. For speed, "
			"use an interface whose driver has it.",
			driver);
}

static bool is_stuck_on(const struct patient *patient, const char *feature)
{
	union {
		struct ethtool_gstrings set;
		char room[sizeof(struct ethtool_gstrings) + MAX_FEATURES * ETH_GSTRING_LEN];
	} names = { .set = { .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_FEATURES } };
	union {
		struct ethtool_gfeatures set;
		char room[sizeof(struct ethtool_gfeatures) +
			  FEATURE_BLOCKS * sizeof(struct ethtool_get_features_block)];
	} states = { .set = { .cmd = ETHTOOL_GFEATURES, .size = FEATURE_BLOCKS } };

	if (!ask_driver(patient, &states) || states.set.size > FEATURE_BLOCKS ||
	    !ask_driver(patient, &names))
		return false;
	for (unsigned int i = 0; i < names.set.len; i++) {
		const struct ethtool_get_features_block *block = &states.set.features[i / 32];

		if (!strcmp((char *)names.set.data + i * ETH_GSTRING_LEN, feature))
			return (block->active & ~block->available) >> i % 32 & 1;
	}
	return false;
}

static void check_offloads(const struct patient *patient)
{
	if (is_stuck_on(patient, "rx-vlan-hw-parse"))
		finding(NOTE, "offloads",
			"The NIC strips VLAN tags and cannot be told not to, so XDP sees none. Use "
			"untagged addresses only.");
	else
		finding(FINE, "offloads", "xroce up turns VLAN offload off, and down restores it.");
}

static void check_program(const struct patient *patient, const struct nlattr *xdp)
{
	/* The mode comes first. */
	if (!xdp || mnl_attr_get_u8(xdp) == XDP_ATTACHED_NONE) {
		finding(FINE, "XDP", "No program is attached.");
		return;
	}
	if (patient->device) {
		finding(FINE, "XDP", "xroce's program is attached.");
		return;
	}
	libxdp_set_print(NULL);

	struct xdp_multiprog *programs = xdp_multiprog__get_from_ifindex(patient->ifindex);

	if (libxdp_get_error(programs)) {
		finding(NOTE, "XDP",
			"A program is attached, which may keep xroce out. Root can tell: "
			"`sudo xroce doctor %s`.",
			patient->shown);
		return;
	}
	struct xdp_program *program =
		xdp_multiprog__main_prog(programs) ?: xdp_multiprog__hw_prog(programs);
	const char *name = printable(xdp_program__name(program) ?: "");

	if (!strcmp(name, OWN_PROGRAM))
		finding(FINE, "XDP", "xroce's program is attached, and xroce up adopts it.");
	else if (!xdp_multiprog__is_legacy(programs))
		finding(FINE, "XDP", "libxdp's dispatcher is attached, and xroce joins it.");
	else
		finding(FAIL, "XDP",
			"A foreign program (id %u, \"%s\") is attached, and xroce never replaces one. "
			"Load it with xdp-loader instead, or remove it with "
			"`sudo ip link set dev %s %s off`.",
			xdp_program__id(program), name, patient->shown,
			mnl_attr_get_u8(xdp) == XDP_ATTACHED_SKB ? "xdpgeneric" : "xdp");
	xdp_multiprog__close(programs);
}

static void check_kernel_devices(const struct patient *patient)
{
	glob_t found = { 0 };
	bool any = false;

	glob("/sys/class/infiniband/*/ports/1/gid_attrs/ndevs/0", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char interface[IF_NAMESIZE], device[64];
		FILE *file = fopen(found.gl_pathv[i], "r");

		if (!file)
			continue;
		if (fscanf(file, "%15s", interface) == 1 && !strcmp(interface, patient->name) &&
		    sscanf(found.gl_pathv[i], "/sys/class/infiniband/%63[^/]", device) == 1) {
			finding(NOTE, "other RDMA",
				"The kernel's device %1$s is on this interface too, and only one of "
				"the two can get its RoCE packets. If it is Soft-RoCE, remove it with "
				"`sudo rdma link delete %1$s`.",
				printable(device));
			any = true;
		}
		fclose(file);
	}
	globfree(&found);
	if (!any)
		finding(FINE, "other RDMA", "Neither Soft-RoCE nor a RoCE adapter uses it.");
}

static void check_link(const struct patient *patient, unsigned int flags, const uint32_t *master)
{
	char name[IF_NAMESIZE];

	if (!(flags & IFF_UP))
		finding(FAIL, "interface", "%1$s is down. Run `sudo ip link set dev %1$s up`.",
			patient->shown);
	else if (!(flags & IFF_RUNNING))
		finding(FAIL, "interface", "%s has no carrier. Check the cable and its other end.",
			patient->shown);
	else if (master && if_indextoname(*master, name))
		finding(NOTE, "interface",
			"%1$s belongs to %2$s. If the addresses are on %2$s, run xroce there.",
			patient->shown, printable(name));
	else
		finding(FINE, "interface", "%s is Ethernet, and up.", patient->shown);
}

bool check_interface(struct patient *patient)
{
	struct query query;
	int error = query_link(&query, patient->ifindex);
	const struct ifinfomsg *link = mnl_nlmsg_get_payload((struct nlmsghdr *)query.buffer);

	if (error)
		die("cannot look at %s: %s", patient->shown, strerror(error));
	if (link->ifi_type != ARPHRD_ETHER) {
		finding(FAIL, "interface",
			"%s is not Ethernet, which RoCE needs. Choose another; a veth pair will do "
			"for one host.",
			patient->shown);
		return false;
	}
	memcpy(&patient->mtu, query_attribute(&query, IFLA_MTU), sizeof(patient->mtu));
	check_link(patient, link->ifi_flags, query_attribute(&query, IFLA_MASTER));
	check_mtu(patient);
	check_driver(patient);
	check_offloads(patient);
	check_program(patient, query_attribute(&query, IFLA_XDP));
	check_kernel_devices(patient);
	return true;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The interface: its carrier, MTU, driver and offloads, and who else has a claim on it. */
#include <bpf/libbpf.h>
#include <glob.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <string.h>

#include "cli/doctor.h"
#include "cmdline/text.h"
#include "host/ethtool.h"
#include "host/veth.h"
#include "host/xdp.h"

/* From <linux/netdev.h>, which Debian 12 lacks. */
enum {
	NETDEV_CMD_DEV_GET = 1,
	NETDEV_A_DEV_IFINDEX = 1,
	NETDEV_A_DEV_XDP_FEATURES = 3,
	NETDEV_XDP_ACT_REDIRECT = 2,
	NETDEV_XDP_ACT_RX_SG = 32,
};

enum {
	MAX_FEATURES = 256,
	FEATURE_BLOCKS = MAX_FEATURES / 32
};

static void check_mtu(const struct patient *patient)
{
	unsigned int mtu = active_mtu(patient->interface.mtu);

	if (patient->interface.mtu < mtu + XROCE_MTU_OVERHEAD)
		finding(FAIL, "MTU",
			"%u is too small for any RoCE packet. Raise it with "
			"`sudo ip link set dev %s mtu 1500`.",
			patient->interface.mtu, patient->shown);
	else if (mtu < XROCE_MAX_MTU)
		finding(NOTE, "MTU",
			"%u gives RDMA MTU %u, and programs that ask for more are refused. For 4096, "
			"which is faster, set this on every host and switch: "
			"`sudo ip link set dev %s mtu 4296`.",
			patient->interface.mtu, mtu, patient->shown);
	else
		finding(FINE, "MTU", "%u gives RDMA MTU %u.", patient->interface.mtu, mtu);
}

struct wanted {
	uint16_t attribute;
	void *value;
	size_t size;
};

static int take_attribute(const struct nlmsghdr *message, void *context)
{
	const struct wanted *wanted = context;
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(struct genlmsghdr))
		if (mnl_attr_get_type(attribute) == wanted->attribute)
			memcpy(wanted->value, mnl_attr_get_payload(attribute), wanted->size);
	return MNL_CB_OK;
}

static struct nlmsghdr *start_generic(union netlink_request *request, uint16_t family,
				      uint8_t command)
{
	const struct genlmsghdr fixed = { .cmd = command, .version = 1 };

	return netlink_start(request, family, 0, &fixed, sizeof(fixed));
}

static int ask_xdp_features(uint32_t ifindex, uint64_t *features)
{
	union netlink_request request;
	uint16_t family = 0;

	mnl_attr_put_strz(start_generic(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY),
			  CTRL_ATTR_FAMILY_NAME, "netdev");

	int error =
		netlink_call_on(NETLINK_GENERIC, &request.header, take_attribute,
				&(struct wanted){ CTRL_ATTR_FAMILY_ID, &family, sizeof(family) });

	if (error)
		return error;
	mnl_attr_put_u32(start_generic(&request, family, NETDEV_CMD_DEV_GET), NETDEV_A_DEV_IFINDEX,
			 ifindex);
	return netlink_call_on(
		NETLINK_GENERIC, &request.header, take_attribute,
		&(struct wanted){ NETDEV_A_DEV_XDP_FEATURES, features, sizeof(*features) });
}

static void check_driver(const struct patient *patient)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	const char *driver = ethtool_ask(patient->interface.ifindex, &info) ? printable(info.driver)
									    : "The driver";
	uint64_t features = 0;

	if (interface_suits_generic_xdp(&patient->interface))
		finding(FINE, "driver", "%s is a virtual link, on which generic XDP is fastest.",
			driver);
	else if (ask_xdp_features(patient->interface.ifindex, &features))
		finding(NOTE, "driver", "This kernel does not tell whether the driver has XDP.");
	else if (features & NETDEV_XDP_ACT_REDIRECT && features & NETDEV_XDP_ACT_RX_SG)
		finding(FINE, "driver", "%s has native XDP.", driver);
	else if (features & NETDEV_XDP_ACT_REDIRECT)
		finding(NOTE, "driver",
			"%s has native XDP, but not for frames of several buffers. If it refuses a "
			"jumbo MTU, xroce runs in generic mode; MTU 1500 keeps native mode.",
			driver);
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

	if (!ethtool_ask(patient->interface.ifindex, &states) || states.set.size > FEATURE_BLOCKS ||
	    !ethtool_ask(patient->interface.ifindex, &names))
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

static void check_program(const struct patient *patient)
{
	struct attachment found;
	uint32_t id = 0;

	/* Anyone may learn that there is a program, but only root what it is. */
	bpf_xdp_query_id(patient->interface.ifindex, 0, &id);
	xdp_inspect(patient->interface.ifindex, &found);
	if (found.foreign_id)
		finding(FAIL, "XDP",
			"A foreign program (id %u, \"%s\") is attached, and xroce never replaces one. "
			"Load it with xdp-loader instead, or remove it with "
			"`sudo ip link set dev %s %s off`.",
			found.foreign_id, printable(found.foreign_name), patient->shown,
			found.generic ? "xdpgeneric" : "xdp");
	else if (!id)
		finding(FINE, "XDP", "No program is attached.");
	else if (found.id || patient->device)
		finding(FINE, "XDP", "xroce's program is attached.");
	else if (found.dispatcher)
		finding(FINE, "XDP", "libxdp's dispatcher is attached, and xroce can join it.");
	else
		finding(FAIL, "XDP",
			"A program is attached, which may keep xroce out. Root can tell: "
			"`sudo xroce doctor %s`.",
			patient->shown);
}

/* Under `xroce run` the plain path shows our own. */
#define KERNEL_DEVICES "/proc/self/root/sys/class/infiniband"

static void check_kernel_devices(const struct patient *patient)
{
	glob_t found = { 0 };
	bool any = false;

	glob(KERNEL_DEVICES "/*/ports/1/gid_attrs/ndevs/0", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char interface[IF_NAMESIZE], device[64];
		FILE *file = fopen(found.gl_pathv[i], "r");

		if (!file)
			continue;
		if (fscanf(file, "%15s", interface) == 1 &&
		    !strcmp(interface, patient->interface.name) &&
		    sscanf(found.gl_pathv[i], KERNEL_DEVICES "/%63[^/]", device) == 1) {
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

bool check_interface(const struct patient *patient)
{
	if (veth_is_internal(patient->interface.name)) {
		finding(FAIL, "interface",
			"%s is a part of an xroce device. Choose the interface that leads to the peer.",
			patient->shown);
		return false;
	}
	if (patient->interface.running)
		finding(FINE, "interface", "%s is %sEthernet, and up.", patient->shown,
			patient->interface.ethernet ? "" : "not ");
	else
		finding(FAIL, "interface",
			"%1$s is down or has no carrier. Run `sudo ip link set dev %1$s up`, and "
			"check the cable and its other end.",
			patient->shown);
	check_mtu(patient);
	if (patient->on_sockets) {
		check_sockets(patient);
		return true;
	}
	check_driver(patient);
	check_offloads(patient);
	check_program(patient);
	check_kernel_devices(patient);
	return true;
}

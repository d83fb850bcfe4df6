/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/xdp/doctor_driver.h"

#include <bpf/libbpf.h>
#include <linux/ethtool.h>
#include <string.h>

#include "cli/doctor/finding.h"
#include "cmdline/text.h"
#include "host/ethtool.h"
#include "host/xdp/driver.h"
#include "host/xdp/program.h"

static void check_driver(const struct doctor_target *target)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	const char *driver = ethtool_ask(target->interface.ifindex, &info) ? printable(info.driver)
									   : "The driver";
	char advice[DRIVER_ADVICE_SIZE];
	uint64_t features = 0;

	if (interface_suits_generic_xdp(&target->interface))
		finding(FINE, "driver", "%s is a virtual link, on which generic XDP is fastest.",
			driver);
	else if (driver_advise(&target->interface, advice))
		finding(NOTE, "driver",
			"%s Until then xroce runs in generic mode, which is slower and turns GRO off "
			"for all traffic.",
			printable(advice));
	else if (driver_xdp_features(target->interface.ifindex, &features))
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

static void check_offloads(const struct doctor_target *target)
{
	const char *stripper =
		ethtool_always_strips_tags(target->interface.ifindex) ? target->shown : NULL;
	struct members members;

	interface_list_members(&target->interface, &members);
	for (unsigned int i = 0; i < members.count; i++)
		if (ethtool_always_strips_tags(members.of[i].ifindex))
			stripper = printable(members.of[i].name);
	if (stripper)
		finding(NOTE, "offloads",
			"%s strips VLAN tags and cannot be told not to, so XDP sees none. Use "
			"untagged addresses only.",
			stripper);
	else
		finding(FINE, "offloads", "xroce up turns VLAN offload and LRO off, until down.");
}

static void check_program(const struct doctor_target *target)
{
	struct attachment found;
	uint32_t id = 0;

	/* Anyone may learn that there is a program, but only root what it is. */
	bpf_xdp_query_id(target->interface.ifindex, 0, &id);
	xdp_inspect(target->interface.ifindex, &found);
	if (found.foreign_id)
		finding(FAIL, "XDP",
			"A foreign program (id %u, \"%s\") is attached, and xroce never replaces one. "
			"Load it with xdp-loader instead, or remove it with "
			"`sudo ip link set dev %s %s off`.",
			found.foreign_id, printable(found.foreign_name), target->shown,
			found.generic ? "xdpgeneric" : "xdp");
	else if (!id)
		finding(FINE, "XDP", "No program is attached.");
	else if (found.id || target->device)
		finding(FINE, "XDP", "xroce's program is attached.");
	else if (found.dispatcher)
		finding(FINE, "XDP", "libxdp's dispatcher is attached, and xroce can join it.");
	else
		finding(FAIL, "XDP",
			"A program is attached, which may keep xroce out. Root can tell: "
			"`sudo xroce doctor %s`.",
			target->shown);
}

void check_interface_for_xdp(const struct doctor_target *target)
{
	check_driver(target);
	check_offloads(target);
	check_program(target);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/doctor/interface.h"

#include "cli/adapters.h"
#include "cli/doctor/finding.h"
#include "cli/doctor/sockets.h"
#include "cli/xdp/doctor_driver.h"
#include "config.h"

static void check_mtu(const struct doctor_target *target)
{
	unsigned int mtu = active_mtu(target->interface.mtu);

	if (target->interface.mtu < mtu + XROCE_MTU_OVERHEAD)
		finding(FAIL, "MTU",
			"%u is too small for any RoCE packet. Raise it with "
			"`sudo ip link set dev %s mtu 1500`.",
			target->interface.mtu, target->shown);
	else if (mtu < XROCE_MAX_MTU)
		finding(NOTE, "MTU",
			"%u gives RDMA MTU %u, and programs that ask for more are refused. For 4096, "
			"which is faster, set this on every host and switch: "
			"`sudo ip link set dev %s mtu 4296`.",
			target->interface.mtu, mtu, target->shown);
	else
		finding(FINE, "MTU", "%u gives RDMA MTU %u.", target->interface.mtu, mtu);
}

static void check_kernel_devices(const struct doctor_target *target)
{
	struct port_conflicts conflicts = adapters_find_conflicts(&target->interface);

	if (conflicts.advice)
		finding(conflicts.take_the_port ? FAIL : NOTE, "other RDMA", "%s",
			conflicts.advice);
	else
		finding(FINE, "other RDMA", "Neither Soft-RoCE nor a RoCE adapter uses it.");
}

bool check_interface(const struct doctor_target *target)
{
	if (interface_is_internal(target->interface.name)) {
		finding(FAIL, "interface",
			"%s is a part of an xroce device. Choose the interface that leads to the peer.",
			target->shown);
		return false;
	}
	if (target->interface.running)
		finding(FINE, "interface", "%s is %sEthernet, and up.", target->shown,
			target->interface.ethernet ? "" : "not ");
	else
		finding(FAIL, "interface",
			"%1$s is down or has no carrier. Run `sudo ip link set dev %1$s up`, and "
			"check the cable and its other end.",
			target->shown);
	check_mtu(target);
	if (WITH_XDP && !target->on_sockets)
		check_interface_for_xdp(target);
	else
		check_sockets(target);
	check_kernel_devices(target);
	return true;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/doctor/interface.h"

#include "cli/adapters.h"
#include "cli/doctor/finding.h"
#include "cli/doctor/sockets.h"
#include "cli/xdp/doctor_driver.h"
#include "config.h"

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

static void check_kernel_devices(const struct patient *patient)
{
	struct rivals rivals = adapters_find_rivals(&patient->interface);

	if (rivals.advice)
		finding(rivals.take_the_port ? FAIL : NOTE, "other RDMA", "%s", rivals.advice);
	else
		finding(FINE, "other RDMA", "Neither Soft-RoCE nor a RoCE adapter uses it.");
}

bool check_interface(const struct patient *patient)
{
	if (interface_is_internal(patient->interface.name)) {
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
	if (WITH_XDP && !patient->on_sockets)
		check_interface_for_xdp(patient);
	else
		check_sockets(patient);
	check_kernel_devices(patient);
	return true;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The checks of xroce doctor. */
#pragma once

#include <net/if.h>

#include "cli/device.h"
#include "host/interface.h"

enum severity {
	FINE,
	NOTE, /* xroce runs, but could run better, or the check could not be made */
	FAIL,
};

struct patient {
	struct interface interface;
	const char *shown; /* its name, made printable */
	const struct device *device; /* NULL when it has none */
	bool on_sockets; /* its device is, or would be */
	bool has_peer;
};

/* Prints a finding, folded to the line. What is not FINE goes on to say what to do. */
__attribute__((format(printf, 3, 4))) void finding(enum severity severity, const char *topic,
						   const char *format, ...);

/* False if XDP cannot run on this host. */
bool check_kernel_for_xdp(const struct patient *patient);
void check_interface_for_xdp(const struct patient *patient);
/* False if the interface is of no use at all. */
bool check_interface(const struct patient *patient);
void check_sockets(const struct patient *patient);
void check_peer(const struct patient *patient, const char *name);
/* True if RoCE packets came back. The interface must have a device. */
bool check_roce(const struct patient *patient, uint32_t sgid_index, const uint8_t *dgid);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's hold on the BPF maps, and the programs that it gives to ports. */
#pragma once

#include "base/util.h"
#include "daemon/options.h"
#include "host/interface.h"
#include "xroce/maps.h"

struct programs {
	/* Maps of the interface's program. */
	int config_map, steering_map, addresses, groups, counts, ports, direct, capture, missed;
	int scratch;
	struct xroce_config *config;
	union xroce_steering *steering;
	/* This daemon's own. Ports that it adopted keep their old programs and socket map. */
	int sockets;
	int port_program, label, guard, drop_host, egress, ingress, hub_in, hub_out, relay, flow;
};

extern struct programs programs;

/* The interface's program, which the daemon carries, not yet loaded. NULL with errno set. */
struct bpf_object *programs_open_object(void);

/* Natively if the driver agrees. Prints what is wrong. */
int programs_attach(const struct interface *interface, enum xdp_choice choice);

/* The tc program that does generic XDP's work on the frames that it skips. */
int programs_attach_ingress(uint32_t ifindex);
void programs_detach_ingress(uint32_t ifindex);

/* Both print what is wrong. The first finds the maps through the interface's program. */
int programs_open(uint32_t program_id);
int programs_load_port_programs(void);

/* Keeps users' UDP sockets off RoCE's port for as long as the daemon lives. Prints what is wrong.
 */
int programs_attach_egress(uint32_t ifindex);
/* And so, whether a live daemon serves the interface. */
bool programs_egress_is_attached(uint32_t ifindex);

/* Makes the interface's program pass everything, as it does when it is new. */
void programs_reset(void);

/* Makes the programs accept exactly these GIDs. */
void programs_set_addresses(const struct xroce_device_info *info);

int programs_read_counts(struct xroce_verdict_counts *sum);

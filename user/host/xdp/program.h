/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The interface's XDP program: finding, attaching and detaching it. */
#pragma once

#include "base/util.h"

enum {
	XDP_REASON_SIZE = 256
};

struct bpf_object;

struct attachment {
	uint32_t id; /* of xroce's program; 0 when the interface does not have it */
	bool generic;
	bool dispatcher; /* it shares the interface through libxdp's dispatcher */
	uint32_t foreign_id; /* of a program that keeps ours out */
	char foreign_name[64];
};

void xdp_inspect(uint32_t ifindex, struct attachment *attachment);

/* Loads the object, which is then good for no second try. On failure, reason has the driver's. */
int xdp_attach(uint32_t ifindex, struct bpf_object *object, bool generic,
	       char reason[XDP_REASON_SIZE]);
int xdp_detach(uint32_t ifindex, uint32_t program_id);

/* Keeps libbpf and libxdp quiet, unless XROCE_LOG is set. */
void xdp_quiet_libraries(void);
/* libxdp's pins would keep the program and its maps after the interface has gone. */
void xdp_unpin(uint32_t ifindex, uint32_t program_id);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a daemon leaves for its successor. It is a mapped file under XROCE_RUN_DIR, so it is current
 * whenever the daemon dies, and its lock tells a live daemon from a dead one.
 */
#pragma once

#include "daemon/core/connection.h"
#include "xroce/maps.h"
#include "xroce/stats.h"

/* X(name, help): what the kernel drops after the XDP program or the guard has steered it. */
#define PORT_DROP_COUNTERS(X)                                                                \
	X(port_drop_queue_full, "Frames dropped on their way into a port")                   \
	X(socket_drop_no_buffer, "Frames dropped because a process had no free frame")       \
	X(socket_drop_ring_full, "Frames dropped because a process's receive ring was full") \
	X(socket_drop_bad_descriptor, "Frames not sent because their descriptor was invalid")

struct port_drops {
	PORT_DROP_COUNTERS(XROCE_COUNTER_FIELD)
};

struct totals {
	struct xroce_link_counters link;
	struct xroce_qp_counters qp;
	struct port_drops drops;
};

/* How often a daemon looks whether its files are still there. */
#define UPKEEP_INTERVAL SECOND

struct saved_port {
	uint32_t ifindex; /* of the outer end; 0 in a free slot */
	struct peer peer;
	uint64_t socket_cookie;
	uint32_t direct_queues;
	bool trains;
};

struct saved_state {
	char version[XROCE_VERSION_SIZE];
	char name[XROCE_NAME_SIZE];
	char ifname[XROCE_NAME_SIZE];
	uint32_t ifindex;
	uint64_t features_to_restore;
	bool generic, dispatcher;
	bool detach_program; /* false for one that was attached by hand */
	uint32_t program_id;
	uint32_t hub_ifindex;
	uint32_t link_changes;
	struct xroce_gid gids[XROCE_MAX_GIDS];
	struct totals finished; /* of the clients that have gone, and of the daemon's own link */
	struct saved_port ports[XROCE_MAX_PORTS];
};

extern struct saved_state *saved;
/* How the names of the device's veth pairs start: xroceN, whatever its own name. */
extern char veth_prefix[XROCE_NAME_SIZE];

/* These two print what is wrong. */
/* Takes over the interface's dead daemon's state, or else starts a new one. */
int state_claim(uint32_t ifindex, const char *ifname, bool *adopted);
/* Takes over the dead daemon's state that has this device or interface name. */
int state_claim_abandoned(const char *name);

/* False once someone has deleted the file. */
bool state_is_in_place(void);
/* Writes it again, without waiting for anything. EEXIST: another daemon has taken its place. */
int state_put_back(void);

void state_remove(void);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a daemon would leave for its successor. On XDP it is a file; see xdp/state_file.h. */
#pragma once

#include "daemon/core/connection.h"
#include "host/interface.h"
#include "xroce/maps.h"
#include "xroce/stats.h"

/* X(name, help): what the kernel drops after it has been steered. */
#define PORT_DROP_COUNTERS(X)                                                                \
	X(port_drop_queue_full, "Frames dropped on their way into a port")                   \
	X(socket_drop_no_buffer, "Frames dropped because a process had no free buffer")      \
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

/* How often a daemon looks whether its files are still there, and whether it is still needed. */
#define UPKEEP_INTERVAL SECOND

struct saved_port {
	/* It stands for the port in the steering table and in groups, and is 0 in a free slot. */
	union {
		uint32_t id;
		uint32_t ifindex; /* on XDP: the outer end's */
	};
	struct peer peer;
	uint64_t socket_cookie;
	uint32_t direct_queues;
	uint32_t number, wakeup_qpn; /* as in its process's directory */
	bool uses_gso;
	bool extra; /* see XROCE_PORT_EXTRA */
};

struct saved_state {
	char version[XROCE_VERSION_SIZE];
	char name[XROCE_NAME_SIZE];
	char ifname[XROCE_NAME_SIZE];
	uint32_t ifindex;
	uint64_t features_to_restore;
	struct saved_member {
		uint32_t ifindex; /* 0 in a free slot */
		uint64_t features_to_restore;
	} members[MOST_MEMBERS];
	struct saved_queue_filter {
		uint32_t ifindex; /* 0 in a free slot */
		bool made_qdisc;
	} queue_filters[1 + MOST_MEMBERS];
	bool generic, dispatcher;
	bool detach_program; /* false for one that was attached by hand */
	uint32_t program_id;
	uint32_t hub_ifindex;
	uint32_t port_rings; /* the receive queues of each port's inner end */
	uint32_t carrier_changes;
	struct xroce_gid gids[XROCE_MAX_GIDS], former_gids[XROCE_MAX_FORMER_GIDS];
	/* Only a socket device's successor takes these up. */
	uint32_t fault_count, last_fault_id;
	struct xroce_fault_rule faults[XROCE_MAX_FAULT_RULES];
	struct xroce_pass pass;
	struct saved_device {
		/* Of the clients that have gone, and in the first, of the daemon's own link. */
		struct totals finished;
		uint32_t forced_changes; /* of the carrier, by fault rules; odd while it is down */
		uint8_t moved_gid, gid_moves; /* as in its description */
	} devices[XROCE_MAX_HOSTS * XROCE_MAX_RAILS];
	struct saved_port ports[XROCE_MAX_PORTS];
	uint32_t ports_made;
	/* A bit for each ring pair, by the slots of the port that asked for it and of the other. */
	uint8_t ring_pairs[XROCE_MAX_PORTS][XROCE_MAX_PORTS / NBBY];
	/* By the index of a QP number: the count of freed ones when it was last freed, or 0. */
	uint32_t qpns_freed, qpn_freed_at[XROCE_STEERING_SIZE];
	/* A bit for each index of a QP number that some directory may list. */
	uint8_t listed_qpns[XROCE_STEERING_SIZE / NBBY];
};

extern struct saved_state *saved;

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The Ethernet, IP and UDP headers that all packets to one peer share. */
#pragma once

#include "base/util.h"
#include "xroce/device.h"

enum network {
	NETWORK_IPV4,
	NETWORK_IPV6,
	NETWORK_ROCE_V1
};

enum {
	FLOW_LABEL_MASK = 0xfffff,
	IPV4_HEADER_SIZE = 20,
	UDP_HEADER_SIZE = 8,
	PATH_MAX_HEADER = 18 + 40 + 8
};

enum {
	ECN_ECT0 = 2,
	ECN_CONGESTED = 3,
	ECN_MASK = 3
};

/* What an address vector adds to a route. */
struct path_options {
	uint8_t sl;
	uint8_t traffic_class; /* its ECN bits are replaced by ECT(0) */
	uint8_t hop_limit; /* 0 means 64 */
	uint32_t flow_label;
	uint16_t source_port; /* 0 derives it from the flow label */
};

/* A link makes it and reads it. To the transport it is a value to keep and to hand back. */
struct path {
	uint8_t header[PATH_MAX_HEADER]; /* with lengths, ID and checksums zero */
	uint8_t header_size;
	uint8_t network_offset;
	uint8_t network; /* enum network */
	uint8_t local, routed; /* as in the route */
	uint8_t lost_its_gid; /* to a fault rule, so that its packets go nowhere */
	uint32_t ifindex; /* as in the route */
};

void path_init(struct path *path, const struct xroce_route *route,
	       const struct path_options *options);

void path_read_gids(const struct path *path, uint8_t *sgid, uint8_t *dgid);

/* Whether its sizes fit its kind of network, for one that comes from another process. */
bool path_is_sound(const struct path *path);

/* The UDP source port, and so the ECMP path, that Linux gives a flow label or a pair of QPs. */
uint16_t path_source_port(uint32_t flow_label, uint32_t local_qpn, uint32_t remote_qpn);

/* Writes path->header_size bytes for a body (BTH to ICRC) of this size, with no UDP checksum. */
void path_write_header(const struct path *path, uint8_t *frame, uint32_t body_size, uint16_t ip_id);

/* The same without the IPv4 checksum, which is all that the ICRC needs. */
void path_write_invariants(const struct path *path, uint8_t *frame, uint32_t body_size,
			   uint16_t ip_id);

/* Gives a finished frame the UDP checksum's pseudo-header sum, from which offload goes on. */
void path_seed_udp_checksum(const struct path *path, uint8_t *frame, uint32_t body_size);
/* Gives a finished frame its whole UDP checksum. */
void path_write_udp_checksum(const struct path *path, uint8_t *frame, uint32_t body_size);

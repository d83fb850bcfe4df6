/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two connection managers joined in memory, by a link that misbehaves as far as it is told to. */
#pragma once

#include "cm/cm.h"

enum {
	CM_PAIR_ENDS = 64,
	CM_PAIR_FLIGHTS = 1024,
	CM_PAIR_PORT_SPACE = 0x106,
	CM_PAIR_PORT = 7174,
	CM_ATTRIBUTES = CM_SIDR_REP + 1,
};

/* A connection's owner, who writes down what it is told. */
struct cm_end {
	struct cm_host *host;
	struct cm_connection *connection; /* NULL once released */
	/* reQuested, Accepted, Established, Rejected, Timed out, Disconnected, time-Wait over */
	char events[16];
	uint32_t status;
	struct xroce_cm_offer offer; /* the peer's */
	struct xroce_cm_offer rejection;
};

struct cm_host {
	struct cm cm;
	struct cm_pair *pair;
	struct cm_peer peer;
	int admission; /* what requests get */
	unsigned int end_count;
	struct cm_end ends[CM_PAIR_ENDS];
};

struct cm_flight {
	struct cm_host *to;
	uint64_t arrival;
	uint8_t mad[CM_MAD_SIZE];
};

struct cm_pair {
	struct cm_host a, b;
	uint64_t now;
	uint64_t random_state;

	/* In percent. */
	unsigned int drop, duplicate, corrupt;
	uint64_t max_delay;
	unsigned int drop_next[CM_ATTRIBUTES];

	unsigned int sent[CM_ATTRIBUTES];
	uint8_t last_sent[CM_ATTRIBUTES][CM_MAD_SIZE];
	unsigned int flight_count;
	struct cm_flight flights[CM_PAIR_FLIGHTS];
};

/* a is 192.0.2.2 and b is 192.0.2.1, as the client and the server of the captures. */
struct cm_pair *cm_pair_create(uint32_t seed);
void cm_pair_destroy(struct cm_pair *pair);
uint32_t cm_pair_random(struct cm_pair *pair, uint32_t limit);

/* Delivers messages and runs timers for this long, or with NEVER, until there are none. */
void cm_pair_run(struct cm_pair *pair, uint64_t duration);
void cm_host_receive(struct cm_host *host, const uint8_t *mad, size_t size);

/* A request to the other host, which the caller may change. */
struct cm_request cm_host_request(const struct cm_host *host, enum xroce_cm_service service,
				  uint32_t qpn);
/* NULL if the manager refuses, or the host has no room for another end. */
struct cm_end *cm_host_connect(struct cm_host *host, const struct cm_request *request);
void cm_end_release(struct cm_end *end);
void cm_pair_release_all(struct cm_pair *pair);
/* Whether neither manager holds anything. */
bool cm_pair_is_empty(const struct cm_pair *pair);

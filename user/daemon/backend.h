/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What differs between a device on XDP and one on UDP sockets. The rest of the daemon is common. */
#pragma once

#include "daemon/port.h"
#include "host/interface.h"
#include "link/link.h"

struct json_object;

/* A port's life, in this order. The two that run as jobs may block. */
struct port_ops {
	uint32_t slots;
	/* Unless it refuses, release() will follow. */
	int (*admit)(struct port *port, bool direct, struct xroce_reply *refusal);
	/* These two fill in its id and its descriptors, or name its failed_step. */
	int (*build)(struct port *port); /* a job */
	int (*connect)(struct port *port);
	void (*handed_over)(struct port *port); /* its process has the descriptors. May be NULL. */
	void (*disconnect)(struct port *port); /* whether or not it was connected */
	void (*destroy)(struct port *port); /* a job */
	void (*release)(struct port *port); /* frees it, now or later */

	struct xroce_port_layout (*layout)(const struct port *port);
	void (*add_drops)(const struct port *port, struct port_drops *drops);
	/* A QP number that could be steered to it, picked by the random bits. */
	uint32_t (*pick_qpn)(const struct port *port, uint32_t random);
};

struct backend {
	enum xroce_link link;
	const struct link_kind *link_kind;
	const struct port_ops *ports;
	/* Or else only its owner, though root may look at it and stop it. */
	bool serves_everyone;

	/* The device's life, in this order. They print what is wrong. */
	/* Takes the name, and sets saved. adopted: that is a dead daemon's. */
	int (*claim)(bool *adopted);
	/* Readies the host, and sets steering_table. The loop is open. */
	int (*prepare)(void);
	/* Calls server_listen(). The device is described, and has its own link. */
	int (*open)(void);
	void (*keep_up)(void); /* each UPKEEP_INTERVAL */
	void (*close)(void); /* no new client is to find it */
	void (*restore)(void); /* undoes the first two */

	/* Brings the device's description up to date. ENODEV: its interface has gone. */
	int (*refresh)(void);
	/* Any interface but the device's own. An ifindex of 0 means that some may have gone. */
	void (*interface_gone)(uint32_t ifindex);
	/* Finishes a route that may lead beyond the device. Returns as resolve_route(). */
	int (*find_route)(const struct xroce_gid *source, struct xroce_route *route);
	/* A group's members, once the port has joined or left. */
	int (*set_group)(const uint8_t *gid, const struct xroce_group *members,
			 const struct port *port);
	/* The descriptors are those of enum xroce_capture_fd, and stay the daemon's. */
	int (*start_capture)(struct fd_list *fds);
	void (*stop_capture)(void);
	/* Adds to the device's report, as a job. */
	void (*report)(struct json_object *report);
};

extern const struct backend xdp_backend, socket_backend;
/* Set once, by daemon_start(). */
extern const struct backend *backend;

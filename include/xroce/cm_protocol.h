/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a process and a daemon say after XROCE_OP_OPEN_CM. The process sends commands. The daemon
 * sends events, among them one XROCE_CM_REPLY for each command that is a call. A process makes one
 * call at a time.
 */
#pragma once

#include <linux/types.h>

enum {
	/* The room for a program's private data in each message. */
	XROCE_CM_CONNECT_DATA = 56,
	XROCE_CM_ACCEPT_DATA = 196,
	XROCE_CM_REJECT_DATA = 148,
	XROCE_CM_DATAGRAM_CONNECT_DATA = 180,
	XROCE_CM_DATAGRAM_ACCEPT_DATA = 136,
	XROCE_CM_MAX_DATA = 224,

	XROCE_CM_MAX_BACKLOG = 1024,
};

/* The kind of QP at the connecting end. */
enum xroce_cm_service {
	XROCE_CM_RC,
	XROCE_CM_UC,
	XROCE_CM_XRC,
	XROCE_CM_UD,
};

struct xroce_cm_address {
	__u8 gid[16]; /* the wildcards are :: and ::ffff:0.0.0.0 */
	__u32 scope; /* the interface of a link-local address, or 0 */
	__u16 service_port;
	__u16 zero;
};

struct xroce_cm_path {
	__u8 local_gid[16];
	__u8 remote_gid[16];
	__u32 flow_label;
	__u8 gid_index; /* of local_gid */
	__u8 sl;
	__u8 traffic_class;
	__u8 hop_limit;
	__u8 mtu; /* enum ibv_mtu */
	__u8 ack_timeout;
	__u16 zero;
};

/* What one end tells the other about itself. */
struct xroce_cm_offer {
	__u32 qpn;
	__u32 psn; /* the first that this end expects to receive */
	__u32 qkey;
	__u32 ece_vendor;
	__u32 ece_options;
	__u8 responder_resources;
	__u8 initiator_depth;
	__u8 flow_control;
	__u8 retry_count;
	__u8 rnr_retry_count;
	__u8 srq;
	__u8 data_length;
	__u8 zero;
	__u8 data[XROCE_CM_MAX_DATA];
};

/* All that a new daemon needs, beside the path, to take over a connection. */
struct xroce_cm_identity {
	__u64 transaction;
	__u64 service_id;
	__u32 local_id;
	__u32 remote_id;
	__u32 local_qpn;
	__u32 remote_qpn;
};

enum xroce_cm_op {
	/* Calls. */
	/*
	 * Takes .source, .port_space and .flags. Gives a new .handle, .source with its port, and
	 * the local half of .path. EADDRNOTAVAIL: the address is not this device's. EACCES: the
	 * port is below 1024, and the next such call succeeds if a UDP socket is then bound to this
	 * reply's .destination, at a port that is no higher.
	 */
	XROCE_CM_BIND,
	/* Takes .backlog, .service and .flags. */
	XROCE_CM_LISTEN,
	/*
	 * Needs no handle. Takes .source, which may be a wildcard, .destination and the traffic
	 * class of .path. Gives .source and .path, also with EAGAIN, which lasts while the
	 * neighbour is being asked for. ENODEV: the way there is not through this device.
	 */
	XROCE_CM_RESOLVE,
	/*
	 * Takes .destination, .path, .service, .offer, and a random .identity.local_id. To the
	 * peer, the same command at a later daemon is a repetition.
	 */
	XROCE_CM_CONNECT,
	/* Takes .offer. */
	XROCE_CM_ACCEPT,
	/* Takes .identity, .path, .service, .stage, and a bound .handle or 0. Gives .handle. */
	XROCE_CM_RESTORE,
	/* XROCE_CM_DESTROY as a call, so that the port is free when it returns. */
	XROCE_CM_UNBIND,

	/* The rest have no reply, and do nothing if the peer has moved the connection on. */
	XROCE_CM_FIRST_WITHOUT_REPLY,
	/* The program has seen the request, which so leaves the backlog. */
	XROCE_CM_TAKE = XROCE_CM_FIRST_WITHOUT_REPLY,
	/* Takes .reason and the data of .offer. */
	XROCE_CM_REJECT,
	/* The connecting end is ready, or the accepting end has received data. */
	XROCE_CM_ESTABLISH,
	XROCE_CM_DISCONNECT,
	XROCE_CM_DESTROY,
};

/* How far a connection had come under the daemon before. */
enum xroce_cm_stage {
	XROCE_CM_STAGE_ESTABLISHED,
	XROCE_CM_STAGE_REQUESTED,
	XROCE_CM_STAGE_ACCEPTED, /* by the peer */
};

enum xroce_cm_bind_flags {
	XROCE_CM_REUSE_ADDRESS = 1,
	XROCE_CM_ONE_FAMILY = 2,
};

struct xroce_cm_command {
	__u32 op;
	__u32 handle;
	__u16 port_space;
	__u16 backlog;
	__u8 reason;
	__u8 stage;
	__u8 service;
	__u8 flags;
	struct xroce_cm_address source;
	struct xroce_cm_address destination;
	struct xroce_cm_identity identity;
	struct xroce_cm_path path;
	struct xroce_cm_offer offer;
};

enum xroce_cm_event_type {
	/* .status is an errno value. */
	XROCE_CM_REPLY,
	/* .handle is new, and came to .listener. Every field is set. */
	XROCE_CM_REQUESTED,
	/* Has .offer, .identity, and the agreed .path.mtu. */
	XROCE_CM_ACCEPTED,
	/* Has .identity. */
	XROCE_CM_ESTABLISHED,
	/* .status is the peer's reason. Has the data of .offer. */
	XROCE_CM_REJECTED,
	XROCE_CM_TIMED_OUT,
	/* .status is ETIMEDOUT if the peer never answered. */
	XROCE_CM_DISCONNECTED,
	XROCE_CM_TIMEWAIT_OVER,
	/* The device is going away: for good, or with a .status, by a fault rule. */
	XROCE_CM_REMOVED,
	/*
	 * For a listener's log, and lost if it reads too slowly. A request from .destination was
	 * rejected for the reason .status. .path.mtu is the most that this end allows.
	 */
	XROCE_CM_REFUSED,
};

struct xroce_cm_event {
	__u32 type;
	__u32 handle;
	__u32 listener;
	__u32 status;
	struct xroce_cm_address source; /* this end */
	struct xroce_cm_address destination;
	struct xroce_cm_identity identity;
	struct xroce_cm_path path;
	struct xroce_cm_offer offer;
};

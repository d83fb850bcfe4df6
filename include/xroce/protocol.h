/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The daemon's protocol: one request, then one reply, on a Unix SOCK_SEQPACKET socket at
 * XROCE_RUN_DIR/<network namespace cookie>/<device>.sock, or for a socket device at the abstract
 * address XROCE_ABSTRACT_DIR/<network namespace cookie>/<user>/<device>. A private network's
 * are at XROCE_ABSTRACT_DIR/private/<user>/<id>/<host>/<device>.
 */
#pragma once

#include "xroce/directory.h"
#include "xroce/device.h"
#include "xroce/path_test.h"
#include "xroce/stats.h"

#define XROCE_VERSION "0.2.0"
#define XROCE_RUN_DIR "/run/xroce"
#define XROCE_ABSTRACT_DIR "@xroce"

enum {
	XROCE_VERSION_SIZE = 16,
	XROCE_REASON_SIZE = 240,
	XROCE_MAX_LISTED_QPNS = 62,
	XROCE_MAX_FDS = 4 + 2 * XROCE_MAX_DIRECT_QUEUES,
};

enum xroce_op {
	/* Gives .device. */
	XROCE_OP_QUERY,
	/*
	 * Makes the connection a client's session. Gives .device and the descriptors of enum
	 * xroce_session_fd. The memfds are sealed against resizing.
	 */
	XROCE_OP_OPEN_SESSION,
	/*
	 * Gives the session its port: .port, and the descriptors of struct xroce_port_layout.
	 * EAGAIN stands for EDQUOT while one of the user's ports is being made or deleted.
	 */
	XROCE_OP_OPEN_PORT,
	/*
	 * Opens a session with a new daemon for a client that outlived the last. The request
	 * carries the stats memfd and then, if there is a port, its AF_XDP socket as proof. QP
	 * numbers that the stats no longer list are freed, and the client joins its groups again.
	 * The reply is that of XROCE_OP_OPEN_SESSION, with the same stats memfd.
	 */
	XROCE_OP_RESUME_SESSION,
	/* Gives .qpn, steered to the session's port. */
	XROCE_OP_ALLOC_QPN,
	/* Takes .qpn, which any port of the process may hold. */
	XROCE_OP_FREE_QPN,
	/*
	 * Takes .address and gives .route, without waiting: EAGAIN while the neighbour is being
	 * asked for, then EHOSTUNREACH if it never answered. Also ENETUNREACH and EINVAL. Needs no
	 * session.
	 */
	XROCE_OP_RESOLVE,
	/* Take .address.gid, a multicast group. Joining twice is joining once. */
	XROCE_OP_JOIN,
	XROCE_OP_LEAVE,
	/* After the reply, the connection speaks the messages of xroce/cm_protocol.h. */
	XROCE_OP_OPEN_CM,
	/* Gives a memfd with the device's state and counters as JSON. */
	XROCE_OP_REPORT,

	/* These four are for root and the device's owner. */
	/* Takes .fault and gives .fault_id. This and the next reply once the clients have heard. */
	XROCE_OP_ADD_FAULT,
	/* Takes .fault_id, where 0 means all. */
	XROCE_OP_CLEAR_FAULT,
	/* Gives what xroce/capture.h describes. The capture lasts as long as the connection. */
	XROCE_OP_CAPTURE,
	/* Replies once the interface is as it was found; the daemon then exits. */
	XROCE_OP_STOP,

	/* Gives .counters, far more cheaply than a report. */
	XROCE_OP_COUNTERS,
	/*
	 * Takes .standby and gives .enlistment, on an automatic device. The connection then
	 * carries the descriptors that it lacks; see daemon/socket/handover.h.
	 */
	XROCE_OP_STAND_BY,
	/* Gives .pass to the owner of a socket device. */
	XROCE_OP_GET_PASS,
	/*
	 * Takes .address and gives .path_test, within seconds. EAGAIN while the neighbour is being
	 * asked for or another test runs. Needs no session.
	 */
	XROCE_OP_TEST_PATH,

	/*
	 * Takes .wanted and gives .ring_pair.peer. The holder of its QP goes into the directory,
	 * and the two processes are offered a ring pair unless they have one.
	 */
	XROCE_OP_LOOK_UP,
	/* Takes .peer, from the directory. Gives .ring_pair and its sealed memfd, once. */
	XROCE_OP_TAKE_RING_PAIR,
	/* Takes .move, and steers all of the process's QP numbers in it to that port, or none. */
	XROCE_OP_MOVE_QPNS,
	/*
	 * Takes .qpns and gives .backlogs, with a bit for each that the user holds, if its process
	 * or the asking one has packets that it has not got to.
	 */
	XROCE_OP_FIND_BACKLOGS,
	/*
	 * Carries a session's stats memfd and its process's userfaultfd, on a connection of its
	 * own, which the daemon closes. It then does as xroce/unmaps.h says, until that session
	 * ends.
	 */
	XROCE_OP_READ_UNMAPS,
	/* Takes .call, for a process with no session. Gives .call_error if a rule fails it. */
	XROCE_OP_TRY_CALL,
};

enum xroce_session_fd {
	XROCE_FD_CHANGED, /* a socket to drain, readable when XROCE_OP_QUERY has a new answer */
	XROCE_FD_STATS, /* struct xroce_client_stats */
	XROCE_FD_FAULT_COUNTS, /* struct xroce_fault_counts */
	XROCE_FD_DIRECTORY, /* struct xroce_directory, to be mapped for reading */
	XROCE_SESSION_FDS,
};

enum xroce_port_flags {
	XROCE_PORT_DIRECT = 1,
	/* For a further lane. The process can do without it, so it is refused sooner. */
	XROCE_PORT_EXTRA = 2,
};

/*
 * What a port comes with. Its descriptors are an AF_XDP socket and a UMEM for each queue, the
 * port's own first and then the interface's, and last the socket for GSO buffers.
 */
struct xroce_port_layout {
	__u32 uses_gso;
	__u32 direct_queues;
	__u32 zero_copy;
	__u32 keeps_gso_whole; /* the interface probably hands a GSO buffer on as one frame */
	/* The socket link has these instead, and the descriptors of enum xroce_udp_fd. */
	__u32 udp_port;
	__u32 scramble; /* see link/socket/steering.h */
	__u64 secret; /* see link/socket/encap.h */
};

enum xroce_udp_fd {
	XROCE_UDP_FD_RECEIVE,
	XROCE_UDP_FD_SEND,
	XROCE_UDP_FD_CAPTURE, /* struct capture_ring */
	XROCE_UDP_FDS,
};

static inline unsigned int xroce_socket_fd(unsigned int queue)
{
	return 2 * queue;
}

static inline unsigned int xroce_umem_fd(unsigned int queue)
{
	return xroce_socket_fd(queue) + 1;
}

static inline unsigned int xroce_gso_fd(const struct xroce_port_layout *layout)
{
	return xroce_socket_fd(1 + layout->direct_queues);
}

static inline unsigned int xroce_port_fds(const struct xroce_port_layout *layout)
{
	return xroce_gso_fd(layout) + !!layout->uses_gso;
}

struct xroce_lookup {
	__u32 dest_qp;
	__u32 source_qp; /* of datagrams, or 0. It goes into the peer's directory. */
};

struct xroce_qpns {
	__u32 count;
	__u32 qpns[XROCE_MAX_LISTED_QPNS];
};

struct xroce_move {
	__u32 port; /* as its directory calls it */
	struct xroce_qpns list;
};

/* See protocol/pass.h. */
struct xroce_pass {
	__u64 words[2];
};

struct xroce_standby {
	__u64 rank;
	__u32 stored_count;
	__u32 zero;
};

struct xroce_enlistment {
	__u32 will_take_over;
	__u32 term;
};

struct xroce_request {
	char version[XROCE_VERSION_SIZE]; /* first in every version, so that a mismatch is told */
	__u32 op;
	__u32 zero;
	struct xroce_pass pass;
	union {
		/* With a session: tells it from others, even outside the daemon's PID namespace. */
		__u64 process;
		struct xroce_standby standby;
		__u32 port_flags;
		__u32 peer;
		struct xroce_lookup wanted;
		struct xroce_move move;
		struct xroce_qpns qpns;
		__u32 qpn;
		__u32 fault_id;
		__u32 call;
		struct {
			__u8 gid[16];
			__u32 sgid_index;
		} address;
		struct xroce_fault_rule fault;
	};
};

struct xroce_reply {
	/* These three are first in every version. */
	char version[XROCE_VERSION_SIZE];
	__s32 error; /* an errno value, or 0 */
	char reason[XROCE_REASON_SIZE]; /* with an error: the cause and the way out */
	__u32 fds_are_optional; /* a client that cannot take them carries on */
	union {
		struct xroce_ring_pair ring_pair;
		struct xroce_pass pass;
		struct xroce_enlistment enlistment;
		struct xroce_device_info device;
		struct xroce_route route;
		struct xroce_counters counters;
		struct xroce_path_test path_test;
		__u32 qpn;
		__u32 fault_id;
		__u32 call_error;
		__u64 backlogs;
		struct xroce_port_layout port;
	};
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a client publishes about itself. The daemon reads it and trusts none of it. */
#pragma once

#include <linux/types.h>

#include "xroce/limits.h"
#include "xroce/unmaps.h"

/* X(name, help). Names are those of Linux's rxe and mlx5 drivers, where they have one. */
#define XROCE_QP_COUNTERS(X)                                                                   \
	X(sent_pkts, "Packets sent")                                                           \
	X(rcvd_pkts, "Packets received with a right ICRC")                                     \
	X(sent_bytes, "Payload bytes sent")                                                    \
	X(rcvd_bytes, "Payload bytes received")                                                \
	X(sent_msgs, "Send work requests completed")                                           \
	X(rcvd_msgs, "Requests executed")                                                      \
	X(rx_write_requests, "WRITE requests executed")                                        \
	X(rx_read_requests, "READ requests executed")                                          \
	X(rx_atomic_requests, "Atomic requests executed")                                      \
	X(retransmitted_pkts, "Request packets sent again")                                    \
	X(loss_probes, "Packets sent again early, without using up a retry")                   \
	X(local_ack_timeout_err, "Times that the QP's ACK timeout ran out")                    \
	X(duplicate_request, "Requests received twice")                                        \
	X(duplicate_response, "Responses dropped as stale or received twice")                  \
	X(out_of_seq_request, "Requests received ahead of their turn")                         \
	X(implied_nak_seq_err, "Gaps found in READ and atomic responses")                      \
	X(rcvd_seq_err, "Sequence error NAKs received")                                        \
	X(rcvd_rnr_err, "RNR NAKs received")                                                   \
	X(send_rnr_err, "RNR NAKs sent")                                                       \
	X(rcvd_stand_ins, "Times that a daemon said that the peer's process is stopped")       \
	X(retry_exceeded_err, "Work requests that ran out of retries")                         \
	X(retry_rnr_exceeded_err, "Work requests that ran out of RNR retries")                 \
	X(req_cqe_error, "Send work requests that failed, flushes aside")                      \
	X(resp_cqe_error, "Receive work requests that failed, flushes aside")                  \
	X(resp_remote_access_errors, "Requests refused for their key, bounds or rights")       \
	X(resp_invalid_requests, "Requests refused for their length, opcode or alignment")     \
	X(np_ecn_marked_roce_packets, "Packets received with an ECN mark")                     \
	X(np_cnp_sent, "Congestion notifications sent")                                        \
	X(rp_cnp_handled, "Congestion notifications acted on")                                 \
	X(out_of_buffer, "UD and UC messages dropped for want of a receive")                   \
	X(drop_qp_state, "Packets dropped because their QP was not ready")                     \
	X(drop_wrong_service, "Packets dropped because their QP is of another type")           \
	X(drop_wrong_peer, "Packets dropped because their QP is connected to another address") \
	X(drop_bad_pkey, "Packets dropped for their P_Key")                                    \
	X(drop_bad_qkey, "Datagrams dropped for their Q_Key")

/* Those that no QP can be charged with. */
#define XROCE_LINK_COUNTERS(X)                                                                     \
	X(drop_malformed, "Frames dropped because they do not parse")                              \
	X(drop_bad_icrc, "Frames dropped for their ICRC")                                          \
	X(drop_unknown_qp, "Packets dropped because their QP no longer exists")                    \
	X(drop_foreign_address, "Datagrams dropped because they are for none of the GIDs")         \
	X(drop_forged_source, "Datagrams dropped for a source QP that their sender does not hold") \
	X(drop_fault_rule, "Packets dropped by a fault rule")                                      \
	X(drop_after_stop, "Requests dropped because a process with several lanes was stopped")    \
	X(drop_send_failed, "Frames or trains that the kernel would not take")                     \
	X(sent_by_memory, "Packets that took the memory link")                                     \
	X(sent_bells, "Packets that woke a peer on the memory link, or marked a change of link")   \
	X(sent_trains, "Trains sent")                                                              \
	X(rcvd_trains, "Trains that arrived whole, and were taken apart")                          \
	X(forwarded_pkts, "Packets passed on to the process or lane that has their QP")            \
	X(held_acks, "ACKs that waited for the program's reply")                                   \
	X(sent_stand_ins, "Packets that the daemon sent for a process that was stopped")           \
	X(sent_path_tests, "Packets that the daemon sent to test a path, or to answer a test")     \
	X(inherited_acks, "Delayed ACKs that the daemon sent for a process that had ended")

#define XROCE_COUNTER_FIELD(name, help) __u64 name;

struct xroce_qp_counters {
	XROCE_QP_COUNTERS(XROCE_COUNTER_FIELD)
};

struct xroce_link_counters {
	XROCE_LINK_COUNTERS(XROCE_COUNTER_FIELD)
};

/* A device's, over all the processes that it has had. */
struct xroce_counters {
	struct xroce_link_counters link;
	struct xroce_qp_counters qp;
};

#define XROCE_NO_PSN 0xffffffffU

struct xroce_qp_stats {
	__u32 qpn; /* 0 in a free slot */
	__u32 dest_qpn;
	__u8 type; /* enum ibv_qp_type */
	__u8 state; /* enum ibv_qp_state */
	__u8 sl;
	__u8 sgid_index;
	__u32 mtu;
	__u16 sq_size, rq_size;
	__u32 last_error_psn; /* or XROCE_NO_PSN */

	/* The data path writes these, so they lie next to the counters that it writes too. */
	__u32 rtt_ns; /* smoothed; 0 until measured */
	__u32 window; /* congestion window in packets */
	__u32 expected_psn, msn; /* the responder's */
	__u32 send_psn; /* the first that was never sent */
	__u16 sq_used, rq_used; /* work requests that have not completed, or not been taken */
	struct xroce_qp_counters counters;

	__u8 has_srq;
	__u8 last_error; /* since it was reset: an enum cause of transport/causes.h, or 0 */
	/* For the daemon to answer in its name; see transport/stand_in.h. */
	__u8 peer_counts_rnr; /* as far as is known, the peer's rnr_retry is below 7 */
	__u8 path[77]; /* a struct path */
};

/* What the daemon is to send if the process ends now; see link/delayed_acks.h. */
struct xroce_delayed_acks {
	__u64 words[1024];
};

enum {
	XROCE_INCIDENT_SIZE = 444
};

struct xroce_qp_failure {
	__u32 qpn;
	char reason[XROCE_INCIDENT_SIZE];
};

/* Sparse: slots from slots_used on have never been touched, and reading them would cost memory. */
struct xroce_client_stats {
	struct xroce_link_counters link;
	struct xroce_qp_counters total; /* over all its QPs, destroyed ones too */
	__u32 slots_used;
	__u32 failure_count; /* of QPs; kept only for a log or a summary */
	/* A robust mutex that the process holds, so the kernel marks its first word when it dies.
	 */
	__u64 life[8];
	/* It has asked for the device's description, and has yet to act on it. */
	__u64 is_taking_news;
	__u64 emptied_at; /* when the lane last took all that waited in its link */
	struct xroce_delayed_acks delayed_acks;
	struct xroce_qp_stats qps[XROCE_MAX_QP];
	/* A copy of the directory's, made for a daemon that resumes the session. Sparse. */
	__u64 holders[XROCE_STEERING_SIZE];
	struct xroce_unmap_backlog unmaps;
	struct xroce_qp_failure failures[16]; /* the first */
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each reason for which a QP fails, or refuses or drops a packet. The data path only passes the
 * number on, and publishes it for `xroce status`.
 */
#pragma once

#include "transport/incident.h"

/* X(name, enum incident_kind, text) */
#define CAUSES(X)                                                                                            \
	X(FAULT_RULE, OTHER, "a fault rule chose its status")                                                \
	X(IMPOSED, OTHER, "a fault rule or the removal of its device ended it")                              \
	X(CQ_FULL, OTHER, "a completion was lost, since its CQ was full")                                    \
                                                                                                             \
	/* Packets that their QP does not take. */                                                           \
	X(NO_QP, NO_QP, "no such QP")                                                                        \
	X(WRONG_HOST, WRONG_PEER, "the packet is addressed to a GID that this QP's device lacks")            \
	X(IN_RESET, NOT_READY, "the QP is still in RESET")                                                   \
	X(IN_INIT, NOT_READY, "the QP is still in INIT")                                                     \
	X(IN_ERROR, OTHER, "the QP is in the error state")                                                   \
	X(WRONG_TYPE, WRONG_PEER, "the sender's QP is of another type")                                      \
	X(WRONG_GID, WRONG_PEER, "the sender's GID is not the one that the QP is connected to")              \
	X(WRONG_PKEY, OTHER, "the packet's P_Key is not the default one")                                    \
	X(WRONG_QKEY, WRONG_QKEY, "the datagram's Q_Key is not the QP's")                                    \
	X(PSN_BEHIND, SEQUENCE, "the sender's sq_psn is behind this QP's rq_psn")                            \
	X(PSN_AHEAD, SEQUENCE,                                                                               \
	  "the sender's sq_psn is ahead of this QP's rq_psn, or its first packets were lost")                \
                                                                                                             \
	/* Requests that the responder cannot serve. */                                                      \
	X(NO_RECEIVE, NO_RECEIVE, "no receive was posted")                                                   \
	X(RECEIVE_TOO_SHORT, RECEIVE_TOO_SHORT, "the message is longer than its receive request")            \
	X(NO_ROOM_FOR_GRH, NO_ROOM_FOR_GRH,                                                                  \
	  "the receive request has no room for the 40 bytes of the GRH before the datagram")                 \
	X(QP_LACKS_RIGHT, INVALID_REQUEST, "the QP's qp_access_flags do not allow it")                       \
	X(MISALIGNED, INVALID_REQUEST, "the address is not a multiple of 8")                                 \
	X(TOO_MANY_READS, INVALID_REQUEST,                                                                   \
	  "more READs and atomics are open than max_dest_rd_atomic allows")                                  \
	X(PACKET_LENGTH, INVALID_REQUEST,                                                                    \
	  "its length does not fit the path MTU; do both ends have the same?")                               \
	X(WRITE_LENGTH, INVALID_REQUEST, "the packets do not add up to the WRITE's length")                  \
	X(NO_XRC_SRQ, INVALID_REQUEST, "the XRC domain has no SRQ with this number")                         \
	X(RANGE_TOO_LONG, OTHER, "the range is longer than 2 GiB")                                           \
	X(ATOMIC_WRITE_LENGTH, OTHER, "an ATOMIC WRITE takes 8 bytes")                                       \
	X(UNKNOWN_FLUSH, OTHER, "the FLUSH has an unknown placement type or selectivity level")              \
	X(EMPTY_LAST_PACKET, OTHER, "the last of several packets is empty")                                  \
	X(RESERVED_OPCODE, OTHER, "its opcode is reserved")                                                  \
	X(OPCODE_ORDER, OTHER, "its opcode cannot follow the one before")                                    \
                                                                                                             \
	/* Keys. */                                                                                          \
	X(UNKNOWN_RKEY, BAD_RKEY, "no region or window has this rkey")                                       \
	X(FOREIGN_RKEY, BAD_RKEY, "the rkey belongs to another protection domain or QP")                     \
	X(RKEY_LACKS_RIGHT, BAD_RKEY, "the rkey does not give this right")                                   \
	X(OUTSIDE_RKEY, BAD_RKEY, "the range is outside the rkey's")                                         \
	X(RKEY_MEMORY_GONE, MEMORY_GONE, "the rkey's memory is gone, or is protected")                       \
	X(UNKNOWN_LKEY, BAD_LKEY, "no region has an SGE's lkey")                                             \
	X(FOREIGN_LKEY, BAD_LKEY, "an SGE's lkey belongs to another protection domain")                      \
	X(LKEY_LACKS_RIGHT, BAD_LKEY, "an SGE's region lacks IBV_ACCESS_LOCAL_WRITE")                        \
	X(OUTSIDE_LKEY, BAD_LKEY, "an SGE is outside its lkey's region")                                     \
	X(LKEY_MEMORY_GONE, MEMORY_GONE, "an SGE's memory is gone, or is protected")                         \
                                                                                                             \
	/* Binds, and then invalidations. */                                                                 \
	X(BIND_NO_WINDOW, INVALID_REQUEST,                                                                   \
	  "the window is gone, or is in another protection domain")                                          \
	X(BIND_NO_REGION, INVALID_REQUEST,                                                                   \
	  "the region is gone, or is in another protection domain")                                          \
	X(BIND_NOT_ALLOWED, INVALID_REQUEST, "the region lacks IBV_ACCESS_MW_BIND")                          \
	X(BIND_NOT_WRITABLE, INVALID_REQUEST, "the region lacks IBV_ACCESS_LOCAL_WRITE")                     \
	X(BIND_OUTSIDE, INVALID_REQUEST, "the range is outside the region")                                  \
	X(BIND_NOT_FREE, INVALID_REQUEST, "a type 2 window must be free, and its range not empty")           \
	X(BIND_ZERO_BASED, INVALID_REQUEST, "a type 1 window cannot be zero-based")                          \
	X(INVALIDATE_NO_WINDOW, INVALID_REQUEST,                                                             \
	  "the key is no window's in this protection domain")                                                \
	X(INVALIDATE_TYPE_1, INVALID_REQUEST, "only a type 2 window can be invalidated")                     \
	X(INVALIDATE_OTHER_QP, INVALID_REQUEST, "the window is bound to another QP")                         \
                                                                                                             \
	/* The requester's. */                                                                               \
	X(DATAGRAM_TOO_LONG, INVALID_REQUEST, "the datagram is longer than the port's MTU")                  \
	X(NO_READS, INVALID_REQUEST, "the QP's max_rd_atomic is 0")                                          \
	X(PEER_NO_RECEIVE, NO_RECEIVE, "the peer posted no receive within rnr_retry")                        \
	X(PEER_REFUSED_RKEY, BAD_RKEY, "the peer refused its rkey, range or rights")                         \
	X(PEER_FOUND_INVALID, OTHER,                                                                         \
	  "the peer found it invalid; do both ends have the same path MTU, and is the receive long enough?") \
	X(PEER_FAILED, OTHER, "the peer could not carry it out")                                             \
	X(UNKNOWN_SYNDROME, OTHER, "the peer answered with an unknown syndrome")                             \
	X(RESPONSE_KIND, OTHER, "the response is for another kind of request")                               \
	X(RESPONSE_SYNDROME, OTHER, "a response with data has a NAK's syndrome")                             \
	X(RESPONSE_LENGTH, OTHER,                                                                            \
	  "a response has the wrong length; do both ends have the same path MTU?")                           \
	X(RESPONSE_ORDER, OTHER, "its responses are not FIRST, MIDDLE and LAST in that order")               \
                                                                                                             \
	/* Its retries ran out. */                                                                           \
	X(NO_ANSWER, OTHER,                                                                                  \
	  "no answer within retry_cnt; see the peer's log and `xroce status`, the fault rules and the MTU")  \
	X(NO_PEER_QP, OTHER,                                                                                 \
	  "no answer within retry_cnt, and no process of this user has the peer's QP")                       \
	X(ANSWERS_FROM_OTHER_GID, OTHER,                                                                     \
	  "no answer within retry_cnt, but for packets from another GID than the QP's dgid")                 \
	X(PEER_EXPECTS_LATER, OTHER, "this QP's sq_psn is behind the peer's rq_psn")                         \
	X(PEER_EXPECTS_EARLIER, OTHER, "this QP's sq_psn is ahead of the peer's rq_psn")

#define CAUSE_NUMBER(name, kind, text) CAUSE_##name,

enum cause {
	CAUSE_NONE,
	CAUSES(CAUSE_NUMBER) CAUSE_COUNT
};

/* Takes any number, since the daemon has it from a client. */
const char *cause_text(unsigned int cause);
enum incident_kind cause_kind(enum cause cause);

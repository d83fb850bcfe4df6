/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the XDP program and the guard can decide about a frame. Each verdict is a counter. */
#pragma once

/* X(name, help) */
#define XROCE_VERDICTS(X)                                                                        \
	X(xdp_passed, "Frames left to the kernel because they are not RoCE for this device")     \
	X(xdp_delivered, "Frames and trains steered to a process")                               \
	X(xdp_multicast, "Frames steered to the members of a multicast group")                   \
	X(xdp_drop_malformed, "Frames dropped because their lengths do not add up")              \
	X(xdp_drop_too_long, "Frames dropped because they are longer than any packet or train")  \
	X(xdp_drop_ip_checksum, "Frames dropped for their IPv4 header checksum")                 \
	X(xdp_drop_udp_checksum, "Frames dropped for their UDP checksum")                        \
	X(xdp_drop_unknown_qp, "Frames dropped because no process holds their QP number")        \
	X(xdp_drop_no_port, "Frames dropped because the port of their QP is gone")               \
	X(guard_sent, "Frames and trains let out to the interface")                              \
	X(guard_looped, "Frames and trains turned around for a process on this host")            \
	X(guard_drop_not_roce, "Frames refused because they are not unfragmented RoCE")          \
	X(guard_drop_malformed, "Frames refused for their lengths, checksums or service")        \
	X(guard_drop_too_long, "Frames and trains refused because a packet exceeds the MTU")     \
	X(guard_drop_foreign_source, "Frames refused for their source address or VLAN")          \
	X(guard_drop_reserved_qp, "Frames refused because they are for QP 0 or 1")               \
	X(guard_drop_source_qp, "Frames and trains refused for a source QP of another process")  \
	X(guard_drop_mixed_train, "Trains refused because they are for several QPs")             \
	X(guard_drop_socket, "Datagrams to port 4791 refused because a user's socket sent them") \
	X(guard_drop_unknown_qp, "Frames for this host dropped because no process holds their QP")

#define XROCE_VERDICT_ENUMERATOR(name, help) VERDICT_##name,

enum xroce_frame_verdict {
	XROCE_VERDICTS(XROCE_VERDICT_ENUMERATOR) XROCE_VERDICT_COUNT
};

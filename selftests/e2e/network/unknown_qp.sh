# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Packets for a QP number that nobody holds.
# both links

test_they_are_counted_as_such() {
	local name=drop_unknown_qp

	xroce_hosts
	! on_xdp || name=xdp_$name
	verbs b "$PROGRAMS/datagram" "$(ipv4 a)" 4660
	verbs b "$PROGRAMS/datagram" -g 2 "$(ipv6 a)" 4661
	expect_counter a "$name" -eq 2
	expect "$(nonzero_counters a malformed)" = ''
}

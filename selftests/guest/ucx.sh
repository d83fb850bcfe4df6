# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Current UCX with xroce on one end and Soft-RoCE on the other. It learns each GID's RoCE version
# from sysfs, and leaves out a peer whose version differs.
# timeout: 200

# ucx_pair SERVER_HOST CLIENT_HOST: UCX falls back to TCP silently, so both stacks' counters must rise.
ucx_pair() {
	local ours theirs
	ours=$(counter a rcvd_pkts) theirs=$(soft_roce_counter rcvd_pkts)

	pair "$1" "$2" "$CURRENT/bin/ucx_perftest" -t tag_lat -s 64 -n 200 -w 10
	expect_counter a rcvd_pkts -ge $((ours + 200))
	expect "$(soft_roce_counter rcvd_pkts)" -ge $((theirs + 200))
}

test_current_ucx_connects_with_default_settings() {
	use_current_releases
	soft_roce_hosts 1500
	each_way ucx_pair
	expect_no_damage a
}

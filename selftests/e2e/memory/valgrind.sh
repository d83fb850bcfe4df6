# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Correct programs get no report from Valgrind's memcheck.
# timeout: 300
# slow under emulation
# both links

# under_valgrind [OPTION...]
under_valgrind() {
	local command=(xroce run -- valgrind --quiet --error-exitcode=9 --leak-check=full "$@")

	run_servers_with "${command[@]}"
	run_clients_with "${command[@]}"
}

test_rc_pingpong_is_clean() {
	xroce_hosts
	under_valgrind
	pair a b ibv_rc_pingpong -g 1 -n 20 -c
	pair a a ibv_rc_pingpong -g 1 -n 200 -c
	expect_counter a sent_by_memory -gt 0
}

test_datagrams_rping_and_perftest_are_clean() {
	local client

	slow 'Valgrind takes a second to start each of twelve programs'
	xroce_hosts
	install -m 644 "$ROOT/selftests/lib/own_leaks.supp" "$WORK"
	for client in b a; do
		under_valgrind
		pair a "$client" ibv_ud_pingpong -g 1 -n 20 -c -e
		under_valgrind --suppressions="$WORK/own_leaks.supp"
		rping_pair a "$client" "$(ipv4 a)"
		# The bandwidth tests' servers send uninitialised bytes of their own.
		pair a "$client" ib_read_lat -F -x 1 -n 20 -s 20000
	done
}

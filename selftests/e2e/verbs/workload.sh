# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Short runs of the workload. `make workload` is the long one.
# slow under emulation

# shellcheck source=selftests/lib/workload.sh
source "$ROOT/selftests/lib/workload.sh"

# passes 'HOST...': the QPs retry for 2 s, since other tests may starve the daemon.
passes() {
	local totals host

	xroce_hosts
	totals=$(workload "$1" --operations 100000 --stops 100 --timeout 16)
	expect_match ' 100 stops \(1 long\), 5 kills' "$totals"
	for host in $1; do
		expect "$(nonzero_counters "$host" 'malformed|icrc|checksum|forged|foreign')" = ''
	done
}

# both links
test_between_two_hosts() {
	passes 'a b'
	expect_counter a sent_by_memory -lt $(($(counter a sent_pkts) / 2))
}

# both links
test_within_one_host() {
	passes a
	expect_counter a sent_by_memory -gt $(($(counter a sent_pkts) / 2))
}

# notices REGEX TIMEOUT RULE...
notices() {
	on a xroce fault "${@:3}" >/dev/null
	expect_failure "$1" workload 'a b' --seed 1 --stops 0 --timeout "$2"
	on a xroce fault clear >/dev/null
}

# one link: it tests the program
test_it_notices_a_fault() {
	xroce_hosts
	notices 'wrong or repeated message' 16 duplicate --opcode ud --direction tx
	notices 'connection broke' 12 drop --opcode read_response
}

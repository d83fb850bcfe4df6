# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash disable=SC2016
# /sys/class/infiniband, /sys/class/infiniband_verbs and /dev/infiniband under `xroce run`.
# slow under emulation

CLASS=/sys/class/infiniband
PORT=$CLASS/xroce0/ports/1

# file_is PATH TEXT
file_is() {
	[[ $(verbs a cat "$1") == "$2" ]]
}

# expect_file PATH TEXT
expect_file() {
	expect "$(verbs a cat "$1" && echo .)" = "$2"$'\n.'
}

# prints TEXT SHELL_COMMAND: in dash and in bash, with nothing on standard error.
prints() {
	local shell

	for shell in dash bash; do
		expect "$(verbs a "$shell" -c "$2" 2>&1 | xargs)" = "$1"
	done
}

test_files_have_the_kernels_formats() {
	xroce_hosts
	expect_file "$CLASS/xroce0/node_type" '1: CA'
	expect_file "$CLASS/xroce0/node_guid" 0000:00ff:fe00:0001
	expect_file "$CLASS/xroce0/parent" "$NIC"
	expect_file "$PORT/state" '4: ACTIVE'
	expect_file "$PORT/phys_state" '5: LinkUp'
	expect_file "$PORT/rate" '10 Gb/sec (1X QDR)'
	expect_file "$PORT/link_layer" Ethernet
	expect_file "$PORT/cap_mask" 0x04010000
	expect_file "$PORT/pkeys/0" 0xffff
	expect_file "$PORT/gids/0" fe80:0000:0000:0000:0000:00ff:fe00:0001
	expect_file "$PORT/gids/1" 0000:0000:0000:0000:0000:ffff:c000:0201
	expect_file "$PORT/gids/127" 0000:0000:0000:0000:0000:0000:0000:0000
	expect_file "$PORT/gid_attrs/types/1" 'RoCE v2'
	expect_file "$PORT/gid_attrs/ndevs/1" "$NIC"
	expect_file "${CLASS}_verbs/abi_version" 6
	expect_file "${CLASS}_verbs/uverbs0/ibdev" xroce0
	expect_file "${CLASS}_verbs/uverbs0/dev" 231:192
	expect_failure 'Invalid argument' verbs a cat "$PORT/gid_attrs/types/127"
	expect_failure 'No such file' verbs a cat "$PORT/gids/128"
	expect_failure 'Permission denied' verbs a sh -c "echo 1 >$PORT/state"
}

# one link: RoCE v1 needs XDP
test_roce_v1_gids_have_their_type() {
	xroce_hosts 1500 --roce-v1
	expect "$(verbs a sh -c "cat $PORT/gid_attrs/types/* 2>/dev/null" | sort -u | xargs)" = \
		'IB/RoCE v1 RoCE v2'
}

test_a_named_device_has_its_name() {
	xroce_hosts 1500 --name rxe0
	expect_file "$CLASS/rxe0/ports/1/gid_attrs/ndevs/0" "$NIC"
	expect_file "${CLASS}_verbs/uverbs0/ibdev" rxe0
}

test_files_follow_addresses_and_the_link() {
	xroce_hosts
	on a ip address add 203.0.113.9/24 dev "$NIC"
	wait_until file_is "$PORT/gids/3" 0000:0000:0000:0000:0000:ffff:cb00:7109
	expect_file "$PORT/gid_attrs/ndevs/3" "$NIC"
	on a ip address delete 203.0.113.9/24 dev "$NIC"
	wait_until file_is "$PORT/gids/3" 0000:0000:0000:0000:0000:0000:0000:0000
	on b ip link set "$NIC" down
	wait_until file_is "$PORT/state" '1: DOWN'
	expect_file "$PORT/phys_state" '3: Disabled'
	expect_file "$PORT/counters/link_downed" 1
}

test_counters_follow_traffic() {
	xroce_hosts
	expect_file "$PORT/hw_counters/rcvd_bytes" 0
	# Datagrams, since a packet that is sent again counts again.
	pair a b ibv_ud_pingpong -g 1 -s 1000 -n 20
	expect_file "$PORT/hw_counters/rcvd_bytes" 20000
	expect_file "$PORT/counters/port_rcv_data" 5000
	expect_file "$PORT/counters/port_xmit_packets" "$(counter a sent_pkts)"
	# Those of a program that is still running count too.
	start_pair a b ib_write_bw -x 1 -D 100
	wait_until counter_is a rx_write_requests -gt 0
	expect "$(verbs a cat "$PORT/hw_counters/rx_write_requests")" -gt 0
}

# one link: a user has one socket device
test_devices_come_and_go_while_a_shell_runs() {
	xroce_hosts
	add_cable 1500 a eth1 b eth1
	on a ip link set eth1 up
	expect "$(verbs a bash -ec "
		list() { echo \$(ls $CLASS) \$(cat ${CLASS}_verbs/*/ibdev) \$(ls /dev/infiniband); }
		list
		xroce up eth1 >/dev/null; list
		xroce down $NIC >/dev/null; list
		xroce down eth1 >/dev/null; ls $CLASS")" = "$(printf '%s\n' \
		'xroce0 xroce0 rdma_cm uverbs0' \
		'xroce0 xroce1 xroce0 xroce1 rdma_cm uverbs0 uverbs1' \
		'xroce1 xroce1 rdma_cm uverbs0')"
}

test_shells_and_coreutils_walk_the_tree() {
	xroce_hosts
	prints "$PORT" "echo $CLASS/*/ports/?"
	prints "$PORT $PORT Ethernet 0" "cd $PORT; /bin/pwd -P; sh -c pwd; cat link_layer; ls pkeys"
	prints '1: CA' "cd $PORT/gids && cd -P ../../.. && cat ./node_type"
	prints xroce0 'cd /sys/class && ls infiniband'
	prints "$NIC" "cd $CLASS && ls ../net/ | grep -x $NIC"
	prints "$PORT/gids /sys/class" "realpath $PORT//./pkeys/../gids $CLASS/xroce0/../.."
	# It fails on the empty GIDs, as on the kernel's files.
	prints "$PORT/link_layer" "! grep -rsl Ethernet $CLASS"
	prints 128 "find $CLASS -path '*/gids/*' -type f | wc -l"
	prints '' "ls -lR $CLASS ${CLASS}_verbs /dev/infiniband >/dev/null; du $CLASS >/dev/null"
	prints 'crw-rw-rw- e7:c0' "stat -c '%A %t:%T' /dev/infiniband/uverbs0"
	prints 'Ethernet Ethernet' "uniq $PORT/link_layer; read -r line <$PORT/link_layer; echo \$line"
	prints 7 "cp -r $PORT/pkeys $WORK/\$\$ && wc -c <$WORK/\$\$/0"
}

test_ibstat_and_ibstatus_describe_the_device() {
	local said line

	xroce_hosts
	said=$(verbs a ibstat)
	for line in "CA 'xroce0'" 'Number of ports: 1' 'Node GUID: 0x000000fffe000001' 'State: Active' \
		'Physical state: LinkUp' 'Rate: 10' 'Port GUID: 0x000000fffe000001' 'Link layer: Ethernet'; do
		expect_match "^\s*$line\$" "$said"
	done
	said=$(verbs a ibstatus)
	for line in "device 'xroce0' port 1 status:" 'fe80:0000:0000:0000:0000:00ff:fe00:0001' \
		'4: ACTIVE' '5: LinkUp' '10 Gb/sec \(1X QDR\)' Ethernet; do
		expect_match "$line\$" "$said"
	done
}

test_python_finds_the_device_by_its_interface() {
	xroce_hosts
	expect "$(verbs a /usr/bin/python3 "$ROOT/selftests/sysfs/find_device.py" "$NIC")" = 'xroce0 1'
}

test_cxx_finds_the_device_by_its_interface() {
	g++ -std=c++17 -Wall -Wextra -Werror -o "$WORK/find" "$ROOT/selftests/sysfs/find_device.cc"
	xroce_hosts
	expect "$(verbs a "$WORK/find" "$NIC")" = 'xroce0 1'
}

test_the_c_librarys_calls_need_no_privilege_and_leave_nothing() {
	share_build
	xroce_hosts
	install -d -o 4001 "$WORK/tmp"
	on a as-user 4001 env TMPDIR="$WORK/tmp" xroce run -- "$PROGRAMS/sysfs_calls"
	expect -z "$(ls -A "$WORK/tmp")"
	expect ! -e /dev/infiniband
}

# build_and_run COMPILER OPTION...
build_and_run() {
	"$@" -D_GNU_SOURCE -o "$WORK/calls" "$ROOT/selftests/programs/sysfs_calls.c" -lcmocka -libverbs
	# The sanitizers of Debian 12 cannot lay out their memory under wide address randomisation.
	verbs a setarch --addr-no-randomize "$WORK/calls" >"$WORK/calls.log"
}

test_fortified_and_sanitized_programs_see_the_same() {
	xroce_hosts
	build_and_run cc -O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64
	build_and_run cc -fsanitize=address
	build_and_run cc -fsanitize=address -static-libasan
	build_and_run cc -fsanitize=thread
}

test_address_sanitizer_still_checks_the_calls_that_we_wrap() {
	cc -w -fsanitize=address -x c -o "$WORK/overflow" - <<-EOF
		#include <stdlib.h>
		#include <unistd.h>
		int main(void) { return !getcwd(malloc(1), 4096); }
	EOF
	xroce_hosts
	expect_failure heap-buffer-overflow verbs a setarch --addr-no-randomize "$WORK/overflow"
}

test_other_paths_are_untouched() {
	local look="cd $WORK/files && find . /sys/class -maxdepth 4 -printf '%p %y %m %l\n' | sort &&
		cat sys/class/infiniband/xroce0 dev/../infiniband && realpath infiniband"

	xroce_hosts
	mkdir -p "$WORK"/files/{sys/class/infiniband,dev}
	chmod -R a+w "$WORK/files"
	verbs a sh -ec "cd $WORK/files; umask 077; echo one >sys/class/infiniband/xroce0
		ln -s sys/class/infiniband/xroce0 infiniband"
	expect "$(stat -c %a "$WORK/files/sys/class/infiniband/xroce0")" = 600
	expect "$(verbs a sh -ec "$look")" = "$(on a sh -ec "$look")"
	expect_failure 'No such file' verbs a ls "${CLASS}_mad"
}

test_doctor_does_not_take_the_view_for_a_kernel_device() {
	xroce_hosts
	expect "$(verbs a xroce doctor "$NIC")" = "$(on a xroce doctor "$NIC")"
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What xroce says and does on other kernels, as which this one is disguised.
# one link: it is about the choice of link

# on_linux RELEASE COMMAND...
on_linux() {
	RELEASE=$1 disguised kernel on a "${@:2}"
}

test_old_kernels_and_gvisor_get_that_as_the_first_message() {
	local command

	two_hosts
	for command in "xroce run true" "xroce up $NIC" "xroce doctor $NIC" "xroce status" "xroced $NIC"; do
		read -ra command <<<"$command"
		expect_failure '^xroced?: this is Linux 5.13.19, and xroce needs 5.14' on_linux 5.13.19-2 "${command[@]}"
		expect_failure '^xroced?: this is gVisor, which is not supported' on_linux 4.19.0-gvisor "${command[@]}"
		VERSION='#1 SMP Sun Jan 10 15:06:54 PST 2016' expect_failure 'gVisor' on_linux 4.4.0 "${command[@]}"
	done
	expect_match '^xroce [0-9]' "$(on_linux 4.4.0 xroce --version)"
}

test_where_xdp_cannot_run_sockets_are_offered_and_work() {
	local release

	two_hosts
	for release in 5.14.0-570.el9.x86_64 6.1.0-40-amd64 6.5.13 6.16.8 6.16.12+deb14 6.17.0-rc7 6.17.10; do
		expect_failure 'xroce up --sockets' on_linux "$release" xroce up "$NIC"
		expect_failure "xroce doctor --sockets $NIC" on_linux "$release" xroce doctor "$NIC"
		expect_match '^xroce can run .* UDP sockets' "$(on_linux "$release" xroce doctor --sockets "$NIC")"
		expect_match 'uses UDP sockets' "$(on_linux "$release" xroce up --sockets "$NIC")"
		on a xroce down "$NIC"
	done
	expect_failure 'XDP needs 6.6' on_linux 6.5.13 xroce up "$NIC"
	expect_failure 'panics.*0ebc27a4c67d' on_linux 6.17.10 xroce up "$NIC"
}

# expect_fixes RELEASE [COMMIT...]: doctor passes, and names just these.
expect_fixes() {
	on_linux "$1" xroce doctor "$NIC" >"$WORK/doctor.log"
	expect "$1: $(grep -owE '[0-9a-f]{12}' "$WORK/doctor.log" | xargs)" = "$1: ${*:2}"
}

test_doctor_names_the_fixes_that_a_kernel_lacks() {
	local fill=e37b2abca804 header=71578e43b8a6 veth=08f566e8f83b

	two_hosts
	expect_fixes 6.6.0 $fill
	expect_fixes 6.6.157
	expect_fixes 6.8.0-90-generic $fill
	expect_fixes 6.12.104+deb13-amd64 $fill $header
	expect_fixes 6.12.105 $fill $header $veth
	expect_fixes 6.12.108 $fill $header
	expect_fixes 6.12.110 $header
	expect_fixes 6.12.120
	expect_fixes 6.16.7 $fill $header
	expect_fixes 6.17.11 $fill $header
	expect_fixes 6.18.48 $fill $header $veth
	expect_fixes 7.3.0 $header
	expect_fixes 7.4.0
	expect_fixes 10.0.0
}

# expect_rings RELEASE OPERATOR COUNT: of a port on a NIC with several queues. Only notices leave its namespace.
expect_rings() {
	spawn monitor a ip -details -oneline monitor all-nsid link
	disguised hardware on_linux "$1" xroce up "$NIC"
	serve server a ibv_rc_pingpong -g 1
	wait_for_output monitor ' port@'
	expect "$(output monitor | sed -n 's/.* port@.* numrxqueues \([0-9]*\).*/\1/p' | sort -u)" "$2" "$3"
	stop server
	stop monitor
	on a xroce down "$NIC"
}

test_ports_have_one_ring_where_veth_overruns_its_queues() {
	(($(nproc) > 1)) || skip 'it takes two CPUs'
	two_hosts
	expect_rings 6.12.107 -eq 1
	expect_rings 6.12.108 -gt 1
}

test_ubuntus_kernels_count_by_their_upstream_release() {
	two_hosts
	SIGNATURE='Ubuntu 6.17.0-1012.12~24.04.1-azure 6.17.13' on_linux 6.17.0-1012-azure xroce up "$NIC"
	on a xroce down "$NIC"
	SIGNATURE='Ubuntu 6.17.0-14.14-generic 6.17.9' expect_failure 'Linux 6.17.9, which panics' \
		on_linux 6.17.0-14-generic xroce up "$NIC"
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What one build of xroce does with another's daemon, and with what that has left.
# one link: only XDP leaves state behind

# Makes a dead daemon's state that of a build which lays out all but the common start differently.
estrange_state() {
	local state
	state=$(echo /run/xroce/*/xroce0.state)

	printf '0.1.0\0' | dd of="$state" conv=notrunc status=none
	truncate --size 64 "$state"
}

test_down_restores_the_interface_after_a_daemon_of_another_build() {
	local before

	two_hosts
	before=$(host_state a)
	on a xroce up "$NIC"
	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	signal_daemon a KILL
	estrange_state
	on a xroce down "$NIC"
	expect_host_state a "$before"
	on a xroce up "$NIC"
}

test_up_does_not_adopt_the_state_of_another_build() {
	two_hosts
	on a xroce up "$NIC"
	signal_daemon a KILL
	estrange_state
	expect_failure "Run \`xroce down $NIC\` first" on a xroce up "$NIC"
}

# digest_after FILE...: of a copy of the sources in which each of them has changed.
digest_after() {
	local file

	for file; do
		echo 'struct added { int field; };' >>"$WORK/tree/$file"
	done
	make -sC "$WORK/tree" BUILD=build build/layouts.h
	cat "$WORK/tree/build/layouts.h"
}

test_a_change_to_any_shared_layout_makes_another_build() {
	local file

	mkdir "$WORK/tree"
	cp -r "$ROOT"/{Makefile,bpf,include,packaging,scripts,user} "$WORK/tree"
	install -D {"$ROOT","$WORK/tree"}/selftests/build.mk
	expect "$(digest_after)" = "$(cat "$BUILD/layouts.h")"
	for file in include/xroce/{protocol,maps}.h bpf/maps.h user/daemon/state.h user/link/memory/ring.h; do
		expect "$(digest_after)" != "$(digest_after "$file")"
	done
}

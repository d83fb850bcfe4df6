# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The ways in which a program gets at libibverbs and librdmacm.
# slow under emulation

SOURCES=$ROOT/selftests/loading

system_libraries() {
	pkg-config --variable=libdir libibverbs
}

# functions LIBRARY: "NAME VERSION" for each that a program linked with it today can call.
functions() {
	nm --dynamic --defined-only "$1" | awk '$2 == "T" && !/PRIVATE/ && sub(/@@/, " ") { print $3, $4 }' |
		sort
}

# Those that stay with the real library. Each converts values, reads a file, or needs an rsocket.
takes_no_object() {
	grep -E -e '^(ibv_(event_type|node_type|port_state|wc_status)|rdma_event)_str ' \
		-e '^(ibv_rate_to_(mbps|mult)|(mbps|mult)_to_ibv_rate) ' \
		-e '^ibv_copy_((ah_attr|path_rec|qp_attr)_from|path_rec_to)_kern ' \
		-e '^ibv_(dofork_range|dontfork_range|get_sysfs_path|read_sysfs_file) ' \
		-e '^r(accept|bind|close|connect|fcntl|get(peername|sockname|sockopt)|io(map|unmap|write)) ' \
		-e '^r(listen|poll|readv?|recv(from|msg)?|select|send(msg|to)?|setsockopt|shutdown|writev?) ' \
		-e '^repoll_(create|ctl|wait) ' "$@"
}

# expect_lookups LIBRARY DEFINING_FILE FUNCTIONS
expect_lookups() {
	verbs a "$WORK/lookup" "$1" <<<"$3" | diff - <(awk -v file="$2" '{ print $0, file }' <<<"$3")
}

# expect_every_function FOLDER
expect_every_function() {
	local library

	xroce_hosts
	compile lookup "$SOURCES/lookup.c"
	for library in libibverbs.so.1 librdmacm.so.1; do
		functions "$1/$library" | takes_no_object -v >"$WORK/ours"
		functions "$1/$library" | takes_no_object >"$WORK/theirs"
		expect "$(wc -l <"$WORK/ours")" -ge 40
		expect "$(comm -23 "$WORK/ours" <(functions "$BUILD/libxroce.so"))" = ''
		expect_lookups "$1/$library" libxroce.so "$(<"$WORK/ours")"
		expect_lookups "$1/$library" "$library" "$(<"$WORK/theirs")"
	done
}

# one link: it uses no device
test_exports_match_the_systems_rdma_core() {
	expect_every_function "$(system_libraries)"
}

# one link: it uses no device
test_exports_match_the_current_rdma_core() {
	use_current_releases
	expect_every_function "$CURRENT/lib"
}

test_python_finds_the_device_under_either_name() {
	xroce_hosts
	verbs a /usr/bin/python3 -c '
from ctypes import *
for name, function in ("libibverbs", "ibv_get_device_list"), ("librdmacm", "rdma_get_devices"):
    for suffix in ".so.1", ".so":
        count = c_int()
        CDLL(name + suffix)[function](byref(count))
        assert count.value == 1, name + suffix'
}

# expect_found_every_way FOLDER: with the real libibverbs of that folder loaded.
expect_found_every_way() {
	local found="xroce0 xroce0 success $1/libibverbs.so.1" linking mode

	xroce_hosts
	compile host "$SOURCES/host.c"
	for linking in -Wl,-z,lazy -Wl,-z,now,--disable-new-dtags -fno-plt; do
		compile finder "$SOURCES/finder.c" "$linking" "-Wl,-rpath,$1" -libverbs -lrdmacm
		compile finder.so "$SOURCES/finder.c" -shared "$linking" "-Wl,-rpath,$1" -libverbs -lrdmacm
		expect "$(verbs a "$WORK/finder")" = "$found"
		for mode in lazy now deep; do
			expect "$(verbs a "$WORK/host" "$mode" "$WORK/finder.so")" = "$found"$'\n'"$found"
		done
	done
}

test_programs_and_plugins_find_the_device() {
	expect_found_every_way "$(system_libraries)"
}

test_an_environment_with_its_own_libraries_finds_the_device() {
	use_current_releases
	expect_found_every_way "$CURRENT/lib"
}

test_dlopen_searches_its_callers_runpath() {
	xroce_hosts
	mkdir "$WORK/plugins"
	compile plugins/finder.so "$SOURCES/finder.c" -shared -libverbs -lrdmacm
	# shellcheck disable=SC2016
	compile libhost.so "$SOURCES/host.c" -shared '-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins'
	compile host "$WORK/libhost.so"
	expect_match '^xroce0 xroce0 ' "$(verbs a "$WORK/host" deep finder.so)"
}

# one link: its program runs as root
test_the_library_survives_dlclose() {
	xroce_hosts
	compile host "$SOURCES/host.c"
	compile finder.so "$SOURCES/finder.c" -shared "$BUILD/libxroce.so" -libverbs
	LD_DEBUG=files on a "$WORK/host" now "$WORK/finder.so" &>"$WORK/host.log"
	expect "$(output host | grep -c '^xroce0 xroce0 ')" -eq 2
	expect "$(output host | grep -c 'finder.so.*destroying link map')" -eq 2
	expect "$(output host | grep -c 'libxroce.so.*destroying link map')" -eq 0
}

# stand_in SONAME VERSION_SCRIPT
stand_in() {
	echo "$2" >"$WORK/versions"
	compile "$1" "$SOURCES/future.c" -shared "-Wl,-soname,$1,--version-script,$WORK/versions"
}

# expect_refusals_logged COMMAND...
expect_refusals_logged() {
	local name

	verbs a env XROCE_LOG=debug "$@" &>"$WORK/future.log"
	for name in ibv_{create_gadget,query_gadgets,export_gadgets_fd,fork_init} rdma_attach_gadget; do
		expect_match ": $name: this function is newer than xroce" "$(output future)"
	done
}

test_functions_of_a_future_release_fail_cleanly() {
	local linking=("$WORK"/lib{ibverbs,rdmacm}.so.1 "-Wl,-rpath,$WORK") mode

	xroce_hosts
	stand_in libibverbs.so.1 'IBVERBS_1.1 { ibv_get_device_list; ibv_open_device; };
		IBVERBS_1.99 { global: ibv_*; local: *; };'
	stand_in librdmacm.so.1 'RDMACM_1.0 { rdma_create_id; }; RDMACM_1.99 { global: rdma_*; local: *; };'
	compile host "$SOURCES/host.c"
	compile user "$SOURCES/future_user.c" -Wl,-z,now "${linking[@]}"
	compile user.so "$SOURCES/future_user.c" -shared "${linking[@]}"
	expect_refusals_logged "$WORK/user"
	for mode in lazy now deep; do
		expect_refusals_logged "$WORK/host" "$mode" "$WORK/user.so"
	done
}

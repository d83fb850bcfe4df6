# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# UCX, libfabric and MPI on private networks: the system's, and the current releases.
# one link: a private network is on sockets
# slow under emulation

MIB=$((1 << 20))
# What goes before libfabric's programs.
FABRIC=(env)

test_open_mpi_runs_an_all_reduce_across_four_hosts() {
	private_hosts --hosts 5
	mpicc -O2 -o "$WORK/allreduce" "$ROOT/selftests/middleware/allreduce.c"
	open_mpi_all_reduce
}

test_current_open_mpi_runs_an_all_reduce_across_four_hosts() {
	private_hosts --hosts 5
	use_current_releases openmpi
	compile allreduce "$ROOT/selftests/middleware/allreduce.c" -lmpi
	open_mpi_all_reduce
}

test_current_mpich_runs_an_all_reduce_across_four_hosts() {
	slow "four ranks spin on what may be two cores"
	private_hosts --hosts 5
	use_current_releases mpich
	compile allreduce "$ROOT/selftests/middleware/allreduce.c" -lmpi
	all_reduce_on_private_hosts PMI_RANK MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ucx UCX_TLS=rc_v,self mpiexec
}

# ucx_between TEST SIZE COUNT [OPTION...]: starts both ends of ucx_perftest.
ucx_between() {
	serve server a ucx_perftest
	spawn client a "${CLIENT_RUN[@]}" ucx_perftest 127.0.0.1 -t "$1" -s "$2" -n "$3" -w 10 "${@:4}"
}

expect_ucx_to_use_both_devices() {
	local device

	between 2 3
	UCX_TLS=rc_v ucx_between tag_bw "$MIB" 40
	finish client server
	for device in xroce0 xroce1; do
		expect_received 2 "$device" $((10 * MIB))
		expect "$(host_counter 3 sent_bytes "$device")" -ge $((10 * MIB))
		expect_idle 1 "$device"
	done
}

test_ucx_uses_both_devices_of_a_host() {
	private_hosts --hosts 3 --devices 2
	expect_ucx_to_use_both_devices
}

test_current_ucx_uses_both_devices_of_a_host() {
	private_hosts --hosts 3 --devices 2
	use_current_releases
	expect_ucx_to_use_both_devices
}

# fabric_addresses HOST: those of its connected endpoints, on one line.
fabric_addresses() {
	on a xroce run --host "$1" -- "${FABRIC[@]}" fi_info -p verbs -t FI_EP_MSG -v |
		sed -n 's|.*src_addr: fi_sockaddr_in://\(.*\):0$|\1|p' | sort -u | paste -sd ' '
}

# fabric_pingpong ENDPOINT SERVER_HOST CLIENT_HOST DEVICE
fabric_pingpong() {
	local at_server at_client
	at_server=$(host_counter "$2" rcvd_bytes "$4")
	at_client=$(host_counter "$3" rcvd_bytes "$4")

	between "$2" "$3"
	pair a a "${FABRIC[@]}" fi_pingpong -p verbs -e "$1" -d "$4" -c -I 10 -S 65536
	expect_received "$2" "$4" $((at_server + 10 * 65536))
	expect_received "$3" "$4" $((at_client + 10 * 65536))
}

# The namespace also has $NIC, whose addresses are no private device's.
expect_libfabric_to_find_its_host() {
	expect "$(fabric_addresses 3)" = '127.0.0.3 127.0.1.3'
	fabric_pingpong msg 2 3 xroce0
	expect_idle 2 xroce1
	fabric_pingpong rdm 3 2 xroce1
	expect_idle 1 xroce0

	# It lists only the device that has localhost's address, if one has.
	expect_match '^127\.0\.0\.1( 127\.0\.1\.1)?$' "$(fabric_addresses 1)"
	fabric_pingpong msg 1 2 xroce0
	fabric_pingpong rdm 1 3 xroce0
}

test_libfabric_finds_the_addresses_of_its_host() {
	private_hosts --hosts 3 --devices 2
	expect_libfabric_to_find_its_host
}

# conda-forge has the library without its programs.
test_current_libfabric_finds_the_addresses_of_its_host() {
	private_hosts --hosts 3 --devices 2
	use_current_releases
	FABRIC=(env LD_LIBRARY_PATH="$CURRENT/lib")
	expect_match 'libfabric: [2-9]' "$(verbs a "${FABRIC[@]}" fi_info --version)"
	expect_libfabric_to_find_its_host
}

# ucx_writes COUNT: from host 3 to host 2. UCX may abort on a completion before its other thread has
# logged the event, so -o keeps the target from polling.
ucx_writes() {
	between 2 3
	UCX_LOG_LEVEL=diag UCX_LOG_FILE=stderr UCX_HANDLE_ERRORS=none \
		ucx_between put_bw 64 "$1" -x rc_verbs -d xroce0:1 -D bcopy -o
}

# write_through COUNT FAULT...: the target meets the fault in mid-run.
write_through() {
	on a xroce fault "${@:2}" --host 2 --skip 1000 >/dev/null
	ucx_writes "$1"
}

# lose_writes_to EVENT FAULT...: the target logs the event, and the writer's retries run out.
lose_writes_to() {
	UCX_RC_TIMEOUT=30ms write_through 1000000000 "${@:2}"
	wait_for_output server "IB Async event on xroce0: $1"
	wait_for_output client 'transport retry counter exceeded'
	expect "$(output client | grep -c 'IB Async event')" -eq 0
	expect "$(host_counter 2 rx_write_requests)" -ge 100
	stop client
	stop server
}

expect_new_run_to_work() {
	local before
	before=$(host_counter 2 rx_write_requests)

	ucx_writes 200
	finish client server
	expect "$(host_counter 2 rx_write_requests)" -ge $((before + 200))
}

test_ucx_outlasts_a_short_port_outage() {
	private_hosts --hosts 3
	write_through 100000 port-down --for 200ms
	finish client server
	expect "$(output server | sed -n 's/.*IB Async event on xroce0: //p' | paste -sd ,)" = \
		'port error on port 1,port active on port 1'
	expect "$(host_counter 2 rx_write_requests)" -ge 100000
}

test_ucx_meets_a_port_that_stays_down() {
	private_hosts --hosts 3
	lose_writes_to 'port error on port 1' port-down
	on a xroce fault clear >/dev/null
	expect_new_run_to_work
}

test_ucx_meets_a_gid_change_and_then_finds_the_new_index() {
	private_hosts --hosts 3
	lose_writes_to 'GID table change on port 1' gid-change
	expect_new_run_to_work
}

test_ucx_meets_a_fatal_qp_error() {
	private_hosts --hosts 3
	lose_writes_to 'local work queue catastrophic error on QPN' qp-fatal
	expect_new_run_to_work
}

test_ucx_meets_a_fatal_cq_error() {
	private_hosts --hosts 3
	lose_writes_to 'CQ error on CQ' cq-fatal
	expect_new_run_to_work
}

test_ucx_meets_a_removal_and_finds_the_device_on_its_return() {
	private_hosts --hosts 3
	lose_writes_to 'local catastrophic error' remove
	expect "$(on a xroce run --host 2 -- ucx_info -d | grep -c xroce0:1)" -eq 0
	on a xroce fault clear >/dev/null
	expect_new_run_to_work
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Stock programs finish under `xroce check`, with no error that their source does not show.
# SEED=N chooses other timings.
# one link: a private network has its own
# slow under emulation
# timeout: 240

checked_hosts() {
	two_hosts
	use_socket_link
	hold_network xroce check --hosts 5 --seed "${SEED:-1}" --json "$WORK/report.json"
	between 2 1
}

# expect_only_errors [RULE:PROGRAM...]: those that docs/internals/compatibility.md shows to be real.
expect_only_errors() {
	leave_network
	output network
	expect "$(jq -r --args '[.findings[] | select(.level == "error") | "\(.rule):\(.process.name)"] -
		$ARGS.positional | join(" ")' "$@" <"$WORK/report.json")" = ''
}

# through_cm SERVER... -- CLIENT...
through_cm() {
	local words=("$@") split=0

	while [[ ${words[split]} != -- ]]; do
		((++split))
	done
	spawn server a "${SERVER_RUN[@]}" "${words[@]:0:split}"
	XROCE_HOST=2 wait_while_running server listens_for_cm a "${PID[server]}"
	spawn client a "${CLIENT_RUN[@]}" "${words[@]:split+1}"
	finish client server
}

test_perftest_has_only_its_known_errors() {
	local program

	checked_hosts
	for program in ib_{send,write,read}_{lat,bw}; do
		disguised clock pair a a "$program" -F -x 1 -n 200 -s 3000
		disguised clock through_cm "$program" -R -F -n 50 -- "$program" -R -F -n 50 127.0.0.2
	done
	disguised clock pair a a ib_atomic_bw -F -x 1 -n 200
	disguised clock pair a a ib_send_bw -F -x 1 -n 200 --bidirectional
	disguised clock pair a a ib_send_bw -F -x 1 -n 200 --events
	disguised clock pair a a ib_send_bw -F -x 1 -n 200 --use-srq --qp 4
	disguised clock pair a a ib_write_bw -F -x 1 -n 256 -s 64 --post_list 16 --inline_size 64
	disguised clock pair a a ib_send_lat -F -x 1 -n 200 -c UC
	disguised clock pair a a ib_send_lat -F -x 1 -n 200 -c UD
	expect_only_errors leak-at-close:ib_send_bw
}

test_the_examples_of_rdma_core_have_only_their_known_errors() {
	local program

	checked_hosts
	for program in ibv_{rc,uc,ud,srq}_pingpong; do
		pair a a "$program" -g 1 -c -n 100
		pair a a "$program" -g 1 -e -n 100
	done
	pair a a ibv_xsrq_pingpong -g 1 -n 100
	through_cm rping -s -C 20 -V -- rping -c -C 20 -V -a 127.0.0.2
	through_cm ucmatose -c 10 -- ucmatose -c 10 -s 127.0.0.2
	through_cm udaddy -- udaddy -s 127.0.0.2
	through_cm rdma_server -- rdma_client -s 127.0.0.2
	through_cm rdma_xserver -c x -- rdma_xclient -c x -s 127.0.0.2
	expect_only_errors use-after-destroy:rping
}

expect_ucx_to_have_only_its_known_errors() {
	local job

	for job in 'rc_v tag_lat 64' 'rc_v tag_bw 300000' 'rc_v ucp_put_bw 65536' 'rc_v ucp_put_lat 8' \
		'rc_v ucp_get 65536' 'rc_v ucp_fadd 8' 'ud_v tag_lat 64' 'ud_v tag_bw 65536'; do
		read -ra job <<<"$job"
		UCX_TLS=${job[0]} pair a a ucx_perftest -t "${job[1]}" -s "${job[2]}" -n 100 -w 10
	done
	expect_received 2 xroce0 $((30 << 20))
	expect_only_errors {buffer-changed,missing-fence}:ucx_perftest
}

test_ucx_has_only_its_known_errors() {
	checked_hosts
	expect_ucx_to_have_only_its_known_errors
}

test_current_ucx_has_only_its_known_errors() {
	checked_hosts
	use_current_releases
	UCX_FENCE_MODE=ep_based expect_ucx_to_have_only_its_known_errors
}

expect_libfabric_to_have_no_error() {
	local endpoint size

	for endpoint in msg rdm; do
		for size in 64 300000; do
			pair a a "$@" fi_pingpong -p verbs -e "$endpoint" -c -I 20 -S "$size"
		done
	done
	expect_received 2 xroce0 $((10 << 20))
	expect_only_errors
}

test_libfabric_has_no_error() {
	checked_hosts
	expect_libfabric_to_have_no_error
}

test_current_libfabric_has_no_error() {
	checked_hosts
	use_current_releases
	expect_libfabric_to_have_no_error env LD_LIBRARY_PATH="$CURRENT/lib"
}

test_open_mpi_has_no_error() {
	checked_hosts
	mpicc -O2 -o "$WORK/allreduce" "$ROOT/selftests/middleware/allreduce.c"
	open_mpi_all_reduce
	expect_only_errors
}

test_current_open_mpi_has_no_error() {
	checked_hosts
	use_current_releases openmpi
	compile allreduce "$ROOT/selftests/middleware/allreduce.c" -lmpi
	open_mpi_all_reduce
	expect_only_errors
}

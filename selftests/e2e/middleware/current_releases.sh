# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Current releases of rdma-core, UCX, libfabric, Open MPI and MPICH, which scripts/releases installs.
# timeout: 240
# slow under emulation

# shellcheck source=selftests/middleware/fixtures.sh
source "$ROOT/selftests/middleware/fixtures.sh"

test_rdma_cores_programs_run() {
	local program

	use_current_releases
	xroce_hosts
	expect_match 'GID\[  1\]:\s+::ffff:192.0.2.1, RoCE v2' "$(verbs a ibv_devinfo -v)"
	for program in ibv_{rc,uc,ud,srq}_pingpong; do
		carried a rcvd_msgs 50 pair a b "$program" -g 1 -c -n 50
	done
}

test_rdma_cores_programs_connect_through_the_cm() {
	use_current_releases
	xroce_hosts
	carried a rcvd_msgs 10 udaddy_pair a b
	serve_cm server a rdma_server
	carried a rcvd_msgs 1 verbs b rdma_client -s "$(ipv4 a)"
	finish server
}

# both links
test_ibstat_and_ibstatus_describe_the_device() {
	use_current_releases
	xroce_hosts
	expect_match 'State: Active' "$(verbs a "$CURRENT/sbin/ibstat" xroce0 1)"
	expect_match 'rate:\s+10 Gb/sec' "$(verbs a "$CURRENT/sbin/ibstatus" xroce0)"
}

expect_new_functions_to_work() {
	compile current_api "$ROOT"/selftests/{loading/current_api,programs/common/{cm_ids,queue_pair}}.c \
		-libverbs -lrdmacm
	xroce_hosts
	on a xroce fault drop --opcode flush --direction tx --first 1 >/dev/null
	carried a rx_read_requests 2 verbs a "$WORK/current_api"
	expect_counter a drop_fault_rule -eq 1
}

test_functions_since_release_44_work() {
	use_current_releases
	expect_new_functions_to_work
}

# one link: it runs a build of its own
test_the_project_builds_on_the_current_headers() {
	slow "it builds the project once more"
	use_current_releases
	mkdir "$WORK/include"
	ln -s "$CURRENT"/include/{infiniband,rdma} "$WORK/include"
	MAKEFLAGS='' make -s -C "$ROOT" -j"$(nproc)" BUILD="$WORK/build" WERROR=1 LTO= CFLAGS=-O0 \
		CPPFLAGS="-isystem $WORK/include"
	PATH=$WORK/build:$PATH expect_new_functions_to_work
}

# both links
test_ucx_runs_on_rc_and_ud() {
	use_current_releases
	xroce_hosts 4296
	carried a rcvd_bytes $((20 << 20)) ucx rc_v tag_bw $((1 << 20)) 20
	UCX_UD_VERBS_ETH_DGID_CHECK=y carried a rcvd_msgs 100 ucx ud_v tag_lat 64 100
	carried a rcvd_msgs 1000 ucx rc_v tag_lat 64 1000 -E sleep
	# Its default fence READs with a key that only mlx5 adapters have.
	export UCX_FENCE_MODE=ep_based
	carried a rx_read_requests 100 ucx rc_v ucp_get 65536 100
	carried a rx_write_requests 100 ucx rc_v ucp_put_bw 65536 100
}

test_ucx_chooses_xroce_for_small_messages_by_itself() {
	use_current_releases
	xroce_hosts
	# The two hosts could share memory.
	carried a rcvd_msgs 100 ucx ^sm tag_lat 64 100
}

# conda-forge has the library without its programs.
test_libfabric_runs_on_msg_and_rdm_endpoints() {
	local endpoint fi_pingpong

	use_current_releases
	fi_pingpong=(env LD_LIBRARY_PATH="$CURRENT/lib" fi_pingpong)
	expect_match "$CURRENT/lib/libfabric" "$(LD_LIBRARY_PATH=$CURRENT/lib ldd "$(command -v fi_pingpong)")"
	xroce_hosts 4296
	for endpoint in msg rdm; do
		carried a rcvd_bytes $((10 << 20)) \
			pair a b "${fi_pingpong[@]}" -p verbs -e "$endpoint" -c -I 10 -S $((1 << 20))
	done
}

# all_reduce LAUNCHER
all_reduce() {
	compile allreduce "$ROOT/selftests/middleware/allreduce.c" -lmpi
	carried b rcvd_bytes $((4 << 20)) "$1" 1 "$WORK/allreduce"
	expect "$(output mpi | grep -c 'of 2: right')" -eq 2
}

test_open_mpi_runs_an_all_reduce() {
	use_current_releases openmpi
	xroce_hosts 4296
	all_reduce open_mpi
}

test_open_mpi_chooses_xroce_by_itself() {
	use_current_releases openmpi
	xroce_hosts
	all_reduce default_open_mpi
}

test_mpich_runs_an_all_reduce_on_ucx() {
	use_current_releases mpich
	xroce_hosts 4296
	MPIR_CVAR_CH4_NETMOD=ucx UCX_TLS=rc_v,self all_reduce mpich
}

test_mpich_runs_an_all_reduce_on_libfabric() {
	use_current_releases mpich
	xroce_hosts 4296
	MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=verbs all_reduce mpich
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The system's UCX, libfabric and Open MPI.
# timeout: 240
# slow under emulation

# shellcheck source=selftests/middleware/fixtures.sh
source "$ROOT/selftests/middleware/fixtures.sh"

# both links
test_ucx_runs_tag_put_and_get_on_rc() {
	xroce_hosts 4296
	carried a rcvd_msgs 200 ucx rc_v tag_lat 64 200
	carried a rcvd_bytes $((50 << 20)) ucx rc_v tag_bw $((1 << 20)) 50
	carried a rx_write_requests 200 ucx rc_v ucp_put_bw 65536 200
	carried a rx_write_requests 50 ucx rc_v ucp_put_lat 8 50
	carried a rx_read_requests 200 ucx rc_v ucp_get 65536 200
}

test_ucx_runs_atomics_on_rc() {
	local operation

	xroce_hosts
	for operation in add_mr fadd cswap; do
		carried a rx_atomic_requests 200 ucx rc_v "$operation" 8 200 -x rc_verbs -d xroce0:1
	done
	# UCP wants AND, OR and XOR too, which RoCE lacks, so it sends messages for all its atomics.
	for operation in ucp_add ucp_fadd ucp_swap ucp_cswap; do
		carried a rcvd_msgs 200 ucx rc_v "$operation" 8 200
	done
}

test_ucx_runs_tag_on_ud() {
	xroce_hosts
	carried a rcvd_msgs 200 ucx ud_v tag_lat 64 200
	carried a rcvd_bytes $((200 << 16)) ucx ud_v tag_bw 65536 200
}

test_libfabric_runs_on_msg_and_rdm_endpoints() {
	local endpoint size

	xroce_hosts 4296
	for endpoint in msg rdm; do
		for size in 64 1048576; do
			carried a rcvd_bytes $((10 * size)) \
				pair a b fi_pingpong -p verbs -e "$endpoint" -c -I 10 -S "$size"
		done
	done
}

test_open_mpi_passes_netpipes_integrity_check() {
	xroce_hosts 4296
	carried b rcvd_bytes $((10 << 20)) open_mpi 1 NPopenmpi -i -n 5 -u $((1 << 20)) -o "$WORK/np.out"
	expect "$(output mpi | grep -c 'Integrity check passed')" -ge 30
	expect "$(output mpi | grep -ci 'failed')" -eq 0
}

# both links
test_open_mpi_runs_a_four_rank_all_reduce() {
	mpicc -O2 -o "$WORK/allreduce" "$ROOT/selftests/middleware/allreduce.c"
	xroce_hosts 4296
	carried b rcvd_bytes $((4 << 20)) open_mpi 2 "$WORK/allreduce"
	expect "$(output mpi | grep -c 'of 4: right')" -eq 4
}

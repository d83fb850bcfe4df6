# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Running UCX and MPI. They fall back to TCP silently, so counters must show the data.

# ucx TRANSPORTS TEST SIZE COUNT [OPTION...]
ucx() {
	serve server a env UCX_TLS="$1" ucx_perftest
	spawn client b xroce run -- env UCX_TLS="$1" \
		ucx_perftest "$(ipv4 a)" -t "$2" -s "$3" -n "$4" -w 10 "${@:5}"
	finish client server
}

# carried HOST COUNTER AMOUNT COMMAND...: the command raises the counter by at least that much.
carried() {
	local before
	before=$(counter "$1" "$2")

	"${@:4}"
	expect_counter "$1" "$2" -ge $((before + $3))
}

# Writes $WORK/agent, a remote shell for MPI's launchers, which only ever has to reach b. Sets LAUNCHER.
make_agent() {
	cat >"$WORK/agent" <<-EOF
		#!/bin/sh
		shift
		exec ip netns exec $(namespace b) unshare --uts sh -c "hostname b; \$*"
	EOF
	chmod +x "$WORK/agent"

	# A launcher must be its ranks' user. It keeps what the agent needs, and they drop that.
	local kept=+sys_admin,+net_admin,+setuid,+setgid,+setpcap
	LAUNCHER=(env)
	on_xdp || LAUNCHER=(setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "$kept" --ambient-caps "$kept" env HOME="$WORK")
}

# default_open_mpi RANKS_PER_HOST PROGRAM...
default_open_mpi() {
	make_agent
	TMPDIR=$WORK TIME_LIMIT=200 on a "${LAUNCHER[@]}" mpirun --allow-run-as-root --mca plm_rsh_agent "$WORK/agent" \
		--mca mpi_yield_when_idle 1 --bind-to none -H "$(ipv4 a):$1,$(ipv4 b):$1" \
		"${transport[@]}" "$XROCE" run -- "${@:2}" 2>&1 | tee "$WORK/mpi.log"
}

# open_mpi RANKS_PER_HOST PROGRAM...: on UCX.
open_mpi() {
	local transport=(--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x 'UCX_TLS=rc_v,self')

	default_open_mpi "$@"
}

# mpich RANKS_PER_HOST PROGRAM...
mpich() {
	make_agent
	TIME_LIMIT=200 on a "${LAUNCHER[@]}" mpiexec -launcher rsh -launcher-exec "$WORK/agent" -localhost "$(ipv4 a)" \
		-hosts "$(ipv4 a):$1,$(ipv4 b):$1" -n $((2 * $1)) "$XROCE" run -- "${@:2}" 2>&1 |
		tee "$WORK/mpi.log"
}

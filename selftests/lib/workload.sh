# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The workload of selftests/programs/workload, on the fixtures' hosts.

# workload 'HOST...' [OPTION...]
workload() {
	local host commands=()

	for host in $1; do
		way_to "$host"
		commands+=("${WAY[*]} xroce run --")
	done
	"$PROGRAMS/workload" --patience $((20 * TIME_SCALE)) "${@:2}" "${commands[@]}"
}

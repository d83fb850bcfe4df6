# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Runs tests side by side. Most of them wait more than they compute, and some poll with every CPU,
# so beyond one for each CPU a test starts only while a CPU is idle.

CPUS=$(nproc)
least_jobs=$CPUS most_jobs=$((4 * CPUS))
last_start=''
# The process of each running test, by the test's name.
declare -A running=()

# job NAME FOLDER: runs in the background, and ends with a line to the runner.
job() {
	local seconds=$((TIMEOUTS[$1] * ${TIME_SCALE:-1})) status=0 TIMEFORMAT='%1R s, CPU %1U + %1S'

	command_of "$1"
	# Process ids repeat from one sandbox to the next, and programs name their files after them.
	mkdir -m 1777 "$2/tmp"
	trap '' INT HUP
	trap 'kill $! 2>/dev/null; wait; exit' TERM
	TMPDIR=$2/tmp timeout --kill-after=20 "$seconds" "${COMMAND[@]}" >"$2/log" 2>&1 </dev/null {endings}>&- &
	{ time wait $! 2>/dev/null || status=$?; } 2>"$2/times"
	((status != 124)) || echo "timed out after $seconds s" >>"$2/log"
	rm -rf "$2/tmp"
	echo "$1 $status $2" >&"$endings"
}

start_job() {
	local folder=$scratch/$((++jobs_started))

	mkdir -m 755 "$folder"
	job "$1" "$folder" &
	running[$1]=$!
}

# Waits for a test to end.
collect_job() {
	local name status folder

	read -r -u "$endings" name status folder || return 0
	unset "running[$name]"
	record_result "$name" "$status" "$folder/log" "$(<"$folder/times")"
}

collect_all_jobs() {
	while ((${#running[@]})); do
		collect_job
	done
}

# The count of runnable threads includes this shell.
a_cpu_is_idle() {
	local threads

	read -r _ _ _ threads _ </proc/loadavg
	((${threads%/*} <= CPUS))
}

wait_for_room() {
	while ((${#running[@]} >= most_jobs)); do
		collect_job
	done
	while ((${#running[@]} >= least_jobs)); do
		# A test that has only just started shows no load yet.
		sleep 0.05
		while read -r -t 0 -u "$endings"; do
			collect_job
		done
		! a_cpu_is_idle || break
	done
}

end_jobs() {
	((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null
	wait
	rm -rf "$scratch"
}

# A test's time limit is the best guess at its length.
longest_first() {
	local name

	for name; do
		echo "${TIMEOUTS[$name]} $name"
	done | sort --stable --key=1,1nr | cut -d ' ' -f 2
}

is_too_late() {
	[[ $last_start ]] && ((jobs_started && SECONDS >= last_start))
}

# run_side_by_side NAME...
run_side_by_side() {
	local name alone=() jobs_started=0

	scratch=$(mktemp -d -t xroce-XXXX) && chmod 755 "$scratch" && mkfifo -m 600 "$scratch/endings" || exit
	exec {endings}<>"$scratch/endings"
	trap end_jobs EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP

	for name in $(longest_first "$@"); do
		if reason_to_skip "$name"; then
			record_skip "$name" "$REASON"
		elif is_marked "$name" alone; then
			alone+=("$name")
		else
			wait_for_room
			! is_too_late || break
			start_job "$name"
		fi
	done
	collect_all_jobs
	for name in "${alone[@]}"; do
		! is_too_late || break
		start_job "$name"
		collect_job
	done
}

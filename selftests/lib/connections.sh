# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Programs that meet through the connection manager.

# cm_ids HOST STATE: how many ids are in that state, over all of the host's devices.
cm_ids() {
	on "$1" xroce status --json | jq --arg state "$2" '[.[].cm_ids[] | select(.state == $state)] | length'
}

# cm_ids_are HOST STATE COUNT
cm_ids_are() {
	[[ $(cm_ids "$1" "$2") == "$3" ]]
}

# serve_cm NAME HOST COMMAND...: starts a verbs program, and waits until it listens.
serve_cm() {
	spawn "$1" "$2" "${SERVER_RUN[@]}" "${@:3}"
	if [[ $2 == guest ]]; then
		wait_while_running "$1" guest_listens_for_cm
	else
		wait_while_running "$1" listens_for_cm "$2" "${PID[$1]}"
	fi
}

listens_for_cm() {
	on "$1" xroce status --json |
		jq -e --argjson pid "$2" 'any(.[].cm_ids[]; .pid == $pid and .state == "LISTEN")' >/dev/null
}

# cm_pair SERVER_HOST CLIENT_HOST COMMAND...: like `pair`, for perftest with -R and its like.
cm_pair() {
	serve_cm server "$1" "${@:3}"
	spawn client "$2" "${CLIENT_RUN[@]}" "${@:3}" "$(ipv4 "$1")"
	finish client server
}

# rping_pair SERVER_HOST CLIENT_HOST ADDRESS [OPTION...]: ten rounds, with the data checked.
rping_pair() {
	serve_cm server "$1" rping -s -a "$3" -C 10 -V "${@:4}"
	spawn client "$2" "${CLIENT_RUN[@]}" rping -c -a "$3" -C 10 -V -v "${@:4}"
	finish client server
	expect_match 'rdma-ping-9' "$(output client)"
}

# udaddy_pair SERVER_HOST CLIENT_HOST
udaddy_pair() {
	serve_cm server "$1" udaddy
	spawn client "$2" "${CLIENT_RUN[@]}" udaddy -s "$(ipv4 "$1")"
	finish client server
	expect_match 'test complete' "$(output client)"
}

# resume NAME WORD: wakes a program from its pause, and waits for the word of the next.
resume() {
	kill -USR1 "${PID[$1]}"
	[[ -z ${2:-} ]] || wait_for_output "$1" "^$2"
}

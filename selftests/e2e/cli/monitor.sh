# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# status, stats and top.
# slow under emulation

# A quote, a backslash, an escape sequence, a newline and a byte that is not UTF-8.
ODD_NAME=$'a"\\\e[2J\n\xff'

status_has() {
	on "$1" xroce status --json | jq -e ".[0] | $2" >/dev/null
}

start_endless_pair() {
	start_pair a b ibv_rc_pingpong -g 1 -e -n 1000000000
	wait_until counter_is a rcvd_msgs -gt 0
}

start_oddly_named_process() {
	cp "$(command -v ibv_rc_pingpong)" "$WORK/$ODD_NAME"
	serve odd a "$WORK/$ODD_NAME" -g 1 -p 18516
}

qp_of() {
	printf 0x%06x "$(on "$1" xroce status --json | jq '.[0].processes[0].qps[0].qpn')"
}

test_status_shows_the_device_and_its_gids() {
	xroce_hosts 4296
	local text
	text=$(on a xroce status)
	expect_match "^xroce0 on $NIC: ACTIVE, MTU 4096, $(on_xdp && echo generic XDP || echo UDP sockets), trains on$" "$text"
	expect_match "^  0 +fe80::ff:fe00:1 +RoCE v2 +$NIC$" "$text"
	expect_match "^  1 +192.0.2.1 +RoCE v2 +$NIC$" "$text"
	expect_match 'No process uses it' "$text"
	status_has a '.mtu == 4096 and .gids[2].address == "2001:db8::1" and .processes == []'
	expect "$(on a xroce status xroce0)" = "$text"
	expect "$(on a xroce status "$NIC")" = "$text"
	expect_failure "There is xroce0 \($NIC\)" on a xroce status eth7
}

# both links
test_status_shows_each_process_with_its_qps_and_peers() {
	xroce_hosts
	start_endless_pair
	local text
	text=$(on a xroce status)
	expect_match "ibv_rc_pingpong \(pid ${PID[server]}, user $(verbs a id -un)\)$" "$text"
	expect_match "^ +$(qp_of a) +RC +RTS( +[0-9]+){2} +[01]/1 +[0-9]+/500 +1 +0 +1024 192.0.2.2 QP $(qp_of b)$" "$text"
}

# one link: a socket device serves one user
test_a_user_sees_the_details_of_their_own_processes_only() {
	xroce_hosts
	share_build
	run_servers_with as-user 1000 xroce run --
	serve server a ibv_rc_pingpong -g 1
	expect_match "ibv_rc_pingpong \(pid ${PID[server]}, " "$(on a as-user 1000 xroce status)"
	expect_match 'Processes of other users: 1' "$(on a as-user 1001 xroce status)"
	expect "$(for view in status 'status --json' stats 'stats --json' 'stats --prometheus'; do
		# shellcheck disable=SC2086
		on a as-user 1001 xroce $view
	done | grep -cE "pingpong|$(qp_of a)|\b$(($(qp_of a)))\b")" -eq 0
}

test_stats_agree_in_every_format() {
	xroce_hosts
	pair a b ibv_rc_pingpong -g 1 -n 100 -s 3000
	expect_counter a rcvd_msgs -eq 100
	expect_match '^  rcvd_msgs +100$' "$(on a xroce stats)"
	expect_match '^  drop_bad_icrc +0  Frames dropped for their ICRC$' "$(on a xroce stats --all)"
	expect_match "^xroce_rcvd_msgs_total\{device=\"xroce0\",interface=\"$NIC\"\} 100$" \
		"$(on a xroce stats --prometheus)"
}

test_stats_has_counters_per_qp() {
	xroce_hosts
	start_endless_pair
	expect_match '^    sent_pkts +[1-9]' "$(on a xroce stats | sed -n "/^  QP $(qp_of a) /,\$p")"
	on a xroce stats --json | jq -e '.[0].processes[0].qps[0].counters.rcvd_pkts > 0'
	expect_match "^xroce_qp_rcvd_pkts_total\{.*pid=\"${PID[server]}\".*qp=\"$(($(qp_of a)))\"\} [1-9]" \
		"$(on a xroce stats --prometheus)"
}

# one link: a user has one socket device
test_prometheus_groups_the_samples_of_several_devices() {
	xroce_hosts
	on a ip link add second type veth peer name unused
	on a xroce up second
	on a xroce stats --prometheus >"$WORK/metrics"
	expect "$(grep -c '^xroce_sent_pkts_total{' "$WORK/metrics")" -eq 2
	expect -z "$(grep -oE 'xroce_[a-z_]+' "$WORK/metrics" | uniq | sort | uniq -d)"
	expect -z "$(grep '^#' "$WORK/metrics" | sort | uniq -d)"
	expect_failure 'several devices' on a xroce fault list
	on a xroce down second
}

# one link: a user has one socket device
test_names_stay_text() {
	local interface=$'e"\\\e[1m\xfe' label='[a-z]+="([^"\\]|\\["\\n])*"' view

	xroce_hosts
	start_oddly_named_process
	on a ip link add "$interface" type veth peer name unused
	on a xroce up "$interface" >"$WORK/all"
	for view in status stats 'status --json' 'stats --json' 'stats --prometheus'; do
		# shellcheck disable=SC2086
		on a xroce $view >>"$WORK/all"
	done
	on a xroce doctor "$interface" >>"$WORK/all" || expect $? -eq 1
	on a xroce up "$interface" &>>"$WORK/all" || expect $? -eq 1
	expect_match '\\xfe is already up' "$(<"$WORK/all")"
	expect "$(LC_ALL=C grep -c '[^ -~]' "$WORK/all")" -eq 0
	expect "$(on a xroce status --json | jq -r '.[0].processes[0].name')" = $'a"\\\e[2J\n\\xff'
	expect -z "$(on a xroce stats --prometheus | grep -vE "^(#|[a-z_]+\{$label(,$label)*\} [0-9]+$)")"
	on a xroce down "$interface"
}

terminal() {
	tmux -u -S "$WORK/tmux" -f /dev/null "$@"
}

screen_shows() {
	terminal capture-pane -p | tee "$WORK/screen.log" | grep -E -- "$1" >/dev/null
}

# both links
test_top_shows_rates_in_80_columns() {
	xroce_hosts
	start_endless_pair
	local qp
	qp=$(qp_of a)
	start_oddly_named_process
	terminal new-session -d -x 80 -y 24 \
		"LC_ALL=C.UTF-8 ip netns exec $(namespace a) $XROCE top; echo status \$?; sleep 60"
	wait_until screen_shows "^ +$qp RC RTS( 192.0.2.2)?( +[1-9][0-9.]*[kMG]?){3} +[0-9]+ +0 +[0-9.]+[um]s .*█"
	wait_until screen_shows "^${PID[server]} ibv_rc_pingpong +[1-9]"
	wait_until screen_shows "^${PID[odd]} a\".\\\\x1b\[2J"
	terminal resize-window -x 20 -y 5
	terminal resize-window -x 120 -y 30
	wait_until screen_shows 'PROCESS / QP {30,}TX b/s'
	terminal send-keys q
	wait_until screen_shows '^status 0$'
	terminal kill-server
	expect_failure 'needs a terminal' on a xroce top
}

test_status_shows_listeners() {
	xroce_hosts
	spawn server a xroce run -- rping -s -a "$(ipv4 a)" -p 7174
	wait_until status_has a 'any(.cm_ids[]; .state == "LISTEN")'
	expect_match "listens on $(ipv4 a):7174" "$(on a xroce status)"
}

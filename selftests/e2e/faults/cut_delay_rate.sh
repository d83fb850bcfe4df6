# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The rules cut, delay and rate, and how rules are written. The benchmark has their accuracy; a
# time here is only ever a least one.
# slow under emulation

# rule_as_shown WORD...
rule_as_shown() {
	on a xroce fault "$@" | sed -n '2s/^[0-9 ]*//p'
	on a xroce fault clear
}

# takes_at_least MILLISECONDS COMMAND...
takes_at_least() {
	local start=${EPOCHREALTIME/./}

	"${@:2}"
	expect $(((${EPOCHREALTIME/./} - start) / 1000)) -ge "$1"
}

# reaches SERVER_HOST CLIENT_HOST
reaches() {
	local status=0

	start_pair "$1" "$2" ib_write_bw -F -x 1 -n 5 -s 100 -u 12
	exit_status client || status=$?
	stop server
	return "$status"
}

# both links
test_a_cut_takes_one_peer_both_ways_and_leaves_the_others() {
	bridged_hosts 1500 a b c
	start_xroce
	on a xroce fault cut --peer "$(ipv4 b)"
	reaches a c
	reaches a b && fail 'b reaches a'
	reaches b a && fail 'a reaches b'
	on a xroce fault clear
	reaches a b
}

# both links
test_delay_and_rate_hold_each_way_and_combine_with_other_rules() {
	xroce_hosts
	on a xroce fault delay 20ms --jitter 5ms
	takes_at_least 600 pair a b ibv_rc_pingpong -g 1 -n 20 -c -e
	takes_at_least 600 pair a a ibv_rc_pingpong -g 1 -n 20 -c -e
	takes_at_least 900 rping_pair a b "$(ipv4 a)"
	on a xroce fault clear
	on a xroce fault rate 20Mbit
	takes_at_least 800 pair a b ibv_rc_pingpong -g 1 -n 10 -s 100000 -e
	on a xroce fault delay 200us --jitter 100us
	on a xroce fault drop --probability 2% --seed 1
	on a xroce fault reorder --every 7
	pair a b "$PROGRAMS/bytecheck" -n 5 -s 20000 --atomics
	expect "$(on a xroce fault list --json | jq 'all(.hits > 0)')" = true
}

# one link: a private network has its own
test_qps_and_processes_take_turns_at_a_rate() {
	local run=(-F -x 1 -s 20000 -u 16)

	private_hosts --hosts 3 --fault 'rate 100Mbit --host 2'
	between 2 1
	pair a a ib_read_bw "${run[@]}" -q 4 -D 4
	serve hog_server a ib_write_bw "${run[@]}" -D 100 -p 18600
	spawn hog a xroce run --host 3 -- ib_write_bw "${run[@]}" -D 100 -p 18600 127.0.0.1
	wait_until on a xroce run --host 3 -- grep -qvx 0 /sys/class/infiniband/xroce0/ports/1/hw_counters/sent_msgs
	TIME_LIMIT=20 pair a a ib_send_bw "${run[@]}" -e -n 100
}

reaches_host() {
	between "$1" "$2"
	reaches a a
}

# one link: a private network has its own
test_a_cut_takes_the_hosts_that_it_names() {
	private_hosts --hosts 4
	on a xroce fault cut --host 1,2 --peer 3-4
	reaches_host 1 2
	reaches_host 3 4
	reaches_host 2 3 && fail '3 reaches 2'
	reaches_host 4 1 && fail '1 reaches 4'
	on a xroce fault cut --host 2
	reaches_host 2 2
	reaches_host 1 2 && fail '2 reaches 1'
	on a xroce fault clear --host 3
	expect "$(on a xroce fault list --json | jq -r '.[].host')" = 2
	reaches_host 4 1
}

# one link: a private network has its own
test_a_rule_up_front_begins_and_ends_by_itself() {
	private_hosts --hosts 2 --fault 'cut --skip 20 --for 300 ms; drop --after 1h'
	between 2 1
	takes_at_least 300 pair a a ib_send_bw -F -x 1 -n 100 -s 100 -u 18
	expect "$(on a xroce fault list --json | jq -c 'map(.hits > 0)')" = '[true,false]'
	on a xroce fault port-down --after 300ms --for 300ms
	wait_until verbs a grep -qx 1 /sys/class/infiniband/xroce0/ports/1/counters/link_downed
	wait_until verbs a grep -q ACTIVE /sys/class/infiniband/xroce0/ports/1/state
}

# one link: a private network has its own
test_what_is_delayed_outlasts_its_sender_and_comes_when_its_rule_is_cleared() {
	private_hosts --hosts 2 --fault 'delay 60s'
	start_listener listener a xroce run --host 2 -- "$PROGRAMS/datagram"
	verbs a "$PROGRAMS/datagram" -g 1 -i 7 127.0.0.2 "$QPN"
	sleep 0.3
	expect "$(output listener | grep -c '^id=')" -eq 0
	on a xroce fault clear
	TIME_LIMIT=10 wait_for_output listener '^id=7'
}

test_a_sender_that_exits_sends_what_it_was_to_delay() {
	xroce_hosts
	on b xroce fault delay 60s
	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	verbs b "$PROGRAMS/datagram" -g 1 -i 7 "$(ipv4 a)" "$QPN"
	wait_for_output listener '^id=7'
}

# one link: a private network has its own
test_a_stopped_peer_is_waited_for_only_until_it_is_cut_off() {
	local failure

	private_hosts --hosts 2
	between 2 1
	for failure in cut port-down remove; do
		start_pair a a ib_write_bw -F -x 1 -D 100 -s 1024 -t 1 -u 12
		wait_until verbs a grep -qvx 0 /sys/class/infiniband/xroce0/ports/1/hw_counters/sent_msgs
		halt "${PID[server]}"
		sleep 0.5
		kill -0 "${PID[client]}"
		on a xroce fault "$failure" --host 2
		wait_for_output client 'status 12'
		stop client
		stop server
		leave_network
		join_network --hosts 2
	done
}

# one link: a private network has its own
# check
test_times_and_rates_are_taken_as_people_write_them() {
	local text

	private_hosts --hosts 2
	for text in 1ms '1 ms' ' 1MS ' 0.001s .001sec 1000us 1000µs 1000μs 1e6ns $'1ms\r'; do
		expect "$(rule_as_shown delay "$text")" = 'delay 1ms'
	done
	for text in 100Mb/s '100 Mb/s' 100mbit 100MBIT 100Mbps 0.1Gbit 100000kbit/s 12.5MB/s '12.5 Mbytes/s'; do
		expect "$(rule_as_shown rate "$text")" = 'rate 100Mbit/s'
	done
	expect "$(rule_as_shown delay 0.5 s --jitter 1 ms --seed 1 --for=2 min --peer 127.0.0.2)" = \
		'delay 500ms --peer 127.0.0.2 --jitter 1ms --seed 1 --for 2min'
	expect "$(rule_as_shown FAIL 'IBV_Reg_MR_iova2()' --errno einval --host ' 2'  )" = 'fail ibv_reg_mr --host 2 --errno EINVAL'
	expect "$(rule_as_shown PORT_DOWN --after 1h)" = 'port-down --after 1h'
}

# one link: a private network has its own
test_a_wrong_rule_is_refused_with_its_cause() {
	local -A said=(['delay 5']='needs a unit' ['rate 100']='needs a unit' ['cut --after 5']='needs a unit'
		['rate 1G']='a number and a unit' ['delay 1m']='a number and a unit' ['delay -- -1ms']='a number and a unit'
		['delay infs']='a number and a unit' ['rate 1GBPS']='bits or bytes' ['delay 2min']='from 0s to 1min'
		['delay 1ms --jitter 2ms']='to 1ms' [delay]='needs a time' ['cut 2']='unexpected'
		['cut --host 3']='from 1 to 2' ['cut --peer 127.0.0.3']='no host' ['cut --peer b']='address'
		['cut --device xroce1']='unknown device' ['cut --jitter 1ms']='takes no --jitter'
		['remove --peer 2 --skip 0']='--skip' ['fail ibv_reg_mr --peer 2']='no peer' ['complete 5 --opcode ack']='no work request'
		['remove --opcode ack']='--skip' ['fail ibv_regmr']='Did you mean.*ibv_reg_mr'
		['fail ibv_reg_mr --errno ENOPE']='unknown errno' ['complete success']='unknown status')
	local rule

	private_hosts --hosts 2
	for rule in "${!said[@]}"; do
		# shellcheck disable=SC2086
		expect_failure "${said[$rule]}" on a xroce fault $rule
		expect_failure "${said[$rule]}" on a xroce run --hosts 2 --fault "$rule" -- touch "$WORK/ran"
	done
	expect_failure 'Add --skip or --after' on a xroce run --fault qp-fatal -- true
	expect_failure 'needs an action' on a xroce run --fault '' -- true
	expect ! -e "$WORK/ran"
	expect "$(on a xroce fault list --json | jq length)" -eq 0
	unset XROCE_NETWORK
	expect_failure 'Give an address' on a xroce fault cut --peer 2
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Private networks: their hosts, and that they are private.
# one link: a private network has its own
# slow under emulation

# rping_between SERVER_HOST CLIENT_HOST ADDRESS
rping_between() {
	between "$1" "$2"
	rping_pair a a "$3"
}

on_host() {
	on a xroce run --host "$1" -- "${@:2}"
}

# check
test_each_host_has_devices_of_its_own() {
	local sys=/sys/class/infiniband host

	private_hosts --hosts 3 --devices 2
	expect "$(on_host 3 ls $sys | xargs)" = 'xroce0 xroce1'
	expect "$(on_host 3 cat $sys/xroce1/ports/1/gids/1)" = 0000:0000:0000:0000:0000:ffff:7f00:0103
	expect "$(verbs a cat $sys/xroce0/ports/1/gids/1)" = 0000:0000:0000:0000:0000:ffff:7f00:0001
	expect "$(for host in 1 2 3; do on_host $host cat $sys/xroce{0,1}/node_guid; done | sort -u | wc -l)" -eq 6
	expect "$(on a xroce status --json | jq -r '.[] | "\(.host)/\(.name)/\(.gids[1].address)"' | sed -n '1p;$p' | xargs)" = \
		'1/xroce0/127.0.0.1 3/xroce1/127.0.1.3'

	rping_between 2 3 127.0.1.2
	expect "$(host_counter 2 rcvd_msgs xroce1)" -eq 20
	expect "$(on_host 2 cat $sys/xroce1/ports/1/hw_counters/rcvd_msgs)" -eq 20
	expect "$(on a xroce stats --json | jq -c '[.[].counters.rcvd_msgs > 0]')" = '[false,false,false,true,false,true]'
	expect_match '^xroce_rcvd_msgs_total\{device="xroce1",interface="lo",host="2"\} 20$' "$(on a xroce stats --prometheus)"
}

test_hosts_share_memory_and_carry_every_byte() {
	private_hosts --hosts 2
	between 2 1
	pair a a "$PROGRAMS/bytecheck" -n 10 -s 100000 --atomics --windows
	expect "$(host_counter 1 sent_by_memory)" -gt 0
	pair a a ibv_rc_pingpong -g 0 -n 100 -c
	pair a a ibv_ud_pingpong -g 1 -n 100 -c
	pair a a ibv_uc_pingpong -g 1 -n 100 -c
}

test_each_host_has_its_own_ports_and_addresses() {
	local host

	private_hosts --hosts 3
	for host in 1 2 3; do
		between "$host" 1
		serve_cm "server$host" a rping -s -C 1
	done
	expect_failure 'already in use' on_host 2 rping -s
	expect_failure 'Cannot assign' on_host 2 rping -s -a 127.0.0.1 -p 1234
	expect_failure 'ADDR_ERROR' on_host 2 rping -c -a 127.0.0.4
	on_host 3 rping -c -a 127.0.0.1 -C 1
	finish server1
	expect_failure 'REJECTED' on_host 3 rping -c -a 127.0.0.1 -C 1
	on_host 3 rping -c -a 127.0.0.3 -C 1
	finish server3
	kill -0 "${PID[server2]}"
}

test_the_machines_addresses_are_host_1s() {
	local address

	private_hosts --hosts 2
	for address in "$(ipv4 a)" "$(ipv6 a)" ::1 127.0.1.1; do
		rping_between 1 1 "$address"
		rping_between 1 2 "$address"
	done
}

test_datagrams_reach_only_the_host_or_group_that_they_are_for() {
	private_hosts --hosts 3
	start_listener listener a xroce run --host 2 -- "$PROGRAMS/datagram" -j 239.1.2.3
	on_host 1 "$PROGRAMS/datagram" -g 1 -i 1 127.0.0.3 "$QPN"
	on_host 1 "$PROGRAMS/datagram" -g 1 -i 2 127.0.0.2 "$QPN"
	on_host 1 "$PROGRAMS/datagram" -g 1 -i 3 239.1.2.3 0xffffff
	wait_for_output listener '^id=3'
	on a xroce fault cut --host 1 --peer 2
	on_host 1 "$PROGRAMS/datagram" -g 1 -i 4 239.1.2.3 0xffffff
	on_host 3 "$PROGRAMS/datagram" -g 1 -i 5 239.1.2.3 0xffffff
	wait_for_output listener '^id=5'
	expect "$(output listener | grep -o '^id=.' | xargs)" = 'id=2 id=3 id=5'
}

test_a_capture_shows_the_hosts_addresses() {
	private_hosts --hosts 3
	spawn capture a xroce capture -w "$WORK/private.pcap"
	wait_for_output capture Capturing
	rping_between 2 3 127.0.0.2
	stop capture INT
	expect "$(tshark -r "$WORK/private.pcap" -Y infiniband -T fields -e ip.src -e ip.dst -e udp.dstport | sort -u | xargs)" = \
		'127.0.0.2 127.0.0.3 4791 127.0.0.3 127.0.0.2 4791'
}

test_nothing_outside_sees_it_and_it_sees_nothing_outside() {
	local network

	two_hosts
	on a xroce up --name shared "$NIC"
	use_socket_link
	serve_cm outer a rping -s -C 1
	join_network
	network=$XROCE_NETWORK
	expect "$(verbs a ls /sys/class/infiniband)" = xroce0
	expect_failure REJECTED verbs a rping -c -a 127.0.0.1 -C 1
	serve_cm inner a rping -s -C 1 -p 1234
	on a xroce fault cut
	expect_failure 'private network' on a xroce down shared
	expect "$(on a ss -Hlun | grep -c ':4791')" -eq 0
	expect "$(on a ss -Hlun | grep -vc '%lo:')" -eq 0

	unset XROCE_NETWORK
	expect "$(on a xroce status --all --json | jq -r '.[].name')" = shared
	expect_failure REJECTED verbs a rping -c -a 127.0.0.1 -C 1 -p 1234
	verbs a rping -c -a 127.0.0.1 -C 1
	XROCE_NETWORK=$network expect_failure 'serves only user' on a as-user 1000 "$WORK/build/xroce" status
	XROCE_NETWORK=garbled expect_failure 'has ended' verbs a true
}

# With no capability, and less than Docker's descriptors and locked memory.
test_twenty_runs_with_the_same_ports_and_other_rules_do_not_meet() {
	local run

	add_host a
	cat >"$WORK/job" <<-'EOF'
		xroce run --host 2 -- rping -s -C "$1" &
		until xroce status | grep -q 'listens on'; do sleep 0.1; done
		rping -c -a 127.0.0.2 -C "$1" -V && wait $!
	EOF
	for run in {1..20}; do
		spawn "run$run" a prlimit --memlock=$((8 << 20)) --nofile=1024 setpriv --bounding-set=-all \
			xroce run --hosts 2 --summary --fault "duplicate --opcode rc --first $run" \
			--fault "delay ${run}00us --opcode read_request" -- sh "$WORK/job" $((run + 10))
	done
	for run in {1..20}; do
		finish "run$run"
		expect_match "^ +1 +[0-9]+ +$run +duplicate" "$(output "run$run")"
		expect "$(output "run$run" | grep -cE '^ +[0-9]+ +[0-9]+ +[0-9]+ ')" -eq 2
		expect_match 'No QP failed' "$(output "run$run")"
	done
	expect -z "$(ip netns pids "$(namespace a)")"
}

test_the_verbs_see_each_failure() {
	private_hosts
	verbs a "$PROGRAMS/verbs_api" 'a_rule_*'
}

test_rping_sees_each_failure_of_its_device() {
	local -A said=([port-down]='status 12' [remove]='device removal' [gid-change]='status 12'
		[qp-fatal]='DISCONNECT|status 12' [cq-fatal]='DISCONNECT|status 12')
	local failure

	private_hosts --hosts 2
	between 2 1
	for failure in "${!said[@]}"; do
		on a xroce fault "$failure" --host 2 --skip 100
		serve_cm server a rping -s
		spawn client a xroce run -- rping -c -a 127.0.0.2
		wait_until grep -qE "${said[$failure]}" "$WORK"/{server,client}.log
		stop client
		stop server
		on a xroce fault clear
		rping_pair a a 127.0.0.2
	done
}

test_a_listener_serves_again_when_its_device_returns() {
	local threads

	private_hosts --hosts 2
	between 2 1
	serve_cm server a rping -s -C 1
	on a xroce fault remove --host 2
	expect_match '^xroce0 on host 2: REMOVED' "$(on a xroce status)"
	expect_failure ADDR_ERROR verbs a rping -c -a 127.0.0.2 -C 1
	threads=$(find "/proc/${PID[server]}/task" -maxdepth 1 | wc -l)
	for _ in 1 2 3; do
		on a xroce fault clear --host 2
		wait_until cm_ids_are a LISTEN 1
		on a xroce fault remove --host 2
	done
	sleep 0.5
	expect "$(find "/proc/${PID[server]}/task" -maxdepth 1 | wc -l)" -le $((threads + 1))
	on a xroce fault clear --host 2
	verbs a rping -c -a 127.0.0.2 -C 1
	finish server
}

test_calls_fail_before_a_program_has_opened_a_device() {
	local call

	add_host a
	for call in ibv_get_device_list ibv_open_device rdma_create_event_channel rdma_create_id ibv_alloc_pd; do
		expect_failure 'Operation not permitted' on a xroce run --fault "fail $call --errno EPERM" -- rping -s
	done
	expect_failure 'resolve_addr: Cannot allocate' on a xroce run --hosts 2 --fault 'fail rdma_resolve_addr --peer 2' -- \
		sh -c 'rping -c -a 127.0.0.1 2>&1 | grep -q REJECTED && rping -c -a 127.0.0.2'
	XROCE_LOG=debug expect_failure 'rdma_getaddrinfo: a fault rule' on a xroce run --fault 'fail rdma_getaddrinfo' -- rdma_client
}

test_64_hosts_work_and_more_are_refused() {
	private_hosts --hosts 64 --devices 4
	rping_between 64 63 127.0.3.64
	expect "$(on a xroce status --json | jq length)" -eq 256
	expect_failure 'from 1 to 64, not "65"' on a xroce run --hosts 65 -- true
	expect_failure 'from 1 to 4, not "5"' on a xroce run --devices 5 -- true
	expect_failure 'from 1 to 64, not "0"' on a xroce run --host 0 -- true
	unset XROCE_NETWORK
	expect_failure 'needs a private network' on a xroce run --host 1 -- true
	on a ip link set lo down
	expect_failure 'loopback interface, which is down' on a xroce run --private -- true
}

wake_ups_of() {
	awk '/ctxt_switches/ { sum += $2 } END { print sum }' "/proc/$1"/task/*/status
}

is_quiet() {
	local before
	before=$(wake_ups_of "$1")

	sleep 2
	(($(wake_ups_of "$1") == before))
}

test_idle_hosts_never_wake_the_daemon() {
	private_hosts --hosts 64 --fault 'delay 1ms; port-down --skip 1000'
	between 2 1
	serve_cm server a rping -s
	TIME_LIMIT=10 wait_until is_quiet "$(on a xroce status --json | jq '.[0].daemon_pid')"
}

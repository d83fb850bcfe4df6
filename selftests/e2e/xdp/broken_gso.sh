# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Links that carry single packets but not GSO buffers, and the test of a path that finds them.

# splits_after HOW: b's GSO buffers fail, and a's do not.
splits_after() {
	local buffers

	bridged_hosts 1500 a b
	spoil_gso b "$1"
	start_xroce
	pair a b "$PROGRAMS/bytecheck" -s 300000 -n 50
	wait_until status_is b .splits_trains true
	expect_match 'trains split' "$(on b xroce status)"
	status_is a .splits_trains false
	buffers=$(counter b sent_trains)
	pair a b "$PROGRAMS/bytecheck" -s 300000 -n 50 -S 2
	pair a b "$PROGRAMS/bytecheck" --uc -s 20000 -n 20
	expect_counter b sent_trains -eq "$buffers"
	expect_match '^note +trains .*: 0 at' "$(on b xroce doctor "$NIC" "$(ipv4 a)")"
}

test_gso_buffers_that_are_dropped_get_split() {
	splits_after drop
}

# one link: a socket works out the IPv4 ID, so nothing fails
test_gso_buffers_whose_ids_change_get_split() {
	splits_after renumber
	expect_counter a drop_bad_icrc -gt 0
}

test_a_responders_gso_buffers_get_split() {
	bridged_hosts 1500 a b
	spoil_gso a drop
	start_xroce
	start_pair a b ib_read_bw -F -e -N -x 1 -s 65536 -t 4 -u 18 -n 100000000
	wait_until status_is a .splits_trains true
}

# one link: it is about XDP
test_doctor_proves_a_path_at_every_size() {
	local peer

	xroce_hosts 4296
	share_build
	for peer in "$(ipv4 b)" "$(ipv6 b)"; do
		on a as-user 1000 xroce doctor "$NIC" "$peer" | tr -s '\n ' ' ' >"$WORK/doctor.log"
		expect_match 'ok RoCE [^ ]+ answers, and is xroce' "$(output doctor)"
		expect_match 'ok singles .* 48 at 24 bytes, .* 48 at 4096. ok trains .* 48 at 4096' "$(output doctor)"
	done
	expect_counter b rcvd_trains -gt 0
	# Two peers, six sizes, and 48 each singly and in GSO buffers.
	expect_counter a sent_path_tests -eq 1152
	expect_counter b sent_path_tests -eq 1152
	expect_no_damage a b
}

test_doctor_says_what_did_not_get_through() {
	bridged_hosts 4296 a b
	on a xroce up "$NIC"
	on a xroce doctor "$NIC" "$(ipv4 b)" >"$WORK/doctor.log"
	expect_match '^note +RoCE .*does not answer RoCE' "$(output doctor)"
	expect_match '^Nothing has shown that RoCE reaches the peer' "$(output doctor | tail -n 1)"
	on b xroce up "$NIC"
	expect_match '^xroce can run on' "$(on a xroce doctor "$NIC" "$(ipv4 b)" | tail -n 1)"
	spoil_gso a drop_small
	expect_failure '^FAIL +trains .*: 0 at 24 bytes, 48 at' on a xroce doctor "$NIC" "$(ipv4 b)"
	status_is a .splits_trains false
	on switch ip link set to-b mtu 1500
	expect_failure '^FAIL +singles' on a xroce doctor "$NIC" "$(ipv4 b)"
}

test_random_loss_is_not_blamed_on_gso_buffers() {
	xroce_hosts
	on b xroce fault drop --probability 10% --seed 1
	on a xroce doctor "$NIC" "$(ipv4 b)" >"$WORK/doctor.log"
	expect_match '^note +singles' "$(output doctor)"
	expect_match '^note +trains' "$(output doctor)"
}

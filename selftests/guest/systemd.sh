# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The service template, under a systemd that runs in the guest as a container's would.
# timeout: 200

# With nothing enabled: udev, for one, would rename the interface.
start_systemd() {
	sed "s|@XROCED@|$BUILD/xroced|" "$ROOT"/packaging/xroce@.service.in >"$WORK/xroce@.service"
	on guest bash -ec "
		rm -rf /etc/systemd/system/* /etc/fstab /lib/systemd/system/*.wants
		echo $(base64 -w0 "$WORK/xroce@.service") | base64 -d >/etc/systemd/system/xroce@.service
		echo XROCED_OPTIONS=--priority-tag >/etc/default/xroce"
	spawn systemd guest unshare --pid --fork --mount-proc \
		env container=vmtest /lib/systemd/systemd --unit=basic.target
	wait_while_running systemd service_is basic.target active 2>/dev/null
}

guest_systemctl() {
	# shellcheck disable=SC2016
	on guest sh -c 'exec nsenter --all --target "$(pgrep -ox systemd)" systemctl "$@"' sh "$@"
}

# service_is UNIT STATE
service_is() {
	[[ $(guest_systemctl is-active "$1") == "$2" ]]
}

has_restarted() {
	[[ $(guest_systemctl show --value --property NRestarts "xroce@$NIC") == 1 ]] &&
		service_is "xroce@$NIC" active
}

test_the_service_starts_with_its_options_survives_a_crash_and_stops() {
	local before

	guest_hosts 1500
	start_xroce
	before=$(host_state guest)
	start_systemd
	guest_systemctl enable --now "xroce@$NIC"
	expect "$(device_status guest .priority_tag)" = true
	guest_systemctl restart "xroce@$NIC"
	rping_pair a guest "$(ipv4 a)"

	on guest pkill -KILL -x xroced
	wait_until has_restarted
	rping_pair a guest "$(ipv4 a)"

	guest_systemctl disable --now "xroce@$NIC"
	expect_host_state guest "$before"
}

test_a_programs_unit_as_in_the_docs_brings_the_device_up_and_uses_it() {
	guest_hosts 1500
	start_xroce
	start_systemd
	sed -n '/^\[Unit]/,/^ExecStart/p' "$ROOT/docs/xdp.md" |
		sed 's|/usr/bin/xroce|/opt/xroce/xroce|; s/^User=.*/User=nobody/' >"$WORK/app.service"
	on guest bash -ec "
		install -Dt /opt/xroce $BUILD/{xroce,libxroce.so}
		echo $(base64 -w0 "$WORK/app.service") | base64 -d >/etc/systemd/system/app.service"
	guest_systemctl start app
	wait_until cm_ids_are guest LISTEN 1
	verbs a rping -c -a "$GUEST_IPV4" -C 10 -V
	expect_counter a rx_read_requests -eq 10
}

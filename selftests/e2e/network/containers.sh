# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Devices in containers: their limits, their ends, and reaching them from the host.
# slow under emulation
# one link: each test brings up its devices itself

DOCKER_CAPABILITIES=(chown dac_override fowner fsetid kill setgid setuid setpcap \
	net_bind_service net_raw sys_chroot mknod audit_write setfcap)

# unnamed_host: a namespace that only the process "container" holds. Sets INSIDE to the way there.
unnamed_host() {
	spawn container here unshare --net sh -c \
		"ip link add $NIC up type veth peer name other; ip link set lo up; echo ready; exec sleep 1000"
	wait_for_output container ready
	INSIDE=(nsenter --net --target "${PID[container]}")
}

as_dockers_root() {
	on a setpriv --bounding-set="-all$(printf ,+%s "${DOCKER_CAPABILITIES[@]}")" "$@"
}

all_devices() {
	xroce status --all --json | jq -r ".[] | $1" | xargs
}

daemons_are() {
	[[ $(pgrep -cx xroced) == "$1" ]]
}

test_up_and_doctor_name_every_missing_capability() {
	local command

	two_hosts
	for command in up doctor; do
		as_dockers_root xroce "$command" "$NIC" &>"$WORK/said.log" &&
			fail "$command succeeded"
		expect_match 'cap_net_admin, cap_sys_admin, cap_ipc_lock.*xroce up --sockets' \
			"$(tr -s ' \n' ' ' <"$WORK/said.log")"
	done
}

test_doctor_needs_no_capability_where_the_host_has_started_the_device() {
	xroce_hosts
	as_dockers_root xroce doctor "$NIC" "$(ipv4 b)" >"$WORK/said.log"
	expect_match '^xroce can run' "$(output said)"
}

# Podman's seccomp profile is Docker's, but for a few calls. The image has this machine's /usr.
test_programs_run_in_a_container_with_dockers_defaults() {
	local user

	slow 'needs a Podman that works here'
	command -v podman >/dev/null || skip 'podman is not installed'
	add_host a
	share_build
	cat >"$WORK/build/inside" <<-'EOF'
		grep -E '^(Seccomp|CapBnd):' /proc/self/status
		cd "$(dirname "$0")"
		timeout 40 selftests/programs/bytecheck -n 10 -s 100000 &
		until ss -Hltn | grep -q .; do sleep 0.1; done
		timeout 40 selftests/programs/bytecheck -n 10 -s 100000 127.0.0.1 && wait $!
		for run in $(seq 20); do
			./xroce run --hosts 2 --fault "drop --opcode rc --first $run --every 9" -- sh -c '
				./xroce run --host 2 -- rping -s -C 50 &
				until ./xroce status | grep -q "listens on"; do sleep 0.1; done
				rping -c -a 127.0.0.2 -C 50 -V && wait $! && ./xroce fault list' &
		done
		wait
	EOF
	mkdir -p "$WORK"/image/{usr,etc}
	ln -s usr/{bin,lib,lib64,sbin} "$WORK/image"
	# crun refuses a hybrid hierarchy, even with cgroups disabled. The mount is this test's own.
	[[ ! -d /sys/fs/cgroup/unified ]] || mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup
	for user in 0 65534; do
		podman --root "$WORK/podman" --runroot /run/podman --storage-driver vfs --events-backend none \
			run --rm --cgroups disabled --network "ns:/run/netns/$(namespace a)" --user "$user" \
			--cap-drop all "${DOCKER_CAPABILITIES[@]/#/--cap-add=}" --ulimit host \
			--volume "$WORK/build:/opt:ro" --volume /usr:/usr:ro --rootfs "$WORK/image" \
			/opt/xroce run -- sh /opt/inside &>"$WORK/podman.log"
		expect_match '^Seccomp:\s2$' "$(output podman)"
		expect_match '^CapBnd:\s00000000a80425fb$' "$(output podman)"
		expect_match 'right at MTU' "$(output podman)"
		expect "$(output podman | grep -cE ' ([0-9]+)  drop .* --first \1$')" -eq 20
	done
}

test_a_daemon_ends_with_its_container() {
	unnamed_host
	"${INSIDE[@]}" xroce up "$NIC"
	"${INSIDE[@]}" xroce up lo
	two_hosts
	on a xroce up "$NIC"
	stop container
	TIME_LIMIT=15 wait_until daemons_are 1
	expect "$(all_devices .state)" = ACTIVE
	ip netns delete "$(namespace a)"
	TIME_LIMIT=15 wait_until daemons_are 0
	expect "$(ls /run/xroce)" = lock
}

test_a_daemon_stays_while_its_namespace_has_a_process_or_is_out_of_sight() {
	unnamed_host
	"${INSIDE[@]}" xroce up "$NIC"
	# As in a container whose only process it is.
	spawn alone here "${INSIDE[@]}" unshare --pid --kill-child --mount-proc xroced lo
	wait_for_output alone 'is up'
	sleep 4
	expect "$(all_devices .state)" = 'DOWN ACTIVE'
}

test_status_lists_every_namespace_and_down_reaches_them() {
	local place

	two_hosts
	unnamed_host
	share_build
	on a xroce up --name rxe0 "$NIC"
	on b nobody xroce up "$NIC"
	"${INSIDE[@]}" xroce up "$NIC"
	signal_daemon a KILL
	xroce status --all >"$WORK/all.log"
	expect_match '^/run/xroce/[0-9]+ +rxe0 +- +xdp +DEAD' "$(output all)"
	expect_match "^/run/xroce/[0-9]+ +xroce0 +$NIC +xdp +DOWN +[0-9]+$" "$(output all)"
	expect_match "^@xroce/[0-9]+/65534 +xroce0 +$NIC +sockets +ACTIVE" "$(output all)"
	expect "$(nobody xroce status --all --json | jq length)" -eq 2
	for place in $(all_devices '.folder + "/" + .name'); do
		xroce down "$place"
	done
	expect -z "$(all_devices .name)"
	expect "$(on a ip -json link show "$NIC" | jq '.[0].xdp')" = null
	expect_failure 'there is no device' xroce down "$place"
	expect_failure 'is not a FOLDER/DEVICE' xroce down /etc/passwd
}

test_down_removes_what_a_dead_daemon_left_of_a_namespace() {
	unnamed_host
	"${INSIDE[@]}" xroce up "$NIC"
	kill -KILL "$(all_devices .daemon_pid)"
	stop container
	wait_until daemons_are 0
	xroce down "$(all_devices '.folder + "/" + .name')"
	expect "$(ls /run/xroce)" = lock
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What docs/run.md says of the ways in which a program may be started.
# one link: its programs change their user

# sees COUNT COMMAND...: the command, which ends in ibv_devices, lists that many xroce devices.
sees() {
	expect "$(on a "${@:2}" 2>&1 | grep -c xroce0)" -eq "$1"
}

test_a_cleared_environment_loses_the_device_unless_xroce_run_comes_after() {
	share_build
	xroce_hosts
	sees 0 sh -c 'xroce run -- env -i /usr/bin/ibv_devices; :'
	sees 1 env -i "$WORK/build/xroce" run -- /usr/bin/ibv_devices
	sees 0 sh -c 'xroce run -- su - nobody -s /bin/sh -c ibv_devices; :'
	sees 1 su - nobody -s /bin/sh -c "$WORK/build/xroce run -- ibv_devices"
}

test_the_variable_alone_is_enough() {
	xroce_hosts
	sees 1 env -i LD_PRELOAD="$BUILD/libxroce.so" /usr/bin/ibv_devices
}

test_file_capabilities_lose_the_device_and_ambient_ones_keep_it() {
	share_build
	xroce_hosts
	cp "$(command -v ibv_devices)" "$WORK/capable"
	setcap cap_ipc_lock+ep "$WORK/capable"
	sees 0 as-user 4001 sh -c "xroce run -- $WORK/capable; :"
	sees 1 xroce run -- "$WORK/capable"
	sees 1 as-user 4001 --inh-caps +ipc_lock --ambient-caps +ipc_lock xroce run -- ibv_devices
}

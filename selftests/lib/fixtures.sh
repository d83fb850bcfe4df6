# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
# Source this file, as root and under `set -e`, to get every fixture. It owns the EXIT trap, which
# removes what the fixtures made. TIME_SCALE multiplies every time limit, for slow machines.

ROOT=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
BUILD=$(readlink -m "${BUILD:-$ROOT/build}")
PROGRAMS=$BUILD/selftests/programs
PATH=$BUILD:$PATH:/usr/sbin:/sbin
TIME_SCALE=${TIME_SCALE:-1}
# A socket device would serve whoever started the tests.
unset SUDO_UID SUDO_GID
# Scratch space, which unprivileged users can read.
WORK=$(mktemp -d -t xroce-XXXXXX)
chmod 755 "$WORK"

# shellcheck source=selftests/lib/checks.sh
source "$ROOT/selftests/lib/checks.sh"
# shellcheck source=selftests/lib/network.sh
source "$ROOT/selftests/lib/network.sh"
# shellcheck source=selftests/lib/processes.sh
source "$ROOT/selftests/lib/processes.sh"
# shellcheck source=selftests/lib/devices.sh
source "$ROOT/selftests/lib/devices.sh"
# shellcheck source=selftests/lib/wire.sh
source "$ROOT/selftests/lib/wire.sh"
# shellcheck source=selftests/lib/connections.sh
source "$ROOT/selftests/lib/connections.sh"
# shellcheck source=selftests/lib/private.sh
source "$ROOT/selftests/lib/private.sh"
# shellcheck source=selftests/lib/daemon.sh
source "$ROOT/selftests/lib/daemon.sh"
# shellcheck source=selftests/lib/vlans.sh
source "$ROOT/selftests/lib/vlans.sh"
# shellcheck source=selftests/lib/releases.sh
source "$ROOT/selftests/lib/releases.sh"
# shellcheck source=selftests/lib/guest.sh
source "$ROOT/selftests/lib/guest.sh"

# Removes every process, device and host, after which new ones can be made.
tear_down() {
	local host

	stop_all
	for host in $(end_hosts); do
		on "$host" xroce down "$NIC" &>/dev/null || true
	done
	for host in $(hosts); do
		remove_host "$host"
	done
}

AT_EXIT=()

# at_exit COMMAND...: undoes what the test has changed outside its sandbox, even if it fails.
at_exit() {
	AT_EXIT=("$@")
}

clean_up() {
	local status=$?

	set +e
	trap - ERR
	((status == 0 || status == SKIP_STATUS)) || { show_logs && show_counters; } >&2
	tear_down
	"${AT_EXIT[@]}"
	rm -rf "$WORK"
	exit "$status"
}

trap clean_up EXIT
trap 'exit 143' TERM
trap 'exit 130' INT

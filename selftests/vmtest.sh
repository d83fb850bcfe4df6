#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
kernel=linux-image-6.12-amd64
seconds=''

usage() {
	cat <<-EOF
		usage: selftests/vmtest.sh [-k KERNEL] [-t SECONDS] [-- COMMAND...]

		Boots a kernel in QEMU and runs COMMAND there, as root, in this folder. The guest sees this
		machine's files, and its changes to them are discarded. Without COMMAND it runs the selftests
		in the guest, and if they pass, those that have a guest as their peer. Build them first with make.

		  -k KERNEL   a Debian package's name, a .deb file or a kernel image ($kernel)
		  -t SECONDS  when to give up on the guest (600; for the selftests 2 hours, or 24 with slow ones)

		It exits with the command's status, or with 125 if the guest dies or runs out of time.
	EOF
}

while getopts k:t:h option; do
	case $option in
	k) kernel=$OPTARG ;;
	t) seconds=$OPTARG ;;
	h) usage && exit ;;
	*) usage >&2 && exit 2 ;;
	esac
done
shift $((OPTIND - 1))
[[ $seconds =~ ^([1-9][0-9]*)?$ ]] || { echo "vmtest: -t takes a number of seconds" >&2 && exit 2; }

"$here/../scripts/packages" check vmtest || exit 125
image=$("$here/vm/kernel" "$kernel") || exit 125
(($# == 0)) || exec "$here/vm/boot" "$image" "${seconds:-600}" "$@"

[[ ${XROCE_SLOW_TESTS:-} ]] && hours=24 || hours=2
# In the background, since only then does a signal end this script and its guest at once.
"$here/vm/boot" "$image" "${seconds:-$((hours * 3600))}" "$here/run" &
trap 'kill $!; wait; exit 143' TERM
trap 'kill $!; wait; exit 130' INT
wait $!
exec "$here/run" -g "$image"

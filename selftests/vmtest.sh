#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
kernel=linux-image-6.12-amd64
seconds='' all=''

usage() {
	cat <<-EOF
		usage: selftests/vmtest.sh [-k KERNEL] [-t SECONDS] [-- COMMAND...]
		       selftests/vmtest.sh [-k KERNEL] [-t SECONDS] -a [PATTERN...]

		Boots a kernel in QEMU and runs COMMAND there, as root, in this folder. The guest sees this
		machine's files, and its changes to them are discarded. Without COMMAND it runs the selftests
		that are marked vmtest, in guests and with a guest as their peer. Build them first with make.

		  -a          run all selftests, or those that match, but for those that an unfinished run has passed
		  -k KERNEL   a Debian package's name, a .deb file or a kernel image ($kernel)
		  -t SECONDS  when to give up on a guest (600; for selftests, which have their own limits, 3600)

		It exits with the command's status, or with 125 if a guest dies or runs out of time.
	EOF
}

while getopts ak:t:h option; do
	case $option in
	a) all=1 ;;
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
if [[ $all ]]; then
	exec "$here/vm/suite" "$image" "${seconds:-3600}" resume -- "$@"
elif (($#)); then
	exec "$here/vm/boot" "$image" "${seconds:-600}" "$@"
else
	exec "$here/vm/suite" "$image" "${seconds:-3600}" afresh -m vmtest
fi

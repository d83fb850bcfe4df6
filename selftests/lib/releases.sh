# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The current releases of rdma-core, UCX, libfabric and MPI, beside the system's.

# use_current_releases [openmpi|mpich]: puts their programs first on PATH, and sets CURRENT to their
# prefix. Skips the test if they are not installed.
use_current_releases() {
	CURRENT=$("$ROOT/scripts/releases" path)/${1:-openmpi}
	[[ -e $CURRENT/complete ]] ||
		skip "current releases are not installed: run scripts/releases install, with micromamba"
	on_xdp || open_way_to "$CURRENT"
	PATH=$CURRENT/bin:$PATH
}

# open_way_to FOLDER: lets other users pass the private folders above it, in this test's mounts only.
# The releases cannot be moved, and without this, nobody would quietly run the system's programs.
open_way_to() {
	local parent=${1%/*} real

	[[ $parent ]] || return 0
	open_way_to "$parent"
	! nobody test -x "$parent" || return 0
	real=$(mktemp -d -p /run)
	mount --rbind "$parent" "$real"
	mount -t tmpfs -o mode=755 way "$parent"
	find "$real" -mindepth 1 -maxdepth 1 ! -name "${1##*/}" -exec ln -st "$parent" {} +
	mkdir "$1"
	mount --rbind "$real/${1##*/}" "$1"
}

# compile OUTPUT ARGUMENT...: builds a program or library in $WORK, against the releases in use.
compile() {
	local release=()

	[[ -z ${CURRENT:-} ]] ||
		release=(-isystem "$CURRENT/include" -L "$CURRENT/lib" "-Wl,-rpath,$CURRENT/lib")
	cc -D_GNU_SOURCE -Wall -Wextra -Werror -fPIC -I "$ROOT/selftests" -o "$WORK/$1" "${@:2}" "${release[@]}"
}

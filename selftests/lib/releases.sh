# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The current releases of rdma-core, UCX, libfabric and MPI, beside the system's.

# use_current_releases [openmpi|mpich]: puts their programs first on PATH, and sets CURRENT to their
# prefix. Skips the test if they are not installed.
use_current_releases() {
	CURRENT=$("$ROOT/scripts/releases" path)/${1:-openmpi}
	[[ -e $CURRENT/complete ]] ||
		skip "current releases are not installed: run scripts/releases install, with micromamba"
	PATH=$CURRENT/bin:$PATH
}

# compile OUTPUT ARGUMENT...: builds a program or library in $WORK, against the releases in use.
compile() {
	local release=()

	[[ -z ${CURRENT:-} ]] ||
		release=(-isystem "$CURRENT/include" -L "$CURRENT/lib" "-Wl,-rpath,$CURRENT/lib")
	cc -D_GNU_SOURCE -Wall -Wextra -Werror -fPIC -I "$ROOT/selftests" -o "$WORK/$1" "${@:2}" "${release[@]}"
}

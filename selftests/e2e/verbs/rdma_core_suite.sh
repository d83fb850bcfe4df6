# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# rdma-core's own Python suite, as Debian installs it. Each of its tests counts as one.
# timeout: 400
# slow under emulation
# both links

SUITE=/usr/share/doc/rdma-core/tests

test_suite() {
	[[ -d $SUITE ]] || skip "$SUITE is not installed"
	cp -r "$SUITE" "$WORK/tests"
	gunzip "$WORK"/tests/*.gz
	rm "$WORK"/tests/test_{mlx5,efa,cuda}*
	cp "$ROOT/selftests/middleware/rdma_core_suite.py" "$WORK"
	xroce_hosts 4296
	TIME_LIMIT=380 verbs a /usr/bin/python3 "$WORK/rdma_core_suite.py" "$WORK" "${SUITE_TESTS:-}"
}

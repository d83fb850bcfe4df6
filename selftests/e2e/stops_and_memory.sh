# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Stops, debuggers and signal handlers halt threads anywhere, and the library's are never in their way.
# slow under emulation

test_a_stop_just_after_the_progress_thread_starts_is_harmless() {
	xroce_hosts
	verbs a "$PROGRAMS/stop_at_start"
}

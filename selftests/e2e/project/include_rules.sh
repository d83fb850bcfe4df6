# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The check of who may include what, on made-up trees.
# slow under emulation
# one link: it uses no device

# row FOLDER [USE...]
row() {
	local uses='' use

	for use in "${@:2}"; do
		uses+="${uses:+, }\`$use\`"
	done
	echo "| \`user/$1/\` | A job | $uses |" >>"$WORK/docs/internals/architecture.md"
}

# source_file FILE [HEADER...]
source_file() {
	local header

	mkdir -p "$(dirname "$WORK/user/$1")"
	touch "$WORK/user/$1"
	for header in "${@:2}"; do
		echo "#include \"$header\"" >>"$WORK/user/$1"
	done
}

check() {
	"$ROOT/scripts/check-folders" "$WORK"
}

sound_tree() {
	mkdir -p "$WORK/docs/internals"
	printf '# Architecture\n\n## Folders\n\n| Folder | Job | Uses |\n' >"$WORK/docs/internals/architecture.md"
	row base include
	row link base
	row link/xdp link
	row runtime link/xdp
	source_file base/list.h xroce/limits.h
	source_file link/link.h base/list.h
	source_file link/xdp/ring.h link/link.h
	source_file runtime/lane.h link/xdp/ring.h
	source_file runtime/lane.c runtime/lane.h base/list.h
	source_file runtime/device.h runtime/lane.h
	check
}

test_a_use_that_no_row_allows_fails_however_it_is_spelled() {
	local line

	sound_tree
	for line in '#include "link/link.h"' '#include "../link/link.h"' '# include <link/link.h>'; do
		echo "$line" >"$WORK/user/base/table.c"
		expect_failure 'base/table.c includes link/link.h, but .base. may not use .link.' check
	done
}

test_a_subfolder_is_its_own_only_with_a_row() {
	sound_tree
	source_file link/faults/rules.h base/list.h
	source_file link/link.c link/faults/rules.h
	check
	source_file link/link.c link/xdp/ring.h
	expect_failure '.link. may not use .link/xdp.' check
}

test_folders_and_rows_must_match() {
	sound_tree
	source_file host/veth.c
	expect_failure 'user/host/ has no row' check
	row host
	check
	row cli
	expect_failure 'user/cli/ has a row, but no sources' check
}

test_a_listed_use_must_exist() {
	sound_tree
	source_file host/veth.c
	row host base nowhere
	expect_failure '.host. lists .base., but' check
	expect_failure '.host. lists .nowhere., but' check
}

test_rows_may_form_no_cycle() {
	sound_tree
	row daemon daemon/cm
	row daemon/cm daemon
	source_file daemon/loop.h daemon/cm/service.h
	source_file daemon/cm/service.h daemon/loop.h
	expect_failure 'the rows form a cycle: daemon -> daemon/cm -> daemon' check
}

test_a_folders_files_may_form_no_cycle() {
	sound_tree
	source_file runtime/lane.c runtime/device.h
	expect_failure 'cycle: runtime/device -> runtime/lane -> runtime/device' check
}

set_timer_does() {
	printf 'void set_timer(void)\n{\n\t%s\n}\n' "$1" >"$WORK/user/link/timer.c"
}

test_a_shared_header_hides_no_cycle() {
	sound_tree
	printf 'int sent;\nvoid send_one(void)\n{\n\tset_timer();\n}\n' >"$WORK/user/link/send.c"
	set_timer_does 'link->sent++; /* and not send_one() */'
	check
	set_timer_does 'send_one();'
	expect_failure 'cycle: link/send -> link/timer -> link/send' check
	set_timer_does 'sent++;'
	expect_failure 'cycle: link/send -> link/timer -> link/send' check
}

test_only_the_table_under_folders_counts() {
	sound_tree
	echo '## Threads' >>"$WORK/docs/internals/architecture.md"
	source_file host/veth.c
	row host
	expect_failure 'user/host/ has no row' check
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The manual's commands, as its reader would type them on 192.0.2.2, and the links of every page.
# one link: each page chooses its own
# slow under emulation

PAGES=$ROOT/selftests/docs/pages.py
ALL_PAGES=("$ROOT"/*.md "$ROOT"/docs/*.md "$ROOT"/docs/internals/*.md)

# The reader's own project, which `make test` and ./program in the manual stand for.
make_the_project() {
	mkdir -m 1777 "$WORK/project"
	cd "$WORK/project" || return
	cp -r "$ROOT/examples" .
	cc -g examples/hello.c -o tested -lrdmacm -libverbs
	printf 'test:\n\t%s\n' './tested offer Hi 2>&1 | { read -r _; ./tested fetch 127.0.0.1; } | grep Hi' >Makefile
	chmod -R a+rX .
}

# Only sudo has privilege. A pause lets a server start, which takes longer among other tests.
make_the_commands() {
	mkdir "$WORK/reader"
	cat >"$WORK/reader/sudo" <<-EOF
		#!/bin/sh
		PATH='$WORK/build:$PATH' SUDO_UID=65534 SUDO_GID=65534 exec "\$@"
	EOF
	cat >"$WORK/reader/sleep" <<-EOF
		#!/bin/sh
		exec $(command -v sleep) \$((\$1 * 4 * $TIME_SCALE))
	EOF
	chmod -R a+rx "$WORK/reader"
}

# shell_for TEXT: sets SHELL_WORDS. In root's shell, `xroce` drops the privilege by itself.
shell_for() {
	SHELL_WORDS=(nobody env PATH="$WORK/reader:$WORK/build:$PATH")
	[[ $1 != *sudo\ * ]] || SHELL_WORDS=(env PATH="$WORK/reader:$PATH")
	SHELL_WORDS+=(HOME="$WORK" TMPDIR="$WORK" bash -o pipefail -ec "$1")
}

types() {
	echo "\$ $1"
	shell_for "$1"
	on b "${SHELL_WORDS[@]}"
}

is_waiting_or_done() {
	has_exited "$1" || [[ $(on a ss -Hltn) ]] || cm_ids_are a LISTEN 1 2>/dev/null
}

on_the_peer() {
	local name=peer${#PID[@]}

	shell_for "$1"
	spawn "$name" a "${SHELL_WORDS[@]}"
	wait_until is_waiting_or_done "$name"
}

# Among words, numbers and addresses differ from run to run.
blur() {
	sed -E '/[a-z]/ s/[0-9a-fx:.]*[0-9][0-9a-fx:.]*/0/g; s/\s+/ /g'
}

# shows COMMAND LINE...: its output has each of these lines.
shows() {
	local line

	types "$1" &>"$WORK/shown.log"
	for line in "${@:2}"; do
		[[ $line == ... ]] || grep -qFx -- "$(blur <<<"$line")" <(blur <"$WORK/shown.log") ||
			fail "no line is like: $line"
	done
}

prepare() {
	two_hosts
	use_socket_link
	make_the_project
	make_the_commands
}

# follow PAGE
follow() {
	local steps

	[[ -d $WORK/project ]] || prepare
	steps=$("$PAGES" steps "$ROOT/$1")
	expect -n "$steps"
	eval "$steps"
	finish "${!PID[@]}"
}

test_readme() { follow README.md; }
test_install() { follow docs/install.md; }
test_run() { follow docs/run.md; }
test_check() { follow docs/check.md; }
test_hosts() { follow docs/hosts.md; }
test_watch() { follow docs/watch.md; }
test_troubleshooting() { follow docs/troubleshooting.md; }
test_verbs() { follow docs/verbs.md; }
test_connections() { follow docs/connections.md; }
test_rules() { follow docs/rules.md; }
test_adapters() { follow docs/adapters.md; }
test_security() { follow docs/security.md; }

test_faults() {
	prepare
	nobody unshare --user --map-root-user --net true || skip 'an ordinary user may make no user namespace'
	follow docs/faults.md
}

test_middleware() {
	prepare
	mpicc -O2 -o program "$ROOT/selftests/middleware/allreduce.c"
	follow docs/middleware.md
}

test_xdp() {
	needs_xdp
	follow docs/xdp.md
}

test_the_example_draws_no_finding() {
	prepare
	expect_match 'found 0 errors, 0 notes\.' "$(types 'xroce check -- make test' 2>&1)"
}

test_every_page_of_the_manual_is_followed() {
	local page

	for page in "$ROOT"/docs/*.md; do
		grep -q "follow docs/${page##*/}" "${BASH_SOURCE[0]}" || fail "no test follows $page"
	done
}

test_every_link_has_its_file_and_heading() {
	"$PAGES" links "${ALL_PAGES[@]}"
}

test_every_command_and_option_is_in_the_help() {
	"$PAGES" commands "${ALL_PAGES[@]}"
}

test_wrong_links_and_commands_are_found() {
	cat >"$WORK/page.md" <<-'EOF'
		# A `title`

		[Right](#a-title), [wrong](#other), [gone](gone.md), `xroce stop`, `make nothing`.

		```sh
		xroce run --fault 'cut --after 1s --soon' --quiet -- xroce fault snip --host 2
		```
	EOF
	expect "$("$PAGES" links "$WORK/page.md" | cut -d ' ' -f 2 | xargs)" = '#other gone.md'
	expect "$("$PAGES" commands "$WORK/page.md" | cut -d ' ' -f 2 | xargs)" = '--soon --quiet snip stop nothing'
}

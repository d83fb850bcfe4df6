# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# timeout: 400
# Getting xroce onto a machine: packages, the demo, make install, the Debian package, the example.
# slow under emulation
# one link: it runs the installed files

# A clone of the tree as it is now, committed or not, and so without what git ignores.
clone_sources() {
	local git=(env HOME="$WORK" git -c user.name=test -c user.email=test@example.invalid)

	"${git[@]}" init -q --bare "$WORK/origin.git"
	"${git[@]}" --git-dir="$WORK/origin.git" --work-tree="$ROOT" add --all "$ROOT"
	"${git[@]}" --git-dir="$WORK/origin.git" --work-tree="$ROOT" commit -q -m tree
	"${git[@]}" clone -q "file://$WORK/origin.git" "$WORK/source tree"
}

# Its make is not part of the one that may be running these tests.
make_there() {
	env -u MAKEFLAGS -u MAKELEVEL -u BUILD make -s -j"$(nproc)" -C "$WORK/source tree" "$@"
}

# expect_main_job FOLDER: the xroce there carries traffic with the files of its own prefix.
expect_main_job() {
	PATH=$1/bin:${PATH#"$BUILD":}
	xroce_hosts
	expect_match " $1/lib/xroce/libxroce.so$" "$(verbs a cat /proc/self/maps)"
	pair a b ibv_rc_pingpong -g 1 -n 100
	expect_counter a rcvd_msgs -eq 100
}

test_installed_under_another_prefix_it_runs_without_its_sources() {
	local prefix="$WORK/my prefix"

	clone_sources
	make_there install PREFIX="$prefix" CFLAGS=-O0 LTO=
	grep -qF "ExecStart=\"$prefix/bin/xroced\"" "$prefix/lib/systemd/system/xroce@.service"

	make_there install PREFIX=/usr DESTDIR="$WORK/stage"
	expect "$(cd "$WORK/stage/usr" && find . -type f | sort)" = "$(cd "$prefix" && find . -type f | sort)"
	grep -qF 'ExecStart="/usr/bin/xroced"' "$WORK/stage/usr/lib/systemd/system/xroce@.service"
	make_there uninstall PREFIX=/usr DESTDIR="$WORK/stage"
	expect -z "$(find "$WORK/stage" -not -type d -o -name xroce)"

	rm -rf "$WORK/source tree"
	expect_main_job "$prefix"
}

# Whatever it must not need is there only to fail.
test_the_action_builds_it_without_xdp() {
	local source="$WORK/source tree" name

	clone_sources
	mkdir -p "$WORK"/poison/{bpf,xdp}
	for name in bpf/{bpf,libbpf}.h xdp/{libxdp,xsk}.h; do
		echo '#error' >"$WORK/poison/$name"
	done
	printf '#!/bin/sh\nexec %s "$@" -O0 -fno-lto -I"%s"\n' "$(command -v cc)" "$WORK/poison" >"$WORK/poison/cc"
	chmod +x "$WORK/poison/cc"
	ln -s /bin/false "$WORK/poison/clang"
	# The job's settings are meant for its own program.
	PATH=$WORK/poison:$PATH CC=false CFLAGS=--wrong RUNNER_TEMP="$WORK" GITHUB_PATH="$WORK/path" \
		"$source/packaging/action/install"
	# The folder remembers the choice.
	make_there BUILD=build/action CLANG=false install PREFIX="$WORK/usr"
	expect -z "$(ldd "$WORK"/usr/{bin/*,lib/xroce/*} | grep -E 'lib(bpf|xdp)')"

	two_hosts
	on b xroce up "$NIC"
	expect_failure 'version .* this is .*\+udp' on b "$WORK/usr/bin/xroce" run -- true
	on b xroce down "$NIC"
	PATH=$(<"$WORK/path"):${PATH#"$BUILD":}
	expect_match 'without XDP' "$(xroce --version)"
	expect_match '^xroce can run .* UDP sockets' "$(on a xroce doctor "$NIC")"
	expect_failure 'nothing is up' on a xroce down "$NIC"
	expect_failure 'make XDP=yes' on a xroce up --roce-v1 "$NIC"
	expect_match 'since xroce was built with XDP=no' "$(on a xroce up "$NIC")"
	pair a b ibv_rc_pingpong -g 1 -n 100
	expect_counter a rcvd_msgs -eq 100
}

test_on_musl_the_build_says_so_first() {
	bare_machine
	printf '#!/bin/sh\necho "musl libc (x86_64)" >&2\n' >"$WORK/bin/ldd"
	chmod +x "$WORK/bin/ldd"
	PATH=$WORK/bin:$PATH expect_failure 'musl is not supported' make -n -C "$ROOT"
}

# Changes to the system's folders then go to memory, and end with this test's mount namespace.
overlay_system() {
	local folder

	for folder in usr etc var; do
		mkdir -p "/run/overlay/$folder"/{upper,work}
		mount -t overlay overlay "/$folder" \
			-o "lowerdir=/$folder,upperdir=/run/overlay/$folder/upper,workdir=/run/overlay/$folder/work" ||
			skip "no overlayfs, and the package must not touch this machine"
	done
}

# check_with TOOL ARGUMENT...: a case of its own, so that a missing tool is a counted skip.
check_with() {
	if command -v "$1" >/dev/null; then
		"$@"
		echo "ok 1 - $1"
	else
		echo "ok 1 - $1 # SKIP it is not installed"
	fi
}

test_the_package_runs_and_its_removal_leaves_nothing() {
	local package

	slow "it builds the project once more"
	"$ROOT/scripts/packages" check deb || skip "Debian's packaging tools are not installed"
	overlay_system
	clone_sources
	DEB_BUILD_OPTIONS=noopt make_there deb >"$WORK/deb.log" 2>&1
	package=$(echo "$WORK/source tree"/build/xroce_*.deb)
	check_with lintian --allow-root --fail-on error "$package"
	expect_match 'libxdp1' "$(dpkg-deb --field "$package" Depends)"
	dpkg --install "$package"
	rm -rf "$WORK/source tree"
	check_with systemd-analyze verify --recursive-errors=no xroce@eth0.service
	check_with systemctl --root=/ enable xroce@eth0
	expect_main_job /usr

	dpkg --purge xroce
	hash -r
	expect -z "$(pgrep xroced)"
	expect "$(on a ip -json link show "$NIC" | jq '.[0].xdp')" = null
	expect -z "$(find /run/overlay/{usr,etc}/upper /run/overlay/var/upper/lib /run/xroce -not -type c -path '*xroce*' 2>/dev/null)"
	echo 'ok 1 - removal'
}

test_the_demo_shows_results_and_cleans_up() {
	"$ROOT/scripts/demo" >"$WORK/demo.log"
	expect_match '^ 65536 +[1-9][0-9]* ' "$(output demo)"
	expect_match '^ 64 +10000 ' "$(output demo)"
	expect_match '^xroce sent [1-9][0-9]+ RoCEv2 packets' "$(output demo)"
	expect -z "$(ip netns list)"
	expect -z "$(pgrep xroced)"
}

test_the_example_builds_as_it_says_and_reads_a_text() {
	cd "$WORK" || return
	cp "$ROOT/examples/hello.c" .
	bash -c "$(grep -o 'cc hello.c.*' hello.c)"
	xroce_hosts
	spawn offer a xroce run -- ./hello offer 'Hello, RDMA'
	wait_for_output offer Waiting
	expect "$(verbs b ./hello fetch "$(ipv4 a)")" = 'Hello, RDMA'
	finish offer
}

# A machine with nothing but a shell and the given commands, which only say how they were called.
bare_machine() {
	local command

	mkdir -p "$WORK/bin"
	ln -sf "$(command -v bash)" "$(command -v dirname)" "$(command -v env)" "$WORK/bin"
	for command; do
		printf '#!/bin/sh\necho "called %s $*"\n' "$command" >"$WORK/bin/$command"
		chmod +x "$WORK/bin/$command"
	done
}

test_missing_packages_are_named_or_installed() {
	local packages=(env PATH="$WORK/bin" "$WORK/packages")

	share_build
	cp "$ROOT"/scripts/packages{,.txt} "$WORK"
	bare_machine
	expect_failure 'sudo dnf install .*clang .*libxdp-devel.* perftest' "${packages[@]}" install build xdp demo
	expect_failure 'what Debian calls .*tshark' "${packages[@]}" install test
	bare_machine apt-get
	expect_failure 'sudo apt-get install .*clang .*libxdp-dev ' "${packages[@]}" check build xdp
	expect_failure 'make XDP=no' "${packages[@]}" check build xdp
	expect -z "$("${packages[@]}" check build 2>&1 | grep -E 'XDP|xdp|clang|bpf')"
	expect_match '^called apt-get .* install .*perftest' "$("${packages[@]}" install demo)"
	expect_failure 'no sudo' as-user 1000 "${packages[@]}" install demo
	bare_machine sudo
	expect_match '^called sudo .*apt-get .* install .*perftest' "$(as-user 1000 "${packages[@]}" install demo)"
	expect -z "$(as-user 1000 "$WORK/packages" install build xdp demo test 2>&1)"
}

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The archive that `make dist` has left, and the action that installs it.
# slow under emulation
# one link: it runs the archive's files

# Sets ARCHIVE, and PREFIX to where it is unpacked.
unpack_archive() {
	ARCHIVE=$BUILD/xroce-$(xroce --version | cut -d ' ' -f 2)-linux-$(uname -m).tar.gz
	[[ -f $ARCHIVE ]] || skip 'there is no archive: run make dist, with micromamba'
	PREFIX="$WORK/root/my tools"
	mkdir -p "$PREFIX"
	tar --extract --file="$ARCHIVE" --strip-components=1 --directory="$PREFIX"
	cp "$ROOT/selftests/lib/nobody" "$WORK"
	cd "$WORK" || return
}

test_it_needs_only_glibc_2_28() {
	local file newest

	unpack_archive
	expect_match 'no dynamic section' "$(readelf --dynamic "$PREFIX/bin/xroce")"
	for file in "$PREFIX"/lib/xroce/{xroce,xroced,libxroce.so,bundled/*}; do
		newest=$({ objdump -p "$file" | sed -n '/^Version References/,$p' | grep -o 'GLIBC_.*' && echo GLIBC_2.28; } |
			sort -V | tail -n 1)
		expect "${file##*/} $newest" = "${file##*/} GLIBC_2.28"
		# glibc's package depends on libgcc_s.
		expect -z "$(objdump -p "$file" | awk '$1 == "NEEDED" { print $2 }' |
			grep -vE '^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|mnl)\.so)')"
	done
	expect_match 'my tools/lib/xroce/bundled/libmnl' "$(ldd "$PREFIX/lib/xroce/xroced")"
	diff <(nm -Dj --defined-only "$PREFIX/lib/xroce/libxroce.so") <(nm -Dj --defined-only "$BUILD/libxroce.so")
}

test_it_has_the_licences_of_what_it_bundles() {
	local name

	unpack_archive
	for name in xdp bpf dw elf bz2 lzma json-c event cap ncurses isal pcap mnl c6; do
		expect_match '[Cc]opyright' "$(cat "$PREFIX"/share/doc/xroce/licenses/lib"$name"*/copyright)"
	done
	expect_match '^xdp-tools \(' "$(<"$PREFIX/share/doc/xroce/licenses/SOURCES")"
}

test_it_runs_through_a_symlink_on_both_links() {
	unpack_archive
	mkdir "$WORK/bin"
	ln -s "$PREFIX/bin/xroce" "$WORK/bin"
	PATH=$WORK/bin:${PATH#"$BUILD":}
	two_hosts
	run_servers_with "$WORK/nobody" xroce run --
	run_clients_with "$WORK/nobody" xroce run --
	pair a b ib_write_bw -x 1 -n 100 -F
	expect_match 'started xroce0 on UDP sockets' "$(output client)"

	tear_down
	xroce_hosts
	spawn capture a xroce capture -c 10 -w "$WORK/wire.pcap"
	wait_for_output capture '^Capturing'
	rping_pair a b "$(ipv4 a)"
	finish capture
	expect "$(decode infiniband frame.number | wc -l)" -eq 10
	expect_counter a xdp_delivered -gt 0
	expect_match "my tools/lib/xroce/libxroce.so$" "$(verbs a cat /proc/self/maps)"
}

test_without_glibc_it_says_so() {
	unpack_archive
	mkdir "$WORK/root/proc"
	mount -t proc proc "$WORK/root/proc"
	at_exit umount "$WORK/root/proc"
	expect_failure '^xroce: .*musl is not supported' chroot "$WORK/root" '/my tools/bin/xroce' run true
	cp "$PREFIX/bin/xroce" "$WORK"
	expect_failure 'folders together' "$WORK/xroce" run true
}

# A root with the archive, glibc 2.28 and the current rdma-core. Sets OLD, the words that run
# xroce there as nobody.
make_old_root() {
	local jail=$WORK/root

	unpack_archive
	use_current_releases
	GLIBC=$(echo "${XDG_CACHE_HOME:-$HOME/.cache}/xroce/dist-$(uname -m)"/glibc/*/sysroot)
	[[ -d $GLIBC ]] || skip "this user has not run make dist"
	mkdir -p "$jail"/{lib64,etc,proc,dev,sys,"$CURRENT"}
	cp -a "$GLIBC"/lib64/* "$CURRENT/lib/libgcc_s.so.1" "$jail/lib64"
	ln -s lib64 "$jail/lib"
	echo 'somebody:x:65534:65534::/:/' >"$jail/etc/passwd"
	echo '192.0.2.2 neighbour' >"$jail/etc/hosts"
	# shellcheck disable=SC2016 # The inner shell expands these.
	OLD=(unshare --mount sh -ec 'for each in /proc /dev /sys "$1"; do mount --rbind "$each" "$0$each"; done
		shift && exec chroot --userspec=65534:65534 "$0" "/my tools/bin/xroce" "$@"' "$jail" "$CURRENT")
}

test_it_runs_on_glibc_2_28() {
	make_old_root
	two_hosts
	expect_match 'serves only somebody' "$(on a "${OLD[@]}" up "$NIC")"
	expect_match '192\.0\.2\.2' "$(on a "${OLD[@]}" doctor "$NIC" neighbour || true)"
	spawn server b "${OLD[@]}" run -- rping -s -C 10 -V
	wait_while_running server old_server_listens
	expect_match 'rdma-ping-9' "$(on a "${OLD[@]}" run -- rping -c -a neighbour -C 10 -V -v)"
	finish server
}

old_server_listens() {
	[[ $(on b "${OLD[@]}" status --json) == *LISTEN* ]]
}

test_on_glibc_2_28_a_process_ends_with_its_last_thread() {
	make_old_root
	compile root/old_glibc --sysroot="$GLIBC" -B"$GLIBC/usr/lib64" -L"$GLIBC/usr/lib64" \
		-idirafter /usr/include -idirafter "/usr/include/$(cc -print-multiarch)" \
		"$ROOT/selftests/loading/old_glibc.c" -pthread -ldl -libverbs
	add_host a
	expect "$(on a timeout --signal=KILL $((20 * TIME_SCALE)) "${OLD[@]}" run -- /old_glibc)" = 'glibc 2.28 ended'
}

# action_step [ARCHIVE]: as the runner calls it. Puts what it installs on PATH.
action_step() {
	RUNNER_TEMP=$WORK GITHUB_PATH=$WORK/path "$ROOT/packaging/action/install" "$@" || return
	PATH=$(tail -n 1 "$WORK/path"):${PATH#"$BUILD":}
}

test_the_action_installs_it() {
	# shellcheck disable=SC2016
	local name='-$(touch hit) x:y.tar.gz'

	unpack_archive
	cp -- "$ARCHIVE" "./$name"
	expect_failure 'neither a file nor' action_step missing.tar.gz
	expect_failure 'cannot unpack' action_step "$ROOT/README.md"
	expect ! -e "$WORK/path"
	action_step " $name"$'\n'
	expect ! -e hit
	add_host a
	expect_match "^$WORK/xroce-" "$(command -v xroce)"
	expect_match xroce0 "$(on a "$WORK/nobody" xroce run -- ibv_devices)"
}

test_the_action_passes_actionlint() {
	local actionlint=$XROCE_RELEASES/tools/bin/actionlint

	[[ -x $actionlint ]] || skip 'actionlint is not installed: run scripts/releases install, with micromamba'
	mkdir -p "$WORK"/{.git,.github/workflows,xroce}
	cp -r "$ROOT/packaging" "$WORK/xroce"
	cp "$ROOT/packaging/action/example.yml" "$WORK/.github/workflows"
	cd "$WORK" || return
	"$actionlint"
	# It has read the action's own file too.
	sed -i 's/using: composite/using: nothing/' xroce/packaging/action/action.yml
	expect_failure 'nothing' "$actionlint"
}

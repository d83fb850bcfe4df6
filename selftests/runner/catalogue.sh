# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
# Which tests there are, what their marks say, and the command that runs each.

DEFAULT_TIMEOUT=120
tests=()
no_sandbox=''
declare -A TIMEOUTS marks

# add_test NAME SECONDS MARKS
add_test() {
	tests+=("$1")
	TIMEOUTS[$1]=$2
	marks[$1]=$3
}

# is_marked NAME MARK
is_marked() {
	[[ ${marks[$1]} == *",$2,"* ]]
}

# add_cmocka GROUP FOLDER MARKS
add_cmocka() {
	local name folder=$ROOT/selftests/$2

	for name in "$folder"/**/*_test.c; do
		name=${name#"$folder"/}
		add_test "$1/${name%_test.c}" "$DEFAULT_TIMEOUT" "$3"
	done
}

functions_in() {
	(cd "$ROOT/selftests/$1" && awk -v default_seconds="$DEFAULT_TIMEOUT" -f ../runner/marks.awk ./**/*.sh)
}

find_tests() {
	local name seconds words

	add_cmocka unit unit ',check,slow under emulation,'
	[[ ! -d $BUILD/asan ]] || add_cmocka asan unit ',slow under emulation,'
	add_cmocka bpf bpf ,vmtest,
	while read -r name seconds words; do
		add_test "e2e/$name" "$seconds" "$words"
		is_marked "e2e/$name" 'one link' || add_test "sockets/$name" "$seconds" "$words"
	done < <(functions_in e2e)
}

find_guest_tests() {
	local name seconds words

	while read -r name seconds words; do
		add_test "guest/$name" "$seconds" "$words"
	done < <(functions_in guest)
}

# keep_matching PATTERN...: each must match a test.
keep_matching() {
	local pattern names
	names=$(printf '%s\n' "${tests[@]}")

	for pattern; do
		grep -qE -- "$pattern" <<<"$names" || refuse "no test matches '$pattern'; -l lists the names"
	done
	mapfile -t tests < <(grep -E "${@/#/--regexp=}" <<<"$names")
}

# Those of `make check`. A test that runs on both links is there as an ordinary user.
is_in_check() {
	is_marked "$1" check && { [[ $1 != e2e/* ]] || is_marked "$1" 'one link'; }
}

# keep_if FUNCTION [ARGUMENT]: which gets a test's name first.
keep_if() {
	local name kept=()

	for name in "${tests[@]}"; do
		! "$1" "$name" "${@:2}" || kept+=("$name")
	done
	tests=("${kept[@]}")
}

needs_root() {
	local name

	for name in "${tests[@]}"; do
		[[ $name =~ ^(unit|asan)/ ]] || is_in_check "$name" || return 0
	done
	return 1
}

# Some systems forbid user namespaces, or the mounts that a host of the fixtures needs.
try_sandbox() {
	local error

	error=$("$ROOT/selftests/lib/sandbox" sh -c 'ip netns add a && ip netns exec a ip link add type veth' 2>&1) ||
		no_sandbox="it needs namespaces of its own, and this user cannot make them: ${error%%$'\n'*}"
}

# reason_to_skip NAME: sets REASON, and fails if there is none.
reason_to_skip() {
	REASON=''
	if [[ $no_sandbox && ! $1 =~ ^(unit|asan)/ ]]; then
		REASON=$no_sandbox
	elif [[ ${XROCE_SLOW_TESTS:-} ]] || is_marked "$1" vmtest; then
		return 1
	elif [[ $1 == sockets/* ]] && ! is_marked "$1" 'both links' && ! is_marked "$1" check; then
		REASON='a second run, on the other link: set XROCE_SLOW_TESTS=1'
	elif [[ ${VMTEST:-} == emulated ]] && is_marked "$1" 'slow under emulation'; then
		REASON='slow under emulation: set XROCE_SLOW_TESTS=1'
	fi
	[[ $REASON ]]
}

# command_of NAME: sets COMMAND.
command_of() {
	local group=${1%%/*} path=${1#*/} lib=$ROOT/selftests/lib
	local file=${path%/*} function=${path##*/}

	case $group in
	unit) COMMAND=("$BUILD/selftests/unit/${path}_test") ;;
	asan) COMMAND=("$BUILD/asan/selftests/unit/${path}_test") ;;
	bpf) COMMAND=("$lib/sandbox" "$BUILD/selftests/bpf/${path}_test") ;;
	sockets) COMMAND=("$lib/sandbox" "$lib/run-function" "$ROOT/selftests/e2e/$file.sh" "test_$function" sockets) ;;
	*) COMMAND=("$lib/sandbox" "$lib/run-function" "$ROOT/selftests/$group/$file.sh" "test_$function") ;;
	esac
}

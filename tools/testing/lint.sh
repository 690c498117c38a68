#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# lint.sh KDIR BUILD: every static check. Anything that a tool prints is a failure.
set -u
kdir=$1
build=$2
scripts=$(tools/testing/targets/kernel.sh scripts) || exit
stubs=tools/testing/sim/kernel.h
status=0

files() {
	find .ci drivers include net tools -type f "$@" | sort
}

check() {
	local name=$1 output

	shift
	echo "lint: $name"
	if ! output=$("$@" 2>&1) || [[ -n $output ]]; then
		echo "$output"
		status=1
	fi
}

# checkpatch IGNORED FILE...: each CPU takes a share of the files.
# shellcheck disable=SC2317 # It is called through check.
checkpatch() {
	printf '%s\n' "${@:2}" |
		xargs -P "$(nproc)" -n 32 perl "$scripts/checkpatch.pl" ${1:+--ignore "$1"} --file
}

# A tree of its own, so that every file is compiled afresh and the build stays as it is.
# shellcheck disable=SC2317 # It is called through check.
kbuild() {
	local tree=$build/lint directory

	rm -rf "$tree"
	mkdir -p "$tree"
	cp -rs "$PWD"/{Kbuild,drivers,include,net,tools} "$tree"
	for directory in "$tree" "$tree/tools/testing/modules"; do
		env -u MAKEFLAGS make -s -j "$(nproc)" -C "$kdir" M="$directory" "$@" modules || return
	done
}

mapfile -t c_files < <(files -name '*.[ch]' ! -name trace.h \( ! -path 'tools/*' -o -path '*/modules/*' \))
mapfile -t user_files < <(files -name '*.[ch]' -path 'tools/*' ! -path '*/modules/*' ! -path "$stubs")
mapfile -t trace_files < <(files -name trace.h)
mapfile -t kernel_files < <(files -name '*.[ch]' \( -path 'drivers/*' -o -path 'include/*' -o -path 'net/*' \))
mapfile -t shell_files < <(files -exec grep -qE '^#!/bin/(ba|busybox )?sh|^# shellcheck shell=' {} \; -print)
mapfile -t python_files < <(files -name '*.py')
mapfile -t python_source < <(files -name '*.py' ! -name 'test_*')

check checkpatch checkpatch '' "${c_files[@]}"
check "checkpatch, with the layout that tracepoints have" checkpatch \
	OPEN_ENDED_LINE,PARENTHESIS_ALIGNMENT "${trace_files[@]}"
check "checkpatch, less the advice that needs the kernel's library" checkpatch \
	BIT_MACRO,CAMELCASE,PREFER_DEFINED_ATTRIBUTE_MACRO,PREFER_FALLTHROUGH,STRCPY,USE_NEGATIVE_ERRNO \
	"${user_files[@]}"
check "checkpatch, on what defines the kernel's own types and barriers" perl "$scripts/checkpatch.pl" \
	--ignore MACRO_ARG_PRECEDENCE,MEMORY_BARRIER,NEW_TYPEDEFS,PREFER_DEFINED_ATTRIBUTE_MACRO \
	--ignore BIT_MACRO,CAMELCASE,PREFER_FALLTHROUGH,SIZEOF_ADDRESS,STRCPY,UNCOMMENTED_DEFINITION \
	--file "$stubs"
check "W=1 and sparse" kbuild W=1 C=1
check kernel-doc "$kdir/scripts/kernel-doc" -none -Wall "${kernel_files[@]}"
check shellcheck shellcheck "${shell_files[@]}"
check flake8 /usr/bin/flake8 --max-line-length 100 "${python_files[@]}"
check mypy /usr/bin/mypy --strict --no-error-summary --cache-dir "$build/mypy" "${python_source[@]}"
check promtool tools/testing/prometheus/check.sh "$build/prometheus"
exit $status

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# test_run_in_lab.sh BUILD TARGET: tools/run-in-lab and "make shell", called as a user calls them.
# This runs on the host, outside any root.
# shellcheck disable=SC2016,SC2317 # The guest expands its scripts. The cases are called by name.
top=$(realpath "$(dirname "$0")/../../..")
# shellcheck source=tools/testing/unit/tap.sh
. "$top/tools/testing/unit/tap.sh"
build=$1
target=$2
run=(timeout 1200 "$top/tools/run-in-lab" --build "$build" --target "$target")
work="$scratch/a b,c 'd' \"e\" \$(f) \$g"
mkdir "$work" && cd "$work" || exit

same() {
	diff <(echo "$1") <(echo "$2")
}

# ends_with STATUS COMMAND...: the command's outputs are left in $scratch.
ends_with() {
	local status=0

	"${@:2}" >"$scratch/stdout" 2>"$scratch/stderr" || status=$?
	tail -n 30 "$scratch/stderr"
	same "$status" "$1"
}

# The variables are those of the caller's own build.
a_command_has_its_arguments_streams_directory_and_status() {
	local words=("a b" "" -- "'\"" '$HOME' 'x,y')

	head -c 1M /dev/urandom >"$scratch/input"
	CC=false TARGET=theirs BUILD=/nowhere ends_with 42 "${run[@]}" \
		sh -c 'printf "%s\n" "$PWD" "$@" >written; cat; echo last >&2; sleep 1000 & exit 42' \
		sh "${words[@]}" <"$scratch/input" &&
		cmp "$scratch/input" "$scratch/stdout" &&
		same "$(tail -n 1 "$scratch/stderr")" last &&
		same "$(<written)" "$(printf '%s\n' "$work" "${words[@]}")"
}

# These are the packages of "make test-apps", so that one image serves both.
the_options_shape_the_guest_and_programs_compile() {
	cat >libraries.c <<-'END'
		#include <mpi.h>
		#include <stdio.h>
		#include <rdma/fabric.h>
		#include <ucp/api/ucp.h>

		int main(void)
		{
			int started;

			MPI_Initialized(&started);
			return puts(!started && fi_version() && ucp_get_version_string() ? "linked" : "") < 0;
		}
	END
	ends_with 0 "${run[@]}" -n 3 --roce --profile irdma --cpus 1 --memory 1G \
		-p "crun podman,srptools" <<-'END' &&
			set -e
			mpicc -o libraries libraries.c $(pkg-config --cflags --libs ucx libfabric)
			hawser lab exec h3 ./libraries
			hawser lab exec h3 ibv_devinfo -v | sed -nE 's/^\s*(max_sge|link_layer):\s*//p'
			command -v srp_daemon
			nproc
		END
		same "$(<"$scratch/stdout")" \
			"$(printf '%s\n' linked 13 Ethernet /usr/sbin/srp_daemon 1)" &&
		test -x libraries
}

make_shell_gives_a_prompt_in_the_callers_directory() {
	printf '%s\n' 'test -t 0 && hawser lab exec h3 hostname >prompted; exit' |
		top=$top build=$build target=$target SHELL=/bin/bash timeout 1200 script -qec \
			'make -C "$top" shell BUILD="$build" TARGET="$target" HOSTS=3' /dev/null &&
		same "$(<prompted)" h3
}

a_lab_that_fails_says_why() {
	ends_with 125 "${run[@]}" --profile 'no such' touch ran </dev/null &&
		grep -q 'no such' "$scratch/stderr" && ! test -e ran
}

mistakes_are_named() {
	ends_with 125 "${run[@]}" -n two true && grep -q '"two" is not a number' "$scratch/stderr" &&
		ends_with 125 "${run[@]}" -p '$(x)' true && grep -qF '"$(x)" is not' "$scratch/stderr" &&
		ends_with 125 "${run[@]}" --target x true && grep -q 'TARGET is one of' "$scratch/stderr"
}

an_unknown_package_is_named_and_leaves_no_root() {
	local cache=${HAWSER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hawser}

	ends_with 125 "${run[@]}" -p no-such-package true &&
		grep -q 'locate package no-such-package' "$scratch/stderr" &&
		compgen -G "$cache/lab-*/image" && ! compgen -G "$cache/lab-*/root"
}

descendants() {
	local child

	for child in $(pgrep -P "$1"); do
		echo "$child"
		descendants "$child"
	done
}

a_killed_run_leaves_no_guest() {
	local pid left

	"${run[@]:2}" sh -c 'touch started; sleep 600' </dev/null &
	until [[ -e started ]]; do
		kill -0 $! && sleep 1 || return
	done
	left=$(descendants $!)
	kill -KILL $!
	sleep 3
	(($(wc -w <<<"$left") >= 2)) || return
	for pid in $left; do
		! grep -s '^State:.[^Z]' "/proc/$pid/status" || return
	done
}

run_cases a_command_has_its_arguments_streams_directory_and_status \
	the_options_shape_the_guest_and_programs_compile \
	make_shell_gives_a_prompt_in_the_callers_directory a_lab_that_fails_says_why \
	mistakes_are_named an_unknown_package_is_named_and_leaves_no_root a_killed_run_leaves_no_guest

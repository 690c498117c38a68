# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# For the unit tests in shell: a scratch directory, and TAP.
set -u
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# run_cases FUNCTION...: what a case prints is shown only if it fails.
run_cases() {
	local case number=0 status=0

	printf 'TAP version 13\n1..%d\n' $#
	for case; do
		if ! "$case" >"$scratch/log" 2>&1; then
			sed 's/^/# /' "$scratch/log"
			printf 'not '
			status=1
		fi
		echo "ok $((++number)) $case"
	done
	return $status
}

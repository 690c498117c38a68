#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# run.sh DIR SECONDS TARGET: fuzz with the programs that unit/Makefile has built in DIR.
# The corpus stays there for the next run, and so does an input that fails.
set -eu
corpus=$1/corpus/$3
log=$1/fuzz_$3.log

mkdir -p "$corpus"
(cd "$corpus" && "$1/test_fuzz_$3" seeds)
if "$1/fuzz_$3" -max_total_time="$2" -max_len=4200 -timeout=10 -artifact_prefix="$1/$3-" \
	"$corpus" >"$log" 2>&1; then
	echo "$3: $(grep DONE "$log")"
else
	tail -n 50 "$log"
	exit 1
fi

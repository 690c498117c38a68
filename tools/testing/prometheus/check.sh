#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# check.sh BUILD: have promtool check the text of "hawser stats -P" and the alerting rules.
# It prints nothing if all is well.
set -eu
here=tools/testing/prometheus
rules=tools/admin/alerts.yml
sample=$1/sample

quietly() {
	local output

	output=$("$@" 2>&1) || { echo "$output"; false; }
}

mkdir -p "$1"
cc -D_GNU_SOURCE -Iinclude -Itools/admin -Idrivers/infiniband -o "$sample" $here/sample.c \
	tools/admin/{metrics,metrics_cm,prometheus,table}.c -ljson-c
"$sample" >"$sample.prom"
promtool check metrics <"$sample.prom"
quietly promtool check rules --lint-fatal $rules
quietly promtool test rules $here/alerts_test.yml
grep -o 'hawser_[a-z_]*' $rules | while read -r name; do
	grep -q "^$name{" "$sample.prom" || { echo "$rules: there is no metric $name"; exit 1; }
done

#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# check-crcs.sh OURS THEIRS: compare two Module.symvers files. Each of our
# modules must export what its namesake in the kernel does, with the same CRCs,
# or the kernel's own consumers will not load on it. Exports in the namespace
# HAWSER are ours alone.
exec awk -F '\t' '
function base(path) {
	sub(/.*\//, "", path)
	return path
}
function fail(symbol, why) {
	print "error: " symbol ": " why >"/dev/stderr"
	failed = 1
}
FILENAME == ARGV[1] {
	if ($5 == "HAWSER")
		next
	ours[$2] = $1
	replaced[base($3)] = 1
	next
}
base($3) in replaced {
	theirs[$2] = $1
}
END {
	for (symbol in ours)
		if (!(symbol in theirs))
			fail(symbol, "no module of this kernel that we replace exports it")
		else if (ours[symbol] "" != theirs[symbol] "")
			fail(symbol, "our CRC is " ours[symbol] ", the kernel has " theirs[symbol])
	for (symbol in theirs)
		if (!(symbol in ours))
			fail(symbol, "the kernel exports it, and we do not")
	if (failed)
		print "Stock modules would not load on ours: see Documentation/admin/building.md" \
			>"/dev/stderr"
	exit failed
}' "$1" "$2"

#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   modules.sh place ROOT RELEASE FILE...   put these modules in that kernel's updates/
#   modules.sh remove ROOT RELEASE          take ours out of it; fails if it has none
#
# ROOT is empty for this host. Neither touches a file that is not ours.
set -eu
PATH=$PATH:/usr/sbin:/sbin
command=$1
tree=$2/lib/modules/$3
shift 3

is_ours() {
	grep -qsF .note.Hawser "$1"
}

# Another maker's RDMA stack has CRCs and layouts of its own, which ours were not checked against.
rivals() {
	for name in ib_core ib_cm rdma_cm rdma_ucm ib_ipoib rds rds_rdma rds_tcp; do
		find "$tree/" -path "$tree/kernel" -prune -o -name "$name.ko*" -print
	done | while read -r module; do
		is_ours "$module" || echo "$module"
	done
}

place() {
	mkdir -p "$tree"
	found=$(rivals | paste -sd' ')
	if [ -n "$found" ]; then
		echo "error: another maker's RDMA modules are installed, so Hawser's are not: $found" >&2
		exit 1
	fi
	mkdir -p "$tree/updates"
	# A full disk must not leave half a module, or half of the set.
	for module; do
		install -m 644 "$module" "$tree/updates/.new-${module##*/}-" || {
			rm -f "$tree"/updates/.new-*-
			exit 1
		}
	done
	sync "$tree"/updates/.new-*-
	for module; do
		mv "$tree/updates/.new-${module##*/}-" "$tree/updates/${module##*/}"
	done
}

remove() {
	status=1
	for module in "$tree"/updates/*.ko; do
		! is_ours "$module" || { rm "$module" && status=0; }
	done
	exit $status
}

case $command in
place) place "$@" ;;
remove) remove ;;
*) exit 2 ;;
esac

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# stack.sh hawser|stock|none: swap the connection manager, or unload it. Every
# module that uses it is unloaded too, and rdma_ucm is loaded again.
set -euo pipefail
shopt -s nullglob

unload() {
	local holder

	[[ -e /sys/module/$1 ]] || return 0
	for holder in "/sys/module/$1"/holders/*; do
		unload "${holder##*/}"
	done
	rmmod "$1"
}

loaded() {
	if [[ -e /sys/module/ib_cm/parameters/early_resend ]]; then
		echo hawser
	elif [[ -e /sys/module/ib_cm ]]; then
		echo stock
	else
		echo none
	fi
}

want=${1:-}
want=${want,,}
case $want in
hawser | stock)
	if [[ $(loaded) != "$want" ]]; then
		unload ib_cm
		[[ $want == hawser ]] ||
			insmod "/lib/modules/$(uname -r)"/kernel/drivers/infiniband/core/ib_cm.ko*
	fi
	[[ -e /sys/module/rdma_ucm ]] || modprobe rdma_ucm
	;;
none)
	unload ib_cm
	;;
*)
	echo "usage: stack.sh hawser|stock|none" >&2
	exit 2
	;;
esac

if [[ $(loaded) != "$want" ]]; then
	echo "stack.sh: modprobe picks the $(loaded) ib_cm; is ours installed?" >&2
	exit 1
fi

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# stack.sh hawser|stock_ucm|mixed|stock|none: swap ib_cm, rdma_cm and rdma_ucm, or unload them.
# "stock_ucm" is the stock rdma_ucm on our rdma_cm, and "mixed" has only our ib_cm. Every module
# that uses one that goes is unloaded too.
set -euo pipefail
shopt -s nullglob

unload() {
	[[ ! -e /sys/module/$1 ]] || "${BASH_SOURCE%/*}/unload.sh" "$1"
}

loaded() {
	if [[ -e /sys/module/$1/notes/.note.Hawser ]]; then
		echo ours
	elif [[ -e /sys/module/$1 ]]; then
		echo stock
	fi
}

# load MODULE ours|stock
load() {
	local stock=("/lib/modules/$(uname -r)/kernel/drivers/infiniband/core/$1".ko*)

	[[ $(loaded "$1") != "$2" ]] || return 0
	unload "$1"
	if [[ $2 == ours ]]; then
		modprobe --ignore-install "$1"
	else
		# They need only each other, and these.
		[[ -e /sys/module/iw_cm && -e /sys/module/ib_uverbs ]] ||
			modprobe -a iw_cm ib_uverbs configfs
		insmod "${stock[0]}"
	fi
	if [[ $(loaded "$1") != "$2" ]]; then
		echo "stack.sh: modprobe picks the stock $1; is ours installed?" >&2
		exit 1
	fi
}

want=${1:-}
case ${want,,} in
hawser)
	load ib_cm ours
	load rdma_cm ours
	load rdma_ucm ours
	;;
stock_ucm)
	load ib_cm ours
	load rdma_cm ours
	load rdma_ucm stock
	;;
mixed)
	load ib_cm ours
	load rdma_cm stock
	load rdma_ucm stock
	;;
stock)
	load ib_cm stock
	load rdma_cm stock
	load rdma_ucm stock
	;;
none)
	unload ib_cm
	;;
*)
	echo "usage: stack.sh hawser|stock_ucm|mixed|stock|none" >&2
	exit 2
	;;
esac

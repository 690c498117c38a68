#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# rds.sh hawser|stock|none [rdma] [tcp]: load RDS afresh with these transports, or unload it.
set -euo pipefail
stack=$1
shift

lib=${BASH_SOURCE%/*}

# address_ban add|delete: fail this host's route lookups that are for neither TCP nor UDP, as
# rdma_resolve_addr()'s are.
address_ban() {
	local family

	for family in -4 $([[ ! -e /proc/net/if_inet6 ]] || echo -6); do
		printf "rule $1 pref %s\n" "3 nop" "1 ipproto "{tcp,udp}" goto 3" "2 iif lo prohibit" |
			ip "$family" -batch -
	done
}

# From Linux 7.0 each of stock's connections has a workqueue, but its unload still waits only for
# the common one. It then leaks the connections that have not closed yet. This makes it wait.
# It also never closes one that gets its QP during the unload, so first this stops the reconnects.
unload_stock_rdma() {
	local tries

	address_ban add
	sleep 0.2
	insmod "$lib/rds_hold.ko"
	rmmod rds_rdma &
	for ((tries = 0; tries < 300; tries++)); do
		sleep 0.1
		[[ -e /sys/module/rds_rdma/initstate && $(</sys/module/rds_rdma/initstate) == live ]] ||
			[[ $(rdma resource show cq) == *rds_rdma* ]] || break
	done
	sleep 0.3
	rmmod rds_hold
	address_ban delete
	wait $!
}

# A closed socket holds its module until RCU has freed it.
for module in rds_rdma rds_tcp rds; do
	[[ -e /sys/module/$module ]] || continue
	for ((tries = 0; tries < 200 && $(<"/sys/module/$module/refcnt"); tries++)); do
		sleep 0.1
	done
	if [[ $module == rds_rdma && $(</sys/module/$module/taint) != *O* &&
		$(</proc/sys/kernel/osrelease) != 6.* ]]; then
		unload_stock_rdma
	else
		rmmod "$module"
	fi
done
[[ $stack != none ]] || exit 0

for module in rds "${@/#/rds_}"; do
	if [[ $stack == stock ]]; then
		insmod "/lib/modules/$(uname -r)/kernel/net/rds/$module".ko*
	else
		modprobe --ignore-install "$module"
		grep -q O "/sys/module/$module/taint"
	fi
done

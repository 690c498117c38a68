#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A guest's first process. Guest 1 takes commands on the virtio
# console; guest 2 serves rsh. eth0 carries RDMA, and eth1 only rsh, so that a
# test may do what it likes to eth0.
set -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root HAWSER_RIG=/opt/hawser/rig
me=${HAWSER_GUEST:?}
: "${HAWSER_GUESTS:?}"
other=$((3 - me))

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tmpfs run /run
mount -t debugfs debug /sys/kernel/debug
mount -t tracefs trace /sys/kernel/tracing
# leaks.sh asks for the only scans that count.
[[ ! -e /sys/kernel/debug/kmemleak ]] || echo scan=off >/sys/kernel/debug/kmemleak
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mkdir /dev/pts /dev/shm
mount -t devpts pts /dev/pts
echo "guest$me" >/proc/sys/kernel/hostname

ip -batch - <<EOF
link set lo up
address add 192.0.2.$me/24 dev eth0
address add 198.51.100.$me/24 dev eth1
link set eth0 mtu 1500 up
link set eth1 mtu 1500 up
EOF
# With a profile, the software adapter takes the place of rxe, and keeps its name.
if [[ ${HAWSER_PROFILE:-} ]]; then
	modprobe rdma_ucm
	rdma link add rxe0 type shca_roce netdev eth0
elif [[ -z ${HAWSER_NO_RXE:-} ]]; then
	modprobe -a rdma_rxe rdma_ucm
	rdma link add rxe0 type rxe netdev eth0
fi
modprobe configfs
mount -t configfs config /sys/kernel/config

# Each ping would patch the receive path to turn timestamps on, and QEMU 7.2 can miss a change
# to code that another CPU is running. So they stay on, from before the other CPUs start.
socat -u UDP-RECV:9,bind=127.0.0.1,so-timestamp /dev/null &
until grep -q :0009 /proc/net/udp; do
	sleep 0.05
done
for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
	[[ ! -e $online ]] || echo 1 >"$online"
done

if ((me == 2)); then
	socat "TCP-LISTEN:514,bind=198.51.100.2,fork,reuseaddr,nodelay" EXEC:/bin/sh,nofork &
	# Stay, to reap what is orphaned.
	wait
fi

export HAWSER_NETDEV=eth0 HAWSER_ADDR=192.0.2.$me
export HAWSER_REMOTE=$HAWSER_RIG/rsh HAWSER_REMOTE_ADDR=192.0.2.$other
until ((HAWSER_GUESTS == 1)) || "$HAWSER_REMOTE" true 2>/dev/null; do
	sleep 0.1
done

cd /opt/hawser/kselftest
setsid --wait --ctty $HAWSER_RIG/serve.sh <>/dev/hvc0 >&0 2>&0
sleep infinity

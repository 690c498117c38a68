#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# announce.sh RELEASE: tell modprobe and the initramfs that a kernel's modules have changed.
set -eu
depmod "$1"
[ ! -e "/boot/initrd.img-$1" ] || update-initramfs -u -k "$1"

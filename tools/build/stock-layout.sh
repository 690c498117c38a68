#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# stock-layout.sh KDIR SOURCE RELEASE: print, as C, where that kernel's ib_core looks
# inside rdma_cm's private id. IB_CORE names its ib_core.ko if that is not found.
set -eu
kdir=$1
source=$2
release=$3
members='id state qp_num res'

die() {
	echo "error: $*: see Documentation/admin/building.md" >&2
	exit 1
}

# A full tree has the very header that its ib_core was compiled with.
private=$source/drivers/infiniband/core/cma_priv.h
if [ -z "${IB_CORE:-}" ] && [ -e "$private" ]; then
	echo "#include \"$private\""
	for member in $members; do
		echo "#define TARGET_OFFSET_$member offsetof(struct rdma_id_private, $member)"
	done
	exit
fi

module=$("${0%/*}/find-ib-core.sh" "$kdir" "$release")
if [ -z "$module" ]; then
	echo "warning: no ib_core.ko of $release is here, so rdma_cm's layout is UNCHECKED;" \
		"install that kernel or set IB_CORE" >&2
	exit
fi

[ -e "$module" ] || die "no $module: install linux-image-$release before its headers"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
plain=$scratch/ib_core.ko
"${0%/*}/unpack.sh" "$module" >"$plain" || die "cannot read $module"

# field OFFSET SIZE: a number in the boot image's header.
field() {
	od -An -j "$1" -N "$2" -t "u$2" "$image" || die "cannot read $image"
}

# A module's BTF builds on its kernel's. Where the headers lack that, an x86 boot image has it.
base=$kdir/vmlinux
image=${module%/kernel/*}/vmlinuz
[ -e "$image" ] || image=$(echo "$module" | sed 's|\(/usr\)\?/lib/modules/.*||')/boot/vmlinuz-$release
if [ ! -e "$base" ] && [ "$release" = "$(uname -r)" ] && [ "$(field 0x202 4)" -ne $((0x53726448)) ]; then
	base=/sys/kernel/btf/vmlinux
elif [ ! -e "$base" ]; then
	base=$scratch/vmlinux
	[ "$(field 0x202 4)" -eq $((0x53726448)) ] ||
		die "the headers have no vmlinux, and $image is no x86 image: build while $release runs"
	# The boot protocol says where the payload is. Unless gzip's, it ends in a size of its own.
	start=$((($(field 0x1f1 1) + 1) * 512 + $(field 0x248 4)))
	size=$(field 0x24c 4)
	[ "$(field "$start" 2)" -eq $((0x8b1f)) ] || size=$((size - 4))
	tail -c "+$((start + 1))" "$image" | head -c $((size)) >"$base.packed"
	"${0%/*}/unpack.sh" "$base.packed" >"$base" ||
		die "the headers have no vmlinux, and none can be taken from $image"
fi

# pahole warns at length of tags that are newer than it is.
describe() {
	pahole --format_path btf --btf_base "$base" --class_name "$1" "$plain" 2>"$scratch/said" |
		grep . || die "pahole finds no $1 in $module ($(tail -n 1 "$scratch/said"))"
}

describe rdma_cm_state
layout=$(describe rdma_id_private)
for member in $members; do
	echo "$layout" |
		sed -n "s|^\t[^\t].* $member\( __attr.*\)\?; */\* *\([0-9]*\) .*|#define TARGET_OFFSET_$member \2|p" |
		grep . || die "the id in $module has no member $member"
done

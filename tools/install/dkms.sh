#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# dkms.sh STEP RELEASE DIR: Hawser's part in each of DKMS's steps. DIR is the kernel's headers for
# "build", and otherwise where DKMS keeps its build for that kernel.
#
# DKMS fails a kernel's whole installation if a build fails, and moves away or overwrites any
# module that has the name of one that it installs. So it is given only a placeholder to install,
# and no step here fails. If ours cannot be used, "hawser status" finds the reason in a note.
set -u
PATH=$PATH:/usr/sbin:/sbin
step=$1
release=$2
dir=$3
here=$(dirname "$(realpath "$0")")
note=/var/lib/hawser/$release

fingerprint() {
	cat "/lib/modules/$release/build/Module.symvers" \
		"/lib/modules/$release/kernel/drivers/infiniband/core"/ib_core.ko* 2>/dev/null | cksum
}

# With the key that DKMS signs other modules with.
sign() (
	set +u
	local mok_signing_key=/var/lib/dkms/mok.key mok_certificate=/var/lib/dkms/mok.pub
	local kernelver=$release sign_file=$dir/scripts/sign-file hash file

	if grep -qs '^ID\(_LIKE\)\?=.*ubuntu' /etc/os-release; then
		mok_signing_key=/var/lib/shim-signed/mok/MOK.priv
		mok_certificate=/var/lib/shim-signed/mok/MOK.der
	fi
	export kernelver
	for file in /etc/dkms/framework.conf{,.d/*.conf}; do
		# shellcheck source=/dev/null
		[[ ! -e $file ]] || . "$file"
	done
	hash=$(sed -n 's/^CONFIG_MODULE_SIG_HASH="\(.*\)"/\1/p' "$dir/.config")
	[[ $hash && -e $mok_certificate ]] || return 0
	for file; do
		"$sign_file" "$hash" "$mok_signing_key" "$mok_certificate" "$file" ||
			echo "warning: $file is not signed"
	done
)

build() {
	local module

	as -o hawser_dkms.ko <<<'.section .modinfo; .string "description=A placeholder, never loaded"
		.globl placeholder; placeholder:'
	mkdir result
	fingerprint >result/fingerprint
	# Naming ib_core makes the check of its layout a must.
	module=("/lib/modules/$release/kernel/drivers/infiniband/core"/ib_core.ko*)
	make -j"$(nproc)" KDIR="$dir" out="$PWD/out" IB_CORE="${module[0]}" modules \
		>result/build.log 2>&1 || return 0
	while read -r module; do
		module=$(cd out && realpath "${module%.*}.ko")
		strip --strip-debug -o "result/${module##*/}" "$module" || return
	done <out/modules.order
	sign result/*.ko
}

# A full disk must not leave half a module, or half of the set.
give_up() {
	rm -f "$1"/*.ko
	echo "error: its modules could not be stored" >>"$1/build.log"
}

place() {
	local why

	if [[ ! -e $dir/result/ib_cm.ko ]]; then
		why=$(grep -im 1 'error' "$dir/result/build.log" | sed 's/.*error: //')
		why="Hawser does not build for this kernel: $why. See $dir/result/build.log"
	elif why=$("$here/modules.sh" place '' "$release" "$dir"/result/*.ko 2>&1); then
		rm -f "$note"
		"$here/announce.sh" "$release"
		return
	fi
	withdraw
	mkdir -p "${note%/*}"
	echo "${why#error: }" >"$note"
	echo "hawser: $release keeps its own RDMA modules: ${why#error: }" >&2
}

withdraw() {
	rm -f "$note"
	rmdir "${note%/*}" 2>/dev/null
	if "$here/modules.sh" remove '' "$release"; then
		"$here/announce.sh" "$release"
	fi
}

# A kernel may be updated and keep its release's name.
refresh() {
	local version

	[[ $(fingerprint) != "$(<"$dir/result/fingerprint")" ]] || return
	version=$(basename "$(realpath "$dir/../..")")
	echo "hawser: $release has changed since our modules were built for it" >&2
	dkms unbuild "hawser/$version" -k "$release" && dkms install "hawser/$version" -k "$release"
}

case $step in
build) build || give_up result ;;
keep) cp -r result "$dir" || give_up "$dir/result" ;;
place) place ;;
withdraw) withdraw ;;
refresh) refresh ;;
esac
exit 0

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Put a kernel, or a part of its source, in the cache, and print where. Run this in a root.
#
#   kernel.sh stock SERIES FLAVOUR   unpack Debian's newest image and headers
#   kernel.sh release SERIES FLAVOUR print only the name of that release
#   kernel.sh debug SERIES           build the debug kernel from Debian's source
#   kernel.sh 64k SERIES             prepare headers for arm64 with 64K pages, which Debian lacks
#   kernel.sh scripts                unpack checkpatch and the runner of kselftest
#
# A kernel's directory holds build/ (its KDIR), vmlinuz and lib/modules/.
# shellcheck source=tools/testing/targets/cache.sh
. "$(dirname "$0")/cache.sh"

version_of() {
	apt-cache show "$1" | sed -n 's/^Version: //p' | sort -V | tail -n 1 | grep . ||
		die "apt knows no $1"
}

newest_release() {
	apt-cache pkgnames "linux-headers-$series." | sed 's/^linux-headers-//' |
		grep -Ex "[0-9.]+(-[0-9]+|\+deb[0-9]+(\+[0-9]+)?)?-$1" | sort -V | tail -n 1 | grep . ||
		die "apt knows no headers of Linux $series for $1"
}

# Print a package, and those that it needs of the same release. Kbuild's programs run here.
parts_of() {
	local part

	[[ $1 == *-kbuild-* ]] && echo "${1%:*}" || echo "$1"
	for part in $(apt-cache depends "$1" | tr -d '<>' | sed -n "s/^ *Depends: \(linux-\)/\1/p"); do
		[[ $part != *"$series"* || $part == *-unsigned* ]] ||
			parts_of "${part/%-common:*/-common}"
	done
}

make_stock() {
	local dir=$1 parts

	mapfile -t parts < <({
		parts_of "linux-image-$release:$arch"
		parts_of "linux-headers-$release:$arch"
	} | sed 's/:amd64$//' | sort -u)
	unpack "$dir" "${parts[@]}"

	[[ -e $dir/lib ]] || ln -s usr/lib "$dir/lib"
	sed -i "s|\([ =]\)/usr/src/|\1$dir/usr/src/|" "$dir/usr/src/linux-headers-$release/Makefile"
	ln -s "usr/src/linux-headers-$release" "$dir/build"
	ln -sr "$(find "$dir" -type f -name 'vmlinuz*')" "$dir/vmlinuz"
	quietly "indexing the modules of $release" depmod -b "$dir" "$release"
}

# unpack_source DIR [MEMBER...]: leave the kernel's source in DIR/build.
unpack_source() {
	local dir=$1

	shift
	unpack "$dir/package" "linux-source-$series"
	mkdir "$dir/build"
	quietly "unpacking the kernel's source" tar -C "$dir/build" --strip-components=1 \
		-xf "$dir/package/usr/src/linux-source-$series.tar.xz" "${@/#/linux-source-$series/}"
	rm -r "$dir/package"
}

make_debug() {
	local dir=$1 refused
	# KASAN leaves the other checkers and their unwinder alone: they run at each lock and kmalloc.
	local kmake=(env -u MAKEFLAGS make -C "$dir/build" -j "$(nproc)"
		KASAN_SANITIZE_{lockdep,kmemleak,debugobjects,unwind_frame,stacktrace,extable}.o=n)

	unpack_source "$dir"
	quietly "configuring the debug kernel" \
		"${kmake[@]}" KCONFIG_ALLCONFIG="$here/debug.config" allnoconfig
	if refused=$(grep ^CONFIG "$here/debug.config" | grep -vxFf "$dir/build/.config"); then
		die "the debug kernel's configuration did not take: $refused"
	fi
	quietly "building the debug kernel (once; 18 minutes on two cores)" \
		"${kmake[@]}" bzImage modules
	quietly "installing its modules" "${kmake[@]}" INSTALL_MOD_PATH="$dir" modules_install
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
}

# With no image built, nothing says what this kernel exports: it serves only to compile against.
make_64k() {
	local dir=$1 stock

	stock=$("$0" stock "$series" arm64)
	unpack_source "$dir"
	cp "$stock/build/.config" "$dir/build"
	"$dir/build/scripts/config" --file "$dir/build/.config" \
		-d ARM64_4K_PAGES -e ARM64_64K_PAGES -d DEBUG_INFO_BTF -d MODULE_SIG
	quietly "preparing its headers" env -u MAKEFLAGS make -C "$dir/build" -j "$(nproc)" \
		ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- olddefconfig modules_prepare
	grep -qx CONFIG_ARM64_64K_PAGES=y "$dir/build/.config" || die "64K pages did not take"
}

make_scripts() {
	local from=tools/testing/selftests

	unpack_source "$1" $from/{run_kselftest.sh,kselftest} \
		scripts/{checkpatch.pl,const_structs.checkpatch,spelling.txt}
	mv "$1/build/$from"/* "$1"/build/scripts/* "$1"
	rm -r "$1/build"
}

series=${2:-}
case ${1:-} in
stock)
	arch=${3%%-*}
	release=$(newest_release "$3")
	version=$(version_of "linux-headers-$release:$arch")
	cached "stock-$release-$version" make_stock
	;;
release)
	newest_release "$3"
	;;
debug)
	version=$(version_of "linux-source-$series")
	config=$(grep ^CONFIG "$here/debug.config" | cksum)
	cached "debug-$version-${config%% *}" make_debug
	;;
64k)
	version=$(version_of "linux-source-$series")
	cached "64k-$version" make_64k
	;;
scripts)
	series=$(apt-cache depends linux-source | sed -n 's/^ *Depends: linux-source-//p')
	cached "scripts-$series" make_scripts
	;;
*)
	die "usage: kernel.sh stock|release|debug|64k|scripts"
	;;
esac

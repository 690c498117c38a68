#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Prepare the host for the rig. Prints the directory it made, if any.
#
#   setup.sh packages             install what "packages" lists
#   setup.sh only PACKAGE...      install just these
#   setup.sh stock [6.1|6.12]     unpack Debian's kernel and headers
#   setup.sh debug [6.1|6.12]     build the debug kernel from Debian's source
#   setup.sh scripts              unpack the kernel's kselftest runner and checkpatch
#   setup.sh busybox              unpack a static busybox for the initramfs
#   setup.sh pyverbs              unpack pyverbs and rdma-core's tests
#   setup.sh debs PACKAGE...      download these, and what the host lacks of their needs
#
# All but the packages goes to the cache. A kernel's directory holds vmlinuz,
# build/ (its KDIR) and lib/modules/.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
cache=${HAWSER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hawser}
series=6.12
meta=6.12-amd64
PATH=$PATH:/usr/sbin:/sbin

say() {
	echo "setup: $*" >&2
}

die() {
	say "$@"
	exit 1
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

require_debian() {
	# shellcheck source=/dev/null
	[[ $(. /etc/os-release && echo "$ID ${VERSION_ID:-}") == "debian 12" ]] && return
	die "the rig needs Debian 12 (a container will do), for the packages" \
		"linux-image-$meta, linux-headers-$meta, linux-source-$series," \
		"busybox-static, python3-pyverbs and: $(wanted_packages | xargs)"
}

wanted_packages() {
	grep '^[a-z]' "$here/packages"
}

# Package scripts ask policy-rc.d before they start a service.
install_without_services() (
	policy=/usr/sbin/policy-rc.d
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
	fi
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -q --no-install-recommends "$@"
)

install_packages() {
	local missing

	mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort) \
		<(dpkg-query -W -f '${Package} ${db:Status-Status}\n' |
			sed -n 's/ installed$//p' | sort -u))
	((${#missing[@]})) || return 0
	say "installing ${missing[*]}"
	as_root apt-get update -q >&2
	install_without_services "${missing[@]}" >&2
}

# Print the newest version of a package, fetching the lists if it is unknown.
version_of() {
	apt-cache show "$1" &>/dev/null || as_root apt-get update -q >&2
	apt-cache show --no-all-versions "$1" | sed -n 's/^Version: //p' | grep . ||
		die "no package $1: is bookworm-security among apt's sources?"
}

kernel_parts_of() {
	apt-cache depends "$1" | sed -n 's/^ *Depends: \(linux-.*\)/\1/p'
}

# unpack DIR PACKAGE...
unpack() {
	local dir=$1 deb

	shift
	say "downloading $*"
	mkdir -p "$dir/debs"
	(cd "$dir/debs" && apt-get download -q -o APT::Sandbox::User="$(id -un)" "$@" >&2) ||
		die "the download failed; if the package lists are old, run apt-get update"
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/debs"
}

# cached NAME COMMAND: fill the cache's NAME by "COMMAND DIR", unless done.
cached() {
	local dir=$cache/${1//[^[:alnum:].-]/_}

	mkdir -p "$cache"
	{
		flock 9
		if [[ ! -e $dir/ready ]]; then
			rm -rf "$dir"
			mkdir "$dir"
			"$2" "$dir"
			touch "$dir/ready"
		fi
	} 9>"$dir.lock"
	echo "$dir"
}

make_stock() {
	local dir=$1 image headers parts release

	image=$(kernel_parts_of "linux-image-$meta")
	headers=$(kernel_parts_of "linux-headers-$meta")
	mapfile -t parts < <(kernel_parts_of "$headers" | grep -v '^linux-image')
	release=${image#linux-image-}
	unpack "$dir" "$image" "$headers" "${parts[@]}"

	sed -i "s| /usr/src/| $dir/usr/src/|" "$dir/usr/src/$headers/Makefile"
	ln -s "usr/src/$headers" "$dir/build"
	ln -s "boot/vmlinuz-$release" "$dir/vmlinuz"
	say "indexing the modules of $release"
	depmod -b "$dir" "$release"
}

# unpack_source DIR [MEMBER...]: leave the kernel's source in DIR/build.
unpack_source() {
	local dir=$1

	shift
	unpack "$dir/package" "linux-source-$series"
	say "unpacking the kernel's source"
	mkdir "$dir/build"
	tar -C "$dir/build" --strip-components=1 \
		-xf "$dir/package/usr/src/linux-source-$series.tar.xz" \
		"${@/#/linux-source-$series/}"
	rm -r "$dir/package"
}

make_debug() {
	local dir=$1 refused
	local kmake=(env -u MAKEFLAGS make -C "$dir/build" -j "$(nproc)")

	unpack_source "$dir"
	"${kmake[@]}" -s KCONFIG_ALLCONFIG="$here/debug.config" allnoconfig >&2
	if refused=$(grep ^CONFIG "$here/debug.config" | grep -vxFf "$dir/build/.config"); then
		die "the debug kernel's configuration did not take: $refused"
	fi

	say "building the debug kernel, once; this takes about 15 minutes on two cores"
	"${kmake[@]}" bzImage modules | {
		steps=0
		while read -r _; do
			((++steps % 200)) || say "$steps of about 2300 files"
		done
	}
	"${kmake[@]}" -s INSTALL_MOD_PATH="$dir" modules_install >&2
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
}

make_scripts() {
	local from=tools/testing/selftests

	unpack_source "$1" $from/{run_kselftest.sh,kselftest} \
		scripts/{checkpatch.pl,const_structs.checkpatch,spelling.txt}
	mv "$1/build/$from"/* "$1"/build/scripts/* "$1"
	rm -r "$1/build"
}

# Installing this package would replace the busybox in the host's initramfs.
make_busybox() {
	unpack "$1" busybox-static
}

# Installing this package would bring in rdma-core, with its services and udev rules.
# Leave pyverbs and the tests in DIR/python. The tests' own __init__.py is emptied,
# because it would import every test, and those for other makers' adapters go.
make_pyverbs() {
	local dir=$1
	local tests=$dir/package/usr/share/doc/rdma-core/tests

	unpack "$dir/package" python3-pyverbs
	gunzip "$tests"/*.gz
	mkdir -p "$dir/python/tests"
	mv "$dir/package/usr/lib/python3/dist-packages/pyverbs" "$tests/args_parser.py" "$dir/python"
	rm "$tests"/test_{efa,mlx5}*.py
	mv "$tests"/*.py "$dir/python/tests"
	: >"$dir/python/tests/__init__.py"
	rm -r "$dir/package"
	/usr/bin/python3 -m compileall -q "$dir/python" >&2
}

make_debs() {
	mkdir "$1/partial"
	as_root apt-get install -y -q --no-install-recommends --download-only --reinstall \
		-o APT::Sandbox::User=root -o Dir::Cache::archives="$1" "${packages[@]}" >&2
}

choose_series() {
	case ${1:-$series} in
	6.12) ;;
	6.1) series=6.1 meta=amd64 ;;
	*) die "KERNEL is 6.1 or 6.12, not '$1'" ;;
	esac
}

require_debian
case ${1:-} in
packages)
	mapfile -t packages < <(wanted_packages)
	install_packages "${packages[@]}"
	;;
only)
	install_packages "${@:2}"
	;;
stock)
	choose_series "${2:-}"
	version=$(version_of "linux-image-$meta")
	cached "stock-$version" make_stock
	;;
debug)
	choose_series "${2:-}"
	version=$(version_of "linux-source-$series")
	config=$(grep ^CONFIG "$here/debug.config" | cksum)
	cached "debug-$version-${config%% *}" make_debug
	;;
scripts | busybox)
	cached "$1" "make_$1"
	;;
pyverbs)
	version=$(version_of python3-pyverbs)
	cached "pyverbs-$version" make_pyverbs
	;;
debs)
	packages=("${@:2}")
	cached "debs-${packages[*]}" make_debs
	;;
*)
	die "usage: setup.sh packages|only|stock|debug|scripts|busybox|pyverbs|debs"
	;;
esac

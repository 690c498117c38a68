#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each Debian suite has a root in the cache, in which its targets are built and run.
#
#   root.sh [-r] [-p LIST]... [-w DIR]... [-s SHARED] SUITE COMMAND...
#	Run a command there, in this directory. It may write here, to each DIR, to /tmp, to the
#	cache, and to SHARED, which it sees as /shared. The packages of each LIST are installed
#	first. With -r it runs as root.
#   root.sh -u SUITE
#	Bring the root up to date.
#   root.sh -i ARCH SUITE
#	Print the path of the file system image that guests of this architecture boot from.
#   root.sh -l [-a PACKAGE]... SUITE
#	The same for an image that also has compilers, the list "lab" and each PACKAGE.
#   root.sh -c LIST SUITE
#	Print the path of a copy of the root that has these packages too.
#   root.sh -b LIST SUITE
#	Print the path of another root, which has only apt and these packages.
#
# MIRROR is mmdebstrap's: a URL, or a file of apt's sources. The default is Debian's own.
# shellcheck source=tools/testing/targets/cache.sh
. "$(dirname "$0")/cache.sh"

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo --preserve-env=http_proxy,https_proxy "$@"
	fi
}

# missing ADMINDIR PACKAGE...
missing() {
	# shellcheck disable=SC2016 # These are dpkg's variables.
	comm -23 <(printf '%s\n' "${@:2}" | sort -u) <(dpkg-query --admindir "$1" -W \
		-f '${Package} ${db:Status-Status}\n${binary:Package} ${db:Status-Status}\n' |
		sed -n 's/ installed$//p' | sort -u)
}

prepare_host() {
	local needs=(bubblewrap debian-archive-keyring mmdebstrap)

	command -v apt-get >/dev/null || die "the rig needs Debian or Ubuntu, for ${needs[*]}"
	[[ $(missing /var/lib/dpkg "${needs[@]}") ]] || return 0
	as_root true
	quietly "updating the host's package lists" as_root apt-get update -q
	quietly "installing ${needs[*]} on the host" as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -q --no-install-recommends "${needs[@]}"
}

# bootstrap DIR PACKAGES [OPTION]...
bootstrap() {
	as_root true
	quietly "making a root of Debian $suite" as_root mmdebstrap --verbose --variant=apt \
		--keyring=/usr/share/keyrings/debian-archive-keyring.gpg --include="$2" \
		--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/locale/*' \
		--aptopt='APT::Install-Recommends "false"' --aptopt='Acquire::Languages "none"' \
		--skip=cleanup/apt/lists "${@:3}" "$suite" "$1" ${MIRROR:+"$MIRROR"}
}

# make_root_of DIR LIST...
make_root_of() {
	bootstrap "$1/root" "$(packages_in "${@:2}" | paste -sd,)"
	as_root touch "$1/root/etc/hosts"
	printf '#!/bin/sh\nexit 101\n' | as_root install /dev/stdin "$1/root/usr/sbin/policy-rc.d"
}

make_bare_root() {
	make_root_of "$1" "$bare"
}

# Newer kernels come from backports, which apt takes nothing else from unasked.
make_root() {
	make_root_of "$1" build guest
	[[ $suite == trixie ]] || return 0
	grep -hm 1 "^deb .* $suite main" "$1/root/etc/apt/sources.list" |
		sed "s/ $suite main/ $suite-backports main/" |
		as_root tee "$1/root/etc/apt/sources.list.d/backports.list" >/dev/null
	root=$1/root apt_get "fetching the list of backports" update
}

# Run a command in the root, with leave to change it.
administer() {
	as_root bwrap --bind "$root" / --dev /dev --proc /proc --bind "$cache" /mnt \
		--ro-bind /etc/resolv.conf /etc/resolv.conf --ro-bind /etc/hosts /etc/hosts \
		--setenv DEBIAN_FRONTEND noninteractive --setenv PATH /usr/sbin:/usr/bin:/sbin:/bin \
		--setenv LC_ALL C.UTF-8 --unsetenv TMPDIR "$@"
}

# apt_get WHAT ARGUMENT...
apt_get() {
	as_root true
	quietly "$1" administer apt-get -y -q "${@:2}"
}

add_lists() {
	local packages

	mapfile -t packages < <(packages_in "$@")
	add_packages "${packages[@]}"
}

add_packages() {
	local wanted

	mapfile -t wanted < <(missing "$root/var/lib/dpkg" "$@")
	((${#wanted[@]})) || return 0
	[[ ${wanted[*]} != *:arm64* ]] || as_root dpkg --root "$root" --add-architecture arm64
	apt_get "updating the root's package lists" update
	apt_get "adding ${wanted[*]} to the root" install "${wanted[@]}"
}

enter() {
	local mounts=() dir

	for dir in bin etc lib lib64 sbin usr var/cache var/lib; do
		if [[ -L $root/$dir ]]; then
			mounts+=(--symlink "$(readlink "$root/$dir")" "/$dir")
		else
			mounts+=(--ro-bind-try "$root/$dir" "/$dir")
		fi
	done
	for dir in /etc/{group,hosts,passwd,resolv.conf}; do
		mounts+=(--ro-bind "$dir" "$dir")
	done
	mounts+=(--dev /dev --dev-bind-try /dev/kvm /dev/kvm --proc /proc --dir /var/tmp)
	for dir in /tmp "$cache" "$PWD" "${writable[@]}"; do
		mkdir -p "$dir"
		mounts+=(--bind "$dir" "$dir")
	done
	[[ -z $shared ]] || mounts+=(--bind "$shared" /shared)
	$runner bwrap "${mounts[@]}" --die-with-parent --setenv HAWSER_CACHE "$cache" \
		--setenv PATH /usr/sbin:/usr/bin:/sbin:/bin --setenv LC_ALL C.UTF-8 --unsetenv TMPDIR "$@"
}

# Another architecture's packages are only unpacked, since their scripts cannot run here.
unpack_foreign_root() {
	bootstrap "$1" "$(packages_in essential guest | paste -sd,)" --variant=extract \
		--architectures="$arch" --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr
	as_root cp "$root"/etc/{group,passwd} "$1/etc"
	as_root ln -s mawk "$1/usr/bin/awk"
	quietly "compiling its Python" administer python3 -m compileall -qj0 -s "/mnt${1#"$cache"}" \
		"/mnt${1#"$cache"}/usr/lib"
}

# pack DIR TREE [OPTION]...: guests read a block device in a fraction of the time that 9p takes.
pack() {
	# Every verbs program would load each provider that is named in libibverbs.d.
	quietly "making the guests' image" administer mkfs.erofs "${@:3}" \
		--exclude-regex='^(var/(cache|lib/apt)|usr/share/(doc|qemu))/' \
		--exclude-regex='^etc/libibverbs.d/([^rs]|r[^x])' \
		"/mnt${1#"$cache"}/image" "/mnt${2#"$cache"}"
	cp "$2/bin/busybox" "$1"
	as_root chmod 644 "$1/image"
}

make_image() {
	local tree=$root

	if [[ $arch != amd64 ]]; then
		tree=$1/root
		unpack_foreign_root "$tree"
	fi
	pack "$1" "$tree" --exclude-regex='^usr/(include|libexec/gcc)/'
	as_root rm -rf "$1/root"
}

make_copy() {
	quietly "copying the root" as_root cp -a "$root" "$1"
	root=$1/root add_lists "$copy"
}

# The packages go into a copy of the root, which is removed even if one of them does not exist.
make_lab_image() (
	tree=$1/root
	trap 'as_root rm -rf "$tree"' EXIT
	copy=lab make_copy "$1"
	((${#additions[@]} == 0)) || root=$tree add_packages "${additions[@]}"
	pack "$1" "$tree"
)

lists=() writable=() additions=() runner=exec
update='' arch='' bare='' copy='' lab='' shared=''
while getopts a:b:c:i:lp:rs:uw: option; do
	case $option in
	a) additions+=("$OPTARG") ;;
	b) bare=$OPTARG ;;
	c) copy=$OPTARG ;;
	i) arch=$OPTARG ;;
	l) lab=1 ;;
	p) lists+=("$OPTARG") ;;
	r) runner=as_root ;;
	s) shared=$OPTARG ;;
	u) update=1 ;;
	w) writable+=("$OPTARG") ;;
	*) exit 2 ;;
	esac
done
shift $((OPTIND - 1))
suite=${1:?which suite?}
shift

prepare_host
root=$(cached "root-$suite" make_root)/root
{
	flock 9
	add_lists build guest "${lists[@]}"
	if [[ $update ]]; then
		apt_get "updating the root's package lists" update
		apt_get "updating the root" dist-upgrade
		rm -f "$cache"/{bare,host,image,lab}-"$suite"-*/ready
		exit
	fi
} 9>"${root%/root}.lock"
if [[ $arch ]]; then
	list=$(packages_in essential guest | cksum)
	image=$(cached "image-$suite-$arch-${list%% *}" make_image)
	echo "$image/image"
elif [[ $lab ]]; then
	list=$({ packages_in guest lab && printf '%s\n' "${additions[@]}"; } | sort -u | cksum)
	image=$(cached "lab-$suite-${list%% *}" make_lab_image)
	echo "$image/image"
elif [[ $bare ]]; then
	list=$(packages_in "$bare" | cksum)
	directory=$(cached "$bare-$suite-${list%% *}" make_bare_root)
	echo "$directory/root"
elif [[ $copy ]]; then
	list=$(packages_in "$copy" | cksum)
	directory=$(cached "$copy-$suite-${list%% *}" make_copy)
	echo "$directory/root"
else
	enter "$@"
fi

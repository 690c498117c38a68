#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The provider is built for one release of rdma-core, and registers with no other.
# shellcheck disable=SC2317 # The cases are called by name.
# shellcheck source=tools/testing/unit/tap.sh
. "$(dirname "$0")/tap.sh"
unset MAKEFLAGS CROSS_COMPILE PROVIDER

library=$(realpath "$(cc -print-file-name=libibverbs.so)")
release=$(cut -d. -f5 <<<"${library##*/}")
abi=$(nm -D "$library" | sed -n 's/.* verbs_register_driver_\([0-9]*\).*/\1/p')
provider=$scratch/tools/libshca-rdmav$abi.so
hidden="shca: adapters are hidden: the provider was built for rdma-core $release, but"
mkdir -p "$scratch/sys/module/rdma_shca"

cat >"$scratch/Makefile" <<'EOF'
compile = $(CC) -Wall -Werror -Iinclude -o $@ $(filter %.c,$^)
include tools/provider/rules.mk
all: $(provider)
EOF

# The loader takes the place of libibverbs' register function, and prints the driver's name.
cat >"$scratch/load.c" <<EOF
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void verbs_register_driver_$abi(const char **name)
{
	printf("registered %s\n", *name);
}

int main(int argc, char **argv)
{
	return !dlopen("libibverbs.so.1", RTLD_NOW) || system(argv[2]) || !dlopen(argv[1], RTLD_NOW);
}
EOF

build() {
	make -s -C "${TOP:?}" -f "$scratch/Makefile" programs="$scratch/tools" "$@" all
}

# copy_as NAME: prints a directory in which the installed library has this name.
copy_as() {
	local dir

	dir=$(mktemp -d -p "$scratch")/lib
	mkdir "$dir" && cp -p "$library" "$dir/$1" && ln -s libibverbs.so.1 "$dir/libibverbs.so" &&
		{ [[ $1 == libibverbs.so.1 ]] || ln -s "$1" "$dir/libibverbs.so.1"; } && echo "$dir"
}

# loading_prints TEXT [COMMAND]: the command runs after libibverbs is loaded, before the provider.
loading_prints() {
	local output

	output=$(SYSFS_PATH=${sysfs:-$scratch/sys} "$scratch/load" "$provider" "${2:-:}" 2>&1) &&
		diff <(echo "$output") - <<<"$1"
}

registers_with_the_installed_library() {
	build && cc -rdynamic -o "$scratch/load" "$scratch/load.c" && loading_prints "registered shca"
}

registers_with_a_stable_update() {
	LD_LIBRARY_PATH=$(copy_as "libibverbs.so.1.14.$release.99") loading_prints "registered shca"
}

refuses_another_release() {
	local other

	for other in $((release - 1)) $((release + 1)) "${release}0"; do
		LD_LIBRARY_PATH=$(copy_as "libibverbs.so.1.14.$other.0") \
			loading_prints "$hidden libibverbs is from rdma-core $other" || return
	done
}

refuses_a_library_that_names_no_release() {
	LD_LIBRARY_PATH=$(copy_as libibverbs.so.1) \
		loading_prints "$hidden /proc/self/maps does not name the release of libibverbs"
}

refuses_an_old_library_that_was_upgraded_on_disk() {
	local dir

	dir=$(copy_as libibverbs.so.1.14.43.0) &&
		LD_LIBRARY_PATH=$dir loading_prints "$hidden libibverbs is from rdma-core 43" \
			"rm $dir/libibverbs.so.1* && ln -s $library $dir/libibverbs.so.1"
}

refuses_silently_without_the_module() {
	LD_LIBRARY_PATH=$(copy_as libibverbs.so.1.14.43.0) sysfs=$scratch/none loading_prints ""
}

# build_fails_with TEXT CC
build_fails_with() {
	! build CC="$2" 2>"$scratch/error" && cat "$scratch/error" &&
		grep -q "$1.*make PROVIDER=no" "$scratch/error" &&
		build CC="$2" PROVIDER=no 2>&1 | diff - /dev/null
}

unknown_release_is_named_at_build() {
	local other

	for other in 43 57 999; do
		build_fails_with "is from rdma-core $other " \
			"cc -B$(copy_as "libibverbs.so.1.14.$other.0")/" || return
	done
}

missing_library_is_named_at_build() {
	build_fails_with "install libibverbs-dev" false
}

another_release_forces_a_rebuild() {
	local other=$((release + 1)) dir

	dir=$(copy_as "libibverbs.so.1.14.$other.0") &&
		build CC="cc -B$dir/" verbs_known="$other:$abi" &&
		LD_LIBRARY_PATH=$dir loading_prints "registered shca" &&
		build && loading_prints "registered shca"
}

run_cases registers_with_the_installed_library registers_with_a_stable_update \
	refuses_another_release refuses_a_library_that_names_no_release \
	refuses_an_old_library_that_was_upgraded_on_disk refuses_silently_without_the_module \
	unknown_release_is_named_at_build missing_library_is_named_at_build \
	another_release_forces_a_rebuild

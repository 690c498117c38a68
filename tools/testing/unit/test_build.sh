#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The Makefile as a packager uses it, and the pages that are printed from tables.
# shellcheck disable=SC2317 # The cases are called by name.
# shellcheck source=tools/testing/unit/tap.sh
. "$(dirname "$0")/tap.sh"
unset MAKEFLAGS
build=$(dirname "${OUT:?}")

install_stays_in_destdir() {
	local release

	release=$(cut -sd'"' -f2 "${KDIR:?}/include/generated/utsrelease.h")
	make -s -C "${TOP:?}" BUILD="$(dirname "$build")" KDIR="$KDIR" DESTDIR="$scratch/my root" install &&
		diff <(cd "$scratch/my root" && find . -type f | sed 's/rdmav[0-9]*/rdmavN/' | sort) - <<-EOF
			./etc/libibverbs.d/shca.driver
			$(printf "./lib/modules/$release/updates/%s.ko\n" ib_cm ib_ipoib rdma_cm rdma_shca rdma_ucm rds rds_rdma rds_tcp)
			./usr/bin/hawser
			./usr/lib/dracut/modules.d/90hawser/module-setup.sh
			./usr/lib/hawser/initramfs-files
			./usr/lib/hawser/load
			./usr/lib/modprobe.d/zz-hawser.conf
			./usr/lib/systemd/system/hawser-monitor.service
			./usr/lib/systemd/system/shca-switch@.service
			./usr/lib/$(cc -print-multiarch)/libibverbs/libshca-rdmavN.so
			./usr/sbin/shca-switch
			./usr/share/bash-completion/completions/hawser
			./usr/share/hawser/alerts.yml
			./usr/share/initramfs-tools/hooks/hawser
			./usr/share/man/man1/hawser.1
			./usr/share/man/man8/shca-switch.8
		EOF
}

uninstall_takes_out_ours_for_every_kernel() {
	local modules="$scratch/my root/lib/modules"

	[[ $(find "$scratch/my root" -type f) ]] &&
		cp -r "$modules"/* "$modules/older" &&
		echo "another maker's" >"$modules/older/updates/rds.ko" &&
		make -s -C "$TOP" KDIR="$scratch/none" DESTDIR="$scratch/my root" uninstall &&
		diff <(find "$scratch/my root" -type f) - <<<"$modules/older/updates/rds.ko"
}

another_makers_modules_are_named_and_kept() {
	local theirs

	theirs=$scratch/rival/lib/modules/$(cut -sd'"' -f2 "$KDIR/include/generated/utsrelease.h")/updates
	mkdir -p "$theirs/dkms" && echo theirs | tee "$theirs"/{ib_cm.ko,dkms/ib_core.ko.xz} &&
		! make -s -C "$TOP" BUILD="$(dirname "$build")" KDIR="$KDIR" DESTDIR="$scratch/rival" install \
			2>"$scratch/error" &&
		grep "another maker's.*dkms/ib_core.ko.xz.*updates/ib_cm.ko" "$scratch/error" &&
		[[ $(find "$scratch/rival" -type f -exec cat {} +) == theirs$'\n'theirs ]]
}

# However a distribution compresses ib_core, the build reads the same from it.
every_compression_is_read() {
	local scripts=$TOP/tools/build release packer

	release=$(cut -sd'"' -f2 "$KDIR/include/generated/utsrelease.h")
	"$scripts/unpack.sh" "$("$scripts/find-ib-core.sh" "$(realpath "$KDIR")" "$release")" >"$scratch/plain"
	for packer in cat gzip "xz -1" zstd; do
		$packer <"$scratch/plain" >"$scratch/ib_core.ko" &&
			IB_CORE=$scratch/ib_core.ko "$scripts/ib-core-id.sh" "$KDIR" "$release" |
			grep -Ex '.*"[0-9a-f]{40}"' | diff - "$build/include/common/ib_core_id.h" || return
	done
}

missing_headers_are_named() {
	! make -s -C "$TOP" KDIR="$scratch/none" 2>"$scratch/error" &&
		grep "No kernel headers in $scratch/none" "$scratch/error"
}

# refuses SED_SCRIPT SYMBOL: with the kernel's list so edited, the check names just that symbol.
refuses() {
	sed "$1" "$KDIR/Module.symvers" >"$scratch/symvers"
	! "$TOP/tools/build/check-crcs.sh" "$build/Module.symvers" "$scratch/symvers" 2>"$scratch/error" &&
		[[ $(grep ^error: "$scratch/error" | cut -d' ' -f2) == "$2:" ]]
}

another_crc_is_named() {
	refuses 's/^0x[0-9a-f]*\(\tib_send_cm_rep\t\)/0x12345678\1/' ib_send_cm_rep
}

another_set_of_exports_is_named() {
	refuses '/\tib_send_cm_rtu\t/d' ib_send_cm_rtu &&
		refuses '/\tib_send_cm_rtu\t/{p;s/ib_send/ib_prepare/}' ib_prepare_cm_rtu
}

# The real build has compared the real layout; this one gets an ib_core whose id has grown.
another_layout_is_named() {
	local layout=drivers/infiniband/cma/target_layout.h tree=$scratch/tree

	grep -q 'TARGET_OFFSET_res' "$build/$layout" || return
	mkdir "$tree" && cp -r "$TOP"/{Kbuild,drivers,include,net,tools} "$tree" || return
	sed '/TARGET_OFFSET_res/s/$/ + 8/' "$build/$layout" >"$scratch/grown"
	printf '#!/bin/sh\ncat "%s"\n' "$scratch/grown" >"$tree/tools/build/stock-layout.sh"
	cp "$build"/include/compat/features.h "$tree/include/compat"
	sed -i '/Kbuild.probes/,$d' "$tree/Kbuild"
	! make -s -C "$KDIR" M="$tree" drivers/infiniband/cma/layout.o 2>"$scratch/error" &&
		grep "ib_core has the id.*s res elsewhere" "$scratch/error"
}

# DKMS 3.0 runs this before each build.
kbuilds_clean_leaves_only_the_source() {
	local tree=$scratch/cleaned

	mkdir "$tree" && cp -r "$TOP"/{Kbuild,drivers,include,net,tools} "$tree" &&
		cp -r "$build"/include/compat/{answers,features.h} "$tree/include/compat" &&
		make -s -C "$KDIR" M="$tree" clean && diff -r "$TOP/include" "$tree/include"
}

printed_pages_are_current() {
	local page

	mkdir "$scratch/pages" && "$OUT/print_tables" "$scratch/pages" || return
	for page in "$scratch"/pages/*; do
		diff "$page" "$TOP/Documentation/reference/${page##*/}" || return
	done
}

run_cases install_stays_in_destdir uninstall_takes_out_ours_for_every_kernel \
	another_makers_modules_are_named_and_kept every_compression_is_read \
	missing_headers_are_named another_crc_is_named another_set_of_exports_is_named \
	another_layout_is_named kbuilds_clean_leaves_only_the_source printed_pages_are_current

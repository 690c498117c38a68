#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# build.sh DIR VERSION: leave hawser-dkms and hawser-tools in DIR, checked by lintian.
set -eu
tree=$1/hawser-$2
here=tools/debian
needs="build-essential, debhelper, dh-dkms, libibverbs-dev, libjson-c-dev, libkmod-dev, lintian"
needs="$needs, libibmad-dev, libibumad-dev, libmnl-dev, librdmacm-dev, zlib1g-dev"

if ! dpkg-checkbuilddeps -d "$needs" $here/control 2>/dev/null; then
	[ "$(id -u)" = 0 ] || sudo=sudo
	${sudo:-} apt-get update -q
	${sudo:-} env DEBIAN_FRONTEND=noninteractive apt-get satisfy -yq --no-install-recommends "$needs"
fi
rm -rf "$1"
tools/install/export.sh "$tree"
cp -r $here "$tree/debian"
sed 's/^$/./; s/^/ /' LICENSES/BSD-2-Clause >>"$tree/debian/copyright"
cat >"$tree/debian/changelog" <<EOF
hawser ($2) stable; urgency=medium

  * Release $2.

 -- $(sed -n 's/^Maintainer: //p' $here/control)  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
EOF
(cd "$tree" && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign)
lintian --fail-on error,warning --allow-root "$1"/*.changes
rm -r "$tree"
ls "$1"/*.deb

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make rpm" defines hawser_version and verbs_release.
%global debug_package %{nil}
# libibverbs' private symbols are covered by the requirement of its release.
%global __requires_exclude IBVERBS_PRIVATE

Name:		hawser
Version:	%{hawser_version}
Release:	1%{?dist}
Summary:	Replacements for the kernel's RDMA connection stack
License:	GPL-2.0-only OR BSD-2-Clause
Source:		hawser-%{version}.tar.gz
BuildRequires:	gcc make json-c-devel kmod-devel libmnl-devel rdma-core-devel zlib-devel

%description
Hawser's ib_cm, rdma_cm, rdma_ucm, ib_ipoib and rds replace the kernel's own.

%package dkms
Summary:	Replacements for the kernel's RDMA connection stack
BuildArch:	noarch
Requires:	binutils dkms dwarves findutils gzip kmod lz4 make xz zstd
Recommends:	hawser-tools

%description dkms
Hawser's ib_cm, rdma_cm, rdma_ucm, ib_ipoib and rds replace the kernel's own.
DKMS builds them for each kernel whose headers are installed. A kernel that
they cannot be built for keeps its own modules.

%package tools
Summary:	Operator's command and software adapter support for Hawser
Requires:	iproute iproute-tc kmod
Requires:	libibverbs >= %{verbs_release}
Requires:	libibverbs < %{verbs_release}.999
Recommends:	nftables opensm

%description tools
The hawser command checks that RDMA works on a host, and shows connections,
peers, counters and why connections failed. The libibverbs provider and
shca-switch let programs and subnet managers use the software adapter,
rdma_shca. "hawser lab" makes a cluster of such adapters on one machine.

%prep
%setup -q

%build
make %{?_smp_mflags} CFLAGS="%{optflags}" programs

%install
make DESTDIR=%{buildroot} verbs_dir=%{_libdir}/libibverbs install-programs install-dkms

# After the whole transaction, when an older version has taken its modules out.
%posttrans dkms
dkms add hawser/%{version} || :
for headers in /lib/modules/*/build/Makefile; do
	kernel=${headers#/lib/modules/}
	[ ! -e "$headers" ] || dkms install hawser/%{version} -k "${kernel%%%%/*}" || :
done

%preun dkms
dkms remove hawser/%{version} --all || :

%files dkms
%license COPYING LICENSES
/etc/kernel/*.d/dkms-hawser
/usr/lib/dracut/modules.d/90hawser
/usr/lib/hawser
/usr/lib/modprobe.d/zz-hawser.conf
/usr/src/hawser-%{version}
%exclude /usr/share/initramfs-tools

%files tools
%license COPYING LICENSES
%doc CHANGELOG.md Documentation README.md
/etc/libibverbs.d/shca.driver
/usr/bin/hawser
/usr/lib/systemd/system/hawser-monitor.service
/usr/lib/systemd/system/shca-switch@.service
/usr/sbin/shca-switch
/usr/share/bash-completion/completions/hawser
/usr/share/hawser
/usr/share/man/man[18]/*
%{_libdir}/libibverbs/libshca-rdmav*.so

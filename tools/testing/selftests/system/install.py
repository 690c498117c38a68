#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""install.py PACKAGES CHECKOUT KERNEL HEADERS DEBS: install and remove Hawser as an admin would.

It takes this guest apart: the checkout is hidden, and what the rig has installed is removed.
HEADERS is an archive of KERNEL's usr/src, for a copy in memory: over 9p a build takes 2.5x as long.
"""

import json
import os
import re
import sys
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import tap
from programs import check_stock_program
from tap import equal

HOST, PEER = hosts.both()
PACKAGES, CHECKOUT, KERNEL, HEADERS, DEBS = sys.argv[1:]
RELEASE = os.uname().release
MODULES = ["ib_cm", "rdma_cm", "ib_ipoib", "rds", "rds_rdma", "rds_tcp", "rdma_shca"]
MANUAL = Path(CHECKOUT, "Documentation/install.md").read_text()
SWITCH, = re.findall("(?m)^above=.*\n.*", MANUAL)


def run(script: str) -> str:
    return HOST.run(f"set -e; export DEBIAN_FRONTEND=noninteractive\n{script}", limit=7000)


def chosen() -> list[str]:
    """The modules that modprobe takes from updates/."""
    paths = run(f"modinfo -n {' '.join(MODULES[:-1])}; modinfo -n rdma_shca 2>/dev/null || :")
    return [name for name, path in zip(MODULES, paths.split()) if "/updates/" in path]


def in_initramfs() -> list[str]:
    return [line.split("/")[4] for line in run(f"lsinitramfs /boot/initrd.img-{RELEASE}").split()
            if "/ib_cm.ko" in line]


def a_stock_host() -> None:
    """Only the tests' library stays where it was."""
    run(f"""
        (cd $HAWSER_BUILD/installed; find etc usr -type f) | (cd /; xargs rm)
        cp -r {PACKAGES} /root/packages; cp -r {hosts.LIB}/.. /root/kselftest
        cp {PEER.shell[0]} /root/rsh; cp -r {CHECKOUT}/.git /root/git
        cp -r /lib/modules/{RELEASE} /root/modules; rm -r /root/modules/updates
        umount /lib/modules; rm -rf /lib/modules/* /boot/*; mv /root/modules /lib/modules/{RELEASE}
        mount -t tmpfs none {KERNEL}/usr/src; tar -C {KERNEL} -xf {HEADERS}
        ln -s {KERNEL}/build /lib/modules/{RELEASE}/build; cp {KERNEL}/boot/* /boot; depmod
        mount -t tmpfs none {CHECKOUT}; mkdir -p {hosts.LIB.parent} $(dirname {PEER.shell[0]})
        mount --bind /root/kselftest {hosts.LIB.parent}; cp /root/rsh {PEER.shell[0]}
        printf '#!/bin/sh\\nexit 101\\n' | install /dev/stdin /usr/sbin/policy-rc.d
        rm -f /var/lib/man-db/auto-update; dpkg --force-unsafe-io -i {DEBS}/*.deb
        printf 'MODULES=list\\nCOMPRESS=gzip\\nCOMPRESSLEVEL=1\\n' >/etc/initramfs-tools/conf.d/tiny
        echo ib_ipoib >>/etc/initramfs-tools/modules; update-initramfs -c -k {RELEASE}""")
    is_stock()


def is_stock() -> None:
    equal((chosen(), in_initramfs()), ([], ["kernel"]))
    equal(run(f"{SWITCH}; cat /sys/module/*_cm/taint").strip(), "", "the taints")
    equal(run("ls /usr/bin/hawser /usr/sbin/shca-switch 2>/dev/null || :"), "")
    check_stock_program("rping", HOST, PEER)


def is_ours() -> None:
    equal((chosen(), in_initramfs()), (MODULES, ["updates"]))
    equal("Stock's ib_cm is still loaded" in run("hawser status"), True, "the hint")
    run(f"{SWITCH}; modprobe -a ib_ipoib rds_rdma rds_tcp rdma_shca")
    equal({each["loaded"] for each in json.loads(run("hawser -j status"))["modules"]}, {"hawser"})
    check_stock_program("rping", HOST, PEER)
    run(f"rdma link add shca0 type shca_ib netdev {HOST.netdev}; ibv_devinfo -d shca0;"
        " rdma link delete shca0; rmmod rdma_shca")


def the_packages_are_installed() -> None:
    run("dpkg -i /root/packages/hawser-dkms_*.deb /root/packages/hawser-tools_*.deb")
    is_ours()


def only_some_modules_are_used() -> None:
    os.makedirs("/etc/depmod.d", exist_ok=True)
    Path("/etc/depmod.d/hawser.conf").write_text("".join(re.findall("(?m)^override .*\n", MANUAL)))
    run(f"depmod; {SWITCH}; modprobe -a ib_ipoib rds_rdma")
    equal([each["loaded"] for each in json.loads(run("hawser -j status"))["modules"][:5]],
          ["hawser", "hawser", "stock", "stock", "stock"])
    run("rm /etc/depmod.d/hawser.conf; depmod")


def the_packages_are_removed() -> None:
    run("dpkg --purge hawser-dkms hawser-tools")
    is_stock()


def a_clone_is_installed() -> None:
    run("cd /root; git clone -q file:///root/git hawser; make -C hawser install")
    is_ours()


def the_clone_is_uninstalled() -> None:
    run("make -C /root/hawser uninstall")
    is_stock()


os.chdir("/")
tap.run(tap.named(a_stock_host, the_packages_are_installed, only_some_modules_are_used,
                  the_packages_are_removed, a_clone_is_installed, the_clone_is_uninstalled))

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""test_install.py PRISTINE SCRATCH FIRST SECOND: the life of a host that has Hawser installed.

FIRST and SECOND are the releases of two kernels. Each step starts from what the last one left.
What a step wants to see of the booted host is a case of its own, and runs beside the later steps.
"""

import json
import lzma
import os
import re
import shutil
import struct
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOP = Path(__file__).resolve().parents[3]
sys.dont_write_bytecode = True
sys.path += [f"{TOP}/tools/testing/{part}" for part in ("qemu", "selftests/lib")]

from host import CLONE, UNUSED_MODULES, Host  # noqa: E402
from matchers import above, below, matching  # noqa: E402
from nvme import TARGET  # noqa: E402
from tap import equal  # noqa: E402

PRISTINE, SCRATCH = map(Path, sys.argv[1:3])
FIRST, SECOND = sys.argv[3:]
if FIRST == SECOND:
    sys.exit(f"this suite has no later kernel than {FIRST}: pick an earlier one")
LAST_RELEASE = "e0d47ea"
MODULES = "ib_cm rdma_cm rdma_ucm ib_ipoib rds rds_rdma rds_tcp".split()
ADDRESS = "192.0.2.1"
PACKAGES = "/root/hawser-dkms_*.deb /root/hawser-tools_*.deb"

BOOTS = ThreadPoolExecutor(1)
results = []


def report(name, case, *arguments):
    began = time.monotonic()
    try:
        case(*arguments)
        results.append(True)
        print(f"ok {len(results)} {name} # {time.monotonic() - began:.0f} s", flush=True)
    except Exception:
        results.append(False)
        print(re.sub("(?m)^", "# ", traceback.format_exc()), f"\nnot ok {len(results)} {name}",
              flush=True)


def has(text, wanted):
    equal(text, matching(wanted), "the output")


def rdma_works(shell, whose, why=None):
    """rping and NVMe, from the host to itself. The initramfs has loaded rdma_cm."""
    equal(shell.run("cat /sys/module/rdma_cm/initstate"), "live")
    shell.run(f"""udevadm settle; ip address add {ADDRESS}/24 dev eth0; ip link set eth0 up;
        modprobe -a rdma_rxe rdma_ucm nvme-rdma ib_ipoib rds_rdma rds_tcp;
        rdma link add rxe0 type rxe netdev eth0""")
    found = json.loads(shell.run("hawser -j status"))["modules"]
    equal([each["loaded"] for each in found[:len(whose)]], whose, f"of {found}, who is loaded")
    if why:
        has(shell.run("hawser status"), why)
    has(shell.run(f"""rping -s -a {ADDRESS} -C 3 & until rdma resource show cm_id | grep -q LISTEN;
        do sleep 0.2; done; rping -c -a {ADDRESS} -C 3 -v; wait $!"""), "rdma-ping-2")
    shell.run(TARGET.format(address=ADDRESS).strip().replace("\n", "; "))
    shell.run(f"""nvme connect -t rdma -a {ADDRESS} -s 4420 -n hawser -Q 16 -k 60;
        until [ -e /dev/nvme0n1 ]; do sleep 0.2; done; udevadm settle;
        head -c 1M /dev/urandom >/run/data; dd if=/run/data of=/dev/nvme0n1 bs=64K conv=fsync;
        cmp -n 1M /run/data /dev/ram0""")


def later(name, snapshot, whose, why=None, also=None, **how):
    def case():
        with snapshot.booted(name.replace(" ", "-"), **how) as shell:
            rdma_works(shell, [whose] * len(MODULES) if isinstance(whose, str) else whose, why)
            if also:
                also(shell)

    BOOTS.submit(report, name, case)


def ours(release):
    """The modules that modprobe takes from us."""
    return [name for name in MODULES if HOST.run(f"modinfo -k {release} -F hawser {name}").strip()]


def initramfs_has_ours(release):
    listing = HOST.run(f"lsinitramfs /boot/initrd.img-{release}")
    has(listing, "kernel/drivers/infiniband/core/ib_cm.ko")
    return "updates/ib_cm.ko" in listing


def uses(release, whose):
    equal((ours(release), initramfs_has_ours(release)),
          (MODULES, True) if whose == "hawser" else ([], False), f"what {release} has of ours")


def kernel(release):
    return f"linux-image-{release} linux-headers-{release}"


def change_a_crc(release):
    HOST.run(r"sed -i --follow-symlinks 's/^0x[0-9a-f]*\(\trdma_listen\t\)/0x12345678\1/'"
             f" /usr/src/linux-headers-{release}/Module.symvers")


def a_clone_builds_the_packages():
    HOST.run(f"apt-get install -y {kernel(FIRST)}; cd /root; {CLONE} hawser; cd hawser; make deb;"
             " mv build/deb/*.deb /root; make rpm RPMFLAGS='--nodeps -D \"_libdir /usr/lib64\"'")
    has(HOST.run("rpm -qlp /root/hawser/build/rpm/hawser-tools*"), "/usr/lib64/libibverbs/libshca")
    has(HOST.run("rpm -qlp /root/hawser/build/rpm/hawser-dkms*"), "/usr/src/hawser-.*/dkms.conf")
    release = int(HOST.run("dpkg-query -Wf '${Version}' libibverbs1").split(".")[0])
    has(HOST.run("dpkg-deb -f /root/hawser-tools_*.deb Depends; rm -r /root/hawser"),
        rf"libibverbs1 \(>= {release}\), libibverbs1 \(<< {release + 1}~\)")


def the_last_release_is_installed():
    HOST.run(f"cd /root; {CLONE} old; cd old; git checkout -q {LAST_RELEASE}; make deb;"
             " apt-get install -y ./build/deb/*.deb; rm -r /root/old")
    equal(ours(FIRST), [name for name in MODULES if name != "rdma_ucm"])


def systemd_starts_the_switch_after_the_modules(shell):
    def time_of(event, unit):
        return int(shell.run(f"systemctl show -P {event}TimestampMonotonic {unit}"))

    equal(shell.run("systemctl is-active shca-switch@eth0; cat /sys/module/rdma_shca/initstate"),
          "active\nlive")
    equal(time_of("ExecMainExit", "systemd-modules-load"),
          above(0) & below(time_of("ExecMainStart", "shca-switch@eth0")), "when the modules loaded")
    shell.run("rdma link add shca0 type shca_ib netdev eth0; ibv_devinfo -d shca0")


def the_units_work(shell):
    """The monitor may subscribe only after the first connects have failed."""
    systemd_starts_the_switch_after_the_modules(shell)
    has(shell.run("""modprobe rdma_ucm; systemctl start hawser-monitor;
        for try in $(seq 30); do
            rping -c -a 198.18.9.9 >/dev/null 2>&1 || :;
            ! journalctl -t hawser | grep no_route || break;
            sleep 1;
        done"""), "no_route.*198.18.9.9")


def is_locked_down(shell):
    has(shell.run("cat /sys/kernel/security/lockdown"), r"\[integrity]")


def the_packages_are_installed():
    HOST.write("/etc/modules-load.d/shca.conf", "rdma_shca\n")
    HOST.run(f"apt-get install -y {PACKAGES}; systemctl enable shca-switch@eth0")
    uses(FIRST, "hawser")
    equal(HOST.run(f"ls /lib/modules/{FIRST}/updates/dkms /etc/libibverbs.d/*shca* | grep -c .")
          .strip(), "3", "the lines that list the placeholder and the provider's one file")
    snapshot = HOST.snapshot("installed", FIRST)
    key = Path(shutil.copy(HOST.root / "var/lib/dkms/mok.pub", SCRATCH))
    later("the packages work under systemd", snapshot, "hawser", also=the_units_work, systemd=True)
    later("Secure Boot without our key", snapshot, "stock", "its key must be enrolled",
          is_locked_down, secure=True)
    later("Secure Boot with our key", snapshot, "hawser", None, is_locked_down, secure=True,
          key=key)


def a_kernel_that_we_cannot_build_for_is_installed():
    HOST.run(f"""for list in /etc/apt/sources.list.d/backports*; do
            [ ! -e $list ] || apt-get install -y linux-base/trixie-backports
        done
        apt-get clean; apt-get install -dy {kernel(SECOND)}
        dpkg --unpack /var/cache/apt/archives/*.deb""")
    change_a_crc(SECOND)
    has(HOST.run("dpkg --configure -a"), "keeps its own RDMA modules.*rdma_listen")
    has(HOST.run("cat /boot/menu"), re.escape(SECOND))
    uses(SECOND, "stock")
    later("that kernel has stock RDMA", HOST.snapshot("unbuilt", SECOND), "stock",
          "does not build for this kernel: rdma_listen")


def an_update_of_the_same_name_is_built_for():
    HOST.run(f"dpkg -i /var/cache/apt/archives/linux-headers-{SECOND}_*.deb; apt-get clean")
    uses(SECOND, "hawser")
    later("the packages work on the second kernel", HOST.snapshot("second", SECOND), "hawser")


def an_upgrade_builds_for_every_kernel():
    HOST.run("dpkg -i /root/hawser-dkms_*.deb")
    for release in FIRST, SECOND:
        uses(release, "hawser")


def dracut_makes_an_initramfs_that_falls_back():
    HOST.write("/etc/modprobe.d/mine.conf", "options ib_cm dead_peer_ms=10s\n")
    HOST.run(f"""cp /boot/initrd.img-{SECOND} /root/initrd
        dracut -fN --no-compress -m 'base rootfs-block kernel-modules hawser' \
            --drivers 'virtio_pci virtio_blk ext4' --force-drivers 'virtio_console rdma_cm' \
            -I /etc/modprobe.d/mine.conf /boot/initrd.img-{SECOND} {SECOND}
        rm /etc/modprobe.d/mine.conf""")
    later("a mistyped option in that initramfs", HOST.snapshot("dracut", SECOND), ["stock"] * 2,
          "10s.*dead_peer_ms")
    HOST.run(f"mv /root/initrd /boot/initrd.img-{SECOND}")


def an_update_of_the_same_name_changes_a_crc():
    HOST.run(f"cp /usr/src/linux-headers-{FIRST}/Module.symvers /root")
    change_a_crc(FIRST)
    has(HOST.run(f"dpkg-reconfigure linux-image-{FIRST}"), "keeps its own.*rdma_listen")
    uses(FIRST, "stock")
    HOST.run(f"cp /root/Module.symvers /usr/src/linux-headers-{FIRST}")


def an_update_of_the_same_name_changes_the_layout():
    """In ib_core's BTF, whatever lies as far into its structure as the id's res moves on."""
    layout = HOST.run("/usr/src/hawser-*/tools/build/stock-layout.sh"
                      f" $(realpath /lib/modules/{FIRST}/build) / {FIRST}")
    bits = 8 * int(re.search(r"OFFSET_res (\d+)", layout)[1])
    file, = HOST.root.glob(f"usr/lib/modules/{FIRST}/kernel/drivers/infiniband/core/ib_core.ko*")
    original = file.read_bytes()
    module = lzma.decompress(original) if file.suffix == ".xz" else original
    btf = module.index(b"\x9f\xeb\x01\x00\x18\x00\x00\x00")
    end = btf + 24 + struct.unpack_from("<I", module, btf + 12)[0]
    words = [word + 64 * (word == bits) for word, in struct.iter_unpack("<I", module[btf:end])]
    module = module[:btf] + struct.pack(f"<{len(words)}I", *words) + module[end:]
    file.write_bytes(lzma.compress(module, preset=0) if file.suffix == ".xz" else module)
    try:
        has(HOST.run(f"dpkg-reconfigure linux-image-{FIRST}"), "keeps its own.*res elsewhere")
        uses(FIRST, "stock")
    finally:
        file.write_bytes(original)


def another_makers_modules_are_kept():
    tree = f"/lib/modules/{FIRST}"
    HOST.run(f"cp {tree}/kernel/drivers/infiniband/core/ib_{{core,cm}}.ko* {tree}/updates/dkms")
    before = HOST.run(f"cksum {tree}/updates/dkms/ib_*")
    has(HOST.run(f"dpkg-reconfigure linux-image-{FIRST}"),
        "another maker's.*updates/dkms/ib_core.ko.*updates/dkms/ib_cm.ko")
    equal((HOST.run(f"cksum {tree}/updates/dkms/ib_*"), ours(FIRST)), (before, []))
    has(HOST.run(f"cat /var/lib/hawser/{FIRST}"), "another maker's")
    HOST.run(f"rm {tree}/updates/dkms/ib_*; depmod {FIRST}; update-initramfs -uk {FIRST}")


def leftovers():
    return HOST.run(r"find /etc /usr /var/lib \( -iname '*hawser*' -o -name 'shca*'"
                    r" -o -name '*[b_]shca*' \)"
                    r" ! -name '*-rig.service' ! -path '/var/lib/dpkg/*' ! -path '/etc/systemd/*'"
                    r" ! -path '/etc/modules-load.d/*' -prune").split()


def the_packages_are_removed():
    HOST.run("apt-get remove -y hawser-dkms hawser-tools")
    uses(SECOND, "stock")
    # dpkg keeps conffiles, and debhelper's record of a unit, until the purge.
    equal(sorted(leftovers()), [
        *(f"/etc/kernel/{event}.d/dkms-hawser" for event in ("header_postinst", "postinst")),
        "/var/lib/systemd/deb-systemd-helper-enabled/hawser-monitor.service.dsh-also"])
    HOST.run(f"/etc/kernel/postinst.d/dkms-hawser {SECOND}")


def the_packages_are_purged():
    HOST.run("apt-get purge -y hawser-dkms hawser-tools")
    damage = HOST.run(f"dpkg --verify $(dpkg -S '*/{SECOND}/*/ib_cm.ko*' | cut -d: -f1)")
    changed = [line for line in damage.splitlines()
               if not any(f"/kernel/{part}/" in line for part in UNUSED_MODULES)]
    equal((leftovers(), changed), ([], []))


def a_clone_is_installed():
    HOST.run(f"cd /root; {CLONE} hawser")
    for release in FIRST, SECOND:
        HOST.run(f"make -C /root/hawser KDIR=/lib/modules/{release}/build install")
        uses(release, "hawser")
    HOST.run("make -C /root/hawser clean")
    for number, release in enumerate([FIRST, SECOND], 1):
        later(f"the clone works on {release}", HOST.snapshot(f"clone{number}", release), "hawser")


def the_clone_is_uninstalled():
    HOST.run("make -C /root/hawser uninstall")
    for release in FIRST, SECOND:
        uses(release, "stock")
    equal(leftovers(), [])


def remind(began):
    while True:
        time.sleep(45)
        print(f"rig: {len(results)} cases done after {time.monotonic() - began:.0f} s", flush=True)


shutil.rmtree(SCRATCH, ignore_errors=True)
SCRATCH.mkdir(parents=True)
threading.Thread(target=remind, args=[time.monotonic()], daemon=True).start()
HOST = Host(PRISTINE, SCRATCH, Path(os.environ["HAWSER_CACHE"], "ccache"), TOP)
HOST.run("find /etc/libibverbs.d -type f ! -name 'rxe.*' -delete")
HOST.fetch_signed_loaders()
# The last release builds only on Debian 12, whose DKMS also passes over older kernels.
UPGRADES = HOST.run("cat /etc/debian_version").startswith("12.")
for step in (a_clone_builds_the_packages, *[the_last_release_is_installed] * UPGRADES,
             the_packages_are_installed, a_kernel_that_we_cannot_build_for_is_installed,
             an_update_of_the_same_name_is_built_for,
             *[an_upgrade_builds_for_every_kernel] * UPGRADES,
             dracut_makes_an_initramfs_that_falls_back, an_update_of_the_same_name_changes_a_crc,
             an_update_of_the_same_name_changes_the_layout,
             another_makers_modules_are_kept, the_packages_are_removed, the_packages_are_purged,
             a_clone_is_installed, the_clone_is_uninstalled):
    report(step.__name__.replace("_", " "), step)
    if not results[0]:
        break
BOOTS.shutdown()
if all(results):
    for directory in filter(Path.is_dir, SCRATCH.iterdir()):
        shutil.rmtree(directory)
print(f"{results.count(True)} passed, {results.count(False)} failed")
sys.exit(not all(results))

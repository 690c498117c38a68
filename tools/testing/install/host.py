# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A user's host: a root that is administered at native speed, and booted as it then stands."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from guests import CommandFailure, Guests, Machines
from image import HERE, Image

SERVICE = """
[Unit]
After=multi-user.target
[Service]
Environment=HAWSER_SHELL=0
ExecStart=/usr/local/sbin/serve.sh
StandardInput=tty
TTYPath=/dev/hvc0
[Install]
WantedBy=multi-user.target
"""

# Under emulation, systemd takes longer than all the rest of a boot and its case.
PLAIN_INIT = """#!/bin/sh -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HAWSER_SHELL=0
modprobe -a configfs virtio_net
mount -t configfs config /sys/kernel/config
mount -t securityfs security /sys/kernel/security
setsid --wait --ctty /usr/local/sbin/serve.sh <>/dev/hvc0 >&0 2>&0
"""

# GRUB cannot probe a disk that is only a directory. This runs where its hook would: last of all.
BOOT_MENU = "#!/bin/sh\nls /boot/initrd.img-* >/boot/menu\n"

# depmod and each initramfs would read all of these, and each snapshot copy them.
UNUSED_MODULES = ["sound", "net/netfilter", *(f"drivers/{name}" for name in """
    ata comedi gpu hid hwmon iio infiniband/hw input isdn md media mtd net/can net/dsa net/ethernet
    net/usb net/wireless platform staging usb""".split())]

CMDLINE = ("root=/dev/vda rw console=ttyS0 loglevel=5 net.ifnames=0 mitigations=off nokaslr "
           "norandmaps panic=-1 panic_on_warn=1 oops=panic no_timer_check tsc=reliable "
           "systemd.show_status=0 systemd.getty_auto=0 systemd.condition_needs_update=0 "
           "systemd.mask=timers.target")
EARLY_MODULES = "virtio_pci virtio_blk virtio_console virtio_net ext4 rdma_cm".split()
FIRMWARE = Path("/usr/share/OVMF")
CLONE = "git -c safe.directory='*' clone -q file:///checkout"
OWNER = "605dab50-e046-4300-abb6-3dd810dd8b23"  # shim's


@dataclass(frozen=True)
class Booted(Machines):
    """One guest, with only a disk, two links to each other and a console."""

    boot: list[str] = field(default_factory=list)

    def command(self, number: int, log: Path, cables: list[int]) -> list[str]:
        return ["qemu-system-x86_64", "-machine", "q35,smm=on", "-cpu", "qemu64,cx16=off",
                "-nodefaults", "-display", "none", "-no-reboot", "-m", "2G", "-accel", self.accel,
                "-smp", str(self.cpus), "-serial", f"file:{log}", *self.boot,
                *self.links(number, cables), *self.job_console()]


class Snapshot:
    """The host's disk as it was, to be booted while the host goes on."""

    def __init__(self, host: "Host", directory: Path, release: str) -> None:
        self._directory = directory
        self._release = release
        self._signed = host.root / "signed"
        directory.mkdir()
        self.disk = directory / "disk"
        subprocess.run(["mke2fs", "-qt", "ext4", "-O", "^has_journal,^metadata_csum_seed", "-d",
                        host.root, self.disk, "4G"], check=True, stdout=subprocess.DEVNULL)
        shutil.copy(host.root / f"boot/vmlinuz-{release}", directory / "vmlinuz")
        shutil.copy(host.root / f"boot/initrd.img-{release}", directory / "initrd")

    def _through_firmware(self, name: str, cmdline: str, key: Path | None) -> list[str]:
        """OVMF with Microsoft's keys, then Debian's shim and GRUB. `key` is enrolled with shim."""
        partition, variables = self._directory / f"{name}-esp", self._directory / f"{name}-vars"
        for directory in "EFI/BOOT", "EFI/debian":
            (partition / directory).mkdir(parents=True)
        for pattern, file in (("shimx64.efi.signed", "BOOTX64.EFI"),
                              ("grubx64.efi.signed", "grubx64.efi")):
            shutil.copy(next(self._signed.rglob(pattern)), partition / "EFI/BOOT" / file)
        for file in "vmlinuz", "initrd":
            shutil.copy(self._directory / file, partition)
        (partition / "EFI/debian/grub.cfg").write_text(
            f"linux /vmlinuz {cmdline}\ninitrd /initrd\nboot\n")
        subprocess.run(["virt-fw-vars", "--loglevel", "error", "--output", variables,
                        "--input", FIRMWARE / "OVMF_VARS_4M.ms.fd",
                        *(["--add-mok", OWNER, str(key)] if key else [])], check=True)
        return ["-global", "driver=cfi.pflash01,property=secure,value=on",
                "-drive", f"if=pflash,format=raw,readonly=on,file={FIRMWARE}/OVMF_CODE_4M.ms.fd",
                "-drive", f"if=pflash,format=raw,file={variables}",
                "-drive", f"if=virtio,format=raw,readonly=on,file=fat:{partition}"]

    @contextmanager
    def booted(self, name: str, systemd: bool = False, secure: bool = False,
               key: Path | None = None, cpus: int = 1) -> Iterator["Shell"]:
        cmdline = CMDLINE if systemd else f"{CMDLINE} init=/usr/local/sbin/plain-init"
        boot = ["-drive", f"if=virtio,format=raw,snapshot=on,file={self.disk}"]
        boot += self._through_firmware(name, cmdline, key) if secure else [
            "-kernel", f"{self._directory}/vmlinuz", "-initrd", f"{self._directory}/initrd",
            "-append", cmdline]
        machines = Booted((Image(self._directory),), cpus, boot=boot)
        with Guests(machines, self._directory.with_name(f"{name}-console")) as guests:
            guests.boot(timeout=400)
            yield Shell(guests)


class Shell:
    def __init__(self, guests: Guests) -> None:
        self._guests = guests

    def run(self, script: str) -> str:
        lines: list[str] = []
        try:
            for line in self._guests.run("set -e; " + " ".join(script.split("\n")), silence=200):
                lines.append(line)
        except CommandFailure as failure:
            raise AssertionError("\n".join([script, *lines])) from failure
        return "\n".join(lines)


class Host:
    """A copy of `pristine`, in `scratch`. What it compiles is kept in `ccache` for the next run."""

    def __init__(self, pristine: Path, scratch: Path, ccache: Path, checkout: Path) -> None:
        self.root = scratch / "root"
        self._scratch = scratch
        self._mounts = ["--bind", str(ccache), "/ccache", "--ro-bind", str(checkout), "/checkout"]
        ccache.mkdir(exist_ok=True)
        subprocess.run(["cp", "-a", pristine, self.root], check=True)
        self.write("/etc/systemd/system/hawser-rig.service", SERVICE)
        self.write("/usr/local/sbin/serve.sh", (HERE / "serve.sh").read_text(), 0o755)
        self.write("/usr/local/sbin/plain-init", PLAIN_INIT, 0o755)
        self.write("/etc/kernel/postinst.d/zz-boot-menu", BOOT_MENU, 0o755)
        self.write("/etc/dpkg/dpkg.cfg.d/small", "".join(
            f"path-exclude=*/lib/modules/*/kernel/{part}/*\n" for part in UNUSED_MODULES))
        self.write("/etc/initramfs-tools/conf.d/small", "MODULES=list\nCOMPRESSLEVEL=1\n")
        self.write("/etc/initramfs-tools/modules", "".join(f"{name}\n" for name in EARLY_MODULES))
        self.run("systemctl enable hawser-rig; systemd-machine-id-setup")

    def fetch_signed_loaders(self) -> None:
        """For a boot with Secure Boot."""
        self.run("""mkdir /signed; cd /signed; apt-get download shim-signed grub-efi-amd64-signed
            for deb in *.deb; do dpkg-deb -x $deb .; done""")

    def write(self, path: str, text: str, mode: int = 0o644) -> None:
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def run(self, script: str) -> str:
        """Returns all that it prints. The checkout is in /checkout."""
        began = time.monotonic()
        result = subprocess.run(
            ["bwrap", "--bind", self.root, "/", "--dev", "/dev", "--proc", "/proc", "--chdir", "/",
             "--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf",
             "--ro-bind", "/etc/hosts", "/etc/hosts", *self._mounts, "bash", "-ec", script],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LC_ALL": "C.UTF-8",
                 "DEBIAN_FRONTEND": "noninteractive", "DEBIAN_KERNEL_USE_CCACHE": "1",
                 "CCACHE_DIR": "/ccache",
                 "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime"},
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with (self._scratch / "host.log").open("a") as log:
            print(f"+ {script}\n{result.stdout}+ {time.monotonic() - began:.0f} s", file=log)
        if result.returncode:
            raise AssertionError(f"{script}\nended with {result.returncode}:\n"
                                 + "\n".join(result.stdout.splitlines()[-30:]))
        return result.stdout

    def snapshot(self, name: str, release: str) -> Snapshot:
        return Snapshot(self, self._scratch / name, release)

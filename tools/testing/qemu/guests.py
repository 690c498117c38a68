# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One or two QEMU guests, joined by Unix sockets and to nothing else."""

import os
import re
import select
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from image import Image

KERNEL_REPORT = re.compile(
    r"WARNING:|BUG:|Oops|Kernel panic|INFO: task |INFO: rcu|rcu: INFO|ODEBUG:|UBSAN:"
    r"|suspected memory leaks|GID entry ref leak")

# The guest prints this once it has booted, and after each command.
EXIT_MARK = re.compile(r"hawser-rig: exit (\d+)$")


class GuestFailure(Exception):
    """A guest died or hung, or its kernel reported something."""


class CommandFailure(GuestFailure):
    """A command failed, and the guests are still of use."""


@dataclass(frozen=True)
class Machines:
    """Guest 1 runs the commands, and has `cpus`. Guest 2, if it has an image, serves rsh."""

    images: tuple[Image, ...]
    cpus: int = 2
    accel: str = "tcg"
    ipv6: bool = True
    interactive: bool = False
    profile: str = ""
    bounce_all: bool = False
    counted: bool = False
    disks: tuple[Path, ...] = ()  # From /dev/vdc on.
    memory: str = "2G"
    # QEMU 7.2 can garble EFLAGS where SLUB retries a cmpxchg16b, and the guest then dies of a
    # double fault.
    x86_cpu: str = "qemu64,cx16=off"

    def alone(self) -> "Machines":
        return replace(self, images=self.images[:1])

    def counting(self) -> "Machines":
        """One guest. Its CPUs take turns, an instruction takes 1 ns, and idle time is skipped."""
        return replace(self.alone(), accel="tcg", counted=True)

    def command(self, number: int, log: Path, cables: list[int]) -> list[str]:
        image = self.images[number - 1]
        if image.is_arm:
            console = "ttyAMA0"
            command = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "neoverse-n1"]
        else:
            console = "ttyS0"
            command = ["qemu-system-x86_64", "-machine", "q35", "-cpu", self.x86_cpu]
        # QEMU 7.2 can miss a change to code that another CPU is running, and a booting kernel
        # patches its scheduler. So guest.sh starts the other CPUs.
        # With fixed addresses QEMU reuses its translations, and programs start twice as fast.
        cmdline = (f"console={console} loglevel=5 net.ifnames=0 mitigations=off nokaslr "
                   "norandmaps slab_nomerge panic=-1 panic_on_warn=1 oops=panic no_timer_check "
                   "tsc=reliable rcupdate.rcu_expedited=1 maxcpus=1 "
                   f"{self.kernel_options(number)} "
                   f"ipv6.disable={int(not self.ipv6)} HAWSER_GUEST={number} "
                   f"HAWSER_GUESTS={len(self.images)} HAWSER_SHELL={int(self.interactive)}")
        command += [
            "-nodefaults", "-display", "none", "-no-reboot", "-m", self.memory,
            "-accel", self.accel, "-smp", str(self.cpus if number == 1 else 1),
            "-serial", f"file:{log}",
            "-kernel", str(image.kernel), "-initrd", str(image.initramfs), "-append", cmdline]
        command += ["-icount", "shift=0,sleep=off"] * self.counted
        for index, disk in enumerate([image.root, image.payload, *self.disks]):
            command += ["-drive", f"id=disk{index},file={disk},if=none,format=raw,readonly=on",
                        "-device", f"virtio-blk-pci,drive=disk{index}"]
        # rxe frees a failed QP's packets with interrupts off. Freeing into a page pool can then run
        # softirqs, and rxe's receive path deadlocks on the QP's lock. With these options virtio_net
        # uses no page pool. guest.sh sets the MTU back.
        command += self.links(number, cables,
                              ",mrg_rxbuf=off,host_mtu=9000" if image.nic_has_page_pool else "")
        return command + (self.job_console() if number == 1 else [])

    def kernel_options(self, number: int) -> str:
        """Only an adapter with a profile uses the DMA API, and guest 1 bounces all that it maps.

        Guest 2 runs the storage targets, and stock nvmet-rdma does not sync what it sends.
        On x86, 32 MiB of each guest's memory pass for persistent memory.
        """
        bounce = f"swiotlb={196608 if self.profile else 49152},force"
        profile = f" rdma_shca.profile={self.profile} HAWSER_PROFILE={self.profile}"
        bounces = (number == 1 or self.bounce_all) and not self.counted
        return ("memmap=32M!512M HAWSER_PMEM=0 " + bounce * bounces
                + profile * bool(self.profile))

    @staticmethod
    def links(number: int, cables: list[int], options: str = "") -> list[str]:
        return [word for link, cable in enumerate(cables) for word in (
            "-netdev", f"stream,id=link{link},addr.type=fd,addr.str={cable}",
            "-device", f"virtio-net-pci,netdev=link{link},romfile=,"
                       f"mac=52:54:00:00:0{link}:0{number}{options}")]

    @staticmethod
    def job_console() -> list[str]:
        return ["-chardev", "stdio,id=job,signal=off", "-device", "virtio-serial-pci",
                "-device", "virtconsole,chardev=job"]


class Console:
    """A guest's kernel log."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checked = 0
        path.write_text("")

    def has_report(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(self._checked)
            fresh = file.read()
        if KERNEL_REPORT.search(fresh.decode(errors="replace")):
            return True
        self._checked += fresh.rfind(b"\n") + 1
        return False

    def tail(self) -> str:
        return "\n".join([f"{self.path} ends with:",
                          *self.path.read_text(errors="replace").splitlines()[-20:]])

    def report(self) -> str:
        lines = self.path.read_text(errors="replace").splitlines()
        index = next(index for index, line in enumerate(lines) if KERNEL_REPORT.search(line))
        return "\n".join([f"{self.path} has a kernel report:",
                          *lines[max(index - 10, 0):index + 70]])


class Guests(ExitStack):
    """Machines that run. Their consoles go to `logs`, with a number and ".log" added."""

    def __init__(self, machines: Machines, logs: Path) -> None:
        super().__init__()
        self.machines = machines
        self._consoles = [Console(Path(f"{logs}{number + 1}.log"))
                          for number in range(len(machines.images))]
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self) -> None:
        # Streams, since QEMU spins on a full datagram socket and reads one frame at a time.
        pairs = [[self.enter_context(end).fileno() for end in socket.socketpair()]
                 for _ in range(2)]
        for number, console in enumerate(self._consoles, 1):
            # A lone guest's two links are joined to each other, so that both are drained.
            cables = [pair[number - 1] for pair in pairs] if self._consoles[1:] else pairs[0]
            process = subprocess.Popen(
                self.machines.command(number, console.path, cables), pass_fds=cables, bufsize=0,
                stdin=None if self.machines.interactive and number == 1 else subprocess.PIPE,
                stdout=subprocess.PIPE if number == 1 else subprocess.DEVNULL)
            self.enter_context(process)
            self.callback(process.kill)
            self._processes.append(process)

    def boot(self, timeout: float = 900) -> None:
        self.start()
        for _ in self._lines(timeout):
            pass

    def kill(self) -> None:
        """Make a run in another thread fail soon."""
        for process in self._processes:
            process.kill()

    def _check_consoles(self) -> None:
        for console in self._consoles:
            if console.has_report():
                time.sleep(3)  # Let the kernel finish its report.
                raise GuestFailure(console.report())

    def _output(self, silence: float) -> Iterator[bytes]:
        """What guest 1 prints, for as long as all guests live."""
        output = self._processes[0].stdout
        assert output
        heard = time.monotonic()
        while all(process.poll() is None for process in self._processes):
            self._check_consoles()
            if select.select([output], [], [], 1)[0]:
                heard = time.monotonic()
                yield os.read(output.fileno(), 65536)
            elif time.monotonic() - heard > silence:
                break
        self._check_consoles()
        raise GuestFailure("\n".join(["a guest died or fell silent",
                                      *(console.tail() for console in self._consoles)]))

    def _lines(self, silence: float) -> Iterator[str]:
        pending = b""
        for chunk in self._output(silence):
            *lines, pending = (pending + chunk).split(b"\n")
            for line in (raw.decode(errors="replace").rstrip("\r") for raw in lines):
                if not (mark := EXIT_MARK.search(line)):
                    yield line
                    continue
                self._check_consoles()
                if mark[1] != "0":
                    raise CommandFailure(f"the command ended with status {mark[1]}")
                return

    def run(self, command: str, silence: float = 900) -> Iterator[str]:
        """Yield what one line of shell prints. Raises GuestFailure unless it succeeds."""
        assert self._processes[0].stdin
        try:
            self._processes[0].stdin.write(f"{command}\n".encode())
        except BrokenPipeError:
            pass  # _output() says why.
        return self._lines(silence)

    def interact(self) -> None:
        """Connect the guest's shell to the terminal until it ends."""
        self.start()
        recent = b""
        for chunk in self._output(silence=float("inf")):
            os.write(1, chunk)
            recent = recent[-32:] + chunk
            if EXIT_MARK.search(recent.decode(errors="replace").rstrip()):
                # Only a guest that is asked to stop gives the terminal back as it was.
                self._processes[0].terminate()
                self._processes[0].wait()
                return


def kvm_works(machines: Machines, logs: Path) -> bool:
    """Nested KVM is often there, and yet crashes the guest. So this boots one."""
    try:
        with Guests(replace(machines.alone(), accel="kvm", interactive=False), logs) as guests:
            guests.boot(timeout=30)
            return "up" in list(guests.run("modprobe rds_rdma && echo up", silence=10))
    except GuestFailure:
        return False


def accelerator(machines: Machines, logs: Path) -> str:
    if accel := os.environ.get("ACCEL"):
        return accel
    possible = os.access("/dev/kvm", os.W_OK) and not any(i.is_arm for i in machines.images)
    return "kvm" if possible and kvm_works(machines, logs / "kvm-console") else "tcg"

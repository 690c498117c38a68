# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Two QEMU guests, joined by Unix sockets and to nothing else."""

import os
import re
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from image import HERE, Image

KERNEL_REPORT = re.compile(
    r"WARNING:|BUG:|Oops|Kernel panic|INFO: task |INFO: rcu|rcu: INFO|ODEBUG:|UBSAN:"
    r"|suspected memory leaks|GID entry ref leak")

EXIT_MARK = re.compile(r"hawser-rig: exit (\d+)$")


class GuestFailure(Exception):
    """A guest died or hung, or its kernel reported something."""


class Guests:
    """Runs one shell script in guest 1, with guest 2 as its remote host unless it is `alone`."""

    def __init__(self, image: Image, cpus: int, alone: bool = False, ipv6: bool = True) -> None:
        self.image = image
        self.cpus = cpus
        self.ipv6 = ipv6
        self._stopped = False
        self.logs = [image.build / f"console{name}.log"
                     for name in ("12" if not alone else "0" if ipv6 else "3")]

    def stop(self) -> None:
        """Make a run in another thread fail soon."""
        self._stopped = True

    def _command(self, number: int, run: Path, cables: list[int]) -> list[str]:
        variables = {"GUEST": number, "RIG": HERE, "BUILD": self.image.build, "RUN": run,
                     "GUESTS": len(self.logs)}
        # QEMU 7.2 can miss a change to code that another CPU is running, and a booting kernel
        # patches its scheduler. So guest.sh starts the other CPUs.
        # With fixed addresses QEMU reuses its translations, and programs start twice as fast.
        cmdline = ("console=ttyS0 loglevel=5 net.ifnames=0 mitigations=off nokaslr norandmaps "
                   "slab_nomerge panic=-1 panic_on_warn=1 oops=panic no_timer_check tsc=reliable "
                   f"rcupdate.rcu_expedited=1 maxcpus=1 ipv6.disable={int(not self.ipv6)} "
                   + " ".join(f"HAWSER_{name}={value}" for name, value in variables.items()))
        command = [
            "qemu-system-x86_64", "-machine", "q35", "-nodefaults", "-display", "none",
            "-no-reboot", "-m", "2G",
            # QEMU 7.2 can garble EFLAGS where SLUB retries a cmpxchg16b, and the guest then
            # dies of a double fault.
            "-cpu", "qemu64,cx16=off",
            "-accel", os.environ.get("ACCEL") or "tcg",
            "-smp", str(self.cpus if number == 1 else 1),
            "-kernel", str(self.image.kernel / "vmlinuz"), "-initrd", str(self.image.initramfs),
            "-append", cmdline, "-serial", f"file:{self.logs[number - 1]}",
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,"
                       "multidevs=remap"]
        for link, cable in enumerate(cables):
            command += [
                "-netdev", f"stream,id=link{link},addr.type=fd,addr.str={cable}",
                "-device", f"virtio-net-pci,netdev=link{link},romfile=,"
                           f"mac=52:54:00:00:0{link}:0{number}"]
        if number == 1:
            command += ["-chardev", "stdio,id=job,signal=off", "-device", "virtio-serial-pci",
                        "-device", "virtconsole,chardev=job"]
        return command

    @contextmanager
    def _boot(self, job: str, interactive: bool) -> Iterator[list["subprocess.Popen[bytes]"]]:
        with ExitStack() as stack:
            run = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hawser-")))
            (run / "job").write_text(job)
            for log in self.logs:
                log.write_text("")
            # Streams, since QEMU spins on a full datagram socket and reads one frame at a time.
            pairs = [[stack.enter_context(end).fileno() for end in socket.socketpair()]
                     for _ in range(2)]
            guests = []
            for number in range(1, len(self.logs) + 1):
                # A lone guest's two links are joined to each other, so that both are drained.
                cables = [pair[number - 1] for pair in pairs] if self.logs[1:] else pairs[0]
                guest = subprocess.Popen(
                    self._command(number, run, cables), pass_fds=cables,
                    stdin=None if interactive and number == 1 else subprocess.PIPE,
                    stdout=subprocess.PIPE if number == 1 else subprocess.DEVNULL)
                stack.enter_context(guest)
                stack.callback(guest.kill)
                guests.append(guest)
            yield guests

    def _check_logs(self) -> None:
        for log in self.logs:
            lines = log.read_text(errors="replace").splitlines()
            for index, line in enumerate(lines):
                if KERNEL_REPORT.search(line):
                    raise GuestFailure("\n".join([f"{log} has a kernel report:",
                                                  *lines[max(index - 10, 0):index + 70]]))

    def _output(self, guests: list["subprocess.Popen[bytes]"], silence: float) -> Iterator[bytes]:
        """What guest 1 prints, for as long as both guests live."""
        assert guests[0].stdout
        heard = time.monotonic()
        while not self._stopped and all(guest.poll() is None for guest in guests):
            if any(KERNEL_REPORT.search(log.read_text(errors="replace")) for log in self.logs):
                time.sleep(3)  # Let the kernel finish its report.
                break
            if select.select([guests[0].stdout], [], [], 1)[0]:
                heard = time.monotonic()
                yield os.read(guests[0].stdout.fileno(), 65536)
            elif time.monotonic() - heard > silence:
                break
        self._check_logs()
        raise GuestFailure(f"a guest died or fell silent: see {' '.join(map(str, self.logs))}")

    def run(self, job: str, silence: float = 900) -> Iterator[str]:
        """Yield the lines that `job` prints. Raises GuestFailure unless it succeeds."""
        with self._boot(job, interactive=False) as guests:
            pending = b""
            for chunk in self._output(guests, silence):
                *lines, pending = (pending + chunk).split(b"\n")
                for line in (raw.decode(errors="replace").rstrip("\r") for raw in lines):
                    if not (mark := EXIT_MARK.search(line)):
                        yield line
                        continue
                    self._check_logs()
                    if mark[1] != "0":
                        raise GuestFailure(f"the job ended with status {mark[1]}")
                    return

    def interact(self, job: str) -> None:
        """Connect `job` to the terminal until it ends."""
        with self._boot(job, interactive=True) as guests:
            recent = b""
            for chunk in self._output(guests, silence=float("inf")):
                os.write(1, chunk)
                recent = recent[-32:] + chunk
                if EXIT_MARK.search(recent.decode(errors="replace").rstrip()):
                    # Only a guest that is asked to stop gives the terminal back as it was.
                    guests[0].terminate()
                    guests[0].wait()
                    return

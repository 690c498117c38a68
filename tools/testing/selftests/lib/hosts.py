# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""This host and a second one, for tests and benchmarks that need a link between them.

The environment describes them: HAWSER_NETDEV is the RoCE interface on both,
HAWSER_ADDR and HAWSER_REMOTE_ADDR are their IPv4 addresses on it, and
HAWSER_REMOTE runs a shell command on the second, like "ssh root@host".
"""

import ctypes
import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import shells

T = TypeVar("T")

LIB = Path(__file__).resolve().parent
UNLOAD_IPOIB = f"{LIB}/unload.sh ib_ipoib"
DEBUGFS = "/sys/kernel/debug/ib_cm"
PARAMETERS = "/sys/module/ib_cm/parameters"

# The profile that every software adapter has, if any; and the type of the tests' RoCE adapters.
PROFILE = os.environ.get("HAWSER_PROFILE", "")
ROCE = "shca_roce" if PROFILE else "rxe"

MESSAGES = "req mra rej rep rtu dreq drep sidr_req sidr_rep lap apr".split()
BUNDLE = 0xff48

# A MAD follows the UDP header, BTH and DETH. SENDERS_ID is its local ID field, in nft's syntax.
MAD = 8 + 12 + 8
SENDERS_ID = f"@th,{(MAD + 24) * 8},32"


def fields(line: str) -> dict[str, str]:
    """The key=value pairs in a line."""
    return dict(word.split("=", 1) for word in line.split() if "=" in word)


def setting(name: str) -> str:
    if name not in os.environ:
        raise SystemExit(f"{name} is not set: see Documentation/contributing/testing.md")
    return os.environ[name]


def sh(script: str) -> str:
    """Run a script on this host."""
    return subprocess.check_output(["sh", "-ec", script], text=True)


@contextmanager
def changed(path: str, value: object) -> Iterator[None]:
    """Give a file in sysfs or procfs another value for a while."""
    old = Path(path).read_text()
    Path(path).write_text(str(value))
    try:
        yield
    finally:
        Path(path).write_text(old)


def free_kib() -> int:
    """Free memory, including the pages on the per-CPU lists."""
    lines = [line.split() for name in ("meminfo", "zoneinfo")
             for line in Path("/proc", name).read_text().splitlines()]
    return sum(int(words[1]) * {"MemFree:": 1, "count:": 4}[words[0]]
               for words in lines if words[:1] in (["MemFree:"], ["count:"]))


def inside(space: str, make: Callable[[], T]) -> T:
    """Make something, such as a socket, in a network namespace of this host."""
    def enter_and_make() -> T:
        with open(f"/run/netns/{space}") as handle:
            if ctypes.CDLL(None).setns(handle.fileno(), 0):
                raise RuntimeError(f"cannot enter {space}")
        return make()

    with ThreadPoolExecutor() as thread:
        return thread.submit(enter_and_make).result()


class Host:
    """A test host. `shell` is the command prefix that reaches it, and is empty for this host."""

    def __init__(self, shell: list[str], address: str) -> None:
        self._stack = ""
        self._netem: str | None = None
        self.shell = shell
        self.address = address
        self.netdev = self.wire = setting("HAWSER_NETDEV")

    def start(self, command: str, limit: int = 300) -> "subprocess.Popen[str]":
        """Start a shell command, which is killed after `limit` seconds."""
        words = ["timeout", str(limit), "sh", "-c", command]
        return subprocess.Popen([*self.shell, shlex.join(words)] if self.shell else words,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, text=True)

    def run(self, command: str, limit: int = 300) -> str:
        return shells.run(self.shell, command, limit)

    def read(self, path: str) -> str:
        """A file's text. On this host, reading it starts no process."""
        return self.run(f"cat {path}") if self.shell else Path(path).read_text()

    def use(self, stack: str) -> None:
        """Load the connection managers: "hawser", "stock", or another name of stack.sh."""
        if stack != self._stack:
            self.run(f"{LIB}/stack.sh {stack}")
        self._stack = stack

    def load_ipoib(self, stack: str, parameters: str = "") -> None:
        """Reload ib_ipoib as "hawser" or "stock", on whichever ib_cm is loaded."""
        stock = "insmod /lib/modules/$(uname -r)/kernel/drivers/infiniband/ulp/ipoib/ib_ipoib.ko*"
        taint = self.run(f"set -e; {UNLOAD_IPOIB};"
                         f"{stock if stack == 'stock' else 'modprobe -i ib_ipoib'} {parameters};"
                         "cat /sys/module/ib_ipoib/taint")
        if ("O" in taint) == (stack == "stock"):
            raise RuntimeError(f"the {stack} ib_ipoib is not the one that was loaded")

    def load_rds(self, stack: str, *transports: str) -> None:
        """Reload RDS as "hawser", "stock" or "none", with the transports "rdma" and "tcp"."""
        self.run(f"{LIB}/rds.sh {stack} {' '.join(transports)}")

    def switch_blockers(self) -> str:
        """Return the output of "hawser switch stock", which must fail."""
        return self.run("! hawser switch stock")

    def device(self) -> str:
        """The RDMA device on the interface."""
        links = [line.split() for line in self.run("rdma link").splitlines()]
        return next(words[1].split("/")[0] for words in links if words[-1] == self.netdev)

    def counters(self) -> Counter[str]:
        """The sysfs counters, summed over all ports, as in {"tx_retries.req": 1}."""
        totals: Counter[str] = Counter()
        for line in self.run("grep -r . /sys/class/infiniband/*/ports/*/cm_*").splitlines():
            path, value = line.rsplit(":", 1)
            group, message = path.split("/")[-2:]
            totals[f"{group.removeprefix('cm_')}.{message}"] += int(value)
        return totals

    def table(self, name: str) -> list[dict[str, str]]:
        """One of our debugfs files."""
        return [fields(line) for line in self.run(f"cat {DEBUGFS}/{name}").splitlines()]

    def _dropping(self, message: str, condition: str) -> AbstractContextManager[None]:
        number = BUNDLE if message == "bundle" else 0x10 + MESSAGES.index(message)
        attribute = f"@th,{(MAD + 16) * 8},16 {number}"
        return arranged(self, "nft 'add table inet hawser;"
                        f" add set inet hawser seen {{ typeof {SENDERS_ID}; flags dynamic; }};"
                        " add chain inet hawser in { type filter hook input priority 0; };"
                        f" add rule inet hawser in udp dport 4791 @th,{(8 + 5) * 8},24 1"
                        f" {attribute} {condition} drop'", "nft delete table inet hawser")

    def dropping_first(self, message: str, count: int = 1) -> AbstractContextManager[None]:
        """Lose the first `count` CM messages of one type that arrive here."""
        return self._dropping(message, f"quota until {count * (20 + MAD + 256 + 4) + 1} bytes")

    def dropping_each_once(self, message: str) -> AbstractContextManager[None]:
        """Lose every connection's first message of one type."""
        return self._dropping(message, f"{SENDERS_ID} != @seen add @seen {{ {SENDERS_ID} }}")

    def dropping_bundles(self) -> AbstractContextManager[None]:
        return self._dropping("bundle", "counter")

    @contextmanager
    def impaired(self, netem: str) -> Iterator[None]:
        """Pass all outgoing packets through netem.

        A qdisc drops packets while it is being replaced, and rxe then fails their QP permanently,
        even QP1. So to impair a link under traffic, nest this inside an earlier call: the inner
        call only changes the qdisc. A change keeps an earlier `corrupt` unless it gives another.
        """
        queue, outer = f"dev {self.wire} root netem limit 100000 corrupt 0%", self._netem
        undo = f"del dev {self.wire} root" if outer is None else f"change {queue} {outer}"
        with arranged(self, f"tc qdisc replace {queue} {netem}", f"tc qdisc {undo}"):
            self._netem = netem
            try:
                yield
            finally:
                self._netem = outer


@contextmanager
def arranged(host: Host, script: str, undo: str) -> Iterator[None]:
    """Run the shell `script` on entry, and `undo` on exit."""
    host.run(f"set -e\n{script}")
    try:
        yield
    finally:
        host.run(undo)


def finish(process: "subprocess.Popen[str]") -> str:
    """Wait for a command, and return its output if it succeeds."""
    output = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(f"{process.args!r} ended with {process.returncode}:\n{output}")
    return output


def alone() -> Host:
    """This host, for a test that needs no other."""
    return Host([], setting("HAWSER_ADDR"))


def without_ipv6() -> Host:
    """This host, for a test that needs it to have booted with ipv6.disable=1."""
    return alone()


@cache
def both() -> tuple[Host, Host]:
    """This host and the remote one."""
    return (alone(), Host(shlex.split(setting("HAWSER_REMOTE")), setting("HAWSER_REMOTE_ADDR")))

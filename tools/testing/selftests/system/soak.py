#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""soak.py MINUTES [SEED]: all consumers at once, under loss, link flaps, removals and reloads.

A fault may break any connection. None may corrupt data, and after each, every consumer must get
through again. The rounds alternate between RoCE and InfiniBand, each on freshly loaded modules.
"""

import itertools
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import nvme
import races
import rds
from adapters import LOSSY, Daemon, IpoibHost
from hosts import Host
from matchers import above, lacking
from tap import equal, eventually

FIRST, SECOND = hosts.both()
RNG = random.Random("".join(sys.argv[2:]))
TOTALS: Counter[str] = Counter()
# In seconds. A busy debug guest can take over a minute just to bring an adapter back.
TIMEOUT = 400
PORTS = itertools.count(10000)
TCP_ADDRESSES = "2001:db8:4::1", "2001:db8:4::2"


class Looping:
    """Repeats a job in a thread. An OSError or a failed command counts as a broken run."""

    def __init__(self, name: str, job: Callable[[], None]) -> None:
        self.name, self._job = name, job
        self._error: BaseException | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def _run(self) -> None:
        while not self._stop.wait(1):
            try:
                self._job()
                TOTALS[self.name] += 1
            except (OSError, RuntimeError):
                TOTALS[f"{self.name} broken"] += 1
            except Exception as error:
                self._error = error

    def _count(self) -> int:
        if self._error:
            raise self._error
        return TOTALS[self.name]

    def advances(self) -> None:
        before = self._count()
        eventually(self._count, above(before), f"the progress of {self.name}", TIMEOUT)

    def __enter__(self) -> "Looping":
        self._thread.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self._stop.set()
        self._thread.join()
        self._count()


def rping(server: Host) -> None:
    """Its server exits at any fault, so each job has its own."""
    port = next(PORTS)
    serving = Daemon(SECOND, "rping", f"rping -s -V -C 5 -S 20000 -a 0.0.0.0 -p {port}")
    serving.start()
    try:
        SECOND.run(f"until rdma resource show cm_id | grep -q :{port}; do sleep 1; done", limit=60)
        client = FIRST.start(f"{races.RPING} -c -V -C 5 -S 20000 -p {port} -a {server.address}",
                             limit=60)
        output = client.communicate()[0]
        equal(output, lacking("mismatch"), "rping's output")
        if client.returncode:
            raise OSError(output)
    finally:
        serving.stop()


def storage(server: Host) -> None:
    data = os.urandom(1 << 17)
    with nvme.disk(server, "reconnect_delay=2,ctrl_loss_tmo=4") as file:
        os.pwrite(file.fileno(), data, 0)
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        equal(os.pread(file.fileno(), len(data), 0), data, "the disk's data")


def stream(server: Host) -> None:
    data = os.urandom(1 << 17)
    echo = subprocess.run(["socat", "-T", "60", "-t", "60", "-",
                           f"TCP:{server.address}:7,connect-timeout=20"],
                          input=data, capture_output=True, check=False).stdout
    equal(echo, data[:len(echo)], "the stream's data")
    if echo != data:
        raise OSError("the stream was cut")


class Fabric:
    """shca0 on both hosts, and on InfiniBand our IPoIB in connected mode."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.client, self.server = ((IpoibHost(FIRST, 1), IpoibHost(SECOND, 2))
                                    if kind == "shca_ib" else (FIRST, SECOND))

    def configure(self, host: Host) -> None:
        if self.kind == "shca_ib":
            host.run("modprobe -i ib_ipoib; echo connected >/sys/class/net/ib0/mode;"
                     f" ip address replace {host.address}/24 dev ib0; ip link set ib0 up")

    @contextmanager
    def set_up(self) -> Iterator[None]:
        with ExitStack() as stack:
            for host in FIRST, SECOND:
                stack.callback(host.run, "rmmod rdma_shca")
                stack.callback(host.use, "none")
                host.use("hawser")
                stack.enter_context(host.impaired(""))
            if self.kind == "shca_ib":
                stack.enter_context(adapters.Subnet(FIRST, SECOND))
            else:
                stack.enter_context(adapters.roce(FIRST, SECOND))
            for host, address in zip((self.client, self.server), TCP_ADDRESSES):
                self.configure(host)
                stack.enter_context(hosts.arranged(
                    host, f"echo 1 >/proc/sys/net/ipv6/conf/{host.wire}/keep_addr_on_down;"
                    f" ip address add {address}/64 dev {host.wire} nodad",
                    f"ip address del {address}/64 dev {host.wire}"))
                host.load_rds("hawser", "rdma", "tcp")
                stack.callback(host.load_rds, "none")
            yield

    def loss(self) -> None:
        with FIRST.impaired(LOSSY), SECOND.impaired(RNG.choice([LOSSY, "loss 20%", "loss 100%"])):
            time.sleep(RNG.uniform(5, 15))

    def flap(self) -> None:
        host = RNG.choice([FIRST, SECOND])
        host.run(f"ip link set {host.wire} down; sleep {RNG.choice([0, 1, 4, 12])};"
                 f" ip link set {host.wire} up")

    def removal(self) -> None:
        """Remove an adapter and add it again, but never the one on which opensm runs."""
        host = self.server if self.kind == "shca_ib" else RNG.choice([FIRST, SECOND])
        host.run(f"{RNG.choice(['rdma link delete shca0', 'rmmod rdma_shca'])};"
                 f" rdma link add shca0 type {self.kind} netdev {host.wire}")
        self.configure(host)

    def reload(self) -> None:
        host = RNG.choice([self.client, self.server])
        host.run("modprobe -i ib_ipoib; rmmod ib_ipoib")
        self.configure(host)


def one_round(fabric: Fabric, deadline: float) -> None:
    server = fabric.server
    with ExitStack() as stack:
        stack.enter_context(fabric.set_up())
        stack.enter_context(nvme.target(FIRST, server, listen_at="0.0.0.0"))
        stack.enter_context(Daemon(SECOND, "echo", "socat -T 60 TCP-LISTEN:7,fork,reuseaddr PIPE"))
        FIRST.run(f"ping -c 1 -w 200 {server.address}")
        transports = {server.address: "-T rdma", TCP_ADDRESSES[1]: "-T tcp"}
        consumers: list[Looping | rds.Stress] = [
            *(stack.enter_context(
                rds.stressed(FIRST, SECOND, address, f"-M 20000 -d 2 -w {TIMEOUT}", transport))
              for address, transport in transports.items()),
            *(stack.enter_context(Looping(job.__name__, partial(job, server)))
              for job in (rping, storage, stream))]
        faults = [fabric.loss, fabric.flap, fabric.removal, fabric.reload]
        for fault in RNG.sample(faults, len(faults)):
            fault()
            # A Stress sees only the host's total, which one transport alone can move.
            for address, transport in transports.items():
                FIRST.run(f"hawser rds ping -c 1 -w {TIMEOUT} {transport} {address}", 2 * TIMEOUT)
            for consumer in consumers:
                consumer.advances()
            TOTALS[fault.__name__] += 1
            print(f"{fabric.kind}, {fault.__name__}: {dict(TOTALS)}", flush=True)
            if time.monotonic() > deadline:
                break


def main() -> None:
    deadline = time.monotonic() + 60 * float(sys.argv[1])
    while time.monotonic() < deadline:
        one_round(Fabric(("shca_roce", "shca_ib")[TOTALS["rounds"] % 2]), deadline)
        TOTALS["rounds"] += 1
    for host in FIRST, SECOND:
        host.run(f"{hosts.setting('HAWSER_RIG')}/leaks.sh")
    print(f"passed: {dict(TOTALS)}")


main()

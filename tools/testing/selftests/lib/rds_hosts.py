# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Two hosts with RDS between them, over rxe, the software InfiniBand adapter or TCP."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import hosts
import races
from adapters import Daemon, IpoibHost, Subnet
from hosts import arranged

FIRST, SECOND = hosts.both()
QPERF_PORT = 19765


class Pair:
    """`kind` is "rxe", "shca_ib" or "tcp". `near` and `far` are the two hosts' addresses."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.transport = "tcp" if kind == "tcp" else "rdma"
        self.near, self.far = ((f"203.0.113.{n}" for n in (1, 2)) if kind == "shca_ib"
                               else (FIRST.address, SECOND.address))
        self.near6, self.far6 = "2001:db8:3::1", "2001:db8:3::2"

    @contextmanager
    def set_up(self) -> Iterator[None]:
        with ExitStack() as stack:
            for host in FIRST, SECOND:
                host.use("hawser")
                stack.enter_context(host.impaired(""))
            if self.kind == "shca_ib":
                stack.enter_context(Subnet(FIRST, SECOND))
            for number, host in enumerate((FIRST, SECOND), 1):
                netdev = "ib0" if self.kind == "shca_ib" else host.netdev
                if self.kind == "shca_ib":
                    IpoibHost(host, number).use("hawser")
                    stack.callback(host.run, hosts.UNLOAD_IPOIB)
                address = f"2001:db8:3::{number}/64 dev {netdev}"
                stack.enter_context(arranged(
                    host, f"ip address add {address} nodad",
                    f"! test -e /sys/class/net/{netdev} || ip address del {address}"))
                stack.callback(host.load_rds, "none")
            yield

    def load(self, first: str, second: str) -> None:
        for host in FIRST, SECOND:
            host.load_rds("none")
        FIRST.load_rds(first, self.transport)
        SECOND.load_rds(second, self.transport)

    def qperf(self, options: str, server: str = "qperf") -> dict[str, float]:
        """Run qperf, and return "latency" in ns and "bw" in bytes/s.

        `server` starts the far end.
        """
        FIRST.run(f"hawser rds ping -c 1 -w 60 {self.far}")
        with races.syn_waits_for_listen(SECOND), Daemon(SECOND, "qperf", server):
            races.await_tcp_listener(SECOND, QPERF_PORT)
            output = FIRST.run(f"qperf --timeout 60 -uu {self.far} {options}")
        return {name: float(value) for name, value in re.findall(r"(\w+) += +(\d+)", output)}


@contextmanager
def cut() -> Iterator[None]:
    """Drop every packet between the hosts, while both keep their carrier."""
    with SECOND.impaired("loss 100%"), FIRST.impaired("loss 100%"):
        yield

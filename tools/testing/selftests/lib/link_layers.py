# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Both hosts on the software adapter, with either link layer, and proof that data crossed it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol

import adapters
import hosts
import tap
from hosts import Host
from matchers import at_least
from tap import equal

ROCE, INFINIBAND = "RoCE", "InfiniBand"
# At most, for each datagram: the BTH, the DETH, IPoIB's header, padding and both CRCs.
IPOIB_OVERHEAD = 12 + 8 + 4 + 3 + 6


def _ends(layer: str) -> tuple[Host, Host]:
    first, second = hosts.both()
    if layer == ROCE:
        return first, second
    return adapters.IpoibHost(first, 1), adapters.IpoibHost(second, 2)


@contextmanager
def _roce() -> Iterator[None]:
    for host in hosts.both():
        host.use("hawser")
    with adapters.roce(*hosts.both()):
        yield


@contextmanager
def _infiniband() -> Iterator[None]:
    """The addresses are on our IPoIB."""
    first, second = hosts.both()
    with adapters.Subnet(first, second):
        try:
            for host, end in zip((first, second), _ends(INFINIBAND)):
                host.use("hawser")
                host.load_ipoib("hawser")
                host.run(f"ip address add {end.address}/24 dev ib0 && ip link set ib0 up")
            for host in first, second:
                adapters.await_carrier(host)
            yield
        finally:
            for host in first, second:
                host.run(hosts.UNLOAD_IPOIB)


def on(layer: str, cases: dict[str, Callable[[Host, Host], object]]) -> list[tap.Case]:
    """Each case is called with this host and the other, whose adapters are named shca0."""
    return tap.fixture.around(_roce if layer == ROCE else _infiniband, [
        (f"{name} [{layer}]", partial(case, *_ends(layer))) for name, case in cases.items()])


class Runner(Protocol):
    """A test host, or a lab's."""

    def run(self, command: str) -> str: ...


def _bytes(host: Runner, device: str) -> dict[str, int]:
    """What the adapter has counted, less IPoIB's packets."""
    words = host.run(f"rdma statistic show link {device}/1").split()
    links = [link["stats64"] for link in json.loads(host.run("ip -j -s link show type ipoib"))
             if link]
    return {way: int(words[words.index(f"{way}_bytes") + 1])
            - sum(link[way]["bytes"] + IPOIB_OVERHEAD * link[way]["packets"] for link in links)
            for way in ("tx", "rx")}


@contextmanager
def carrying(host: Runner, device: str, sent: int, received: int) -> Iterator[None]:
    """Check that the adapter carries this many bytes, beside what IP sends over it."""
    before = _bytes(host, device)
    yield
    equal({way: count - before[way] for way, count in _bytes(host, device).items()},
          {"tx": at_least(sent), "rx": at_least(received)}, f"the bytes of RDMA on {device}")

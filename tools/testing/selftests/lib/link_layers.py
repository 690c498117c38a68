# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Both hosts on the software adapter, with either link layer, and proof that data crossed it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import adapters
import hosts
import tap
from hosts import Host
from matchers import at_least
from tap import equal

ROCE, INFINIBAND = "RoCE", "InfiniBand"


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


def _bytes(host: Host, device: str, way: str) -> tuple[int, int]:
    """The bytes that the adapter has counted, and those that IPoIB has."""
    ipoib = f"/sys/class/net/ib0/statistics/{way}_bytes"
    return (adapters.counters(host, device)[f"{way}_bytes"],
            int(host.run(f"if [ -e {ipoib} ]; then cat {ipoib}; else echo 0; fi")))


@contextmanager
def carrying(host: Host, device: str, sent: int, received: int) -> Iterator[None]:
    """Check that the adapter carries this many bytes, beside what IP sends over it."""
    before = {way: _bytes(host, device, way) for way in ("tx", "rx")}
    yield
    for way, least in ("tx", sent), ("rx", received):
        total, of_ip = (new - old for new, old in zip(_bytes(host, device, way), before[way]))
        # The adapter also counts the headers around each of IPoIB's packets.
        equal(total - 2 * of_ip, at_least(least), f"{device}'s {way}_bytes, less twice IPoIB's")

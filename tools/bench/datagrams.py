# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our RDS beside the stock one, between two guests. Each runs on its own side's CM."""

import fcntl
import math
import time
from collections.abc import Iterator
from functools import partial

import rds
from compare import STACKS, Row, paired, point, row
from hosts import free_kib
from rds_hosts import FIRST, SECOND, Pair

PAIR = Pair("rxe")
CUTS = 3, 5, 7.5, 10, 12
TIMEOUT = 30
CONNECTIONS = 32
SHORT = 64, 512


def load(stack: str, pair: Pair = PAIR) -> None:
    for host in FIRST, SECOND:
        host.load_rds("none")
        host.use(stack)
    pair.load(stack, stack)


def _resumption(seconds: float) -> float:
    """From just before the command that mends the link, to the first echo; or nan."""
    with rds.echo_server(SECOND, PAIR.far), rds.Socket(PAIR.near) as s:
        s.connect((PAIR.far, 4000))
        while not s.ready(0) & 1:
            s.send(b"before")
            time.sleep(0.5)
        with FIRST.impaired("loss 100%"):
            with SECOND.impaired("loss 100%"):
                s.send(b"during")
                time.sleep(seconds)
            mended = time.monotonic()
        s.set_timeouts(TIMEOUT)
        try:
            while s.recv(9) != b"during":
                pass
        except TimeoutError:
            return math.nan
        return time.monotonic() - mended


def brownout() -> Iterator[Row]:
    with PAIR.set_up():
        for seconds in CUTS:
            times = []
            for stack in STACKS:
                load(stack)
                times.append(_resumption(seconds))
            reconnects = int(rds.connections()[0]["reconnects"])
            yield point("brownout", seconds, times[0], times[1], "1.5 s, by a reconnect",
                        times[1] <= 1.5 and reconnects > 0)


def _qperf(pair: Pair) -> Iterator[Row]:
    def measure() -> list[float]:
        figures = pair.qperf("-t 2 rds_lat rds_bw")
        return [figures["latency"] / 1e3, figures["bw"] / 1e6,
                *(pair.qperf(f"-t 2 -m {size} rds_bw")["bw"] / size / 1e3 for size in SHORT)]

    with pair.set_up():
        latency, bandwidth, *rates = paired(5, partial(load, pair=pair), measure)
    yield row(f"rds_lat, {pair.kind}", "us", latency, "no slower", lambda ratio: ratio <= 1)
    yield row(f"rds_bw, 8 KiB, {pair.kind}", "MB/s", bandwidth, "no less", lambda ratio: ratio >= 1)
    for size, rate in zip(SHORT, rates):
        yield row(f"rds_bw, {size} bytes, {pair.kind}", "k/s", rate, "2x", lambda ratio: ratio >= 2)


def qperf() -> Iterator[Row]:
    yield from _qperf(PAIR)


def qperf_tcp() -> Iterator[Row]:
    yield from _qperf(Pair("tcp"))


def idle_rds() -> Iterator[Row]:
    """Each type of service has a connection of its own."""
    def ping(tos: int) -> None:
        with rds.Socket(PAIR.near) as s:
            fcntl.ioctl(s, rds.SET_TOS, bytes([tos]))
            s.sendto(b"", (PAIR.far, 0))
            s.recv(1)

    def measure() -> list[float]:
        ping(0)
        time.sleep(2)
        free = free_kib()
        for tos in range(1, CONNECTIONS + 1):
            ping(tos)
        time.sleep(2)
        return [(free - free_kib()) / CONNECTIONS]

    with PAIR.set_up():
        memory, = paired(3, load, measure)
    yield row("Memory of an idle RDS connection", "KiB", memory, "half", lambda ratio: ratio <= 0.5)

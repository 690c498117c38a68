# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""shca_roce beside rxe, under perftest."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import adapters
import hosts
from compare import Row, paired, row
from hosts import Host, free_kib
from programs import perftest

CLIENT, SERVER = hosts.both()
QPS = 10000

# Columns of perftest's reports.
MEGABYTES, MESSAGES, TYPICAL_US = 3, 4, 4


def beside_rxe(rounds: int, ends: list[Host],
               measure: Callable[[], list[float]]) -> list[tuple[float, float, float]]:
    with ExitStack() as ours:
        def load(stack: str) -> None:
            ours.close()
            if stack == "hawser":
                ours.enter_context(adapters.roce(*ends))

        figures = paired(rounds, load, measure)
    return figures


def between() -> Iterator[Row]:
    def measure() -> list[float]:
        return [perftest("ib_write_bw -s 65536 -n 500", CLIENT, SERVER)[MEGABYTES],
                perftest("ib_send_bw -s 64 -n 20000", CLIENT, SERVER)[MESSAGES] * 1000]

    writes, sends = beside_rxe(9, [CLIENT, SERVER], measure)
    yield row("ib_write_bw, 64 KiB, two guests", "MB/s", writes, "2x", lambda ratio: ratio >= 2)
    yield row("ib_send_bw, 64 bytes, two guests", "k/s", sends, "2x", lambda ratio: ratio >= 2)


def within() -> Iterator[Row]:
    def measure() -> list[float]:
        return [perftest("ib_write_bw -s 65536 -n 2000", CLIENT, CLIENT)[MEGABYTES],
                perftest("ib_send_lat -s 2 -n 5000", CLIENT, CLIENT)[TYPICAL_US]]

    writes, sends = beside_rxe(3, [CLIENT], measure)
    yield row("ib_write_bw, 64 KiB, one guest", "MB/s", writes, "4x", lambda ratio: ratio >= 4)
    yield row("ib_send_lat, 2 bytes, one guest", "us", sends, "no slower", lambda ratio: ratio <= 1)


def idle_qps() -> Iterator[Row]:
    def packet_us() -> float:
        return min(1 / perftest("ib_write_bw -s 64 -n 20000", CLIENT, CLIENT)[MESSAGES]
                   for _ in range(2))

    def measure() -> list[float]:
        with subprocess.Popen([hosts.LIB / "qp_hoard", str(QPS)], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as hoard:
            assert hoard.stdin and hoard.stdout
            hoard.stdout.readline()
            alone, free = packet_us(), free_kib()
            print(file=hoard.stdin, flush=True)
            if hoard.stdout.readline() != "all\n":
                raise RuntimeError("qp_hoard has failed")
            return [(free - free_kib()) / QPS, packet_us() / alone]

    memory, (theirs, ours, _) = beside_rxe(3, [CLIENT], measure)
    yield row("Memory of an idle QP", "KiB", memory, "no more", lambda ratio: ratio <= 1)
    yield (f"A packet with {QPS:,} QPs open, over none", f"{theirs:.2f}x", f"{ours:.2f}x",
           "flat", ours < 1.25)

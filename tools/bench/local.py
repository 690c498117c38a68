# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Benchmarks on one host with two CPUs, which connects to its own address."""

import itertools
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import hosts
from compare import STACKS, Row, complete, medians, point
from programs import cm_storm, storm

HOST, _ = hosts.both()
PHASES = ("resolve", "connect", "disconnect")

# A destination takes no more connections than there are local ports: 28,232 by default.
PER_LISTENER = 20000
OPEN = 4000, 10000, 20000, 40000
_ports = itertools.count(9000)


def load(stack: str) -> None:
    """Afresh, so that nothing of an earlier run is left in caches or queues."""
    HOST.use("none")
    HOST.use(stack)
    storm(HOST, HOST, "burst", 200, window=64)


def phases_ms(count: int, window: int) -> list[float]:
    """What one connection costs in each phase, and in all."""
    result = complete(storm(HOST, HOST, "burst", count, window), count)
    phases = [result.client[f"{phase}_ms"] / count for phase in PHASES]
    return [*phases, sum(phases)]


def _start(cleanup: ExitStack, arguments: str, ready: str) -> None:
    process = cleanup.enter_context(subprocess.Popen(
        cm_storm(arguments).split(), text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    cleanup.callback(process.terminate)
    assert process.stdout
    if not (line := process.stdout.readline()).endswith(f"{ready}\n"):
        raise RuntimeError(f"cm_storm {arguments}: {line}")


@contextmanager
def holding(count: int) -> Iterator[None]:
    """Keep `count` connections open, in processes and on event channels of their own."""
    with ExitStack() as cleanup:
        for done in range(0, count, PER_LISTENER):
            common = f"-n {min(count - done, PER_LISTENER)} -p {next(_ports)} {HOST.address}"
            _start(cleanup, f"listen -t 3600 {common}", "listening")
            _start(cleanup, f"hold -w 64 {common}", "holding")
        yield


def storms() -> Iterator[Row]:
    count = 10000
    for name, window, factor in ("at once", count, 2.0), ("64 at a time", 64, 1.5):
        stock, ours = medians(3, load, lambda: phases_ms(count, window)).values()
        yield (f"10,000 connections, {name}", f"{stock[-1]:.2f} ms",
               f"{ours[-1]:.2f} ms, {stock[-1] / ours[-1]:.2f}x", f"{factor:g}x faster",
               stock[-1] >= factor * ours[-1])
        for phase, theirs, mine in zip(PHASES, stock, ours):
            yield f"  {phase}", f"{theirs:.2f} ms", f"{mine:.2f} ms", "", True


def scale() -> Iterator[Row]:
    def cost() -> list[float]:
        return [min(column) for column in zip(*(phases_ms(1000, 64) for _ in range(5)))]

    def curve() -> Iterator[list[float]]:
        with ExitStack() as held:
            for before, count in itertools.pairwise((0, *OPEN)):
                held.enter_context(holding(count - before))
                yield cost()

    curves = []
    for stack in STACKS:
        load(stack)
        curves.append(list(curve()))
    for count, theirs_at, ours_at in zip(OPEN, *curves):
        yield point("open", count, theirs_at[-1], ours_at[-1])
    stock, ours = ([many / few for many, few in zip(each[-1], each[0])] for each in curves)
    yield ("One connection with 40,000 open, over 4,000", f"{stock[-1]:.2f}x", f"{ours[-1]:.2f}x",
           "at most 1.25x", ours[-1] <= 1.25)
    for phase, theirs, mine in zip(PHASES, stock, ours):
        yield f"  {phase}", f"{theirs:.2f}x", f"{mine:.2f}x", "", True


def _slab_bytes() -> int:
    for shrink in Path("/sys/kernel/slab").glob("*/shrink"):
        shrink.write_text("1")
    lines = [line.split() for line in Path("/proc/meminfo").read_text().splitlines()]
    return next(int(words[1]) * 1024 for words in lines if words[0] == "Slab:")


def slab() -> Iterator[Row]:
    count = 10000
    used = []
    for stack in STACKS:
        load(stack)
        before = _slab_bytes()
        with holding(count):
            used.append((_slab_bytes() - before) / (2 * count))
    stock, ours = used
    yield ("Slab for each end of a connection", f"{stock:.0f} B",
           f"{ours:.0f} B, {ours / stock:.2f}x", "at most 0.75x", ours <= 0.75 * stock)

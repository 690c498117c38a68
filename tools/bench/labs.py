# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""How the cost of an InfiniBand lab grows. Stock has no lab, so 6 hosts stand in its column."""

import time
from collections.abc import Iterator

from compare import Row
from hosts import free_kib
from job import Job, all_to_all
from lab import MACHINE, exclusive_adapters, lab

SMALL, LARGE = 6, 64
FIGURES = ["Up, ms a host", "Memory, KiB a host", "All-to-all with QPs, ms a connection",
           "Down, ms a host"]


def _measure(size: int) -> list[float]:
    free, began = free_kib(), time.monotonic()
    with lab(size) as net:
        up, memory = time.monotonic() - began, free - free_kib()
        with Job(all_to_all(net.hosts), qps=True) as job:
            phases = job.phase(), job.phase()
        if phases[-1].failed:
            raise RuntimeError(f"the all-to-all of {size} has failed: {phases}")
        began = time.monotonic()
    return [up * 1e3 / size, memory / size,
            sum(phase.seconds for phase in phases) * 1e3 / size / (size - 1),
            (time.monotonic() - began) * 1e3 / size]


def _rows(mode: str) -> Iterator[Row]:
    """The first lab loads the modules and fills the page cache."""
    MACHINE.use("hawser")
    _measure(2)
    yield f"A lab with {mode} adapters", f"{SMALL} hosts", f"{LARGE} hosts", "", True
    for work, small, large in zip(FIGURES, _measure(SMALL), _measure(LARGE)):
        yield (f"  {work}", f"{small:,.1f}", f"{large:,.1f}, {large / small:.2f}x", "at most 1.25x",
               large <= 1.25 * small)


def job_lab() -> Iterator[Row]:
    with exclusive_adapters():
        yield from _rows("exclusive")


def job_lab_shared() -> Iterator[Row]:
    yield from _rows("shared")

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our modules beside the stock ones, in one run. Arguments pick benchmarks by name."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import datagrams
import ip
import links
import local
import verbs
from compare import Benchmark, Row, print_rows

# Each with the CPUs of guest 1, so that busy guests have no more than the host's two.
BENCHMARKS = [(local.slab, 2), (local.storms, 2), (local.scale, 2), (links.lost_req, 1),
              (links.loss, 1), (links.loss_curve, 1), (links.destroy, 1), (links.clean, 1),
              (links.burst, 1), (links.burst_unread, 1), (links.dead_hosts, 1),
              (verbs.between, 1), (verbs.between_jumbo, 1), (verbs.shaper, 1),
              (verbs.failover, 1), (verbs.size_curve, 1), (verbs.within, 2),
              (verbs.idle_qps, 2), (verbs.xrc, 1), (verbs.all_to_all, 2),
              (ip.ipoib, 1), (ip.ipoib_within, 1), (ip.idle_peers, 2),
              (datagrams.brownout, 1), (datagrams.qperf, 1), (datagrams.qperf_tcp, 1),
              (datagrams.idle_rds, 1)]


def on_cpus(count: int, bench: Benchmark) -> Iterator[Row]:
    Path("/sys/devices/system/cpu/cpu1/online").write_text(str(count - 1))
    return bench()


if __name__ == "__main__":
    print_rows({bench.__name__: partial(on_cpus, cpus, bench) for bench, cpus in BENCHMARKS})

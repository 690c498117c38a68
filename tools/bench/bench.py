#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our modules beside the stock ones, in one run. Arguments pick benchmarks by name."""

import sys
from pathlib import Path

import lib_path  # noqa: F401
import datagrams
import ip
import links
import local
import verbs

# Each with the CPUs of guest 1, so that busy guests have no more than the host's two.
BENCHMARKS = [(local.slab, 2), (local.storms, 2), (local.scale, 2), (links.lost_req, 1),
              (links.loss, 1), (links.loss_curve, 1), (links.destroy, 1), (links.clean, 1),
              (links.burst, 1), (links.burst_unread, 1), (links.dead_hosts, 1),
              (verbs.between, 1), (verbs.size_curve, 1), (verbs.within, 2),
              (verbs.idle_qps, 2), (verbs.xrc, 1), (verbs.all_to_all, 2),
              (ip.ipoib, 1), (ip.ipoib_within, 1), (ip.idle_peers, 2),
              (datagrams.brownout, 1), (datagrams.qperf, 1), (datagrams.idle_rds, 1)]


def main() -> None:
    known = {bench.__name__: (bench, cpus) for bench, cpus in BENCHMARKS}
    names = [name.lower() for name in sys.argv[1:]] or list(known)
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {' '.join(unknown)}; there are: {' '.join(known)}")

    layout = "{:<45}{:>22}{:>22}  {}"
    print(layout.format("", "stock", "Hawser", "target"), flush=True)
    for bench, cpus in (known[name] for name in names):
        Path("/sys/devices/system/cpu/cpu1/online").write_text(str(cpus - 1))
        for work, stock, ours, target, met in bench():
            outcome = target and f"{target}: {'met' if met else 'MISSED'}"
            print(layout.format(work, stock, ours, outcome), flush=True)


if __name__ == "__main__":
    main()

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Ours talks to ours and to stock on another host, in each way and across cuts."""

import time
from functools import partial

import lib_path  # noqa: F401
import rds
import tap
from rds import STOCK_CAN_CONNECT
from rds_hosts import FIRST, SECOND, Pair, cut
from tap import equal

LARGEST = f"-M {rds.MIB} -d 4"


def echoes(pair, stacks):
    """The first host is the client. Whichever is ours sees the link fail, and reconnects."""
    pair.load(*stacks)
    ours = FIRST if stacks[0] == "hawser" else SECOND
    ours.run("cd /proc/sys/net/rds; echo 500 >heartbeat_ms")
    with rds.stressed(FIRST, SECOND, pair.far, LARGEST) as stress:
        before = int(rds.await_connection(ours, state="up")["reconnects"])
        with cut():
            ours.run("echo 1000 >/proc/sys/net/rds/heartbeat_timeout_ms")
            tap.eventually(lambda: rds.connections(ours, state="up"), [], "the connections up")
            ours.run("echo 5000 >/proc/sys/net/rds/heartbeat_timeout_ms")
            time.sleep(0.5)
        stress.advances()
        row = rds.await_connection(ours, state="up")
        ours.run(f"hawser rds reset {row['id']}")
        tap.eventually(lambda: int(rds.await_connection(ours, state="up")["reconnects"])
                       > int(row["reconnects"]), True, "its return after the reset")
        stress.advances()
        reason = rds.await_connection(ours, state="up")["reason"]
    equal(int(row["reconnects"]) > before, True, str(row))
    # Stock may drop a link that crosses its own attempt, and that is then the latest drop.
    if "stock" not in stacks:
        equal((int(row["brownout_ms"]) >= 500, reason), (True, "reset"), str(row))
    equal(int(stress.report[-1]["bytes"]) > rds.MIB, True, "the largest message's return")
    with rds.echo_server(SECOND, pair.far6):
        FIRST.run(f"hawser rds stress -n 20 {pair.far6}")
    SECOND.run(f"hawser rds ping -c 2 -i 0.01 -w 60 {pair.near}")


def qperf_runs(pair, stacks):
    pair.load(*stacks)
    figures = pair.qperf("-t 1 rds_lat rds_bw")
    equal((figures["latency"] > 0, figures["bw"] > 0), (True, True))


def cases(pair):
    both = [("hawser", "hawser"), *[("hawser", "stock"), ("stock", "hawser")] * STOCK_CAN_CONNECT]
    return tap.scenery.around(pair.wired, [
        (f"{name}, {stacks[0]} to {stacks[1]} on {pair.way}", partial(case, pair, stacks))
        for stacks in both for name, case in tap.named(echoes, qperf_runs)
        if case is echoes or pair.way == "rxe"])


tap.run([case for way in ("rxe", "tcp", "shca_ib") for case in cases(Pair(way))])

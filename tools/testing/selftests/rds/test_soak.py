#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Faults under traffic both ways. SEED picks them, and ROUNDS says how many."""

import os
import random
import time
from contextlib import ExitStack
from functools import partial

import lib_path  # noqa: F401
import rds
import tap
from adapters import LOSSY, Daemon
from matchers import above
from rds import Memory, Socket
from hosts import ROCE
from rds_hosts import FIRST, SECOND, Pair, cut
from tap import equal, eventually

SEED, ROUNDS = int(os.environ.get("SEED", 1)), int(os.environ.get("ROUNDS", 3))


def resets(host, rng, count):
    """At random moments, so that some land in a reconnect."""
    pauses = " ".join(f"{rng.expovariate(30):.3f}" for _ in range(count))
    return host.start(f"for pause in {pauses}; do sleep $pause;"
                      " echo 1 >/proc/net/rds_connections; done")


def soak(pair):
    def reset_both():
        for process in [resets(host, rng, 15) for host in (FIRST, SECOND)]:
            equal(process.wait(), 0)

    def cut_link():
        with cut():
            time.sleep(rng.uniform(0.1, 3))

    def lose_and_reset():
        with FIRST.impaired(LOSSY), SECOND.impaired(LOSSY):
            reset_both()

    rng = random.Random(SEED)
    pair.load("hawser", "hawser")
    with (rds.stressed(FIRST, SECOND, pair.far, f"-s {SEED} -M 200000") as stress,
          rds.stressed(SECOND, FIRST, pair.near, f"-s {SEED} -M 3000 -d 100")):
        faults = [reset_both, cut_link, lose_and_reset]
        for fault in faults + rng.choices(faults, k=max(ROUNDS - len(faults), 0)):
            fault()
            stress.advances()
    equal(int(rds.connections()[0]["reconnects"]), above(2), "the reconnects")
    equal([name for name in rds.drops() if name.startswith("bad_")], [], "the faults of framing")


def the_module_is_reloaded_under_traffic(pair):
    pair.load("hawser", "hawser")
    with Daemon(FIRST, "ping", f"hawser rds ping -i 0.005 {pair.far}"):
        for _ in range(3):
            pongs = rds.counters()["recv_delivered"] + 10
            eventually(lambda: rds.counters()["recv_delivered"], above(pongs), "the pongs", 60)
            SECOND.load_rds("hawser", pair.transport)
    FIRST.run(f"hawser rds ping -c 1 -w 60 {pair.far}")


def the_adapter_is_removed_under_traffic(pair):
    pair.load("hawser", "hawser")
    memory, pinned = Memory(8192), rds.pinned_pages()
    with ExitStack() as stack:
        stress = stack.enter_context(rds.stressed(FIRST, SECOND, pair.far))
        mr_socket = stack.enter_context(Socket(pair.near))
        mr_socket.free_mr(mr_socket.get_mr(memory.address, 8))
        # A new adapter gives out the old one's keys.
        for host in FIRST, SECOND, FIRST:
            cookie, device = mr_socket.get_mr(memory.address, 8192), host.device()
            host.run(f"rdma link delete {device}; rdma link add {device} type {ROCE} netdev"
                     f" {host.netdev}")
            stress.advances()
        mr_socket.free_mr(cookie)
        mr_socket.get_mr(memory.address, 8)
    equal((rds.drops()["device_gone"], rds.pinned_pages()), (above(0), pinned))


def cases(pair, *functions):
    return tap.fixture.around(pair.set_up, [(f"{name} on {pair.kind}", partial(case, pair))
                                            for name, case in tap.named(*functions)])


tap.run([*cases(Pair("rxe"), soak, the_module_is_reloaded_under_traffic,
                the_adapter_is_removed_under_traffic),
         *cases(Pair("tcp"), soak, the_module_is_reloaded_under_traffic)])

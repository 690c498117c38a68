#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our RDS against ours and stock on another host, over each transport and across outages."""

import time
from contextlib import ExitStack
from functools import partial

import lib_path  # noqa: F401
import rds
import tap
from compat import STOCK_INDEXES_PATHS
from hosts import arranged
from matchers import above, at_least
from rds import STOCK_CAN_CONNECT, Socket
from rds_hosts import FIRST, SECOND, Pair, cut
from tap import equal

LARGEST = f"-M {rds.MIB} -d 4"


def echoes(pair, stacks):
    """The first host is the client. The end that is ours sees the link fail, and reconnects.

    On TCP, a Linux 6 peer with the lower address could reconnect its paths swapped. So with that
    peer ours must keep its sockets through the outage, as stock does.
    """
    keeps_sockets = pair.kind == "tcp" and stacks[0] == "stock" and not STOCK_INDEXES_PATHS
    pair.load(*stacks)
    ours = FIRST if stacks[0] == "hawser" else SECOND
    ours.run("cd /proc/sys/net/rds; echo 500 >heartbeat_ms")
    with rds.stressed(FIRST, SECOND, pair.far, LARGEST) as stress:
        before = int(rds.await_connection(ours, state="up")["reconnects"])
        with cut():
            ours.run("echo 1000 >/proc/sys/net/rds/heartbeat_timeout_ms")
            if keeps_sockets:
                time.sleep(2)
            else:
                tap.eventually(lambda: rds.connections(ours, state="up"), [], "the connections up")
            ours.run("echo 5000 >/proc/sys/net/rds/heartbeat_timeout_ms")
            time.sleep(0.5)
        stress.advances()
        row = rds.await_connection(ours, state="up")
        ours.run(f"hawser rds reset {row['id']}")
        tap.eventually(lambda: int(rds.await_connection(ours, state="up")["reconnects"]),
                       above(int(row["reconnects"])), "the reconnects")
        stress.advances()
        reason = rds.await_connection(ours, state="up")["reason"]
    equal(int(row["reconnects"]) > before, not keeps_sockets, str(row))
    # Stock may drop a link that crosses its own attempt, and that is then the latest drop.
    if "stock" not in stacks:
        equal((int(row["brownout_ms"]), reason), (at_least(500), "reset"), str(row))
    equal(int(stress.report[-1]["bytes"]), above(rds.MIB), "the bytes echoed")
    with rds.echo_server(SECOND, pair.far6):
        FIRST.run(f"hawser rds stress -n 20 {pair.far6}")
    SECOND.run(f"hawser rds ping -c 2 -i 0.01 -w 60 {pair.near}")


def qperf_runs(pair, stacks):
    pair.load(*stacks)
    figures = pair.qperf("-t 1 rds_lat rds_bw")
    equal((figures["latency"], figures["bw"]), (above(0), above(0)))


def a_stock_peer_carries_on_after_a_switch(pair, near):
    """The first host stays on stock. Its 100 sockets almost certainly use all of its paths."""
    pair.load("stock", "stock")
    with ExitStack() as stack:
        if near != pair.near:
            address = f"{near}/24 dev {FIRST.netdev}"
            stack.enter_context(arranged(FIRST, f"ip address add {address}",
                                         f"ip address del {address}"))
        # Without its address, stock waits 5 s for each path to close.
        stack.callback(FIRST.load_rds, "none")
        sources = [stack.enter_context(Socket(near)) for _ in range(100)]
        for s in sources:
            s.set_timeouts(20)
            s.sendto(b"", (pair.far, 0))
        equal({s.recv(1) for s in sources}, {b""}, "stock's pongs")
        # The second round follows a reload of ours, which changes the generation.
        for _ in range(2):
            SECOND.load_rds("hawser", "tcp")
            with rds.echo_server(SECOND, pair.far):
                rds.await_socket(SECOND, 4000)
                for number in range(3):
                    for s in sources:
                        s.sendto(b"%d" % number, (pair.far, 4000))
                equal({b"".join(s.recv(9) for _ in range(3)) for s in sources}, {b"012"})
            rds.await_connection(SECOND, peer=near, lanes="8")


def rdma_works_in_a_vrf(pair):
    with ExitStack() as stack:
        for host in FIRST, SECOND:
            stack.enter_context(arranged(host, """
                echo 1 >/proc/sys/net/ipv6/conf/ib0/keep_addr_on_down
                ip link add hawser_red up type vrf table 10; ip link set ib0 master hawser_red""",
                                         "ip link del hawser_red"))
        FIRST.run(f"ping -c 1 -w 60 -I hawser_red {pair.far}")
        for stack_name in ["hawser"] + ["stock"] * STOCK_CAN_CONNECT:
            pair.load(stack_name, stack_name)
            for number, (near, far) in enumerate([(pair.near, pair.far),
                                                  (pair.near6, pair.far6)], 1):
                with Socket(near) as s:
                    s.sendto(b"", (far, 0))
                    tap.eventually(lambda: rds.counters()["recv_queued"], number,
                                   f"{stack_name}'s count of pongs, after a ping to {far}", 30)
                    equal(s.recvfrom(1)[1][:2], (far, 0), "the pong's source")


def special_cases(pair):
    if pair.kind == "shca_ib":
        return [("RDMA works in a VRF", partial(rdma_works_in_a_vrf, pair))]
    return [(f"a stock peer with the {order} address carries on after a switch",
             partial(a_stock_peer_carries_on_after_a_switch, pair, near))
            for order, near in [("lower", pair.near), ("higher", "192.0.2.200")]
            if pair.kind == "tcp" and STOCK_CAN_CONNECT]


def cases(pair):
    both = [("hawser", "hawser"), *[("hawser", "stock"), ("stock", "hawser")] * STOCK_CAN_CONNECT]
    return tap.fixture.around(pair.set_up, [
        (f"{name}, {stacks[0]} to {stacks[1]} on {pair.kind}", partial(case, pair, stacks))
        for stacks in both for name, case in tap.named(echoes, qperf_runs)
        if case is echoes or pair.kind == "rxe"] + special_cases(pair))


tap.run([case for way in ("rxe", "tcp", "shca_ib") for case in cases(Pair(way))])

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Allocations that fail. This needs the debug kernel's failslab."""

import socket
from contextlib import ExitStack, suppress

import lib_path  # noqa: F401
import hosts
import tap
from hosts import changed
from ipoib import Cluster, echoes, bring_up
from matchers import at_least
from tap import equal, eventually

HOST = hosts.alone()
CLUSTER = Cluster(HOST, ["shca_ib", "shca_ib_nosrq"])
SENDER, RECEIVER = CLUSTER.nodes
FAILSLAB = "/sys/kernel/debug/failslab"


def a_failed_allocation_costs_a_packet_and_not_the_ring():
    def lose_one():
        with ExitStack() as faults:
            for name, value in ("verbose", 0), ("times", -1), ("probability", 20):
                faults.enter_context(changed(f"{FAILSLAB}/{name}", value))
            for _ in range(100):
                with suppress(OSError):
                    sender.sendto(bytes(5000), (RECEIVER.address, 9))
        return RECEIVER.counters()["rx_no_memory"] > 0

    bring_up(CLUSTER.nodes)
    SENDER.ping(RECEIVER.address, 60000)
    with SENDER.open(socket.SOCK_DGRAM) as sender, RECEIVER.open(socket.SOCK_DGRAM) as sink:
        sink.bind(("", 9))
        eventually(lose_one, True, "a packet's loss", 120)
    connection, = RECEIVER.connections(way="in", state="up")
    equal(int(connection["ring"]), at_least(4), f"the ring of {connection}")
    equal(RECEIVER.counters()["conn_broken"], 0)
    with RECEIVER.echo_server(), SENDER.connect(RECEIVER) as stream:
        echoes(stream, 1 << 19)


tap.run(tap.fixture.around(lambda: CLUSTER,
                           tap.named(a_failed_allocation_costs_a_packet_and_not_the_ring)))

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Every kind of interface of ours talks to every kind on another host, ours or stock."""

from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import combinations_with_replacement, product

import lib_path  # noqa: F401
import adapters
import hosts
import races
import tap
from adapters import Daemon
from hosts import arranged
from ipoib import Node, removed_afterwards, echoes, bring_up
from matchers import at_least, below
from tap import equal

FIRST, SECOND = hosts.both()
KINDS = {"datagram": ("shca_ib", "datagram"), "connected": ("shca_ib", "connected"),
         "connected with no SRQ": ("shca_ib_nosrq", "connected")}
NEAR, FAR = ({kind: Node(host, index, KINDS[kind][1], base + index)
              for index, kind in enumerate(KINDS)} for host, base in ((FIRST, 1), (SECOND, 11)))


@contextmanager
def serving(nodes, stack):
    bring_up(list(nodes.values()), stack)
    # The old QPNs would serve until the neighbour table gave up on them.
    FIRST.run("ip -all netns exec ip neighbour flush all")
    with ExitStack() as servers:
        for node in nodes.values():
            servers.enter_context(Daemon(node.host, f"rping{node.index}",
                                         f"{node.enter} rping -s -P -V -a {node.address}"))
            if nodes is FAR:
                servers.enter_context(node.echo_server())
        races.await_cm_listener(nodes["datagram"].host, "rping", len(nodes))
        yield


@contextmanager
def subnet():
    """Each host's adapters are on macvlans of its interface."""
    with ExitStack() as stack:
        for host in FIRST, SECOND:
            host.use("hawser")
            stack.enter_context(adapters.jumbo(host))
            stack.enter_context(arranged(host, "".join(
                f"ip link add link {host.netdev} name hawser_m{n} up type macvlan mode bridge\n"
                f"rdma link add shca{n} type {kind} netdev hawser_m{n}\n"
                for n, (kind, _) in enumerate(KINDS.values())),
                "for n in 0 1 2; do rdma link delete shca$n; ip link delete hawser_m$n; done"))
        stack.enter_context(adapters.switch(FIRST, "hawser_m0"))
        stack.enter_context(adapters.opensm(FIRST, "shca0"))
        for host in FIRST, SECOND:
            adapters.await_state(host, "ACTIVE", "shca0", "shca1", "shca2")
            stack.enter_context(removed_afterwards(host))
        stack.enter_context(serving(NEAR, "hawser"))
        with FAR_SIDE:
            yield


def talk(near, far):
    both_connect = near.mode == far.mode == "connected"
    near.ping(far.address)
    before = near.counters()
    if both_connect:
        # A stock peer drops what is too long while it connects, so this may take a second try.
        near.reaches(far.address, 60000, "-M do")
    else:
        near.ping(far.address, 4000 if near.mode == far.mode else 1000)
    moved = near.counters() - before
    if both_connect:
        equal((moved["rx_bytes"], moved["rx_packets"]), (at_least(2 * 60000), below(20)),
              "the bytes and the packets received")
    near.ping(far.address6)
    far.ping(near.group, options=f"-I {far.name}")
    near.ping(far.group, options=f"-I {near.name}")
    with near.connect(far) as stream:
        echoes(stream, 1 << 20)
    near.rping(far.address)
    far.rping(near.address)

    equal([(row["way"], row.get("srq")) for row in near.connections(peer=far.gid(), state="up")],
          [("out", None)] * (near.mode == "connected") +
          [("in", str(int(near.index < 2)))] * (far.mode == "connected"), "the connections")


FAR_SIDE = tap.Fixture()
PAIRS = {"hawser": list(combinations_with_replacement(KINDS, 2)),
         "stock": list(product(KINDS, KINDS))}

tap.run(tap.fixture.around(subnet, [
    case for stack, pairs in PAIRS.items() for case in FAR_SIDE.around(
        partial(serving, FAR, stack),
        [(f"{near} to {stack} {far}", partial(talk, NEAR[near], FAR[far]))
         for near, far in pairs])]))

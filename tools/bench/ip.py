# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our ib_ipoib beside the stock one, in one guest."""

import json
import statistics
import time
from collections.abc import Iterator

import hosts
import races
from compare import Row, paired, row
from hosts import finish, free_kib
from ipoib import Child, Cluster, Node, bring_up
from matchers import at_least
from tap import eventually

HOST = hosts.alone()
PEERS = 32
IPERF3_PORT = 5201


def _traffic(client: Node, server: Node, where: str) -> Iterator[Row]:
    def megabits() -> float:
        client.ping(server.address)
        # A server that stays would close its listener between two tests.
        serving = HOST.start(f"{server.enter} iperf3 -s --one-off", limit=120)
        races.await_tcp_listener(HOST, IPERF3_PORT, server.enter)
        report = json.loads(client.run(f"iperf3 -J -t 2 -c {server.address}"))
        finish(serving)
        return float(report["end"]["sum_received"]["bits_per_second"]) / 1e6

    def ping_us() -> float:
        output = client.run(f"ping -n -c 200 -i 0.002 {server.address}")
        times = (float(word.removeprefix("time=")) for word in output.split() if "time=" in word)
        # The host's other work only ever adds to a ping, so take the lowest decile.
        return 1000 * statistics.quantiles(times, n=10)[0]

    def measure() -> list[float]:
        figures = []
        for mode in "datagram", "connected":
            for node in client, server:
                node.run(f"ip link set {node.name} type ipoib mode {mode}")
            figures += [megabits(), ping_us()]
        return figures

    datagram, datagram_ping, connected, connected_ping = paired(
        9, lambda stack: bring_up([client, server], stack), measure)
    yield row(f"iperf3, connected, {where}", "Mb/s", connected, "1.2x", lambda ratio: ratio >= 1.2)
    yield row(f"iperf3, datagram, {where}", "Mb/s", datagram, "no less", lambda ratio: ratio >= 1)
    for mode, figures in ("connected", connected_ping), ("datagram", datagram_ping):
        yield row(f"ping, {mode}, {where}", "us", figures, "no slower", lambda ratio: ratio <= 1)


def ipoib() -> Iterator[Row]:
    with Cluster(HOST, ["shca_ib"] * 2) as cluster:
        yield from _traffic(cluster.nodes[0], cluster.nodes[1], "two adapters")


def ipoib_within() -> Iterator[Row]:
    """No packet crosses a link, so that the adapter takes less of the CPU, as a real one does."""
    with Cluster(HOST, ["shca_ib"]) as cluster:
        yield from _traffic(cluster.nodes[0], Child(cluster.nodes[0], 1), "one adapter")


def idle_peers() -> Iterator[Row]:
    """The peers are children of one interface. Their ends of the connections are counted too."""
    def measure() -> list[float]:
        names = [f"peer{number}" for number in range(PEERS)]
        commands = "".join(
            f"link add link {peer.name} name {name} up type ipoib\n"
            f"address add 203.0.113.{100 + number}/24 dev {name}\n"
            for number, name in enumerate(names))
        HOST.run(f"printf '{commands}' | {peer.enter} ip -batch -")
        eventually(lambda: peer.run("ip link show type ipoib").count("LOWER_UP"), PEERS + 1,
                   "the carriers", 120)
        # Stock refuses a mode while anyone else wants RTNL.
        for name in names:
            eventually(lambda: peer.succeeds(f"ip link set {name} type ipoib mode connected"), True,
                       "the mode's being set")
        time.sleep(2)
        free = free_kib()
        for name in names:
            peer.run(f"ping -nq -c 1 -w 1 -I {name} {hub.address} || :")
        show = f"rdma resource show qp link {hub.device}/1 type RC"
        eventually(lambda: HOST.run(show).count("RTS"), at_least(PEERS), "the connections", 60)
        return [(free - free_kib()) / 1024]

    with Cluster(HOST, ["shca_ib_nosrq"] * 2) as cluster:
        peer, hub = cluster.nodes
        hub.mode = "datagram"
        memory, = paired(1, lambda stack: bring_up(cluster.nodes, stack), measure)
    yield row(f"Memory for {PEERS} idle peers with no SRQ", "MiB", memory, "1/8",
              lambda ratio: ratio <= 1 / 8)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What IPoIB and RDS cost, in the guest whose clock counts instructions."""

import socket
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import adapters
import hosts
import rds
from compare import STACKS, Row
from exchange import Cost, End, exchange, one_cpu
from hosts import arranged, inside
from ipoib import Child, Cluster, Node, bring_up
from matchers import containing
from sites import Site, sites
from tap import equal, eventually

HOST = hosts.alone()
WRITE_SIZE = 128 << 10
STREAM_BYTES = 64 << 20
ROUND_TRIPS = 2000
# The count of messages for each size, and how many times fewer instructions we aim at.
RDS_MESSAGES = {64: (20000, 2), 512: (20000, 2), 8192: (4000, 1)}


def _fewer(work: str, figures: Sequence[float], goal: float = 0, digits: int = 0) -> Row:
    stock, ours = figures
    return (work, f"{stock:,.{digits}f}", f"{ours:,.{digits}f}, {stock / ours:.2f}x",
            f"{goal:g}x fewer" if goal else "", stock >= goal * ours)


def _cost_rows(work: str, costs: Sequence[Cost], units: int, goal: float,
               digits: int = 0) -> Iterator[Row]:
    yield _fewer(work, [cost.instructions / units for cost in costs], goal, digits)
    totals = [cost.instructions + cost.idle_ns for cost in costs]
    stock, ours = (f"{total / 1e6:.0f} and {cost.idle_ns / 1e6:.0f} ms"
                   for total, cost in zip(totals, costs))
    yield "  time, and its idle part", stock, ours, "no slower", totals[1] <= totals[0]


def _round_trip_rows(work: str, round_trips: Sequence[list[int]]) -> Iterator[Row]:
    times = [sorted(each) for each in round_trips]
    yield _fewer(f"{work}: median, ns", [statistics.median(each) for each in times], 1)
    yield _fewer("  99th percentile", [each[len(each) * 99 // 100] for each in times])
    yield _fewer("  slowest", [each[-1] for each in times])


def _warm(size: int, count: int, ends: Sequence[End]) -> Cost:
    """A first, shorter run opens the connections and grows the windows and the rings."""
    exchange(size, count // 4, ends)
    return exchange(size, count, ends)


def _streams(client: Node, server: Node, count: int) -> Cost:
    with ExitStack() as stack:
        listener = stack.enter_context(server.open())
        listener.bind((server.address, 0))
        listener.listen()
        ends = []
        for _ in range(count):
            source = stack.enter_context(client.open())
            source.connect(listener.getsockname())
            source.settimeout(None)
            ends += [("send", source), ("receive", stack.enter_context(listener.accept()[0]))]
        return _warm(WRITE_SIZE, STREAM_BYTES // WRITE_SIZE // count, ends)


def _pings(client: Node, server: Node) -> list[int]:
    client.run("sysctl -q net.ipv4.ping_group_range='0 0'")
    with inside(client.space,
                lambda: socket.socket(type=socket.SOCK_DGRAM, proto=socket.IPPROTO_ICMP)) as sock:
        sock.connect((server.address, 0))
        return _warm(64, ROUND_TRIPS, [("ask", sock)]).round_trips_ns


def _ipoib(client: Node, server: Node, mode: str) -> Iterator[Row]:
    results = []
    for stack in STACKS:
        client.mode = server.mode = mode
        bring_up([client, server], stack)
        for node in client, server:
            equal(node.run(f"ethtool -k {node.name}"), containing("rx-checksumming: off"),
                  "the offloads")
        client.ping(server.address)
        results.append((_pings(client, server), _streams(client, server, 1),
                        _streams(client, server, 64)))
    pings, one, many = zip(*results)
    yield from _cost_rows(f"A byte of 1 stream, {mode}", one, STREAM_BYTES, 1.2, 3)
    yield from _cost_rows(f"A byte of 64 streams, {mode}", many, STREAM_BYTES, 1.2, 3)
    yield from _round_trip_rows(f"ping, {mode}", pings)


def _ipoib_between(mode: str) -> Iterator[Row]:
    with one_cpu(), Cluster(HOST, ["shca_ib"] * 2) as cluster:
        yield from _ipoib(cluster.nodes[0], cluster.nodes[1], mode)


def job_ipoib_connected() -> Iterator[Row]:
    yield from _ipoib_between("connected")


def job_ipoib_datagram() -> Iterator[Row]:
    yield from _ipoib_between("datagram")


def job_ipoib_within() -> Iterator[Row]:
    """No packet crosses a link, so that the adapter takes less of the CPU, as a real one does."""
    with one_cpu(), Cluster(HOST, ["shca_ib"]) as cluster:
        for mode in "connected", "datagram":
            yield from _ipoib(cluster.nodes[0], Child(cluster.nodes[0], 1), mode)


def _rds(name: str, transport: str, openers: Sequence[Callable[[], rds.Socket]]) -> Iterator[Row]:
    def between_new_sockets(size: int, count: int, *roles: str) -> Cost:
        with openers[0]() as near, openers[1]() as far:
            near.connect(far.name)
            far.connect(near.name)
            return _warm(size, count, list(zip(roles, (near, far))))

    results = []
    for stack in STACKS:
        HOST.use(stack)
        HOST.load_rds(stack, transport)
        # On TCP a port picks one of 8 paths, and a reply on its request's path saves an ACK.
        times = [time for _ in range(10) for time in
                 between_new_sockets(1, ROUND_TRIPS // 10, "ask", "answer").round_trips_ns]
        results.append((times, *(between_new_sockets(size, count, "send", "receive")
                                 for size, (count, _) in RDS_MESSAGES.items())))
        HOST.load_rds("none")
    round_trips, *rates = zip(*results)
    yield from _round_trip_rows(f"RDS's round trip, {name}", round_trips)
    for costs, (size, (count, goal)) in zip(rates, RDS_MESSAGES.items()):
        yield from _cost_rows(f"A message of {size:,} bytes, {name}", costs, count, goal)


def _rds_rdma(kind: str) -> Iterator[Row]:
    """RDS has RDMA only in the initial namespace, so both sockets are on one adapter.

    They share an address too. Between two of one host, stock leaves a congested sender asleep.
    """
    address = "203.0.113.1"
    with (one_cpu(),
          arranged(HOST, "ip link add own up type veth peer own_p; ip link set own_p up;"
                   f"ip address add {address}/24 dev own",
                   "ip link delete own" + "; rmmod rdma_rxe" * (kind == "rxe")),
          adapters.adapter(HOST, "own0", kind, "own")):
        eventually(lambda: HOST.run("ibv_devinfo -v -d own0"), containing(f"ffff:{address},"),
                   "the GIDs")
        yield from _rds(kind, "rdma", [lambda: rds.Socket(address)] * 2)


def job_rds_rxe() -> Iterator[Row]:
    yield from _rds_rdma("rxe")


def job_rds_shca() -> Iterator[Row]:
    yield from _rds_rdma("shca_roce")


def job_rds_tcp() -> Iterator[Row]:
    def open_on(site: Site) -> rds.Socket:
        return site.call(lambda: rds.Socket(site.address))

    near, far = Site(HOST, 1), Site(HOST, 2)
    with one_cpu(), sites(HOST, near, far):
        yield from _rds("TCP", "tcp", [lambda: open_on(near), lambda: open_on(far)])

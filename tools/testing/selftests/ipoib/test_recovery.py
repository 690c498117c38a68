#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Changes and faults under traffic."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from fabric import ETH_P_ALL
from hosts import arranged
from ipoib import Cluster, assign_lid, bring_up, echoes
from matchers import above, at_least, containing, lacking
from tap import equal, eventually

HOST = hosts.alone()
CLUSTER = Cluster(HOST, ["shca_ib", "shca_ib", "shca_ib_nosrq"],
                  "Default=0x7fff, ipoib: ALL=full;\nTwo=0x0002, ipoib: ALL=full;\n")
SO_SNDBUFFORCE = 32
A, B, C = CLUSTER.nodes


@contextmanager
def traffic(*others):
    """TCP streams from A, which must survive whole; and large and multicast pings meanwhile."""
    with ExitStack() as stack:
        streams = []
        for other in others:
            stack.enter_context(other.echo_server())
            streams.append(stack.enter_context(A.connect(other)))
            stack.enter_context(other.pinging(A.address, "-i 0.1 -s 30000"))
            stack.enter_context(A.pinging(other.group, f"-i 0.2 -I {A.name}"))
        yield lambda: [echoes(stream, 1 << 18) for stream in streams]


def transport_checksum(packet):
    """The ones' complement sum of an IP packet's TCP or UDP, which is 0 if it is right."""
    if packet[0] >> 4 == 4:
        ends, protocol, body = packet[12:20], packet[9], packet[20:]
    else:
        ends, protocol, body = packet[8:40], packet[6], packet[40:]
    return (int.from_bytes(ends + body + bytes(len(body) % 2), "big") + protocol
            + len(body)) % 0xffff


def checksums_are_on_the_wire():
    """Each packet is read from the cable, where no CRC of the adapter's can hide a missing sum."""
    bring_up([A, B])
    A.reaches(B.address, 30000, "-M do")
    for (family, address, start), kind in product(
            [(socket.AF_INET, B.address, b"\x08\0\0\0\x45"),
             (socket.AF_INET6, B.address6, b"\x86\xdd\0\0")],
            [socket.SOCK_DGRAM, socket.SOCK_STREAM]):
        with (socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as cable,
              B.open(kind, family) as sink, A.open(kind, family) as source):
            cable.bind(("hawser_p0", ETH_P_ALL))
            cable.settimeout(60)
            sink.bind((address, 0))
            if kind == socket.SOCK_STREAM:
                sink.listen()
            source.connect(sink.getsockname())
            source.send(data := os.urandom(999))
            while data not in (frame := cable.recv(5000)):
                pass
        packet = frame[frame.rindex(start, 0, frame.index(data)) + 4:frame.index(data) + len(data)]
        equal(transport_checksum(packet), 0, f"the sum of {packet[:60].hex()}")


def a_cable_is_out_for_a_moment():
    """The connection to the peer survives, so its sender has no timeout to wait for."""
    bring_up([A, B])
    A.reaches(B.address, 30000, "-M do")
    before = [row["qpn"] for row in A.connections(way="out")]
    with arranged(HOST, "ip link set hawser_v1 down", "ip link set hawser_v1 up"):
        B.await_carrier(False)
    B.await_carrier()
    A.reaches(B.address, 30000, "-M do")
    equal(([row["qpn"] for row in A.connections(way="out")], A.counters()["conn_timeout"]),
          (before, 0), "the connections and their timeouts")


def an_absent_peer_keeps_its_mtu():
    """A lowered MTU would outlast the absence by ten minutes."""
    def failures():
        return sum(count for name, count in A.counters().items()
                   if name in ("conn_refused", "conn_no_listener", "path_failed"))

    bring_up([A, B])
    A.reaches(B.address, 30000, "-M do")
    A.run(f"ip neighbour change {B.address} dev {A.name} lladdr {B.link()['address']}")
    for link in f"{B.enter} ip link set {B.name}", "ip link set hawser_v1":
        enough = failures() + 3
        with arranged(HOST, f"{link} down", f"{link} up"), A.pinging(B.address, "-i 0.2 -s 30000"):
            eventually(failures, at_least(enough), "the failures to reach the peer", 60)
        B.await_carrier()
        equal((A.counters()["tx_too_long"], A.run(f"ip route get {B.address}")),
              (0, lacking("mtu")), "the packets that were too long, and the route")
        A.reaches(B.address, 30000, "-M do")


def a_failed_path_query_is_soon_retried():
    """As on stock, the retry delay stays short however often the query has failed."""
    bring_up([A])
    A.run(f"ip neighbour add {B.address} dev {A.name} lladdr"
          f" {(5 << 128 | 0xfe80 << 112 | 99).to_bytes(20, 'big').hex(':')}")
    with A.pinging(B.address, "-i 0.1"):
        eventually(lambda: A.counters()["path_failed"], at_least(8), "the failed queries", 20)


def modes_and_mtus_change():
    bring_up(CLUSTER.nodes)
    with traffic(B, C) as works:
        for node in A, B, C:
            for change in "type ipoib mode datagram", "mtu 1400", "type ipoib mode connected":
                with ThreadPoolExecutor() as thread:
                    working = thread.submit(works)
                    node.run(f"ip link set {node.name} {change}")
                working.result()


def children_come_and_go_while_the_port_bounces():
    bring_up([A, B])
    with traffic(B) as works:
        loops = [B.host.start(f"for n in 1 2 3 4 5; do {body} || exit; done") for body in (
            f"{B.enter} ip link add link {B.name} name two up type ipoib pkey 2 && sleep 0.3 &&"
            f" {B.enter} ip link delete two",
            f"{B.enter} ip link set {B.name} down && {B.enter} ip link set {B.name} up",
            "ip link set hawser_v1 down && sleep 0.2 && ip link set hawser_v1 up")]
        for loop in loops:
            hosts.finish(loop)
        B.await_carrier()
        works()


def a_restart_of_the_sm_disturbs_no_connection():
    bring_up(CLUSTER.nodes)
    with traffic(B, C) as works:
        works()
        before = [node.counters() for node in CLUSTER.nodes]
        changes = A.run(f"ip -s -s link show {A.name} | tail -n 1").split()[-1]
        CLUSTER.opensm.stop()
        works()
        CLUSTER.opensm.start()
        eventually(lambda: HOST.run("saquery -C shca1 -t 500 -g || :"), containing("::f01:103"),
                   "the groups, of which C must join its own again", 90)
        works()
        A.ping(C.group, options=f"-I {A.name}")
        moved = [node.counters() - old for node, old in zip(CLUSTER.nodes, before)]
    equal([name for counters in moved for name in counters if name.startswith("conn")], [],
          "what happened to connections")
    equal(A.run(f"ip -s -s link show {A.name} | tail -n 1").split()[-1], changes, "carrier changes")


def joins_are_cancelled_while_the_sm_is_down():
    bring_up([A, B])
    with traffic(B) as works:
        CLUSTER.opensm.stop()
        for number in range(3):
            B.run(f"ip link set {B.name} down; {B.enter} ip link set {B.name} up", limit=20)
            A.run(f"ip address add 239.2.2.{number}/32 dev {A.name} autojoin", limit=20)
        equal(B.has_carrier(), False, "the carrier, with no broadcast group,")
        CLUSTER.opensm.start()
        B.await_carrier()
        works()
        B.reaches("239.2.2.2", options=f"-I {B.name}")


def a_new_lid_is_followed():
    bring_up(CLUSTER.nodes)
    with traffic(B, C) as works:
        works()
        CLUSTER.opensm.stop()
        assign_lid(B, 0x77)
        CLUSTER.opensm.start()
        eventually(lambda: adapters.port(HOST, B.device, "lid"), "0x77", "the LID", 60)
        works()
    equal(A.counters()["path_changed"], 1)


def a_peer_comes_back_with_a_new_lid():
    """The peer is down while opensm restarts, and the other host only ever replies to it."""
    bring_up([A, B])
    for node in A, B:
        node.run(f"ip link set {node.name} type ipoib mode datagram;"
                 f"{node.enter} ip -6 address flush dev {node.name}")
    A.run(f"ip ntable change name arp_cache dev {A.name} delay_probe 600000")
    B.ping(A.address)
    with arranged(HOST, "ip link set hawser_v1 down", "ip link set hawser_v1 up"):
        B.await_carrier(False)
        CLUSTER.opensm.stop()
        assign_lid(B, 0x66)
        CLUSTER.opensm.start()
        eventually(lambda: HOST.run("saquery -C shca0 -t 500 -g || :").count(
            "::f01:101"), 1, "A's group's being joined again", 90)
    B.await_carrier()
    equal(adapters.port(HOST, B.device, "lid"), "0x66")
    B.reaches(A.address)


def absent_peers_take_no_room_from_others():
    bring_up([A, B])
    lines = "".join(f"neighbour add 203.0.113.{n} dev {A.name} lladdr"
                    f" {(5 << 128 | 0xfe80 << 112 | n).to_bytes(20, 'big').hex(':')}\n"
                    for n in range(100, 170))
    HOST.run(f"printf '{lines}' | {A.enter} ip -batch -")
    with A.open(socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 1 << 26)
        for done in range(161):
            # A peer is known to be absent only once a query for it has failed.
            if done == 1:
                eventually(lambda: A.counters()["path_failed"], at_least(70), "the failed queries")
            for number in range(100, 170):
                sender.sendto(b"", (f"203.0.113.{number}", 9))
    counters = A.counters()
    equal((counters["tx_queue_full"], counters["tx_no_path"]), (0, above(70)), "the drops")
    A.ping(B.address)


def a_child_waits_for_its_pkey():
    def grant(line):
        CLUSTER.opensm.stop()
        Path("/run/hawser-sm/partitions").write_text(f"Default=0x7fff, ipoib: ALL=full;\n{line}")
        CLUSTER.opensm.start()

    def carrier():
        return "LOWER_UP" in A.run("ip link show nine")

    bring_up([A, B])
    for node in A, B:
        node.run(f"ip link add link {node.name} name nine up type ipoib pkey 9 mode connected;"
                 f"{node.enter} ip address add 198.18.0.{node.number}/24 dev nine")
    equal(carrier(), False)
    grant("Nine=0x0009, ipoib: ALL=full;\n")
    A.reaches("198.18.0.2", 30000)
    grant("Two=0x0002, ipoib: ALL=full;\n")
    eventually(carrier, False, "the carrier", 60)
    A.reaches(B.address)


def a_stalled_peer_blocks_no_other():
    """The stalled connection times out after 2.1 s, so only one process may start meanwhile."""
    def stalled():
        return [(row["state"], row["qpn"], int(row["sends"]))
                for row in A.connections(way="out", peer=gid) if "qpn" in row]

    bring_up(CLUSTER.nodes)
    for other in B, C:
        A.ping(other.address, 60000)
    gid = B.gid()
    (_, qpn, _), = stalled()
    with (arranged(HOST, "tc qdisc add dev hawser_p1 root netem loss 100%",
                   "tc qdisc del dev hawser_p1 root"), A.open(socket.SOCK_DGRAM) as flood):
        flood.setblocking(False)
        for _ in range(600):
            with suppress(BlockingIOError):
                flood.sendto(bytes(100), (B.address, 9))
        equal(stalled(), [("up", qpn, at_least(32))], "the stalled connection")
        A.ping(C.address, 60000)
        equal(stalled(), [("up", qpn, at_least(32))], "the same, once the other peer has answered,")
        eventually(lambda: A.counters()["conn_timeout"], above(0), "the timeouts", 60)
    A.reaches(B.address, 60000)


def a_peer_reboots():
    """The peer sends no DREQ, and comes back with another QPN."""
    bring_up(CLUSTER.nodes, parameters="max_nonsrq_conn_qp=1")
    C.run(f"ip ntable change name arp_cache dev {C.name} base_reachable 2000 delay_probe 1000")
    B.ping(C.address, 60000)
    with arranged(HOST, "ip link set hawser_p1 nomaster", "ip link set hawser_p1 master hawser_br"):
        HOST.run("rdma link delete shca1")
    HOST.run(f"set -e; rdma link add shca1 type shca_ib netdev hawser_v1{B.script()}")
    B.await_carrier()
    B.reaches(C.address, 60000, "-M do")
    C.reaches(B.address, 60000)
    equal((C.counters()["conn_replaced"], C.counters()["conn_full"]), (1, 0))


def under_load(removal):
    def send_forever(stream):
        with suppress(OSError):
            while True:
                stream.sendall(bytes(1 << 18))

    bring_up(CLUSTER.nodes)
    with ExitStack() as stack:
        for node in A, B, C:
            stack.enter_context(node.echo_server())
        for node, other in (A, C), (C, B), (B, A):
            stream = stack.enter_context(node.connect(other))
            flooder = threading.Thread(target=send_forever, args=[stream])
            flooder.start()
            stack.callback(flooder.join)
            stack.callback(stream.shutdown, socket.SHUT_RDWR)
            stack.enter_context(node.pinging(other.address, "-f -l 4 -s 60000"))
        eventually(lambda: C.counters()["rx_bytes"], above(1 << 21), "the traffic", 60)
        HOST.run(removal, limit=60)
        equal(C.succeeds(f"ip link show {C.name}"), False, "its being there")


def the_module_is_unloaded_under_load():
    under_load("rmmod ib_ipoib")


def adapters_are_removed_under_load():
    under_load("rdma link delete shca2; rdma link delete shca1")


tap.run(tap.fixture.around(lambda: CLUSTER, tap.named(
    checksums_are_on_the_wire, a_cable_is_out_for_a_moment, an_absent_peer_keeps_its_mtu,
    a_failed_path_query_is_soon_retried,
    modes_and_mtus_change, children_come_and_go_while_the_port_bounces,
    a_restart_of_the_sm_disturbs_no_connection, joins_are_cancelled_while_the_sm_is_down,
    a_new_lid_is_followed, a_peer_comes_back_with_a_new_lid,
    absent_peers_take_no_room_from_others, a_child_waits_for_its_pkey,
    a_stalled_peer_blocks_no_other, a_peer_reboots, the_module_is_unloaded_under_load,
    adapters_are_removed_under_load)))

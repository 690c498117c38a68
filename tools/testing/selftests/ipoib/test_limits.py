#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An interface's limits: the cap with no SRQ, the rings, and each user's and peer's share."""

import os
import select
import socket
import struct
import time
from contextlib import contextmanager

import lib_path  # noqa: F401
import hosts
import mad
import tap
from fabric import Cable, port
from hosts import arranged
from ipoib import Cluster, echoes, bring_up
from matchers import above, at_least, at_most, below, containing
from tap import equal, eventually

HOST = hosts.alone()
CLUSTER = Cluster(HOST, ["shca_ib"] * 4 + ["shca_ib_nosrq"])
*PEERS, HUB = CLUSTER.nodes
NO_QP, CONSUMER = 1, 28
SO_SNDBUFFORCE = 32


def connected_peers():
    """Return the peers from which the hub has accepted a connection."""
    gids = {row["peer"] for row in HUB.connections(way="in", state="up")}
    return [peer.index for peer in PEERS if peer.gid() in gids]


def pinging_hub(peer):
    return peer.pinging(HUB.address)


def two_of_four_connect_and_all_get_through():
    bring_up(CLUSTER.nodes, parameters="max_nonsrq_conn_qp=2")
    with pinging_hub(PEERS[0]), pinging_hub(PEERS[1]), HUB.echo_server():
        eventually(connected_peers, [0, 1], "the connected peers", 60)
        began = time.monotonic()
        for peer in PEERS:
            peer.reaches(HUB.address, 60000)
            with peer.connect(HUB) as stream:
                echoes(stream, 1 << 19)
        equal(connected_peers(), [0, 1])
        most = int(time.monotonic() - began).bit_length() + 2
        for peer in PEERS[2:]:
            equal(peer.counters()["conn_refused"], at_least(1) & at_most(most), "the refusals")
            equal(peer.run(f"ip route get {HUB.address}"), containing(" mtu 2044"), "the route")
            equal(len(peer.connections(way="out", state="up")), 0)
    equal({row["code"] for row in HOST.table("failures") if row["reason"] == "peer_reject"},
          {str(NO_QP)}, "the reasons in the REJs")


def a_slot_is_reused_and_an_idle_peer_is_evicted():
    bring_up([*PEERS[:3], HUB], parameters="max_nonsrq_conn_qp=1")
    with pinging_hub(PEERS[0]):
        eventually(connected_peers, [0], "the connected peers", 60)
    PEERS[0].run(f"ip link set {PEERS[0].name} type ipoib mode datagram")
    eventually(lambda: HUB.counters()["connections_in"], 0, "the slots in use")
    PEERS[1].ping(HUB.address, 60000, "-M do")
    equal((connected_peers(), PEERS[1].counters()["conn_refused"]), ([1], 0))
    with pinging_hub(PEERS[2]):
        eventually(connected_peers, [2], "the connected peers", 90)
    equal(HUB.counters()["conn_evicted"], 1)


def a_cap_of_0_accepts_no_connection():
    bring_up([PEERS[0], HUB], parameters="max_nonsrq_conn_qp=0")
    PEERS[0].reaches(HUB.address, 60000)
    equal(PEERS[0].counters()["conn_refused"], 0, "the refusals, of what was never offered,")
    equal([(row["way"], row["state"]) for row in HUB.connections()], [("out", "up")])


def a_ring_starts_small_and_grows():
    def ring():
        return int(HUB.connections(way="in")[0]["ring"])

    bring_up([PEERS[0], HUB], parameters="recv_queue_size=20")
    PEERS[0].ping(HUB.address, 60000)
    equal(ring(), at_most(6), "the ring's size")
    # This lets packets out in bursts.
    with (arranged(HOST, "tc qdisc add dev hawser_v0 root netem slot 30ms",
                   "tc qdisc del dev hawser_v0 root"),
          PEERS[0].pinging(HUB.address, "-f -l 100")):
        eventually(ring, 32, "the ring", 90)
    PEERS[0].run(f"ip link set {PEERS[0].name} down")
    eventually(lambda: HUB.counters()["rx_buffers"], 32, "the buffers, all for datagrams,")


def send_req(cable, node, qpn, size=65524, **fields):
    return cable.request(1 << 60 | node.qpn(), struct.pack(">II", qpn, size), **fields)


def a_rep_has_the_right_parameters():
    bring_up([PEERS[1], HUB], parameters="max_nonsrq_conn_qp=1")
    for node, srq in (PEERS[1], 1), (HUB, 0):
        with Cable(node.device) as cable:
            rep = send_req(cable, node, 77)
            equal((rep.type, rep.srq, rep.rnr_retry_count, rep.data),
                  ("rep", srq, 7, struct.pack(">II", node.qpn(), 65524)))
            # The same peer, as after its restart.
            equal(send_req(cable, node, 77).type, "rep")
        eventually(lambda: node.counters()["connections_in"], 1, "the connections")
        equal(node.counters()["conn_replaced"], 1)
    with Cable(HUB.device) as cable:
        # Connect again, because by now the connection may be idle enough to be evicted.
        equal(send_req(cable, HUB, 77).type, "rep")
        cable.lid += 1
        rej = send_req(cable, HUB, 78)
    equal((rej.type, rej.reason, rej.ari_length, rej.data), ("rej", NO_QP, 0, b""))


def a_req_has_the_right_parameters_and_a_bad_rep_is_rejected():
    """The path is to a real port, whose own answer comes too late."""
    bring_up([PEERS[1], HUB])
    address = (1 << 159 | 55 << 128 | port("shca3", "gids/0")).to_bytes(20, "big").hex(":")
    for node, srq in (PEERS[1], 1), (HUB, 0):
        with (Cable(node.device, port("shca3", "lid")) as cable,
              arranged(HOST, "tc qdisc add dev hawser_p3 root netem delay 2s",
                       "tc qdisc del dev hawser_p3 root"),
              node.open(socket.SOCK_DGRAM) as sender):
            node.run(f"ip neighbour add 203.0.113.99 dev {node.name} lladdr {address}")
            sender.sendto(b"", ("203.0.113.99", 9))
            req = cable.expect(lambda message: message.type == "req")
            cable.send(mad.make("rep", struct.pack(">II", 55, 4), tid=req.tid, sender=9 + srq,
                                receiver=req.sender, qpn=90 + srq))
            equal(cable.expect(lambda message: message.type == "rej").reason, CONSUMER)
        equal((req.service, req.srq, req.data),
              (1 << 60 | 55, srq, struct.pack(">II", node.qpn(), 65524)))
        eventually(lambda: node.counters()["conn_bad_terms"], 1, "the REQs with bad private data")


@contextmanager
def scripted_peer(node):
    """The path leads to a real port, whose incoming packets are all dropped."""
    bring_up([node])
    address = (1 << 159 | 55 << 128 | port("shca3", "gids/0")).to_bytes(20, "big").hex(":")
    node.run(f"ip neighbour add 203.0.113.99 dev {node.name} lladdr {address}")
    with (Cable(node.device, port("shca3", "lid")) as cable,
          arranged(HOST, "tc qdisc add dev hawser_p3 root netem loss 100%",
                   "tc qdisc del dev hawser_p3 root"), node.open(socket.SOCK_DGRAM) as sender):
        yield cable, sender


def a_slow_peer_is_waited_for_and_blocks_no_socket():
    with scripted_peer(PEERS[1]) as (cable, sender):
        sender.sendto(b"", ("203.0.113.99", 9))
        req = cable.expect(lambda message: message.type == "req")
        sender.settimeout(3)
        for _ in range(30):
            sender.sendto(bytes(30000), ("203.0.113.99", 9))
        time.sleep(6.5)
        cable.send(mad.make("rep", struct.pack(">II", 55, 65524), tid=req.tid, sender=12,
                            receiver=req.sender, qpn=93))
        equal(cable.answer_to(12).type, "rtu")


def a_peer_that_accepts_is_no_longer_shown_as_refusing():
    node = PEERS[1]
    with scripted_peer(node) as (cable, sender):
        sender.sendto(b"", ("203.0.113.99", 9))
        first = cable.expect(lambda message: message.type == "req")
        cable.send(mad.make("rej", tid=first.tid, receiver=first.sender, reason=NO_QP))
        eventually(lambda: [row["retry_ms"] for row in node.connections(state="datagram")], ["0"],
                   "the backoff")
        sender.sendto(b"", ("203.0.113.99", 9))
        req = cable.expect(lambda message: message.type == "req" and message.sender != first.sender)
        cable.send(mad.make("rep", struct.pack(">II", 55, 65524), tid=req.tid, sender=13,
                            receiver=req.sender, qpn=94))
        cable.expect(lambda message: message.type == "rtu")
        # This closes the connection, and leaves the backoff alone if that is under 1 s old.
        node.run(f"ip link set {node.name} type ipoib mode datagram")
        eventually(node.connections, [], "the connections", 5)


def bad_input_is_counted():
    bring_up([PEERS[0], HUB])
    with Cable(HUB.device) as cable:
        for rej in (send_req(cable, HUB, 0), send_req(cable, HUB, 0xffffff),
                    send_req(cable, HUB, 77, 4), send_req(cable, HUB, 77, transport=1)):
            equal((rej.type, rej.reason), ("rej", CONSUMER))
        for size in 0, 3, 2049, 4096:
            cable.datagram(HUB.qpn(), 0xb1b, bytes(size))
    expected = {"conn_bad_terms": 4, "rx_short": 2, "rx_oversize": 2, "connections_in": 0}
    eventually(lambda: {name: count for name, count in HUB.counters().items() if name in expected},
               expected, "the counters")
    PEERS[0].ping(HUB.address, 60000, "-M do")


def one_port_cannot_keep_the_whole_cap():
    """The port's four connections are all new, so none would be evicted as idle."""
    bring_up([HUB], parameters="max_nonsrq_conn_qp=4")
    with Cable(HUB.device) as cable:
        answers = [send_req(cable, HUB, qpn).type for qpn in range(70, 74)]
        cable.lid += 1
        answers.append(send_req(cable, HUB, 70).type)
    equal(answers, ["rep"] * 5)
    equal(sorted(row["peer"] for row in HUB.connections(way="in", state="up")),
          ["fe80::384"] * 3 + ["fe80::385"])


def socket_of(uid, node):
    made = node.open(socket.SOCK_DGRAM)
    made.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 1 << 28)
    made.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(node.address))
    os.fchown(made.fileno(), uid, -1)
    return made


def one_users_groups_take_nothing_from_another():
    """The subnet administrator is stopped meanwhile, so every join and packet has to wait."""
    near, far = PEERS[1:3]
    bring_up([near, far])
    with (socket_of(2001, near) as hog, socket_of(2002, near) as other,
          far.open(socket.SOCK_DGRAM) as sink):
        sink.bind(("", 9))
        with CLUSTER.opensm.paused():
            for number in range(1 << 17):
                hog.sendto(b"", (f"239.{8 + (number >> 16)}.{number >> 8 & 255}.{number & 255}", 9))
                if number % 16384 == 100 and near.counters()["tx_peer_limit"]:
                    break
            before = near.counters()
            equal(before["tx_peer_limit"], above(0), "the first user's drops at the limit")
            for number in range(20):
                other.sendto(bytes([number]), (far.group, 9))
            moved = near.counters() - before
        equal((moved["tx_peer_limit"], moved["tx_queue_full"]), (0, 0), "the drops")
        # Its first join may time out while opensm reads what came during the pause.
        eventually(lambda: other.sendto(b"x", (far.group, 9)) and
                   select.select([sink], [], [], 0.5)[0], [sink], "the arrival", 60)
        groups = HOST.run(f"grep -c 'complete: *yes' /sys/kernel/debug/ipoib/{near.name}_mcg")
        equal(int(groups), below(8192), "the joins that the second user waited for")
        HOST.run("rmmod ib_ipoib")


tap.run(tap.fixture.around(lambda: CLUSTER, tap.named(
    two_of_four_connect_and_all_get_through, a_slot_is_reused_and_an_idle_peer_is_evicted,
    a_cap_of_0_accepts_no_connection, a_ring_starts_small_and_grows, a_rep_has_the_right_parameters,
    a_req_has_the_right_parameters_and_a_bad_rep_is_rejected,
    a_slow_peer_is_waited_for_and_blocks_no_socket,
    a_peer_that_accepts_is_no_longer_shown_as_refusing, bad_input_is_counted,
    one_port_cannot_keep_the_whole_cap, one_users_groups_take_nothing_from_another)))

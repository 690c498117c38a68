#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""IPoIB on a driver's accelerated netdev, and with the offloads of plain verbs.

The runs on stock show that the profiles imitate their drivers correctly.
"""

import json
import os
import socket
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from ipoib import Cluster, Node, assign_lid, bring_up, echoes
from matchers import above, at_least, containing
from tap import equal, eventually

HOST = hosts.alone()
PARTITIONS = "Default=0x7fff, ipoib: ALL=full;\nTwo=0x0002, ipoib, mtu=5: ALL=full;\n"
PROFILES = "none", "mlx5", "hfi1", "mlx4"
CLUSTER = Cluster(HOST, list(PROFILES), PARTITIONS)
NODES = {profile: Node(HOST, index, "datagram") for index, profile in enumerate(PROFILES)}
PEER = NODES["none"]
loaded = None


def up(stack="hawser", parameters="", again=False):
    global loaded
    if again or loaded != (stack, parameters):
        loaded = None
        bring_up(list(NODES.values()), stack, parameters)
        loaded = stack, parameters


def grown(node, before):
    return adapters.counters(HOST, node.device) - before


def tcp_works(node, family=socket.AF_INET, size=100000):
    """The peer has no offloads, so it checks every checksum."""
    with PEER.open(family=family) as listener, node.open(family=family) as source:
        listener.bind((PEER.address if family == socket.AF_INET else PEER.address6, 0))
        listener.listen()
        source.settimeout(20)
        source.connect(listener.getsockname())
        with listener.accept()[0] as sink:
            for sender, receiver in (source, sink), (sink, source):
                echoes(sender, size, receiver)


def tso_is_used(profile, families, stack):
    up(stack)
    node = NODES[profile]
    for family in families:
        before = adapters.counters(HOST, node.device)
        tcp_works(node, family)
        moved = grown(node, before)
        equal((moved["tx_lso"], moved["bad_send"]), (above(0), 0), "the TSO sends and the bad ones")


def the_drivers_netdev_carries_the_traffic(profile, stack):
    """The profile counts a send as bad unless its queue is locked and running."""
    up(stack)
    node = NODES[profile]
    before = adapters.counters(HOST, node.device)
    equal(node.link()["num_tx_queues"], 4, "the queues")
    tcp_works(node)
    for sender, receiver in (node, PEER), (PEER, node):
        for address in receiver.group, "203.0.113.255":
            sender.ping(address, options=f"-b -I {sender.name}")
    equal(grown(node, before)["bad_send"], 0, "the bad sends")
    stats = json.loads(node.run(f"ip -s -j link show {node.name}"))[0]["stats64"]
    equal((stats["rx"]["bytes"], stats["tx"]["bytes"]), (above(100000),) * 2, "the bytes counted")


def flows_are_spread_over_the_queues(stack):
    up(stack)
    node = NODES["mlx5"]
    node.ping(PEER.address)
    before = node.counters()
    for port in range(9000, 9100):
        with node.open(socket.SOCK_DGRAM) as s:
            s.sendto(b"", (PEER.address, port))
    moved = node.counters() - before
    equal([moved[f"tx{queue}_packets"] for queue in range(4)], [above(0)] * 4, "each queue's")
    equal(node.run(f"ethtool -l {node.name}"), containing("Combined:\t4"), "the channels")
    equal(node.run(f"ethtool {node.name}"), containing("Link detected: yes"), "the link")


def packets_that_waited_for_a_path_are_sent(profile):
    """They wait outside the queue's lock, which the driver needs."""
    up(again=True)
    node = NODES[profile]
    before = adapters.counters(HOST, node.device)
    node.run(f"ip neighbour replace 203.0.113.77 dev {node.name} lladdr {PEER.link()['address']}")
    PEER.run(f"ip address add 203.0.113.77/32 dev {PEER.name}")
    with PEER.open(socket.SOCK_DGRAM) as sink, node.open(socket.SOCK_DGRAM) as source:
        sink.bind(("203.0.113.77", 0))
        sink.settimeout(20)
        with CLUSTER.opensm.paused():
            for number in range(3):
                source.sendto(bytes([number]), sink.getsockname())
        equal([sink.recv(1) for _ in range(3)], [b"\0", b"\1", b"\2"])
    equal(grown(node, before)["bad_send"], 0, "the bad sends")


def add_children(undo, *nodes):
    """Give each node the child "two", in 198.18.0.0/24."""
    for each in nodes:
        each.run(f"ip link add link {each.name} name two up type ipoib pkey 2")
        undo.callback(each.run, "ip link delete two")
        each.run(f"ip address add 198.18.0.{each.number}/24 dev two")


def children_work(profile, stack):
    up(stack)
    node = NODES[profile]
    with ExitStack() as undo:
        add_children(undo, node, PEER)
        node.reaches(f"198.18.0.{PEER.number}", 4000, "-M do")
        equal(node.run("ip -d link show two"), containing("mtu 4092") & containing("qdisc mq"))


def datagrams_of_any_length_arrive_whole():
    """A frame is copied, or becomes its skb's head, or its fragments. mlx4's DMA is bounced."""
    up()
    node = NODES["mlx4"]
    with ExitStack() as undo:
        add_children(undo, node, PEER)
        PEER.reaches(f"198.18.0.{node.number}", 4000, "-M do")
        sink, source = (undo.enter_context(each.open(socket.SOCK_DGRAM)) for each in (node, PEER))
        sink.bind((f"198.18.0.{node.number}", 0))
        for size in 1, 224, 225, 2016, *range(3696, 3712), *range(3712, 4065, 16):
            source.sendto(data := os.urandom(size), sink.getsockname())
            equal(sink.recv(5000), data, f"the datagram of {size} bytes")


def sysfs_makes_a_child(profile):
    up()
    node = NODES[profile]
    files = f"ip netns exec {node.space} tee /sys/class/net/{node.name}"
    HOST.run(f"echo 2 | {files}/create_child")
    equal(node.run(f"ip -d link show {node.name}.0002"), containing("numtxqueues 4"), "the child")
    HOST.run(f"echo 2 | {files}/delete_child")


def hawser_stats_has_the_counters_of_mlx5():
    up()
    node = NODES["mlx5"]
    equal(HOST.run(f"ip netns exec {node.space} sh -c 'mount -t debugfs none /sys/kernel/debug;"
                   " hawser stats -a'"),
          containing(f'ipoib_faults_total{{netdev="{node.name}",reason="tx_too_long"}}'))


def a_child_of_mlx5_starts_in_its_parents_namespace():
    """The driver would take whatever has the parent's index there for the parent."""
    up()
    node = NODES["mlx5"]
    equal(node.run(f"ip link add link {node.name} name two netns 1 type ipoib pkey 2 2>&1 || :"),
          containing("and then move it"), "the error")


def a_new_lid_does_not_close_the_netdev():
    up(again=True)
    nodes = NODES["mlx5"], NODES["hfi1"]
    before = [adapters.counters(HOST, node.device) for node in nodes]
    CLUSTER.opensm.stop()
    for node in nodes:
        assign_lid(node, 0x70 + node.index)
    CLUSTER.opensm.start()
    for node, counters in zip(nodes, before):
        eventually(lambda: adapters.port(HOST, node.device, "lid"), hex(0x70 + node.index),
                   "the LID", 60)
        node.reaches(PEER.address)
        equal((counters["netdev_opened"], grown(node, counters)["netdev_opened"]), (above(0), 0),
              "the opens before and since")


def the_driver_learns_the_mtu(stack):
    """The profile drops what is longer than the MTU that it was given."""
    up(stack)
    node = NODES["mlx5"]
    before = adapters.counters(HOST, node.device)
    node.run(f"ip link set {node.name} mtu 1500")
    PEER.ping(node.address, 1472)
    equal(PEER.succeeds(f"ping -c 1 -w 1 -s 1473 {node.address}"), False, "a longer ping")
    equal(grown(node, before)["short_receive"], at_least(1), "the packets that were too long")
    node.run(f"ip link set {node.name} mtu 4000")
    equal(node.link()["mtu"], 2044, "the MTU, which the broadcast group limits")
    PEER.ping(node.address, 2016)


def set_mode(node, mode):
    return node.succeeds(f"ip link set {node.name} type ipoib mode {mode}")


def only_hfi1_has_connected_mode(stack):
    up(stack)
    equal([set_mode(node, "connected") for node in (PEER, NODES["mlx5"], NODES["hfi1"])],
          [True, False, True], "the changes to connected mode")
    NODES["hfi1"].reaches(PEER.address, 30000, "-M do")
    for node in PEER, NODES["hfi1"]:
        equal(set_mode(node, "datagram"), True, "the change back")
    NODES["hfi1"].reaches(PEER.address, 2000)


def plain_verbs_can_be_chosen():
    """This mlx5 claims checksum offload, which no QP of it can have."""
    up(parameters="ipoib_enhanced=0")
    for node in NODES["mlx5"], NODES["hfi1"]:
        equal(node.link()["num_tx_queues"], 1, "the queues")
        tcp_works(node)
        equal([set_mode(each, "connected") for each in (node, PEER)], [True, True])
        node.reaches(PEER.address, 30000, "-M do")
        equal(set_mode(PEER, "datagram"), True)


def connected_mode_does_without_tso():
    up(again=True)
    node = NODES["mlx4"]
    equal([set_mode(each, "connected") for each in (node, PEER)], [True, True])
    before = adapters.counters(HOST, node.device)
    tcp_works(node)
    equal((grown(node, before)["tx_lso"], node.counters()["connections_out"]), (0, 1),
          "the TSO sends and the connections")


def it_follows_the_port_under_traffic():
    """A P_Key that comes and goes has the driver's netdev opened and stopped."""
    def grant(text):
        CLUSTER.opensm.stop()
        Path("/run/hawser-sm/partitions").write_text(text)
        CLUSTER.opensm.start()

    up(again=True)
    nodes = NODES["mlx5"], NODES["hfi1"]
    with ExitStack() as stack:
        for node in PEER, *nodes:
            node.run(f"ip link add link {node.name} name nine up type ipoib pkey 9")
            node.run(f"ip address add 198.18.0.{node.number}/24 dev nine")
        for node in nodes:
            stack.enter_context(node.pinging(f"198.18.0.{PEER.number}", "-i 0.05"))
        grant(f"{PARTITIONS}Nine=0x0009, ipoib: ALL=full;\n")
        for node in nodes:
            node.reaches(f"198.18.0.{PEER.number}")
        grant(PARTITIONS)
        for node in nodes:
            eventually(lambda: node.run("ip link show nine"), containing("NO-CARRIER"),
                       "the child", 60)
            node.reaches(PEER.address)
            node.run(f"ip link set {node.name} down")
            equal(adapters.counters(HOST, node.device)["bad_send"], 0, "the bad sends")


def the_adapter_is_reset_under_traffic(profile):
    up(again=True)
    node = NODES[profile]
    node.run(f"ip link add link {node.name} name two up type ipoib pkey 2")
    with node.pinging(PEER.address, "-i 0.01"), PEER.pinging(node.address, "-i 0.01"):
        node.ping(PEER.address)
        adapters.inject(node.device, "fatal")
        with adapters.profile(HOST, profile):
            HOST.run(f"rdma link delete {node.device} &&"
                     f" rdma link add {node.device} type shca_ib netdev hawser_v{node.index}")
        # The link comes up before QP0 exists, and this opensm has no periodic sweep.
        CLUSTER.opensm.signal("HUP")
        HOST.run(f"set -e{node.script()}")
        node.await_carrier()
        node.reaches(PEER.address)


def on_each_netdev(case, *arguments):
    return [(f"{name} on {profile}", partial(case, profile, *arguments))
            for name, _ in tap.named(case) for profile in ("mlx5", "hfi1")]


def on_stack(stack):
    return [(f"{name} [{stack}]", case) for name, case in [
        ("TSO is used on mlx4", partial(tso_is_used, "mlx4", [socket.AF_INET], stack)),
        ("TSO is used on mlx5",
         partial(tso_is_used, "mlx5", [socket.AF_INET, socket.AF_INET6], stack)),
        *on_each_netdev(the_drivers_netdev_carries_the_traffic, stack),
        *on_each_netdev(children_work, stack),
        *((name, partial(case, stack)) for name, case in tap.named(
            flows_are_spread_over_the_queues, the_driver_learns_the_mtu,
            only_hfi1_has_connected_mode))]]


tap.run(tap.fixture.around(lambda: CLUSTER, [
    *on_stack("stock"), *on_stack("hawser"),
    *on_each_netdev(packets_that_waited_for_a_path_are_sent),
    *on_each_netdev(sysfs_makes_a_child),
    *tap.named(datagrams_of_any_length_arrive_whole, hawser_stats_has_the_counters_of_mlx5,
               a_child_of_mlx5_starts_in_its_parents_namespace,
               a_new_lid_does_not_close_the_netdev, plain_verbs_can_be_chosen,
               connected_mode_does_without_tso,
               it_follows_the_port_under_traffic),
    *on_each_netdev(the_adapter_is_reset_under_traffic)]))

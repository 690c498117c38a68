#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The tree of routes, and what changes to neighbours, routes and interfaces do to ids."""

import ctypes
import os
import socket
from contextlib import contextmanager
from errno import ENETUNREACH, ENODEV, ENOMEM, ETIMEDOUT
from pathlib import Path

import lib_path  # noqa: F401
from cm_harness import main, script
from cma_harness import PORT, US, channel, connected, connecting, failed, ip, routes
from consumer import has
from hosts import LIB, ROCE, sh
from tap import equal, eventually
from ucm import refused
from wires import InfiniBand, Roce

NEW_MAC = "02:00:00:00:00:99"
CLONE_NEWNET = 0x40000000


def set_mac(peer, mac, dev="hawser0"):
    sh(f"ip neighbour replace {ip(peer)} lladdr {mac} dev {dev}")


def route_after_gid_appears(ours, dst, src=b""):
    def attempt():
        id = ours.create()
        try:
            id.resolve(dst, src)
        except OSError:
            return False
        ours.poll(30)
        return ours.events.pop()["event"] == "addr_resolved"

    eventually(attempt, True, "the address resolving")
    return ours.routed(dst, src)


@contextmanager
def inside(namespace):
    def enter(file):
        equal(ctypes.CDLL(None).setns(file.fileno(), CLONE_NEWNET), 0, "the result of setns")

    with open("/proc/self/ns/net") as home, open(f"/run/netns/{namespace}") as away:
        enter(away)
        try:
            yield
        finally:
            enter(home)


@script(InfiniBand)
def the_tree_agrees_with_a_list(s):
    for seed in range(1, 4):
        sh(f"insmod {LIB}/tree_test.ko seed={seed}; rmmod tree_test")


@script(Roce)
def ids_enter_and_leave_the_tree(s):
    def nodes():
        return [(node["peer"], int(node["ids"])) for node in routes()]

    ours = channel(s)
    waiting = ours.resolved((ip(4), PORT))
    ids = [ours.routed((ip(peer), PORT + number)) for number, peer in enumerate((3, 2, 3))]
    equal(nodes(), [(ip(2), 1), (ip(3), 2)])
    waiting.set_path(ids[0].raw_path())
    ids[0].destroy()
    ids[1].destroy()
    equal(nodes(), [(ip(3), 1), (ip(4), 1)])
    has(routes()[0], ifindex=str(socket.if_nametoindex("hawser0")), mac=Roce.PEER_MAC)
    ids[2].destroy()
    waiting.destroy()
    equal(nodes(), [])


@script(Roce)
def a_new_mac_fails_pending_ids_and_notifies_established_ones(s):
    ours = channel(s)
    established, open_ = connected(s, ours)
    closed, c = connected(s, ours)
    s.send(c.message("dreq"))
    closed.expect_event("disconnected")
    rejected, c = connecting(s, ours)
    s.send(c.message("rej", sender=0, reason=28))
    rejected.expect_event("rejected")
    answered, c = connecting(s, ours)
    s.send(c.message("rep"))
    answered.expect_event("connect_response")
    pending, c = connecting(s, ours)
    elsewhere, _ = connecting(s, ours, peer=3)
    routed, resolved = ours.routed((ip(), PORT)), ours.resolved((ip(), PORT))

    sh(f"ip neighbour delete {ip()} dev hawser0")
    set_mac(2, Roce.PEER_MAC)
    set_mac(5, NEW_MAC)
    ours.quiet()

    set_mac(2, NEW_MAC)
    for id in answered, pending:
        id.expect_event("unreachable", status=-ETIMEDOUT)
        s.expect("rej", reason=4)
    established.expect_event("unreachable", status=-ETIMEDOUT)
    failed(s, reason="mac_changed", dst=f"{ip()}:{PORT}")
    # It is still connected, so its consumer can disconnect it.
    established.disconnect()
    s.send(open_.message("drep", tid=s.expect("dreq").tid))
    established.expect_event("disconnected")
    set_mac(2, Roce.PEER_MAC)
    set_mac(2, NEW_MAC)
    s.send(c.message("rep"))
    s.expect("rej")

    # These ids start with the new MAC, so a second update to it is no change for them.
    resolved.route()
    resolved.expect_event("route_resolved")
    for id in routed, resolved:
        id.connect()
        s.expect("req")
    sh(f"ip neighbour delete {ip()} dev hawser0")
    set_mac(2, NEW_MAC)
    ours.quiet()
    has(routes()[0], peer=ip(), mac=NEW_MAC)
    s.reasons("peer_consumer mac_changed=3 orphan_rep")
    s.wire.unplug()


@script(Roce)
def a_mac_changes_before_the_route_is_resolved(s):
    id = channel(s).resolved((ip(), PORT))
    set_mac(2, NEW_MAC)
    id.route()
    has(routes()[0], mac=NEW_MAC)


@script(Roce)
def a_local_address_has_no_neighbour_mac(s):
    channel(s).routed((US, PORT))
    has(routes()[0], peer=US, mac="00:00:00:00:00:00")


@script(Roce)
def a_silent_neighbour_delays_no_other(s):
    ours = channel(s)
    silent = [ours.create() for _ in range(50)]
    for id in silent:
        id.resolve((ip(9), PORT), timeout_ms=600000)
    late, short_timeout = ours.create(), ours.create()
    late.resolve((ip(8), PORT), timeout_ms=600000)
    short_timeout.resolve((ip(8), PORT), timeout_ms=100)
    ours.routed((ip(), PORT))

    short_timeout.expect_event("addr_error", status=-ETIMEDOUT)
    failed(s, reason="no_neighbour", dst=f"{ip(8)}:{PORT}", code=str(ETIMEDOUT))
    equal((short_timeout.ends()[0][0], short_timeout.device_guid()), ("0.0.0.0", 0))
    set_mac(8, NEW_MAC)
    late.expect_event("addr_resolved")
    short_timeout.resolve((ip(8), PORT))
    short_timeout.expect_event("addr_resolved")
    for id in silent:
        id.destroy()
    ours.quiet()
    s.reasons("no_neighbour")


@script(Roce)
def every_resolution_sees_the_latest_route_and_address(s):
    ours = channel(s)
    far = ("198.18.0.7", PORT)
    sh(f"ip route add {far[0]} via {ip(3)} hoplimit 9")
    has(ours.routed(far).path(), hop_limit=9, sgid=s.wire.gid(1))
    sh(f"ip address add {ip(10)}/24 dev hawser0;"
       f"ip route replace {far[0]} via {ip(3)} src {ip(10)}")
    has(route_after_gid_appears(ours, far).path(), hop_limit=64, sgid=s.wire.gid(10))
    sh(f"ip route replace {far[0]} via {ip(3)}; ip address delete {ip(10)}/24 dev hawser0")
    has(ours.routed(far).path(), sgid=s.wire.gid(1))
    sh(f"ip route delete {far[0]}")
    refused(ENETUNREACH, ours.resolved, far)


@script(Roce, stock=True)
def vlans_have_their_own_gids_and_priorities(s):
    sh("ip link add link hawser0 name hawser0.7 up type vlan id 7 egress-qos-map 6:5\n"
       "ip address add 198.18.0.1/24 dev hawser0.7\n"
       f"ip neighbour add 198.18.0.2 lladdr {NEW_MAC} dev hawser0.7")
    ours = channel(s)
    route_after_gid_appears(ours, ("198.18.0.2", PORT))
    id = ours.resolved(("198.18.0.2", PORT))
    id.set("tos", 0x10)
    id.route()
    id.expect_event("route_resolved")
    has(id.path(), sl=5, sgid=0xffffc6120001)
    equal(id.device_guid(), s.guid)


@script(Roce)
def namespaces_are_isolated(s):
    ours = channel(s)
    ifindex = socket.if_nametoindex("hawser0")
    sh("ip netns add hawser")
    s.cleanup.callback(sh, "ip netns delete hawser")
    # Only from inside can an interface be given an index that is taken outside.
    sh("ip link add link hawser0 name outer netns hawser type macvlan\n"
       "ip -netns hawser -batch - <<EOF\n"
       f"link add link outer name inner index {ifindex} type macvlan\n"
       "link add bare0 up type veth peer bare1\nlink set bare1 up\nlink set inner up\n"
       f"address add 198.18.0.1/24 dev bare0\naddress add {ip(20)}/24 dev inner\n"
       f"neighbour add {ip()} lladdr {Roce.PEER_MAC} dev inner\nEOF")
    ours.listener(("0.0.0.0", PORT))
    connecting(s, ours)

    with inside("hawser"):
        ours.listener(("0.0.0.0", PORT))
        id = ours.create()
        id.resolve(("198.18.0.2", PORT))
        id.expect_event("addr_error", status=-ENODEV)
        failed(s, reason="no_device", dst=f"198.18.0.2:{PORT}")
        route_after_gid_appears(ours, (ip(), PORT))
        set_mac(2, NEW_MAC, "inner")
    equal(sorted((node["ifindex"], node["peer"], node["mac"]) for node in routes()),
          [(str(ifindex), ip(), mac) for mac in (Roce.PEER_MAC, NEW_MAC)])
    ours.quiet()
    s.wire.unplug()


@script(InfiniBand, stock=True)
def a_bond_failover_raises_addr_change(s):
    sh("modprobe bonding max_bonds=0\nip -batch - <<EOF\n"
       "link add hawser_bond type bond mode active-backup fail_over_mac active\n"
       + "".join(f"link add leg{n} master hawser_bond type veth peer foot{n}\nlink set foot{n} up\n"
                 for n in range(2))
       + f"link set hawser_bond up\naddress add {US}/24 dev hawser_bond\n"
       f"neighbour add {ip()} lladdr {NEW_MAC} dev hawser_bond\nEOF\n"
       "ip link set hawser_bond type bond active_slave leg0\n"
       f"rdma link add hawser_rxe type {ROCE} netdev hawser_bond")
    s.cleanup.callback(sh, "rdma link delete hawser_rxe\nfor link in hawser_bond leg0 leg1; do "
                           "ip link delete $link; done")
    ours = channel(s)
    id = ours.listener((US, PORT))
    ours.listener(("0.0.0.0", PORT + 1))
    sh("ip link set hawser_bond type bond active_slave leg1")
    id.expect_event("addr_change")
    ours.quiet()


def a_failed_allocation_fails_the_resolve(s):
    ours = channel(s)
    id = ours.resolved((ip(), PORT))
    wait = Path("/sys/kernel/debug/failslab/ignore-gfp-wait")
    verbose = Path("/sys/kernel/debug/failslab/verbose")
    wait.write_text("N")
    verbose.write_text("0")
    s.cleanup.callback(wait.write_text, "Y")
    nth = os.open("/proc/thread-self/fail-nth", os.O_WRONLY)
    s.cleanup.callback(os.close, nth)
    os.write(nth, b"1")
    refused(ENOMEM, id.route)
    equal(routes(), [])
    s.reasons("no_memory")
    id.route()
    id.expect_event("route_resolved")


# Only the debug kernel can make an allocation fail.
if Path("/proc/self/fail-nth").exists():
    script(Roce)(a_failed_allocation_fails_the_resolve)

main()

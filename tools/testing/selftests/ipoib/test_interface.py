#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What administrators and their tools see of an interface."""

import errno
import itertools
import re
import socket
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import races
import tap
from compat import IPOIB_QUEUE_LEN
from hosts import arranged, inside
from ipoib import Cluster, bring_up
from matchers import containing, other_than
from tap import equal, eventually
from ucm import Channel

HOST = hosts.alone()
CLUSTER = Cluster(HOST, ["shca_ib"] * 3,
                  "Default=0x7fff, ipoib: ALL=full;\nTwo=0x0002, ipoib, mtu=5: ALL=full;\n"
                  "Wide=0x0005:\nmgid=ff12:401b::ffff:ffff,scope=5\nALL=full;\n")
PEER = CLUSTER.nodes[2]
NET = Path("/sys/class/net")


def read(name):
    return (NET / name).read_text().strip()


def write(name, text):
    """Write to a sysfs file, and return the errno's name or None."""
    try:
        (NET / name).write_text(text)
    except OSError as error:
        return errno.errorcode[error.errno]


def error_of(command):
    return HOST.run(f"! {command} 2>&1").strip()


def up(name):
    HOST.run(f"ip link set {name} up")
    eventually(lambda: read(f"{name}/carrier"), "1", f"{name}'s carrier", 60)


def ping(address, options=""):
    HOST.run(f"ping -nq -c 2 -i 0.1 -w 60 {options} {address}")


def describe():
    up("ib0")
    equal(write("ib0/create_child", "0x8002\n"), None)
    files = """type addr_len broadcast dev_id dev_port flags mode mtu pkey umcast tx_queue_len
        """.split()
    found = {f"{name}/{file}": read(f"{name}/{file}") for name in ("ib0", "ib0.8002")
             for file in files if file != "mtu" or name == "ib0"}
    found["files"] = [sorted((path.name, path.stat().st_mode) for path in (NET / name).iterdir())
                      for name in ("ib0", "ib0.8002")]
    found["address"] = read("ib0/address")[:2], read("ib0/address")[12:], read("ib0.8002/parent")
    found["parameters"] = {path.name: (path.read_text(), path.stat().st_mode)
                           for path in Path("/sys/module/ib_ipoib/parameters").iterdir()}
    found["ip"] = re.findall(r"ipoib.*umcast \S+|maxmtu \d+", HOST.run("ip -d link show ib0"))
    found["ethtool"] = re.findall(r"(?:driver|bus-info|Speed|Duplex|detected):.*",
                                  HOST.run("ethtool -i ib0; ethtool ib0"))
    found["statistics"] = re.findall(r"(\w+):", HOST.run("ethtool -S ib0"))[:9]
    found["debugfs"] = set(re.findall(r"(\w+):\s", HOST.run("cat /sys/kernel/debug/ipoib/ib0_mcg")))
    return found


def it_looks_like_stock():
    HOST.load_ipoib("stock")
    stock = describe()
    stock["parameters"]["ipoib_enhanced"] = "Y\n", 0o100444
    HOST.load_ipoib("hawser")
    equal({name: (ours, stock[name]) for name, ours in describe().items() if ours != stock[name]},
          {}, "what differs")


def values_out_of_range_are_clamped_as_on_stock():
    """Stock is not given the largest SRQ, because it would fill it at once: 512 MiB an adapter."""
    names = "send_queue_size", "recv_queue_size", "max_nonsrq_conn_qp"
    for stack, values, expected in (("hawser", (64, 16384, -1), (128, 8192, 0)),
                                    ("hawser", (100000, 1, 5000), (8192, 2, 4096)),
                                    ("stock", (100000, 1, 5000), (8192, 2, 4096))):
        HOST.load_ipoib(stack, " ".join(map("{}={}".format, names, values)))
        equal(tuple(int(Path("/sys/module/ib_ipoib/parameters", name).read_text())
                    for name in names), expected, f"what {values} become on {stack}")
        up("ib0")


def a_childs_mtu_is_clamped_as_on_stock():
    for stack in "hawser", "stock":
        HOST.load_ipoib(stack)
        for mtu in 9000, 65535:
            HOST.run(f"ip link add link ib0 name c{mtu} mtu {mtu} type ipoib")
            up(f"c{mtu}")
            equal(read(f"c{mtu}/mtu"), "2044", f"the MTU on {stack}")


def spaces_around_a_number_are_ignored():
    HOST.load_ipoib("hawser")
    equal([write("ib0/create_child", " 0x8002 \n"), write("ib0/delete_child", "0x8002\r\n"),
           write("ib0/umcast", "1 \n"), read("ib0/umcast")], [None, None, None, "1"])


def bad_values_change_nothing():
    HOST.load_ipoib("hawser", "send_queue_size=200")
    up("ib0")
    equal([write("ib0/mode", text) for text in ("conn", "connected" * 9)], ["EINVAL"] * 2)
    equal([write("ib0/create_child", text) for text in ("0", "0x8000", "0x10000", "x", "0x7fff")],
          ["EINVAL"] * 4 + ["ENOTUNIQ"])
    equal(write("ib0/delete_child", "5"), "ENODEV")
    for command in ("set ib0 mtu 71", "set ib0 mtu 4093", "add link ib0 name c type ipoib pkey 0",
                    "add link lo name c type ipoib", "add name c type ipoib",
                    "set ib0 type ipoib pkey 5"):
        error_of(f"ip link {command}")
    equal((read("ib0/mode"), read("ib0/mtu"), read("ib0/tx_queue_len"), (NET / "c").exists()),
          ("datagram", "2044", IPOIB_QUEUE_LEN, False))


def the_mode_sets_the_mtu():
    HOST.load_ipoib("hawser")
    equal((write("ib0/mode", "Connected"), read("ib0/mode"), read("ib0/mtu")),
          (None, "connected", "65520"))
    up("ib0")
    equal(read("ib0/mtu"), "65520")
    equal((write("ib0/mode", "datagram\n"), read("ib0/mtu")), (None, "2044"))
    for asked, got in ("1500", "1500"), ("4000", "2044"):
        equal((write("ib0/mtu", asked), read("ib0/mtu")), (None, got))
    HOST.run("ethtool -C ib0 rx-usecs 7")
    equal(" ".join(HOST.run("ethtool -c ib0").split()), containing("rx-usecs: 7 "), "the settings")


def children_are_in_their_partitions():
    bring_up([PEER])
    PEER.run(f"ip link add link {PEER.name} name two up type ipoib pkey 2;"
             f"{PEER.enter} ip address add 198.18.0.3/24 dev two")
    equal([write("ib0/create_child", key) for key in ("2", "0x8002", "0x8009")],
          [None, "ENOTUNIQ", None])
    HOST.run("ip address add 198.18.0.1/24 dev ib0.0002")
    up("ib0")
    eventually(lambda: read("ib0.0002/carrier"), "1", "the child's following its parent", 60)
    ping("198.18.0.3", "-s 4000 -M do")
    equal((read("ib0.0002/mtu"), read("ib0.0002/iflink"), read("ib0.8009/carrier")),
          ("4092", read("ib0/ifindex"), "0"))
    equal(error_of("ip link add link ib0.0002 name c type ipoib"), containing("child cannot"))
    HOST.run("ip link delete ib0; ip link set ib0 down")
    equal(read("ib0.0002/operstate"), "down")
    equal((write("ib0/delete_child", "2"), (NET / "ib0.0002").exists()), (None, False))


def rping(address):
    with adapters.Daemon(HOST, "rping", f"rping -s -V -a {address}"):
        races.await_cm_listener(HOST, "rping")
        PEER.rping(address)


def rdma_cm_finds_the_child_with_the_address():
    bring_up([PEER])
    HOST.run("ip link add link ib0 name twin type ipoib mode connected;"
             "ip address add 203.0.113.50/24 dev twin")
    up("ib0")
    up("twin")
    equal(read("twin/mtu"), "65520")
    rping("203.0.113.50")


def a_bond_fails_over():
    bring_up([PEER])
    with arranged(HOST, """
            ip link add hawser_bond type bond mode active-backup miimon 100
            ip link set ib0 master hawser_bond; ip link set ib1 master hawser_bond
            ip address add 203.0.113.60/24 dev hawser_bond""", "ip link delete hawser_bond"):
        up("hawser_bond")
        ping(PEER.address)
        active = read("hawser_bond/bonding/active_slave")
        HOST.run(f"ip link set {active} down")
        PEER.reaches("203.0.113.60")
        equal(read("hawser_bond/bonding/active_slave"), other_than(active, ""), "the active member")
        rping("203.0.113.60")


def umcast_leaves_a_group_to_its_process():
    def send_only():
        text = HOST.run("cat /sys/kernel/debug/ipoib/ib0_mcg")
        return re.findall(f"(?s)GID: {mgid}\n.*?complete: +(\\w+)\n +send_only: +(\\w+)", text)

    mgid = "ff12:401b:ffff::f02:202"
    bring_up([PEER])
    equal(write("ib0/umcast", "1"), None)
    HOST.run("ip address add 203.0.113.70/24 dev ib0")
    up("ib0")
    with adapters.Daemon(HOST, "mckey", "mckey -m 239.2.2.2 -p 0x0002 -b 203.0.113.70"):
        eventually(lambda: HOST.run("saquery -C shca0 -g"), containing(mgid), "the groups")
        with socket.socket(type=socket.SOCK_DGRAM) as member:
            group, own = map(socket.inet_aton, ("239.2.2.2", "203.0.113.70"))
            member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group + own)
            member.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
            member.sendto(b"", ("239.2.2.2", 9))
            eventually(send_only, [("yes", "yes")], "the group")
            equal(write("ib0/umcast", "0"), None)
            eventually(send_only, [("yes", "no")], "the group")


def it_returns_from_a_deleted_namespace_and_its_files_are_renamed():
    bring_up([PEER])
    HOST.run(f"ip netns delete {PEER.space}")
    eventually((NET / PEER.name).exists, True, "its return")
    HOST.run(f"ip link set {PEER.name} name other")
    equal(sorted(path.name for path in Path("/sys/kernel/debug/ipoib").glob("[no]*")),
          ["other_conn", "other_mcg", "other_path"])


def only_the_guid_of_the_address_can_be_set():
    HOST.load_ipoib("hawser")
    own = read("ib0/address")
    error_of(f"ip link set ib0 address 00{own[2:]}")
    error_of(f"ip link set ib0 address {own[:36]}{':'.join(['00'] * 8)}")
    HOST.run(f"ip link set ib0 address {own[:36]}{':'.join(['02'] * 8)}; ip link set ib0 up")
    equal(error_of(f"ip link set ib0 address {own}"), containing("busy"), "the error")
    up("ib1")
    equal((read("ib0/carrier"), read("ib0/address")[-2:]), ("0", "02"))
    HOST.run(f"ip link set ib0 down; ip link set ib0 address {own}")
    up("ib0")


def a_child_keeps_the_address_that_it_is_made_with():
    """The port has no such GID, so the child gets no carrier."""
    for stack in "hawser", "stock":
        HOST.load_ipoib(stack)
        asked = read("ib0/address")[:36] + ":".join(["02"] * 8)
        HOST.run(f"ip link add link ib0 name stranger address {asked} type ipoib")
        equal(read("stranger/address")[12:], asked[12:], f"the GID on {stack}")
        up("ib0")
        equal((read("stranger/address")[12:], read("stranger/carrier")), (asked[12:], "0"),
              f"the GID and the carrier on {stack}")
    equal(HOST.run("dmesg"),
          containing("stranger: no carrier until port 1 has the GUID 0x0202020202020202"),
          "the log")


def the_broadcast_address_chooses_the_scope():
    for stack in "hawser", "stock":
        HOST.load_ipoib(stack)
        HOST.run("ip link add link ib0 name wide type ipoib pkey 5")
        wide = read("wide/broadcast").replace("ff:12", "ff:15")
        HOST.run(f"ip link set wide broadcast {wide}")
        up("wide")
        equal(read("wide/broadcast"), wide, f"the address on {stack}")


def in_a_vrf(node):
    """The interface loses its IPv6 addresses as it enters."""
    node.run(f"""ip -batch - <<END
link add red up type vrf table 10
link set {node.name} master red
address replace {node.address6}/64 dev {node.name}
address add fe80::{node.number}/64 dev {node.name}
END""")
    node.await_carrier()


def ip_and_rdma_cm_work_in_a_vrf():
    def connect(listen, dst, src):
        with Channel() as server, Channel() as client:
            where = listen, 4000, PEER.link()["ifindex"]
            inside(PEER.space, lambda: server.listener(where))
            id = inside(near.space, lambda: client.routed((dst, 4000, scope), (src, 0, scope)))
            id.connect(qpn=next(qpns))
            server.request().accept(qpn=next(qpns))
            id.expect_event("connect_response")

    near, qpns = CLUSTER.nodes[1], itertools.count(0x7000)
    HOST.run("modprobe vrf")
    bring_up([near, PEER])
    for node in near, PEER:
        in_a_vrf(node)
    scope = near.link()["ifindex"]
    for address in PEER.address, PEER.address6:
        near.reaches(address, 30000, "-M do -I red")
    for dst, src in (PEER.address, near.address), (PEER.address6, near.address6), (
            f"fe80::{PEER.number}", f"fe80::{near.number}"):
        for listen in "::", dst:
            connect(listen, dst, src)
    # These are local by a route alone.
    for dst, src in ("203.0.113.99", near.address), ("2001:db8::99", near.address6):
        PEER.run(f"ip route add local {dst} dev {PEER.name} table 10")
        near.run(f"ip neighbour add {dst} dev {near.name} lladdr {PEER.link()['address']}")
        connect("::", dst, src)
    # A packet that is too long for a datagram lowers the MTU of a route in the VRF.
    near.run(f"ip neighbour replace {PEER.address} dev {near.name}"
             f" lladdr 00{PEER.link()['address'][2:]}")
    near.reaches(PEER.address, 30000, "-I red")
    equal(near.run(f"ip route get {PEER.address} vrf red"), containing(" mtu 2044"), "the route")


tap.run(tap.fixture.around(lambda: CLUSTER, tap.named(
    it_looks_like_stock, values_out_of_range_are_clamped_as_on_stock,
    a_childs_mtu_is_clamped_as_on_stock,
    spaces_around_a_number_are_ignored, bad_values_change_nothing, the_mode_sets_the_mtu,
    children_are_in_their_partitions, rdma_cm_finds_the_child_with_the_address, a_bond_fails_over,
    umcast_leaves_a_group_to_its_process,
    it_returns_from_a_deleted_namespace_and_its_files_are_renamed,
    only_the_guid_of_the_address_can_be_set, a_child_keeps_the_address_that_it_is_made_with,
    the_broadcast_address_chooses_the_scope, ip_and_rdma_cm_work_in_a_vrf)))

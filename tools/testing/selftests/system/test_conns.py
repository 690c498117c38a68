#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What "hawser conns" shows and to whom, and "hawser kill"."""

import os
import socket
import struct
import time
from contextlib import contextmanager
from errno import EBUSY, EINVAL, EOPNOTSUPP, EPERM, ESRCH, ETIMEDOUT
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import ipoib
import srp
import tap
from command import NOBODY, establish, hawser, records, refuse
from consumer import has
from hosts import arranged, changed, inside
from matchers import above, at_least, below, containing, matching
from tap import equal, eventually
from ucm import Channel

HOST = hosts.alone()
SERVER = (HOST.address, 4000)
ALICE, BOB = 1000, 1001
PROCESS = Path("/proc/self/comm").read_text().strip()

NETLINK_GENERIC, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME = 16, 16, 3, 2
REQUEST_AND_ACK = 5
CMD_GET_IDS, CMD_KILL = 1, 8
A_ALL_NETNS, A_LOCAL_ID = 1, 2


def counts(filters, command="conns"):
    equal({words: len(records(f"{command} {words}")) for words in filters}, filters)


@contextmanager
def connected():
    HOST.use("hawser")
    with Channel() as ours:
        ours.listener(SERVER)
        client = ours.routed(SERVER)
        yield ours, client, establish(client, ours)


def a_connection_has_an_owner_an_age_and_a_path():
    began = time.monotonic()
    with connected() as (_, client, _):
        time.sleep(0.5)
        out, into = records("conns")
        most = (time.monotonic() - began) * 1000
        for end, direction in (out, "out"), (into, "in"):
            has(end, direction=direction, pid=os.getpid(), process=PROCESS, kernel_module=None,
                uid=0, netns=os.stat("/proc/self/ns/net").st_ino, local=HOST.address,
                mtu=128 << client.path()["mtu"], sl=0, pkey="0xffff", rtt_us=above(0),
                age_ms=at_least(500) & below(most), silent_ms=at_least(480) & below(most))
        equal(hawser("conns dir out").splitlines()[1],
              matching(rf" out +1024 +0 +\d+(ms|\.\ds) +{PROCESS}/{os.getpid()}$"))
        counts({f"owner {os.getpid()}": 2, f"owner {PROCESS}": 2, "owner 1": 0, "dir IN": 1,
                f"id {out['local_id']}": 1, f"service {out['service']}": 2, "service nvme": 0,
                f"peer {out['node_guid']}": 2, "peer 0x1234": 0})
        with changed("/etc/hosts", f"{HOST.address} storage7\n"):
            counts({"peer storage7": 2, "dst storage7": 2})
            equal(hawser("conns peer storage8", 2), containing("'storage8' is not"))


def the_keys_of_debugfs_are_all_there():
    with connected() as (ours, _, _):
        refuse(ours.routed((HOST.address, 9)))
        for table, command in ("ids", "conns"), ("peers", "peers"), ("failures", "why"):
            file = [row for row in HOST.table(table)
                    if table != "ids" or row["state"] == "ESTABLISHED"][-1]
            shown = records(command)[-1]
            equal(float(file.pop("time", 0)), shown.get("time", 0))
            equal({key: "-" if shown[key] is None else str(shown[key]) for key in file}, file)


def a_process_name_stays_text():
    HOST.use("hawser")
    with Channel() as ours:
        Path("/proc/self/comm").write_bytes(b"a\x1b[2J\n\xc2\x9b\xff")
        try:
            ours.listener(SERVER)
        finally:
            Path("/proc/self/comm").write_text(PROCESS)
        has(records("conns -l")[0], process="a\x1b[2J\n\x9b?")
        equal(hawser("conns -l").split()[-1], f"a?[2J???/{os.getpid()}")


def listeners_show_their_addresses():
    HOST.use("hawser")
    with (arranged(HOST, f"ip address add 192.0.2.77/24 dev {HOST.netdev}",
                   f"ip address del 192.0.2.77/24 dev {HOST.netdev}"),
          Channel(ALICE) as alice, Channel(BOB) as bob):
        first = alice.listener(SERVER)
        bob.listener(("::", 4001))
        eventually(lambda: HOST.run("cat /sys/class/infiniband/*/ports/1/gids/[0-9]"),
                   containing("c000:024d"), "the GIDs")
        bob.listener(("192.0.2.77", 4000))
        equal({(each["dst"], each["uid"], each["src"]) for each in records("conns -l")},
              {(f"{HOST.address}:4000", ALICE, None), ("192.0.2.77:4000", BOB, None),
               ("[::]:4001", BOB, None)})

        # Both listeners of port 4000 share one id of ib_cm, which Alice created.
        establish(bob.routed(("192.0.2.77", 4000)), bob)
        equal([each["dst"] for each in records("conns -a", user=ALICE)], [f"{HOST.address}:4000"])
        equal(len(records("conns", user=BOB)), 2)
        first.destroy()
        counts({"-l": 2, "-l dst 192.0.2.77": 1, "-l peer 192.0.2.77": 0})
    eventually(lambda: records("conns -a"), [], "what is left")


def a_kernel_consumer_is_named():
    HOST.use("hawser")
    HOST.load_rds("hawser", "rdma")
    hawser(f"rds ping -c 1 {HOST.address}")
    has(records("conns owner rds-rdma")[0], kernel_module="rds_rdma", pid=None, service_name="RDS")
    equal(hawser("conns service rds"), matching(r" RDS .* \[rds_rdma\]\n"))
    HOST.load_rds("none")
    HOST.use("mixed")
    with Channel() as ours:
        ours.listener(SERVER)
        establish(ours.routed(SERVER), ours)
        equal([(each["kernel_module"], each["dst"]) for each in records("conns -a")],
              [("rdma_cm", ":4000")] + [("rdma_cm", f"{HOST.address}:4000")] * 2)


def a_user_sees_only_what_is_theirs():
    HOST.use("hawser")
    with Channel(ALICE) as alice, Channel(BOB) as bob:
        alice.listener(SERVER)
        establish(bob.routed(SERVER), alice)
        refuse(bob.routed((HOST.address, 19)))
        for user, directions, reasons in [(ALICE, ["in"], []), (NOBODY, [], []),
                                          (BOB, ["out"], ["peer_no_listener"]),
                                          (0, ["out", "in"], ["no_listener", "peer_no_listener"])]:
            equal([each["direction"] for each in records("conns", user=user)], directions)
            equal([each["reason"] for each in records("why port 19", user=user)], reasons)
        equal(hawser("kill port 4000", 1, user=BOB), containing("needs CAP_NET_ADMIN"))
        equal(hawser("monitor", 1, user=BOB), containing("needs CAP_NET_ADMIN"))
        equal(hawser("conns --all-netns", 1, user=BOB), containing("needs CAP_NET_ADMIN"))
        equal(len(records("conns state established")), 2)


def kill_disconnects_both_ends():
    with connected() as (ours, client, server):
        establish(ours.routed(SERVER), ours)
        victim = records("conns")[0]
        kill = HOST.start(f"hawser kill id {victim['local_id']}")
        server.expect_event("disconnected")
        server.disconnect()
        client.expect_event("disconnected", status=0)
        equal([line.split()[0] for line in hosts.finish(kill).splitlines()],
              ["STATE", "ESTABLISHED"])
        equal(len(records("conns state established")), 2, "the ends of the other connection")
        has(records("why -n 1")[0], reason="killed", local_id=victim["local_id"], count=1)
        equal(hawser("kill port 4001", 1), containing("no connection"))
        equal(hawser("kill state listen", 1), containing("no connection"))
        equal(hawser("kill", 2), containing("needs a filter"))


def kill_does_not_wait_for_a_peer_that_never_answers():
    with connected() as (ours, client, server):
        waiting = ours.routed(SERVER)
        waiting.connect()
        ours.request()
        began = time.monotonic()
        equal([each["state"] for each in records("kill dir out")],
              ["ESTABLISHED", matching("^(REQ_SENT|MRA_REQ_RCVD)$")])
        client.expect_event("disconnected", status=-ETIMEDOUT)
        waiting.expect_event("unreachable")
        server.expect_event("disconnected")
        equal(time.monotonic() - began, below(10), "the seconds that it took")


def attribute(type, payload):
    return struct.pack("=HH", 4 + len(payload), type) + payload + bytes(-len(payload) % 4)


def ask(sock, family, command, attributes=b""):
    """Returns the errno, and the reply if there was one."""
    sock.send(struct.pack("=IHHIIBBxx", 20 + len(attributes), family, REQUEST_AND_ACK, 0, 0,
                          command, 1) + attributes)
    reply = message = sock.recv(8192)
    if struct.unpack_from("=H", message, 4)[0] == family:
        message = sock.recv(8192)
    return -struct.unpack_from("=i", message, 16)[0], reply


@contextmanager
def family(space=""):
    """Yields a function that makes a request to ib_cm, and returns the errno."""
    def make():
        return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC)

    with inside(space, make) if space else make() as sock:
        reply = ask(sock, GENL_ID_CTRL, CTRL_CMD_GETFAMILY,
                    attribute(CTRL_ATTR_FAMILY_NAME, b"hawser\0"))[1]
        # The name comes first, and then the number.
        number, = struct.unpack_from("=H", reply, 20 + 12 + 4)
        yield lambda *arguments: ask(sock, number, *arguments)[0]


def id_of(record):
    return attribute(A_LOCAL_ID, struct.pack("=I", int(record["local_id"], 16)))


def bad_requests_are_refused():
    with connected(), family() as request:
        equal([request(CMD_KILL), request(CMD_KILL, attribute(A_LOCAL_ID, b"\1")),
               request(CMD_KILL, attribute(A_LOCAL_ID, bytes(4))),
               request(CMD_KILL, id_of(records("conns")[0]) + attribute(999, b"")),
               request(CMD_KILL, id_of(records("conns -l")[0])), request(CMD_GET_IDS),
               request(200)], [EINVAL, EINVAL, ESRCH, EINVAL, EBUSY, EOPNOTSUPP, EOPNOTSUPP])
        equal(len(records("conns state established")), 2)


def each_namespace_sees_its_own():
    first, second = (f"nsenter --net=/run/netns/hawser{n}" for n in (0, 1))
    HOST.use("hawser")
    with (adapters.without_rxe(HOST), adapters.namespaces(HOST, "203.0.113."),
          Channel() as ours):
        inside("hawser1", lambda: ours.listener(("203.0.113.2", 4000)))
        establish(inside("hawser0", lambda: ours.routed(("203.0.113.2", 4000))), ours)
        refuse(inside("hawser0", lambda: ours.routed(("203.0.113.2", 29))))
        for within, states, peers, reasons in [
                ("", [], [], []), (first, ["out"], ["203.0.113.2"], ["peer_no_listener"]),
                (second, ["in"], ["203.0.113.1"], ["no_listener"])]:
            equal([each["direction"] for each in records("conns", within)], states)
            equal([each["peer"] for each in records("peers", within)], peers)
            equal([each["reason"] for each in records("why port 29", within)], reasons)
            equal(hawser("stats -P", within=within),
                  containing(f'connections{{state="ESTABLISHED"}} {len(states)}\n'))
        everything = records("conns --all-netns")
        equal([each["netns"] for each in everything],
              [os.stat(f"/run/netns/hawser{n}").st_ino for n in (0, 1)])
        equal(hawser("conns --all-netns", 1, first), containing("host's own namespace"))
        equal(hawser("monitor --all-netns", 1, first), containing("host's own namespace"))
        with family("hawser1") as request:
            equal([request(CMD_KILL, id_of(everything[0])),
                   request(CMD_KILL, id_of(everything[0]) + attribute(A_ALL_NETNS, b""))],
                  [ESRCH, EPERM])
        equal(hawser("kill port 4000", 1), containing("no connection"))
        equal(len(records("kill port 4000", first)), 1)
    eventually(lambda: [each["netns"] for each in records("--all-netns why port 29")],
               [None, None], "the namespaces of the failures, once they are deleted")


class Adapter(hosts.Host):
    """This host, as the owner of one of its adapters."""

    def __init__(self, name):
        super().__init__([], HOST.address)
        self.device = lambda: name


def infiniband_peers_have_names():
    def srp_is_named():
        equal({(each["kernel_module"], each["direction"]) for each in records("conns service SRP")},
              {("ib_srp", "out"), ("ib_srpt", "in")})
        has(records(f"conns service srp peer {node.address}")[0], gid=node.gid(), dev="shca0")

    with ipoib.Cluster(HOST, ["shca_ib"] * 2) as cluster:
        node = cluster.nodes[1]
        cluster.opensm.stop()
        Path("/sys/class/infiniband/shca1/node_desc").write_text("storage7 HCA-1")
        cluster.opensm.start()
        ipoib.bring_up([node])
        netdev, = os.listdir("/sys/class/infiniband/shca0/device/net")
        HOST.run(f"ip link set {netdev} type ipoib mode connected; ip link set {netdev} up;"
                 f" ip address add 203.0.113.1/24 dev {netdev}")
        node.reaches("203.0.113.1")
        eventually(lambda: len(records("conns state established dev shca0")), 2, "the connections")

        lid = int(adapters.port(HOST, "shca1", "lid"), 16)
        guid = HOST.read("/sys/class/infiniband/shca1/node_guid").strip()
        for each in records("conns dev shca0"):
            has(each, peer=f"lid:{lid}", gid=node.gid(), node="storage7 HCA-1",
                service_name="IPoIB", kernel_module="ib_ipoib", src=None)
        equal(hawser("conns dev shca0 dir out").splitlines()[1],
              matching(rf"^ESTABLISHED +shca0 +{node.gid()} .* IPoIB .* storage7 HCA-1$"))
        names = [f"lid:{lid}", node.gid(), guid, node.address, "STORAGE7", "'storage7 HCA-1'"]
        counts({f"peer {name}": 2 for name in names} | {"peer storage": 0, "-n peer storage7": 0})
        counts({f"peer {name}": 1 for name in names}, "peers")
        srp.srp_returns_what_was_written(Adapter("shca0"), Adapter("shca1"), srp_is_named)

        before = {each["local_id"] for each in records(f"kill service ipoib peer {node.address}")}
        node.reaches("203.0.113.1")
        eventually(lambda: len({each["local_id"] for each in
                                records("conns state established dev shca0")} - before), 2,
                   "the new connections")
        with cluster.opensm.paused():
            has(records("conns dev shca0")[0], node=None, gid=node.gid())


tap.run(tap.named(a_connection_has_an_owner_an_age_and_a_path, the_keys_of_debugfs_are_all_there,
                  a_process_name_stays_text, listeners_show_their_addresses,
                  a_kernel_consumer_is_named, a_user_sees_only_what_is_theirs,
                  kill_disconnects_both_ends, kill_does_not_wait_for_a_peer_that_never_answers,
                  bad_requests_are_refused, each_namespace_sees_its_own,
                  infiniband_peers_have_names))

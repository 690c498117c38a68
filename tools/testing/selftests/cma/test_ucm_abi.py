#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The same commands to stock rdma_ucm and to ours, both on our rdma_cm.

Every errno, and every byte of every response, must be the same. Each command has at most one
fault, because the two may check them in different orders.
"""

import ctypes
import functools
import os
import random
import socket
import struct
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import tap
from cm_harness import RC
from hosts import LIB, arranged
from matchers import above
from tap import equal, eventually
from ucm import IB, TCP, UDP, Gid
from ucm_raw import FAULT, HAS_SERVICES, HAS_USER_EVENTS, PATH_FLAGS, RawChannel, parse_event
from wires import InfiniBand

HOST = hosts.alone()
HERE, THERE, GROUP = (HOST.address, 4001), (HOST.address, 4000), ("239.1.1.1", 0)
BAD_FAMILY = struct.pack("=H14x", socket.AF_UNIX)
IPOIB, UD = 2, 4
NO_ID = 1 << 20
# Commands that name an id, with arguments that are valid.
ON_AN_ID = {
    "bind": {"addr": HERE}, "bind_ip": {"addr": HERE}, "resolve_addr": {"dst": THERE},
    "resolve_ip": {"dst": THERE}, "join": {"addr": GROUP}, "join_ip": {"addr": GROUP},
    "set_option": {"value": b"\0"}, **{name: {} for name in """resolve_route query query_route
        connect listen accept reject disconnect init_qp_attr notify""".split()},
    **({"write_event": {"event": 18}} if HAS_USER_EVENTS else {}),
    **({"resolve_service": {}} if HAS_SERVICES else {})}


class Recorder(RawChannel):
    """A channel that logs each command with its reply."""

    def __init__(self, log):
        super().__init__()
        self.log = log

    def call(self, command, value=b"", **fields):
        reply = super().call(command, value, **fields)
        # The PSNs are random.
        data = reply.data[:24] + reply.data[32:] if command == "init_qp_attr" else reply.data
        self.log.append((command, {**fields, "fd": 0, "response": 0}, reply.error, data.hex()))
        return reply

    def describe(self, id):
        self.call("query_route", id=id)
        for option in range(5):
            self.call("query", id=id, option=option)
        for state in range(8):
            self.call("init_qp_attr", id=id, state=state)

    def expect(self, type):
        event = self.event()
        equal(event.type, type)
        return event.id

    def routed(self, src=HERE, **fields):
        id = self.create(**fields)
        self.must("resolve_ip", id=id, src=src, dst=THERE)
        self.expect("addr_resolved")
        self.must("resolve_route", id=id)
        self.expect("route_resolved")
        return id


def finding_the_device(a, b):
    sysfs = Path("/sys/class/misc/rdma_cm")
    node = os.stat("/dev/infiniband/rdma_cm")
    a.log.append([(sysfs / "abi_version").read_text(), (sysfs / "uevent").read_text(), node.st_mode,
                  Path("/proc/sys/net/rdma_ucm/max_backlog").read_text()])
    # RDMA_NLDEV_CMD_GET_CHARDEV, with RDMA_NLDEV_ATTR_CHARDEV_TYPE.
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 20) as netlink:
        netlink.send(struct.pack("=IHHIIHH8s", 28, 5 << 10 | 15, 1, 0, 0, 12, 69, b"rdma_cm"))
        reply = netlink.recv(4096)
    equal(struct.unpack_from("=H", reply, 4), (5 << 10 | 15,), "the reply's type")
    a.log.append(reply[16:].hex())
    equal(HOST.run("modprobe -R rdma-client-rdma_cm"), "rdma_ucm\n")


def headers(a, b):
    message = a.pack("disconnect", id=NO_ID)
    a.log.extend(a.write(message + bytes(8), length) for length in range(len(message) + 2))
    a.log.extend(a.write(struct.pack("=IHH", number, 0, 0) + bytes(512), 8)
                 for number in (13, 23 + HAS_SERVICES + HAS_USER_EVENTS, 2**31, 2**32 - 1))
    a.log.append(a.write(FAULT, 16))
    # The header can be read, and the body cannot.
    ctypes.memmove(FAULT - 8, message, 8)
    a.log.append(a.write(FAULT - 8, len(message)))
    a.call("create", stated=0)
    os.seteuid(65534)
    try:
        a.call("create")
    finally:
        os.seteuid(0)


def wrong_ids(a, b):
    for command, fields in ON_AN_ID.items():
        for id in NO_ID, 2**32 - 1, b.create(), a.create():
            a.call(command, id=id, **fields)
    for command in "destroy", "leave":
        for id in NO_ID, b.create():
            a.call(command, id=id)


def wrong_arguments(a, b):
    for space in 0, IPOIB, TCP, UDP, IB, 0xffff:
        a.call("create", space=space, qp_type=200)
    id = a.create()
    for fields in ({"addr_size": 0}, {"addr_size": 28}, {"reserved": 1}, {"addr": BAD_FAMILY},
                   {"addr": b""}):
        a.call("bind", id=id, **{"addr": HERE, **fields})
    for fields in ({"dst_size": 0}, {"dst_size": 17}, {"reserved": 1}, {"src": BAD_FAMILY},
                   {"dst": BAD_FAMILY}, {"src": HERE, "src_size": 28}, {"src": ("::", 0)}):
        a.call("resolve_addr", id=id, **{"dst": THERE, **fields})
    for address in BAD_FAMILY, Gid(1):
        a.call("bind_ip", id=id, addr=address)
        a.call("resolve_ip", id=id, dst=address)
        a.call("resolve_ip", id=id, src=address, dst=THERE)
    for level, name in (0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (1, 0), (1, 1), (2, 0):
        for size in 0, 1, 4, 8, 72:
            a.call("set_option", b"\1" * size, id=id, level=level, name=name)
    a.call("set_option", id=id, optlen=2**31)
    a.call("set_option", b"\0", id=id, optval=FAULT)

    id = a.routed()
    a.call("connect", id=id, valid=0)
    a.call("resolve_route", id=id, timeout=0)
    for command in "connect", "accept":
        a.call(command, id=id, stated=279)


def short_and_faulting_responses(a, b):
    id = a.routed()
    for room in 0, 7, 8, 79, 81, 143, 144, 199, 200, 204, 271, 272, 276:
        a.call("query_route", id=id, room=room)
        a.call("init_qp_attr", id=id, state=1, room=room)
        for option in range(4):
            a.call("query", id=id, option=option, room=room)
    for option in range(3):
        a.call("query", id=id, option=option, response=FAULT - 4)
    a.call("query_route", id=id, response=FAULT - 4)
    a.call("init_qp_attr", id=id, state=1, response=FAULT - 4)
    for fields in {"room": 3}, {"response": FAULT}:
        a.call("create", **fields)
        a.call("destroy", id=id, **fields)
    a.call("destroy", id=id)

    a.call("get_event")
    for room in 324, 328, 332:
        a.must("resolve_ip", id=a.create(), dst=THERE)
        a.call("get_event", room=323)
        a.call("get_event", response=FAULT - 100)
        equal(parse_event(a.must("get_event", room=room).data).type, "addr_resolved")


def a_connection(a, b):
    listener = b.bound(THERE, uid=7)
    b.describe(listener)
    b.must("listen", id=listener)
    b.call("listen", id=listener)
    for number, (old, data) in enumerate([(0, bytes(range(1, 57))), (8, b"")]):
        client = a.routed((HOST.address, 4001 + number))
        a.describe(client)
        conn = {"params": bytes([1, 2, 3, 1, 5, 6]), "qkey": 9, "vendor": 0x1234, "attr": 0x56,
                "data": b"\xff" * 256}
        a.must("connect", id=client, qpn=0xff007001 + 2 * number, stated=288 - old,
               **{**conn, "data": data + b"\xff" * 9}, size=len(data))
        server = b.expect("connect_request")
        b.describe(server)
        b.call("reject", id=server, reason=29)
        b.must("accept", id=server, uid=8, qpn=0x7002 + 2 * number, stated=296 - old, size=196,
               **conn)
        a.expect("connect_response")
        a.describe(client)
        a.must("accept", id=client, valid=0, uid=99)
        b.expect("established")
        b.call("notify", id=server, event=4)
        a.must("disconnect", id=client)
        b.expect("disconnected")
        b.must("disconnect", id=server)
        a.expect("disconnected")
        # TIMEWAIT_EXIT comes at no fixed time, and counts only if it is read.
        b.must("destroy", id=server)
        a.must("destroy", id=client)
    for reason in 0, 28, 35:
        a.must("connect", id=a.routed((HOST.address, 4100 + reason)), qpn=0x7100 + reason)
        b.must("reject", id=b.expect("connect_request"), reason=reason, data=b"no", size=2)
        a.expect("rejected")
    b.must("destroy", id=listener)


def a_ud_lookup(a, b):
    b.must("listen", id=b.bound(THERE, space=UDP))
    client = a.routed(space=UDP)
    a.must("connect", id=client, data=b"who", size=3, qkey=5)
    server = b.expect("connect_request")
    b.describe(server)
    b.must("accept", id=server, qpn=0x7200, data=b"me", size=2, qkey=6)
    a.expect("established")
    a.describe(client)


def multicast(a, b):
    id = a.bound(HERE, space=UDP)
    for fields in ({"flags": 2}, {"addr_size": 0}, {"addr_size": 28}, {"addr": BAD_FAMILY},
                   {"room": 3}, {"response": FAULT}):
        a.call("join", id=id, **{"addr": GROUP, **fields})
    for address in BAD_FAMILY, Gid(1):
        a.call("join_ip", id=id, addr=address)
    groups = []
    for command, fields in ("join", {}), ("join", {"flags": 1}), ("join_ip", {}):
        groups.append(a.must(command, id=id, addr=GROUP, uid=len(groups), **fields).word)
        a.expect("multicast_join")
    unread = a.must("join", id=id, addr=("239.1.1.2", 0)).word
    a.wait()
    b.call("leave", id=unread)
    a.call("leave", id=unread, room=3)
    for group in unread, unread, groups[1]:
        a.call("leave", id=group)
    a.call("leave", id=groups[0], response=FAULT)
    a.call("get_event")
    a.must("destroy", id=id)
    a.call("leave", id=groups[2])


def migration(a, b):
    id, other = a.create(uid=1), a.create(uid=2)
    for each in id, other:
        a.must("resolve_ip", id=each, dst=THERE)
    a.expect("addr_resolved")
    a.must("resolve_route", id=id)
    with open("/dev/null") as null:
        for fd in 9999, 2**32 - 1, null.fileno(), b.fd:
            b.call("migrate", id=id, fd=fd)
    b.call("migrate", id=NO_ID, fd=a.fd)
    a.must("migrate", id=id, fd=a.fd)
    b.must("migrate", id=id, fd=a.fd, room=0)
    for channel in a, a, b, b:
        channel.call("get_event")
    a.call("destroy", id=id)
    a.call("migrate", id=id, fd=b.fd, response=FAULT)
    a.must("destroy", id=id)


def paths_of_the_program(a, b):
    draw = random.Random(1)
    for number in range(8):
        id = a.create()
        record = b"\xff" * 64 if number == 0 else draw.randbytes(64)
        paths = struct.pack("=I68x", PATH_FLAGS | 4) + struct.pack("=I4x64s", PATH_FLAGS, record)
        a.call("set_option", paths, id=id, level=1, name=1)
        a.must("resolve_ip", id=id, src=(HOST.address, 4200 + number), dst=THERE)
        a.expect("addr_resolved")
        for value in paths[:72], paths[:-1]:
            a.call("set_option", value, id=id, level=1, name=1)
        a.must("set_option", value=paths, id=id, level=1, name=1)
        a.expect("route_resolved")
        a.must("query", id=id, option=1)
        a.must("query_route", id=id)


def events_of_the_program(a, b):
    for uid in 0, 5:
        id = a.create(uid=uid)
        for event in 0, 4, 17, 18, 19, 20, 256 + 18:
            a.call("write_event", id=id, event=event, status=3, arg=2**64 - 2, data=b"\xff" * 296)
            a.call("get_event")
        a.must("destroy", id=id)


def infiniband_and_its_removal(a, b):
    wire = InfiniBand()
    try:
        id, silent = a.create(space=IB, qp_type=RC), a.create(space=IB, qp_type=UD, uid=0)
        for each in id, silent:
            a.must("resolve_addr", id=each, src=Gid(wire.gid(1), service=IB << 16 | 4000 + each),
                   dst=Gid(wire.gid(2), service=IB << 16 | 4000))
        a.expect("addr_resolved")
        # Each adapter gets a new index, so these responses end before it.
        a.must("query_route", id=id, room=200)
        for option in range(3):
            a.must("query", id=id, option=option, room=272)
    finally:
        wire.unplug()
    a.expect("device_removal")
    eventually(lambda: [RawChannel.call(a, "query", id=each).error for each in (id, silent)],
               ["ENXIO"] * 2, "the errors")
    for command, fields in ON_AN_ID.items():
        a.call(command, id=id, **fields)
    b.call("migrate", id=id, fd=a.fd)
    a.must("destroy", id=id)
    a.call("get_event")


SCRIPTS = [finding_the_device, headers, wrong_ids, wrong_arguments, short_and_faulting_responses,
           a_connection, a_ud_lookup, multicast, migration, paths_of_the_program,
           events_of_the_program, infiniband_and_its_removal]


@functools.cache
def logs(stack):
    """Run every script, so that the module is swapped only once. A failed one leaves its error."""
    # Each run uses the same QP numbers, so ib_cm must not remember the other's.
    HOST.use("none")
    HOST.use(stack)
    equal(Path("/sys/module/rdma_ucm/notes/.note.Hawser").exists(), stack == "hawser",
          "whether rdma_ucm is ours")
    found = {}
    with arranged(HOST, f"insmod {LIB}/mock_ib.ko", "rmmod mock_ib"):
        for script in SCRIPTS:
            log = found[script] = []
            try:
                with Recorder(log) as a, Recorder(log) as b:
                    script(a, b)
            except Exception as error:
                found[script] = error
    return found


def compare(script):
    stock, ours = logs("stock_ucm")[script], logs("hawser")[script]
    for log in stock, ours:
        if isinstance(log, Exception):
            raise log
    for step, (theirs, mine) in enumerate(zip(stock, ours, strict=True)):
        equal(mine, theirs, f"step {step}")
    equal(len(ours), above(1), "the steps")


tap.run((name, functools.partial(compare, script)) for name, script in tap.named(*SCRIPTS))

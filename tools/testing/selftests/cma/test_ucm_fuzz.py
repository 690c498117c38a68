#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Seeded random commands to rdma_ucm, with wrong fields, lengths and pointers, on two channels.

A model follows which channel has each id and group, and how many of their events were read. No
response may exceed its room, and closing the channels must leave nothing. Every address is this
host's own.
"""

import os
import random
import struct
from collections import Counter
from dataclasses import dataclass
from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from cma_harness import routes
from hosts import sh
from matchers import at_most
from tap import equal, eventually
from ucm import IB, TCP, UDP, Gid, pack_address
from ucm_raw import FAULT, LAYOUTS, PATH_FLAGS, ROOM, RawChannel, parse_event

HOST = hosts.alone()
SEEDS = (os.environ.get("SEED") or "1").split()
STEPS = 1500 * int(os.environ.get("ROUNDS") or 1)
MAX_IDS = 12
ENDS = [(HOST.address, 4000), (HOST.address, 4001)]
BAD_ADDRESSES = [b"", b"\xff" * 16, ("::", 4000), ("0.0.0.0", 0), ("127.0.0.1", 4000), Gid(0)]
BAD_POINTERS = [0, FAULT, FAULT - 2, 2**63, 2**64 - 4096, 2**64 - 1]
# The step that an event calls for. Taking it lets ids reach the later states.
NEXT = {"addr_resolved": "resolve_route", "route_resolved": "connect", "connect_request": "accept",
        "connect_response": "accept", "established": "disconnect"}
WEIGHTS = {**dict.fromkeys(LAYOUTS, 1), "get_event": 12, "bind": 2, "join": 2}
# Each of these succeeds about 15 times or more, whatever the order of the events.
MUST_SUCCEED = set("""create destroy bind resolve_ip resolve_route query query_route listen
    get_event set_option migrate connect join""".split())


@dataclass
class Known:
    """An id, which has a channel; or a group, which has an id."""

    owner: object
    reported: int = 0
    has_own_path: bool = False


class Fuzzer:
    def __init__(self, seed, channels):
        self.draw = random.Random(seed)
        self.channels = channels
        self.ids, self.groups = {}, {}
        self.uids = {}
        self.next_uid = 0
        self.successes = Counter()

    def valid_fields(self, command, id):
        draw = self.draw
        self.next_uid += 1
        level, name, value = draw.choice([
            (0, 0, b"\x20"), (0, 1, bytes(4)), (0, 2, bytes(4)), (0, 3, b"\x10"),
            (1, 1, struct.pack("=I4x8x16s16s24s", PATH_FLAGS, *[
                b"\0" * 10 + b"\xff\xff" + pack_address(ENDS[0])[4:8]] * 2, draw.randbytes(24)))])
        fields = {
            "id": id, "uid": self.next_uid, "space": draw.choice([TCP, TCP, UDP, IB]),
            "qp_type": draw.choice([2, 4]), "dst": draw.choice(ENDS), "option": draw.randrange(4),
            "addr": ("239.1.1.1", 0) if "join" in command else draw.choice(
                [*ENDS, (HOST.address, 0)]),
            "state": draw.randrange(4), "qpn": 0x7000 + self.next_uid, "size": draw.randrange(50),
            "data": draw.randbytes(64), "event": draw.choice([4, 18, 19]), "level": level,
            "name": name, "backlog": draw.randrange(3), "flags": draw.randrange(2),
            "fd": draw.choice(self.channels).fd}
        return {"value": value, **{key: fields[key] for key in LAYOUTS[command] if key in fields}}

    def spoil(self, command, fields):
        draw = self.draw
        name, kind = draw.choice([*LAYOUTS[command].items(), ("room", "H"), ("stated", "H")])
        if name in ("response", "optval"):
            fields[name] = draw.choice(BAD_POINTERS)
        elif name in ("addr", "src", "dst"):
            fields[name] = draw.choice(BAD_ADDRESSES)
        elif name == "uid":
            # The model finds a request's listener by its uid, so only other ids go without one.
            fields[name] = fields[name] | 2**63 if command == "create" else 0
        elif name == "optlen":
            fields[name] = draw.choice([0, len(fields["value"]) - 1, 2**31, 2**32 - 1])
        elif kind[-1] == "s":
            fields[name] = draw.randbytes(int(kind[:-1]))
        else:
            top = 256 ** struct.calcsize("=" + kind) - 1
            fields[name] = draw.choice([0, 1, top, top // 2 + 1, draw.randrange(min(top, 350))])

    def step(self, command, id=None, **forced):
        draw = self.draw
        pool = self.groups if command == "leave" else self.ids
        id = draw.choice([*pool] or [0]) if id is None else id
        owner = self.owner(command, id)
        fields = {**self.valid_fields(command, id), **forced}
        at_random = command in ("get_event", "create", "migrate") or draw.random() < 0.05
        channel = owner if owner and not at_random else draw.choice(self.channels)
        if draw.random() < 0.3:
            self.spoil(command, fields)
        reply = channel.call(command, **fields)
        try:
            self.check(channel, command, fields, reply)
        except AssertionError as error:
            raise AssertionError(f"{command} {fields}: {reply}") from error

    def start_ids(self):
        """Random commands alone seldom bring a client to a listener, or an id into a group."""
        shared, end = self.draw.choice([TCP, TCP, UDP]), self.draw.choice(ENDS)
        for space, commands in ((shared, {"bind": {"addr": end}, "listen": {}}),
                                (shared, {"resolve_ip": {"dst": end}}),
                                (UDP, {"bind": {"addr": (HOST.address, 0)}, "join": {}})):
            before = set(self.ids)
            self.step("create", space=space)
            for id in set(self.ids) - before:
                for command, fields in commands.items():
                    self.step(command, id, **fields)

    def owner(self, command, id):
        if command == "leave":
            id = self.groups[id].owner if id in self.groups else None
        return self.ids[id].owner if id in self.ids else None

    def check(self, channel, command, fields, reply):
        # As on stock, a migration writes its response whatever the room.
        equal(len(reply.data), at_most(4 if command == "migrate" else fields.get("room", ROOM)),
              "the bytes written")
        id = fields.get("id")
        # These three have taken effect by the time that their response faults.
        if reply.error and not (reply.error == "EFAULT" and command in ("destroy", "leave",
                                                                        "migrate")):
            if reply.error == "ENOENT" and command != "migrate":
                self.check_unknown(command, id)
            return
        self.successes[command] += not reply.error
        if id is not None:
            owner = self.owner(command, id)
            equal(owner and owner.fd, fields.get("fd", channel.fd), "the id's channel")
        if command in ("destroy", "migrate", "leave"):
            known = (self.groups if command == "leave" else self.ids)[id]
            if not reply.error and "response" not in fields:
                equal(reply.word, known.reported, "the events reported")

        if command == "create":
            self.add_id(reply.word, channel)
            self.uids[fields["uid"]] = reply.word
        elif command in ("join", "join_ip"):
            equal(self.groups.get(reply.word), None, "the group that had this number")
            self.groups[reply.word] = Known(id)
        elif command == "accept":
            self.uids[fields["uid"]] = id
        elif command == "set_option" and fields["level"] == 1:
            self.ids[id].has_own_path = True
        elif command == "migrate":
            known.owner = channel
        elif command == "leave":
            del self.groups[id]
        elif command == "destroy":
            del self.ids[id]
            self.groups = {number: group for number, group in self.groups.items()
                           if group.owner != id}
        elif command == "get_event":
            self.check_event(channel, parse_event(reply.data))

    def check_unknown(self, command, id):
        owner = self.owner(command, id)
        if owner and command == "connect" and self.ids[id].has_own_path:
            # The error is ib_cm's, which finds no GID for the path. The id must still be there.
            owner.must("query", id=id)
        else:
            equal(owner, None, "the channel of an unknown id")

    def add_id(self, number, channel):
        equal(self.ids.get(number), None, "the id that had this number")
        self.ids[number] = Known(channel)

    def check_event(self, channel, event):
        id = event.id
        if event.type.startswith("multicast"):
            self.groups[id].reported += 1
            id = self.groups[id].owner
        elif event.type == "connect_request":
            self.add_id(id, channel)
            id = self.uids[event.uid]
        else:
            equal(self.uids[event.uid], id, "the id of the event's uid")
        equal(self.ids[id].owner, channel, "the event's channel")
        self.ids[id].reported += 1
        if event.type in NEXT and self.draw.random() < 0.8:
            self.step(NEXT[event.type], event.id, valid=event.type != "connect_response")


def fuzz(seed):
    HOST.use("hawser")
    with RawChannel() as first, RawChannel() as second:
        fuzzer = Fuzzer(seed, [first, second])
        for number, command in enumerate(fuzzer.draw.choices([*WEIGHTS], [*WEIGHTS.values()],
                                                             k=STEPS)):
            if number % 30 == 0:
                fuzzer.start_ids()
            if len(fuzzer.ids) > MAX_IDS:
                fuzzer.step("destroy")
            fuzzer.step(command)
    print(f"# {dict(fuzzer.successes)}")
    equal(MUST_SUCCEED - set(+fuzzer.successes), set(), "what never succeeded")
    eventually(lambda: (HOST.table("ids"), routes(), sh("rdma resource show cm_id")), ([], [], ""),
               "what is left")
    with RawChannel() as fresh:
        equal([fresh.create() for _ in range(2 * MAX_IDS)], list(range(2 * MAX_IDS)),
              "the free numbers")


tap.run((f"random commands, seed {seed}", partial(fuzz, int(seed))) for seed in SEEDS)

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""AF_IB on an InfiniBand port, with the script as the subnet administrator too."""

import time
from errno import EINVAL, ETIMEDOUT

import lib_path  # noqa: F401
from consumer import has
from hosts import changed
from ip_scene import RECORD_AT, channel, failed, path_answer
from scene import PEER, RC, main, script
from tap import equal, eventually
from ucm import IB, Gid, path_record
from wires import InfiniBand

SERVICE = IB << 16 | 4000
PKEY_CHANGE = 12
OUT_MAX = 32


def asking(s, ours, peer=PEER, service=SERVICE, timeout_ms=600000):
    id = ours.create(IB, RC)
    id.resolve(Gid(s.wire.gid(peer), service=service), Gid(s.wire.gid(1)))
    id.hears("addr_resolved")
    id.route(timeout_ms)
    return id


def query(s, patience=20):
    """The next one, or None. ib_core sends copies by itself, and they keep their TID."""
    seen = vars(s).setdefault("tids", set())
    deadline = time.monotonic() + patience
    while sent := s.wire.receive(max(deadline - time.monotonic(), 0)):
        equal((sent.peer, sent.mad.raw[1], sent.mad.raw[17]), (s.wire.SM_LID, 3, 0x35),
              "the destination, class and attribute")
        if sent.mad.raw[8:16] not in seen:
            seen.add(sent.mad.raw[8:16])
            return sent.mad.raw
    return None


def answer(s, asked, dlid=PEER, status=0):
    s.wire.send(path_answer(asked, dlid, status), s.wire.SM_LID)


@script(InfiniBand, stock=True)
def a_connection_over_af_ib(s):
    ours = channel(s)
    id = asking(s, ours)
    asked = query(s)
    # Service ID, both GIDs, traffic class, reversible, number of paths and P_Key.
    equal(int.from_bytes(asked[48:56], "big"), 0b11110000001111, "the component mask")
    has(path_record(asked[RECORD_AT:]), service=SERVICE, sgid=s.wire.gid(1), dgid=s.wire.gid(PEER),
        pkey=0xffff)
    answer(s, asked)
    id.hears("route_resolved")
    has(id.path(), dlid=PEER, mtu=4)
    id.connect(b"\0" + b"x" * 91)
    c = s.connection_for(s.expect("req", service=SERVICE, mtu=4, data=b"\0" + b"x" * 91))
    s.send(c.message("rep"))
    id.hears("connect_response")

    ours.listener(Gid(s.wire.gid(1), service=SERVICE), IB)
    # It names no type of QP, and so takes UC too.
    s.send(s.request(data=b"\0\0hello", service=SERVICE, transport=1))
    equal(ours.request(data=b"\0\0hello", size=92).ends(),
          (Gid(s.wire.gid(1), service=SERVICE), Gid(s.wire.gid(PEER))))

    id = asking(s, ours, peer=3)
    answer(s, query(s), status=0x300)
    id.hears("route_error", status=-EINVAL)
    failed(s, reason="no_path")


@script(InfiniBand)
def equal_queries_share_one_answer_until_something_changes(s):
    ours = channel(s)
    ids = [asking(s, ours) for _ in range(20)]
    asked = query(s)
    ids.pop(0).destroy()
    answer(s, asked)
    for id in [*ids, asking(s, ours)]:
        id.hears("route_resolved")
    equal(query(s, 0), None, "a further query")

    def asks_again():
        ids.append(asking(s, ours))
        if ours.poll(0.2):
            return ours.events.pop()["event"]
        return "asked"

    s.wire.fault("port_event", PKEY_CHANGE)
    eventually(asks_again, "asked", "what a resolve leads to")
    answer(s, query(s), dlid=7)
    ids[-1].hears("route_resolved")
    has(ids[-1].path(), dlid=7)

    parameters = "/sys/module/rdma_cm/parameters"
    with changed(f"{parameters}/response_timeout_ms", 1), changed(f"{parameters}/retries", 0):
        ids[-1].connect()
    s.expect("req", 7)
    ids[-1].hears("unreachable")
    asking(s, ours)
    query(s)
    s.wire.unplug()


@script(InfiniBand)
def only_so_many_queries_are_out(s):
    ours = channel(s)
    ids = [asking(s, ours, peer) for peer in range(2, 2 + OUT_MAX + 8)]
    # Its time passes in the queue, behind an administrator that is merely slow.
    ids.append(asking(s, ours, service=SERVICE + 1, timeout_ms=500))
    out = [query(s) for _ in range(OUT_MAX)]
    equal(query(s, 1), None, "a further query")
    for _ in ids:
        answer(s, out.pop(0) if out else query(s))
    for id in ids:
        id.hears("route_resolved")
    s.wire.unplug()


@script(InfiniBand)
def lost_queries_do_not_keep_their_places(s):
    ours = channel(s)
    for peer in range(3, 3 + OUT_MAX):
        id = asking(s, ours, peer, timeout_ms=2**31 - 1)
        query(s)
        id.destroy()
    id = asking(s, ours)
    answer(s, query(s))
    id.hears("route_resolved")
    s.wire.unplug()


@script(InfiniBand)
def a_timeout_fails_only_those_whose_time_is_up(s):
    ours = channel(s)
    hasty = asking(s, ours, timeout_ms=500)
    query(s)
    patient = asking(s, ours)
    hasty.hears("route_error", status=-ETIMEDOUT)
    answer(s, query(s))
    patient.hears("route_resolved")
    hasty.route()
    hasty.hears("route_resolved")
    s.wire.unplug()


main()

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""AF_IB on an InfiniBand port, with the script as the subnet administrator too."""

import time
from errno import EINVAL, ETIMEDOUT

import lib_path  # noqa: F401
from cm_harness import PEER, RC, main, script
from cma_harness import RECORD_AT, channel, failed, path_answer
from consumer import has
from matchers import below
from tap import equal, eventually
from ucm import IB, Gid, path_record
from wires import InfiniBand

SERVICE = IB << 16 | 4000
PKEY_CHANGE = 12
MAX_OUTSTANDING = 32


def start_route(s, ours, peer=PEER, service=SERVICE, timeout_ms=600000):
    id = ours.create(IB, RC)
    id.resolve(Gid(s.wire.gid(peer), service=service), Gid(s.wire.gid(1)))
    id.expect_event("addr_resolved")
    id.route(timeout_ms)
    return id


def query(s, timeout=20):
    """Return the next new SA query, or None. ib_core's retransmissions keep their TID."""
    seen = vars(s).setdefault("tids", set())
    deadline = time.monotonic() + timeout
    while sent := s.wire.receive(max(deadline - time.monotonic(), 0)):
        equal((sent.peer, sent.mad.raw[1], sent.mad.raw[17]), (s.wire.SM_LID, 3, 0x35),
              "the destination, class and attribute")
        if sent.mad.raw[8:16] not in seen:
            seen.add(sent.mad.raw[8:16])
            return sent.mad.raw
    return None


def answer(s, request, dlid=PEER, status=0):
    s.wire.send(path_answer(request, dlid, status), s.wire.SM_LID)


@script(InfiniBand)
def a_query_fails_after_its_answer(s):
    """ib_core then calls back twice. The answer stands, and serves the next id too."""
    ours = channel(s)
    with s.wire.failing_late():
        id = start_route(s, ours)
        answer(s, query(s))
        id.expect_event("route_resolved")
    ours.quiet()
    start_route(s, ours).expect_event("route_resolved")


@script(InfiniBand, stock=True)
def a_connection_over_af_ib(s):
    ours = channel(s)
    id = start_route(s, ours)
    request = query(s)
    # Service ID, both GIDs, traffic class, reversible, number of paths and P_Key.
    equal(int.from_bytes(request[48:56], "big"), 0b11110000001111, "the component mask")
    has(path_record(request[RECORD_AT:]), service=SERVICE, sgid=s.wire.gid(1),
        dgid=s.wire.gid(PEER), pkey=0xffff)
    answer(s, request)
    id.expect_event("route_resolved")
    has(id.path(), dlid=PEER, mtu=4)
    id.connect(b"\0" + b"x" * 91)
    c = s.connection_for(s.expect("req", service=SERVICE, mtu=4, data=b"\0" + b"x" * 91))
    s.send(c.message("rep"))
    id.expect_event("connect_response")

    ours.listener(Gid(s.wire.gid(1), service=SERVICE), IB)
    # It names no type of QP, and so takes UC too.
    s.send(s.request(data=b"\0\0hello", service=SERVICE, transport=1))
    equal(ours.request(data=b"\0\0hello", size=92).ends(),
          (Gid(s.wire.gid(1), service=SERVICE), Gid(s.wire.gid(PEER))))

    id = start_route(s, ours, peer=3)
    answer(s, query(s), status=0x300)
    id.expect_event("route_error", status=-EINVAL)
    failed(s, reason="no_path")


@script(InfiniBand)
def equal_queries_share_one_answer_until_something_changes(s):
    ours = channel(s)
    ids = [start_route(s, ours) for _ in range(20)]
    request = query(s)
    ids.pop(0).destroy()
    answer(s, request)
    for id in [*ids, start_route(s, ours)]:
        id.expect_event("route_resolved")
    equal(query(s, 0), None, "a further query")

    def asks_again():
        ids.append(start_route(s, ours))
        if ours.poll(0.2):
            return ours.events.pop()["event"]
        return "asked"

    s.wire.fault("port_event", PKEY_CHANGE)
    eventually(asks_again, "asked", "what a resolve leads to")
    answer(s, query(s), dlid=7)
    ids[-1].expect_event("route_resolved")
    has(ids[-1].path(), dlid=7)
    s.wire.unplug()


@script(InfiniBand, stock=True)
def a_peers_new_lid_is_found(s):
    """The local port gets no event when a peer's LID changes."""
    ours = channel(s)
    for dlid in 2, 7:
        id = start_route(s, ours)
        request = query(s, 5)
        equal(bool(request), True, "there being a query")
        answer(s, request, dlid)
        id.expect_event("route_resolved")
        has(id.path(), dlid=dlid)
        time.sleep(1.1)


@script(InfiniBand)
def one_users_queries_delay_no_others(s):
    hog, other = channel(s, 2001), channel(s, 2002)
    for peer in range(3, 3 + MAX_OUTSTANDING + 8):
        start_route(s, hog, peer)
    for _ in range(MAX_OUTSTANDING):
        query(s)
    # The same path query is last in the first user's queue.
    id = start_route(s, other, peer)
    request = query(s, 5)
    equal(request and path_record(request[RECORD_AT:])["dgid"], s.wire.gid(peer), "the next query")
    answer(s, request)
    id.expect_event("route_resolved")
    s.wire.unplug()


@script(InfiniBand)
def an_id_that_joins_a_query_keeps_its_own_timeout(s):
    ours = channel(s)
    long_timeout = start_route(s, ours)
    request = query(s)
    began = time.monotonic()
    start_route(s, ours, timeout_ms=200).expect_event("route_error", status=-ETIMEDOUT)
    equal(time.monotonic() - began, below(5), "the seconds to fail, of the query's 10")
    answer(s, request)
    long_timeout.expect_event("route_resolved")
    s.wire.unplug()


@script(InfiniBand)
def outstanding_queries_are_limited(s):
    ours = channel(s)
    ids = [start_route(s, ours, peer) for peer in range(2, 2 + MAX_OUTSTANDING + 8)]
    # This id's timeout passes while it is queued, but the SA is only slow, so it must not fail.
    ids.append(start_route(s, ours, service=SERVICE + 1, timeout_ms=500))
    out = [query(s) for _ in range(MAX_OUTSTANDING)]
    equal(query(s, 1), None, "a further query")
    for _ in ids:
        answer(s, out.pop(0) if out else query(s))
    for id in ids:
        id.expect_event("route_resolved")
    s.wire.unplug()


@script(InfiniBand)
def lost_queries_free_their_slots(s):
    ours = channel(s)
    for peer in range(3, 3 + MAX_OUTSTANDING):
        id = start_route(s, ours, peer, timeout_ms=2**31 - 1)
        query(s)
        id.destroy()
    id = start_route(s, ours)
    answer(s, query(s))
    id.expect_event("route_resolved")
    s.wire.unplug()


@script(InfiniBand)
def a_query_timeout_fails_only_the_expired_ids(s):
    ours = channel(s)
    short_timeout = start_route(s, ours, timeout_ms=500)
    query(s)
    long_timeout = start_route(s, ours)
    short_timeout.expect_event("route_error", status=-ETIMEDOUT)
    answer(s, query(s))
    long_timeout.expect_event("route_resolved")
    short_timeout.route()
    short_timeout.expect_event("route_resolved")
    s.wire.unplug()


main()

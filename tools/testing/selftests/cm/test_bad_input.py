#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Short, malformed, misplaced and excess messages, which must not affect other connections."""

import random

import lib_path  # noqa: F401
import mad
from cm_harness import SERVICE, main, script
from tap import equal, eventually
from wires import InfiniBand, Roce


def still_works(s, c):
    s.send(c.message("dreq"))
    s.cm.expect_event("dreq", c.id)


@script()
def short_and_unknown(s):
    c = s.accepted()
    for type in mad.TYPES:
        s.wire.send(mad.make(type, sender=c.their_id).raw[:252], 2)
    s.wire.send(c.message("dreq").raw[:24], 2)
    for attribute in 1, 0xf, 0x1b, 0xffff:
        s.wire.send(c.message("dreq", attribute=attribute).raw, 2)
    s.counters(tx="rep", rx="req=2 mra rej rep rtu=2 dreq=2 drep sidr_req sidr_rep lap apr")
    s.reasons("short_mad=12 unknown_attr=4")
    still_works(s, c)


@script()
def lengths_and_types_out_of_range(s):
    c = s.req_sent()
    s.send(c.message("rej", ari_length=73))
    s.send(c.message("rej", about=3))
    s.send(c.message("mra", about=3))
    s.send(mad.make("sidr_rep", sender=c.id, info_length=73))
    s.quiet()
    s.reasons("malformed=4")
    equal(s.cm.state(c.id), "req_sent")


@script()
def requests_that_cannot_be_served(s):
    s.listen()
    alt = {f"alt_{key}": value for key, value in s.wire.peer_path(3).items()}
    for fields, reason in [({"transport": 2}, 9), ({"transport": 3}, 9), ({"mtu": 0}, 26),
                           ({"mtu": 6}, 26), ({"pkey": 0x8005}, 12),
                           ({**alt, "alt_dgid": 5}, 18)]:
        s.send(s.request(**fields))
        rej = s.expect("rej", about=0, reason=reason)
        equal(rej.ari_length, 16 if reason in (12, 18) else 0)
    s.reasons("bad_transport=2 bad_mtu=2 bad_path bad_alt_path")


@script()
def wrong_ids_qpn_and_state(s):
    c = s.accepted()
    s.send(c.message("dreq", qpn=c.qpn + 1))
    for type in "rej", "rtu", "drep", "mra":
        s.send(c.message(type, sender=c.their_id + 1))
        s.send(c.message(type, receiver=s.listen()))
    for message in (c.message("mra", about=1), c.message("mra", about=2), c.message("drep"),
                    mad.make("sidr_rep", sender=c.id)):
        s.send(message)
    # A different REQ with a live request's IDs must not get that request's saved response.
    s.send(c.req.but(psn=1))
    s.quiet()
    s.reasons("wrong_qpn unknown_id=8 bad_state=4 duplicate")
    still_works(s, c)


@script(InfiniBand)
def bad_laps(s):
    c = s.accepted()
    path = s.wire.peer_path(3)
    s.send(c.message("lap", qpn=c.qpn + 1, **path))
    s.send(c.message("lap", **{**path, "dgid": 5}))
    s.send(c.message("lap", receiver=c.id + 99, **path))
    s.send(c.message("apr"))
    s.quiet()
    s.reasons("wrong_qpn bad_alt_path unknown_id bad_state")
    still_works(s, c)


@script(Roce)
def no_lap_on_roce(s):
    c = s.accepted()
    s.send(c.message("lap"))
    s.send(c.message("apr"))
    s.counters(tx="rep", rx="req rtu lap apr")
    s.reasons("lap_on_roce=2")


@script(Roce)
def unreachable_sender_delays_no_other(s):
    s.listen()
    # All three REQs wait for one route lookup, and fail with it.
    for _ in range(3):
        s.send(s.request(peer=9), peer=9)
    s.accepted()
    s.reasons("no_return_path=3")
    equal(s.row("failures")["peer"], "203.0.113.9")


@script(Roce)
def forged_gid_fills_only_the_forgers_window(s):
    s.listen()
    s.send(s.request(peer=2), peer=3)
    id = s.cm.expect_event("req")["id"]
    s.cm.call("rep", id)
    s.expect("rep")
    equal(s.row("ids", local_id=f"{id:#010x}")["peer"], "203.0.113.3")


@script(max_pending=3)
def pending_limit(s):
    first = s.rep_sent()
    s.req_rcvd()
    s.req_rcvd()
    req = s.request()
    s.send(req)
    s.expect("rej", receiver=req.sender, reason=3)
    s.send(mad.make("sidr_req", sender=7, service=SERVICE))
    s.expect("sidr_rep", status=3)
    s.reasons("pending_limit=2")

    s.cm.create(service=SERVICE + 1)
    s.req_rcvd(s.request(service=SERVICE + 1))

    s.send(first.message("rtu"))
    s.cm.expect_event("rtu", first.id)
    s.send(req)
    s.expect("rej", receiver=req.sender, reason=3)
    s.req_rcvd()


@script(InfiniBand, max_remembered=5)
def duplicate_request_cache_limit(s):
    reqs = [s.request() for _ in range(20)]
    for req in reqs:
        s.send(req)
        s.expect("rej", reason=8)
    equal(s.usage("remembered"), 5)
    s.listen()
    s.send(reqs[-5])
    s.expect("rej", reason=8)
    s.req_rcvd(reqs[-6])


@script(InfiniBand, max_peers=3)
def peer_limit(s):
    c = s.accepted()
    for peer in range(20, 60):
        s.send(s.request(peer, service=SERVICE + 1), peer)
        s.expect("rej", peer)
        eventually(lambda: s.usage("posted"), 0, "what is posted")
    equal(s.usage("peers"), 3)

    for peer in 3, 4:
        s.send(s.request(peer), peer)
        s.cm.expect_event("req")
    s.send(s.request(5), 5)
    s.reasons("no_listener=40 peer_limit")
    s.req_sent(peer=6)
    still_works(s, c)


@script(InfiniBand)
def random_bytes(s):
    bystander = s.accepted()
    victims = [make() for make in (s.req_sent, s.req_rcvd, s.rep_sent, s.rep_rcvd, s.connected)
               for _ in range(4)]
    rng = random.Random(1)
    for _ in range(3000):
        type, c = rng.choice(mad.TYPES), rng.choice(victims)
        if type == "req":
            valid = s.request()
        else:
            valid = mad.make(type, sender=c.id) if "sidr" in type else c.message(type)
        raw = bytearray(valid.raw)
        for _ in range(rng.randrange(12)):
            raw[rng.randrange(20, 170)] = rng.randrange(256)
        s.wire.send(bytes(raw), rng.randrange(3, 9))
    s.drain_sent()
    equal(s.cm.state(bystander.id), "established")
    still_works(s, bystander)
    s.wire.unplug()


main()

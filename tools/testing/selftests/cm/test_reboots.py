#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Keepalive's connection check, against CMs that behave in each way that they may."""

import lib_path  # noqa: F401
import mad
from cm_harness import PING_SERVICE, SERVICE, main, parameter, script
from matchers import at_least
from tap import equal

KEEPALIVE_TID = 0xff << 48
INVALID_COMM_ID, INVALID_SERVICE_ID, DUPLICATE_LOCAL_COMM_ID = 6, 8, 30


def play(s, c, pings, **responses):
    """Respond to some pings, and to other types as `responses` say. Returns those others."""
    others = []
    with parameter("dead_peer_ms", 1600):
        while pings and not s.cm.events:
            sent = s.wire.receive(0.1)
            s.cm.poll(0)
            if sent and sent.mad.type == "sidr_req":
                s.send(mad.make("sidr_rep", tid=sent.mad.tid, service=PING_SERVICE))
                pings -= 1
            elif sent:
                others.append(sent.mad)
                if sent.mad.type in responses:
                    type, fields = responses[sent.mad.type]
                    s.send(c.message(type, **{"tid": sent.mad.tid, **fields}))
    s.drain_sent()
    return others


def stays(s, c, others, types):
    equal({message.type for message in others}, types, "the types that were sent")
    equal(s.row("ids", local_id=f"{c.id:#010x}")["state"], "ESTABLISHED")


@script()
def a_server_that_ignores_the_duplicate_gets_no_dreq(s):
    c = s.connected()
    others = play(s, c, 10)
    stays(s, c, others, {"req"})
    equal({(req.sender, req.guid, req.service) for req in others}, {(c.id, c.req.guid, SERVICE)})


@script()
def a_server_that_names_the_duplicate_gets_no_dreq(s):
    c = s.connected()
    stays(s, c, play(s, c, 10, req=("rej", dict(reason=DUPLICATE_LOCAL_COMM_ID))), {"req"})


@script()
def a_client_that_repeats_its_rtu_gets_no_dreq(s):
    c = s.accepted()
    stays(s, c, play(s, c, 10, rep=("rtu", dict(tid=c.req.tid))), {"rep"})


@script()
def a_rej_alone_ends_no_connection(s):
    """This CM looks for a listener before it looks for a duplicate."""
    c = s.connected()
    stays(s, c, play(s, c, 10, req=("rej", dict(reason=INVALID_SERVICE_ID))), {"req", "dreq"})


def ends(s, c, **responses):
    others = play(s, c, 30, dreq=("drep", {}), **responses)
    s.cm.expect_event("dreq_error", c.id)
    equal(s.row("failures", local_id=f"{c.id:#010x}")["reason"], "peer_forgot")
    return [message.type for message in others]


@script()
def a_server_that_has_rebooted_is_found(s):
    ends(s, s.connected(), req=("rej", dict(sender=0, reason=INVALID_SERVICE_ID)))


@script()
def a_server_that_accepts_the_duplicate_is_told_and_found(s):
    equal(ends(s, s.connected(), req=("rep", dict(sender=0x777))).count("rej"), at_least(1))


@script()
def a_client_that_has_rebooted_is_found(s):
    equal(ends(s, s.accepted()), ["rep"] * 3 + ["dreq"])


@script(stock=True)
def our_cm_responds_to_a_check_as_stock_does(s):
    """A check reaches no consumer, whether its connection exists or not."""
    served, client = s.accepted(), s.connected()
    check = dict(tid=KEEPALIVE_TID, guid=served.req.guid, service=SERVICE)
    s.send(mad.make("req", b"\xff", sender=served.their_id, **check))
    s.send(client.message("rep", tid=KEEPALIVE_TID, qpn=0))
    s.expect("rtu", sender=client.id)
    s.send(mad.make("req", b"\xff", sender=0x777, **check))
    s.expect("rej", receiver=0x777, tid=KEEPALIVE_TID)


main()

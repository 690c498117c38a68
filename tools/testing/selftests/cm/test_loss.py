#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each message lost, duplicated and out of order, and what the counters then say."""

import time

import lib_path  # noqa: F401
from cm_harness import DELAY, SERVICE, main, script
from compat import MRA_IS_ONLY_ARMED
import mad
from matchers import at_least
from tap import equal, eventually
from wires import InfiniBand

# One retransmission after 2 s, and 2 s more for the response.
ONE_RETRY = dict(timeout=19, local_timeout=19, retries=1)
# Three transmissions, 512 ms apart. With a shorter interval, a host that stalls for a whole one
# would have no time left for the last retransmission.
TWO_RETRIES = dict(timeout=17, local_timeout=17, retries=2)
RESPONSE_TIMEOUT = 20  # enum ib_wc_status


def sidr_req(s, **arguments):
    id = s.cm.create()
    s.cm.call("sidr_req", id, service=SERVICE, **arguments, **s.path())
    return id, s.expect("sidr_req", sender=id)


# Losses. The peer ignores a message, or asks again as if our answer was lost.

@script()
def lost_req(s):
    c = s.req_sent(life=8, **ONE_RETRY)
    equal(s.expect("req"), c.req)
    s.send(c.message("rep"))
    s.cm.expect_event("rep", c.id)
    s.counters(tx="req=2", retries="req", rx="rep")
    equal(s.row("peers")["losses"], "1")


@script()
def lost_rep_is_retransmitted(s):
    c = s.rep_sent(s.request(**ONE_RETRY))
    s.expect("rep", sender=c.id)
    s.send(c.message("rtu"))
    s.cm.expect_event("rtu", c.id)
    s.counters(tx="rep=2", retries="rep", rx="req rtu")


@script()
def lost_rep_is_repeated_for_the_req(s):
    c = s.rep_sent()
    s.send(c.req)
    s.expect("rep", sender=c.id, qpn=c.qpn)
    s.counters(tx="rep=2", retries="rep", rx="req=2", duplicates="req")


@script(stock=True)
def lost_rtu(s):
    c = s.rep_rcvd()
    s.cm.call("rtu", c.id, data=b"ready")
    rtu = s.expect("rtu")
    s.send(c.message("rep"))
    equal(s.expect("rtu"), rtu)
    s.counters(tx="req rtu=2", retries="rtu", rx="rep=2", duplicates="rep")


@script(stock=True)
def lost_mra(s):
    c = s.req_rcvd()
    s.cm.call("mra", c.id, timeout=24, data=b"wait")
    if MRA_IS_ONLY_ARMED:
        s.send(c.req)
    mra = s.expect("mra")
    s.send(c.req)
    equal(s.expect("mra"), mra)

    c = s.rep_rcvd()
    s.cm.call("mra", c.id, timeout=24 | DELAY)
    s.send(c.message("rep"))
    s.expect("mra", sender=c.id, about=1, timeout=24)
    asked = int(MRA_IS_ONLY_ARMED)
    s.counters(tx="req mra=3", retries=f"mra={2 + asked}", rx=f"req={2 + asked} rep=2",
               duplicates=f"req={1 + asked} rep")


@script()
def lost_rej(s):
    c = s.req_rcvd()
    s.cm.call("rej", c.id, reason=28, data=b"no")
    rej = s.expect("rej")
    s.send(c.req)
    equal(s.expect("rej"), rej)
    s.cm.call("destroy", c.id)
    s.send(c.req)
    equal(s.expect("rej"), rej)
    s.counters(tx="rej=3", retries="rej=2", rx="req=3", duplicates="req=2")


@script()
def lost_rej_for_no_listener(s):
    req = s.request()
    s.send(req)
    rej = s.expect("rej", reason=8)
    s.counters(tx="rej", rx="req")
    s.listen()
    s.send(req)
    equal(s.expect("rej"), rej)
    s.counters(tx="rej=2", retries="rej", rx="req=2", duplicates="req")
    # A different REQ with the same ID is not a duplicate.
    s.req_rcvd(req.but(psn=1))


@script()
def lost_rej_for_a_rep(s):
    c = s.rep_rcvd()
    s.cm.call("rej", c.id, reason=28, data=b"no")
    rej = s.expect("rej")
    s.send(c.message("rep"))
    equal(s.expect("rej"), rej)
    s.counters(tx="req rej=2", retries="rej", rx="rep=2", duplicates="rep")


@script()
def lost_rep_and_then_its_rej(s):
    c = s.rep_sent()
    s.cm.call("destroy", c.id)
    s.expect("rej", about=2)
    s.send(c.req)
    s.expect("rej", about=0, receiver=c.their_id, reason=28)


@script()
def lost_dreq(s):
    c = s.accepted(s.request(**ONE_RETRY))
    s.cm.call("dreq", c.id)
    equal(s.expect("dreq"), s.expect("dreq"))
    s.send(c.message("drep"))
    s.cm.expect_event("drep", c.id)
    s.counters(tx="rep dreq=2", retries="dreq", rx="req rtu drep")


@script(stock=True)
def lost_drep(s):
    c = s.accepted()
    dreq = c.message("dreq")
    s.send(dreq)
    s.cm.expect_event("dreq", c.id)
    s.cm.call("drep", c.id, data=b"so long")
    drep = s.expect("drep")
    s.send(dreq)
    equal(s.expect("drep"), drep)
    s.cm.call("destroy", c.id)
    s.send(dreq)
    s.expect("drep", sender=c.id, receiver=c.their_id, tid=dreq.tid)
    s.counters(tx="rep drep=3", retries="drep=2", rx="req rtu dreq=3", duplicates="dreq=2")


@script()
def lost_sidr_req(s):
    id, req = sidr_req(s, timeout_ms=2000, retries=1)
    equal(s.expect("sidr_req"), req)
    s.send(mad.make("sidr_rep", sender=id, tid=req.tid))
    s.cm.expect_event("sidr_rep", id)
    s.counters(tx="sidr_req=2", retries="sidr_req", rx="sidr_rep")


@script()
def lost_sidr_rep(s):
    s.listen()
    req = mad.make("sidr_req", sender=7, service=SERVICE)
    s.send(req)
    id = s.cm.expect_event("sidr_req")["id"]
    s.send(req)
    s.quiet()
    s.cm.call("sidr_rep", id, qpn=0x55)
    rep = s.expect("sidr_rep")
    s.send(req)
    equal(s.expect("sidr_rep"), rep)
    s.counters(tx="sidr_rep=2", retries="sidr_rep", rx="sidr_req=3", duplicates="sidr_req=2")
    # Another peer may use the same request ID.
    s.send(req, peer=3)
    s.cm.expect_event("sidr_req")


# Everything is lost.

def times_out(s, type, event, id, began):
    s.expect(type)
    s.expect(type)
    s.cm.expect_event(event, id, send_status=RESPONSE_TIMEOUT)
    equal(time.monotonic() - began, at_least(3 * 0.512), "the seconds that three tries took")


@script(stock=True)
def silent_peer(s):
    began = time.monotonic()
    times_out(s, "req", "req_error", s.req_sent(life=8, **TWO_RETRIES).id, began)
    began = time.monotonic()
    times_out(s, "rep", "rep_error", s.rep_sent(s.request(**TWO_RETRIES)).id, began)
    began = time.monotonic()
    times_out(s, "sidr_req", "sidr_req_error", sidr_req(s, timeout_ms=512, retries=2)[0], began)
    s.counters(tx="req=3 rep=3 sidr_req=3", retries="req=2 rep=2 sidr_req=2", rx="req")
    s.reasons("req_timeout rep_timeout sidr_timeout")


@script(InfiniBand, stock=True)
def silent_peer_at_disconnect(s):
    c = s.accepted(s.request(**ONE_RETRY))
    s.cm.call("dreq", c.id)
    equal(s.expect("dreq"), s.expect("dreq"))
    s.cm.expect_event("dreq_error", c.id, send_status=RESPONSE_TIMEOUT)
    equal(s.cm.state(c.id), "timewait")
    s.reasons("dreq_timeout")


@script(InfiniBand, stock=True)
def mra_extends_the_timeout(s):
    c = s.req_sent(life=8, timeout=18, retries=0)
    s.send(c.message("mra", about=0, timeout=24))
    s.cm.expect_event("mra", c.id)
    # This REQ's timeout is twice as long, and yet expires first.
    s.cm.expect_event("req_error", s.req_sent(life=8, timeout=19, retries=0).id)
    equal(s.cm.state(c.id), "mra_req_rcvd")


@script(InfiniBand, connect_timeout_ms=300)
def connect_timeout_overrides_the_consumer(s):
    began = time.monotonic()
    s.cm.expect_event("req_error", s.req_sent().id, send_status=RESPONSE_TIMEOUT)
    equal(time.monotonic() - began, at_least(0.3), "the seconds waited")


# Duplicates that call for no answer.

@script()
def every_message_twice(s):
    def twice(message, event, id):
        s.send(message)
        s.send(message)
        s.cm.expect_event(event, id)
        s.quiet()

    c = s.req_sent()
    twice(c.message("mra", about=0, timeout=24), "mra", c.id)
    twice(c.message("rep"), "rep", c.id)
    twice(c.message("rej", about=2, reason=28), "rej", c.id)

    c = s.req_rcvd()
    s.send(c.req)
    s.quiet()
    s.cm.call("rep", c.id, qpn=c.qpn)
    s.expect("rep")
    twice(c.message("mra", about=1, timeout=24), "mra", c.id)
    twice(c.message("rtu"), "rtu", c.id)
    twice(c.message("dreq"), "dreq", c.id)
    twice(c.message("drep"), "drep", c.id)

    id, req = sidr_req(s, timeout_ms=30000)
    twice(mad.make("sidr_rep", sender=id, tid=req.tid), "sidr_rep", id)
    s.counters(tx="req rep sidr_req", rx="req=2 mra=4 rej=2 rep=2 rtu=2 dreq=2 drep=2 sidr_rep=2",
               duplicates="req mra=2 rep rtu dreq")
    s.reasons("duplicate=7 bad_state=2 peer_consumer")


# Messages out of order.

@script()
def late_req(s):
    c = s.accepted(s.request(ack_timeout=8))
    s.send(c.req)
    s.send(c.message("dreq"))
    s.cm.expect_event("dreq", c.id)
    s.cm.call("drep", c.id)
    s.expect("drep")
    s.send(c.req)
    s.cm.expect_event("timewait_exit", c.id)
    s.cm.call("destroy", c.id)
    s.send(c.req)
    s.counters(tx="rep drep", rx="req=4 rtu dreq", duplicates="req=3")


@script()
def dreq_overtakes_the_rtu(s):
    c = s.rep_sent()
    s.send(c.message("dreq"))
    s.send(c.message("rtu"))
    s.cm.expect_event("dreq", c.id)
    s.counters(tx="rep", rx="req rtu dreq", duplicates="rtu")


@script(stock=True)
def rep_overtakes_the_mra(s):
    c = s.rep_rcvd()
    s.send(c.message("mra", about=0, timeout=24))
    s.counters(tx="req", rx="rep mra")
    equal(s.cm.state(c.id), "rep_rcvd")


@script()
def rej_overtakes_the_rep(s):
    c = s.req_sent()
    s.send(c.message("rej", about=2, reason=28))
    s.send(c.message("rep"))
    s.cm.expect_event("rej", c.id)
    s.expect("rej", receiver=c.their_id, about=1, reason=6)
    s.counters(tx="req rej", rx="rej rep")


@script()
def rej_overtakes_the_req(s):
    req = s.request()
    s.send(mad.make("rej", sender=req.sender, about=2, reason=4, ari_length=8, ari_guid=req.guid))
    c = s.rep_sent(req)
    s.send(c.message("rej", about=1, reason=6))
    s.cm.expect_event("rej", c.id, reason=6)
    s.reasons("unknown_id peer_reject")


@script()
def answers_come_in_reverse(s):
    connections = [s.req_sent() for _ in range(3)]
    lookups = [sidr_req(s, timeout_ms=30000) for _ in range(2)]
    for id, req in reversed(lookups):
        s.send(mad.make("sidr_rep", sender=id, tid=req.tid, qpn=id))
        s.cm.expect_event("sidr_rep", id, qpn=id & 0xffffff)
    for c in reversed(connections):
        s.send(c.message("rep"))
        s.cm.expect_event("rep", c.id, remote_qpn=c.their_qpn)
    s.counters(tx="req=3 sidr_req=2", rx="rep=3 sidr_rep=2")


@script()
def late_rep_and_early_drep(s):
    c = s.connected()
    s.send(c.message("drep"))
    s.quiet()
    s.cm.call("dreq", c.id)
    s.expect("dreq")
    s.send(c.message("rep"))
    s.counters(tx="req rtu dreq", rx="rep=2 drep", duplicates="rep")
    s.reasons("bad_state duplicate")


@script()
def late_rej_does_not_hit_the_next_try(s):
    first = s.req_sent()
    rej = first.message("rej", sender=0, reason=24)
    s.send(rej)
    s.cm.expect_event("rej", first.id)
    s.req_sent(id=first.id)
    s.send(rej)
    s.quiet()
    equal(s.cm.state(first.id), "req_sent")


@script()
def second_rep_from_another_id_is_rejected(s):
    c = s.connected()
    s.send(c.message("rep", sender=0x999, qpn=0x999))
    s.expect("rej", receiver=0x999, about=1, reason=6)
    equal(s.cm.state(c.id), "established")


@script()
def crossed_disconnects(s):
    c = s.connected()
    s.cm.call("dreq", c.id)
    s.expect("dreq")
    s.send(c.message("dreq"))
    s.cm.expect_event("dreq", c.id)
    s.cm.call("drep", c.id)
    s.expect("drep", receiver=c.their_id)
    s.send(c.message("drep"))
    s.counters(tx="req rtu dreq drep", rx="rep dreq drep")
    equal(s.cm.state(c.id), "timewait")


@script(stock=True)
def crossed_disconnects_with_the_drep_first(s):
    c = s.connected()
    s.cm.call("dreq", c.id)
    s.expect("dreq")
    s.send(c.message("drep"))
    s.cm.expect_event("drep", c.id)
    s.send(c.message("dreq"))
    s.expect("drep", receiver=c.their_id)
    s.counters(tx="req rtu dreq drep", retries="drep", rx="rep dreq drep", duplicates="dreq")


# Fast retransmit. The first timed retransmission is 30 s away, later than expect() waits.

def fast_retransmitted(s, type, answer, event):
    """Answer after a fast retransmit. Returns how many followed the original, already taken."""
    s.expect(type)
    s.send(answer)
    s.cm.expect_event(event)
    return 1 + len(s.drain_sent())


@script(early_resend="Y")
def fast_retransmits(s):
    c = s.req_sent()
    reqs = fast_retransmitted(s, "req", c.message("rep"), "rep")
    s.cm.call("rtu", c.id)
    s.expect("rtu")
    s.cm.call("dreq", c.id)
    s.expect("dreq")
    dreqs = fast_retransmitted(s, "dreq", c.message("drep"), "drep")
    c = s.rep_sent()
    reps = fast_retransmitted(s, "rep", c.message("rtu"), "rtu")
    s.counters(tx=f"req={reqs + 1} dreq={dreqs + 1} rep={reps + 1} rtu",
               retries=f"req={reqs} dreq={dreqs} rep={reps}", rx="rep drep req rtu")


@script(InfiniBand, early_resend="Y")
def mra_stops_fast_retransmits(s):
    c = s.req_sent()
    fast_retransmitted(s, "req", c.message("mra", about=0, timeout=24), "mra")
    equal(s.wire.receive(2), None, "what was sent")


@script(InfiniBand, early_resend="Y")
def fast_retransmits_do_not_shorten_the_timeout(s):
    began = time.monotonic()
    c = s.req_sent(life=8, timeout=18, retries=1)
    s.cm.expect_event("req_error", c.id)
    equal(time.monotonic() - began, at_least(2 * 1.026), "the seconds that two tries took")
    equal(len(s.drain_sent()), at_least(2), "the fast retransmits")


@script(InfiniBand)
def no_fast_retransmits_when_off(s):
    s.req_sent()
    equal(s.wire.receive(2), None, "what was sent")
    eventually(lambda: s.row("peers")["resends"], "0", "resends")


main()

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Bursts towards a peer that is quick, slow or dead."""

import os
import time
from collections import Counter

import lib_path  # noqa: F401
import mad
from cm_harness import PEER, PING_SERVICE, SERVICE, main, parameter, script
from matchers import at_least, at_most, below, containing
from tap import equal, eventually
from wires import InfiniBand

PORT_ACTIVE, PORT_ERR = 9, 10
RING = 512


def is_ping(message):
    return message.type == "sidr_req" and message.service == PING_SERVICE


def drain_ring(s):
    """Empty the peer's receive ring, which must not have overflowed, and answer pings."""
    ring = [s.wire.receive(20)]
    while sent := s.wire.receive(0):
        ring.append(sent)
    equal(len(ring), at_most(RING), "the messages in the ring")
    for sent in ring:
        if is_ping(sent.mad):
            s.send(mad.make("sidr_rep", tid=sent.mad.tid, status=1), sent.peer)
    return [sent.mad for sent in ring if not is_ping(sent.mad)]


def send_reqs(s, count, **arguments):
    """Send `count` REQs, and answer the first ping, since a peer that ignores pings is not paced.

    Returns the ids, and the REQs that had been sent by then.
    """
    ids = [s.send_req(**arguments) for _ in range(100)]
    reqs = []
    while not is_ping((sent := s.wire.receive(20)).mad):
        reqs.append(sent.mad)
    s.send(mad.make("sidr_rep", tid=sent.mad.tid, status=1), sent.peer)
    reqs += [sent.mad for sent in s.drain_sent() if sent.mad.type == "req"]
    return ids + [s.send_req(**arguments) for _ in range(count - 100)], reqs


def only_pings_remain(s):
    equal([sent for sent in s.drain_sent() if not is_ping(sent.mad)], [], "what was sent")


def connect_many(s, count):
    _, early = send_reqs(s, count)
    connections = []
    while len(connections) < count:
        ring, early = early + drain_ring(s), []
        for req in ring:
            if req.type == "req":
                connections.append(s.connection_for(req))
                s.send(connections[-1].message("rep"))
                s.cm.expect_event("rep", req.sender)
                s.cm.call("rtu", req.sender)
    equal({sent.mad.type for sent in s.drain_sent()} - {"rtu", "sidr_req"}, set(),
          "the other types sent")
    return connections


@script(InfiniBand, resend_destroy_dreq="N")
def destroy_of_many_sends_each_dreq_once(s):
    connections = connect_many(s, 600)
    # Some have a consumer's DREQ still queued when they are destroyed.
    for c in connections[::2]:
        s.cm.call("dreq", c.id)
    s.cm.close()

    # The peer sends no DREP, as when its consumer is busy.
    dreqs = Counter()
    while len(dreqs) < len(connections):
        dreqs.update(message.sender for message in drain_ring(s) if message.type == "dreq")
    only_pings_remain(s)
    equal(dreqs, Counter(c.id for c in connections))
    equal((s.sysfs / "ports/1/cm_tx_retries/dreq").read_text(), "0\n")


@script(InfiniBand)
def dead_peer_delays_no_other(s):
    ids, early = send_reqs(s, 400, peer=3)
    id = s.send_req()
    sent = s.drain_sent()
    equal([item.mad.sender for item in sent if item.peer == PEER], [id])

    # A REQ that never left needs no REJ.
    left = {req.sender for req in early} | {item.mad.sender for item in sent}
    s.cm.call("destroy", [id for id in ids if id not in left][-1])
    equal([item for item in s.drain_sent() if item.mad.type == "rej"], [])
    s.wire.unplug()


@script(InfiniBand)
def peers_behind_one_router_have_separate_windows(s):
    def send_through_router(host):
        return s.send_req(hop_limit=2, dgid=(0xfec0 << 112 | host).to_bytes(16, "big"))

    for _ in range(300):
        send_through_router(1)
    id = send_through_router(2)
    equal([sent.mad.sender for sent in s.drain_sent()], containing(id), "the senders")
    equal(s.row("ids", local_id=f"{id:#010x}")["peer"], "fec0::2")
    s.wire.unplug()


@script(InfiniBand)
def all_fail_on_time_behind_a_silent_peer(s):
    # At the pace for a silent peer, the last would leave after half a minute.
    ids, early = send_reqs(s, RING, life=8, timeout=18, retries=1)
    eventually(lambda: s.cm.poll(0.1) or len(s.cm.events), len(ids), "the failures", timeout=15)
    equal({s.cm.expect_event("req_error")["id"] for _ in ids}, set(ids))
    reqs = {sent.mad.sender for sent in s.drain_sent() if sent.mad.type == "req"}
    reqs |= {req.sender for req in early}
    equal(len(reqs), below(RING), "the REQs sent")
    s.reasons(f"req_timeout={RING}")


@script(InfiniBand)
def a_queued_req_does_not_time_out_while_the_peer_responds(s):
    # REQs with long timeouts fill the window. The last would time out in 2 s if queueing counted.
    long_timeouts, waiting = send_reqs(s, 400)
    while True:
        last = s.send_req(life=8, timeout=19, retries=0)
        waiting += [sent.mad for sent in s.drain_sent() if sent.mad.type == "req"]
        if last not in [req.sender for req in waiting]:
            break
        # Now and then a new REQ passes the queue of a silent service.
        waiting = [req for req in waiting if req.sender != last]
        s.cm.call("destroy", last)
    began = time.monotonic()
    answered = 0
    while last not in [req.sender for req in waiting]:
        while sent := s.wire.receive(0):
            waiting += [sent.mad] if sent.mad.type == "req" else []
        if waiting[0].sender != last:
            s.send(s.connection_for(waiting.pop(0)).message("rej", sender=0, reason=28))
            s.cm.expect_event("rej")
            answered += 1
        if time.monotonic() - began < 3:
            time.sleep(0.1)
    equal((time.monotonic() - began, s.cm.state(last)), (at_least(3), "req_sent"))
    equal(answered + len(waiting), len(long_timeouts) + 1)
    s.wire.unplug()


def blocked_callbacks_delay_only_their_own(s, blocked, other):
    """`blocked` and `other` each make a connection that awaits its REP."""
    connections = []
    for _ in range(40):
        connections.append(blocked())
        # The MRA frees the REQ's slot in the congestion window.
        s.send(connections[-1].message("mra", about=0, timeout=24))
        s.cm.expect_event("mra")
    last = other()

    s.cm.call("handle", delay_ms=4000)
    for c in connections:
        s.send(c.message("rep"))
    for _ in range(16):
        s.cm.expect_event("rep")
    s.cm.call("handle")
    s.send(last.message("rep"))
    s.cm.expect_event("rep", id=0, remote_qpn=last.their_qpn)
    equal(len({s.cm.expect_event("rep")["id"] for _ in connections[16:]}), len(connections) - 16)


@script(InfiniBand)
def blocked_callbacks_delay_no_other_service(s):
    blocked_callbacks_delay_only_their_own(s, s.req_sent, lambda: s.req_sent(service=SERVICE + 1))


@script(InfiniBand)
def blocked_callbacks_delay_no_other_user(s):
    def as_user(uid, service):
        os.setresuid(uid, -1, -1)
        try:
            return s.req_sent(service=service)
        finally:
            os.setresuid(0, -1, -1)

    services = iter(range(SERVICE, SERVICE + 100))
    blocked_callbacks_delay_only_their_own(s, lambda: as_user(1001, next(services)),
                                           lambda: as_user(1002, SERVICE))


@script(InfiniBand)
def blocked_callback_delays_no_id_whose_worker_slot_it_took(s):
    first, *others, last = (s.req_sent() for _ in range(17))
    s.cm.call("handle", delay_ms=1000)
    s.send(first.message("rep"))
    s.cm.expect_event("rep")
    s.cm.call("handle", delay_ms=1500)
    for c in others:
        s.send(c.message("rep"))
    for _ in others:
        s.cm.expect_event("rep")
    s.cm.call("handle", delay_ms=6000)
    s.send(last.message("rep"))
    s.cm.expect_event("rep", last.id)

    s.cm.call("handle")
    s.send(first.message("rej"))
    s.cm.expect_event("rej", first.id)
    equal(s.row("ids", local_id=f"{last.id:#010x}")["refs"], "2", "the consumer and the callback")


@script(InfiniBand, early_resend="Y")
def slow_peer_gets_probes_and_no_storm(s):
    ids = [s.send_req() for _ in range(30)]
    time.sleep(3)
    copies = Counter(sent.mad.sender for sent in s.drain_sent() if sent.mad.type == "req")
    equal(set(copies), set(ids))
    equal(copies.total() - len(ids), at_least(1) & at_most(6), "the extra copies")
    s.wire.unplug()


def answer_pings(s, count, guid=None):
    """A connection check's REQ is ignored, as by a CM that has the connection."""
    for _ in range(count):
        while (ping := s.wire.receive(20).mad).type == "req":
            pass
        equal(is_ping(ping), True, f"whether {ping} is a ping")
        if guid is None or ping.raw[0x68:0x70] == guid:
            s.send(mad.make("sidr_rep", tid=ping.tid, service=PING_SERVICE))


@script(InfiniBand)
def a_peer_that_ignores_pings_is_not_taken_for_dead(s):
    c = s.connected()
    with parameter("dead_peer_ms", 160):
        answer_pings(s, 40, guid=b"")
    s.drain_sent()
    equal(s.row("ids", local_id=f"{c.id:#010x}")["state"], "ESTABLISHED")


@script(InfiniBand)
def a_short_outage_spares_a_peer_that_ignores_pings(s):
    c = s.connected()
    with parameter("dead_peer_ms", 2000):
        answer_pings(s, 20, guid=b"")
        s.wire.fault("port_event", PORT_ERR)
        time.sleep(0.4)
        s.wire.fault("port_event", PORT_ACTIVE)
        equal(s.row("ids", local_id=f"{c.id:#010x}")["state"], "ESTABLISHED")
    s.drain_sent()


@script(InfiniBand)
def a_dead_virtual_function_ends_only_its_own_connections(s):
    """With SR-IOV, the functions of one port share its LID."""
    other = s.wire.gid(77).to_bytes(16, "big")
    dead = s.connected()
    s.connected(dgid=other)
    newest = s.connected()
    with parameter("dead_peer_ms", 1000):
        answer_pings(s, 1)
        while not s.cm.poll(0):
            answer_pings(s, 1, guid=other[8:])
        for c in dead, newest:
            s.cm.expect_event("dreq_error", c.id)
        answer_pings(s, 3, guid=other[8:])
    s.drain_sent()


main()

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Bundles of short messages on RDMA, against a scripted peer.

The script's QP acknowledges only while the script reads, so sends pile up until then.
"""

import errno
import random
import socket
from dataclasses import replace

import lib_path  # noqa: F401
import hosts
import rds
import tap
from matchers import above, at_most
from rds_harness import THEIRS, cases, to_us, wire
from rds_wire import ACK_REQUIRED, BUNDLE, MAP, NUMBERED, RETRANSMITTED, Frame, bundle
from tap import equal
from ucm import refused

HOST = hosts.alone()
HAWSER = {"epoch": 7, "bundles": 1}


def send_all(peer, ours, payloads):
    for payload in payloads:
        ours.sendto(payload, (peer.address, THEIRS))


def read(peer, link, count):
    """Returns `count` messages, and how many frames carried them."""
    messages, frames = [], 0
    while len(messages) < count:
        found = [each for each in peer.frame(link).messages() if each.sport]
        messages += found
        frames += bool(found)
    return messages, frames


def numbered(count):
    return [b"%064d" % number for number in range(count)]


def a_backlog_is_bundled(peer, ours, active):
    if active:
        ours.sendto(b"first", (peer.address, THEIRS))
        link = peer.expect_req()
        peer.accept(link, peer.private_data(**HAWSER))
        read(peer, peer.ack_probe(link), 1)
    else:
        link = peer.connect(**HAWSER)
    send_all(peer, ours, numbered(500))
    messages, frames = read(peer, link, 500)
    equal([each.payload for each in messages], numbered(500))
    equal(frames, at_most(70), "the frames")


def a_peer_that_has_not_offered_gets_no_bundle(peer, ours):
    for number, offer in enumerate([{}, {"epoch": 7}, {"bundles": 1}], 1):
        link = peer.connect(NUMBERED | number, **offer)
        send_all(peer, ours, numbered(100))
        messages, frames = read(peer, link, 100)
        equal(frames, 100, f"the frames after the offer {offer}")
        acked = rds.counters()["send_drop_acked"]
        peer.send(link, to_us(number, b"read", ack=messages[-1].sequence, flags=BUNDLE))
        equal(ours.recv(9), b"read")
        tap.eventually(lambda: rds.counters()["send_drop_acked"] - acked, above(99),
                       "the acknowledged messages")


def one_message_at_a_time_never_waits(peer, ours):
    link = peer.connect(**HAWSER)
    for payload in numbered(100):
        ours.sendto(payload, (peer.address, THEIRS))
        equal(read(peer, link, 1)[0][0].payload, payload)
    equal(rds.counters()["ib_tx_bundled"], 0, "the bundled messages")


def messages_of_any_size_keep_their_order(peer, ours):
    link = peer.connect(**HAWSER)
    chance = random.Random(1)
    payloads = [chance.randbytes(chance.choice([0, 1, 7, 64, 64, 64, 976, 1024, 1025]))
                for _ in range(200)]
    send_all(peer, ours, payloads)
    messages, _ = read(peer, link, len(payloads))
    equal([each.payload for each in messages], payloads)
    equal([each.sequence - messages[0].sequence for each in messages], list(range(200)))
    equal(rds.counters()["ib_tx_bundled"], above(0), "the bundled messages")


def an_open_bundle_is_resent_on_the_next_link(peer, ours):
    peer.connect(NUMBERED | 1, **HAWSER)
    send_all(peer, ours, numbered(60))
    # The messages wait until our end has processed the ACK of its heartbeat.
    tap.eventually(lambda: rds.counters()["ib_tx_bundled"], above(0), "the bundled messages")
    link = peer.request(NUMBERED | 2, epoch=7)
    peer.is_accepted(link)
    peer.message(link, "rtu")
    messages, _ = read(peer, link, 60)
    equal([each.payload for each in messages], numbered(60))
    equal({each.flags & RETRANSMITTED for each in messages}, {RETRANSMITTED})


def a_bundle_is_delivered_once_and_acknowledged(peer, ours):
    link = peer.connect(**HAWSER)
    first = [to_us(1, b"a"), to_us(2, b""), to_us(3, b"c" * 1024)]
    peer.send(link, bundle(*first))
    peer.send(link, bundle(*(replace(each, flags=RETRANSMITTED) for each in first),
                           to_us(4, b"d", flags=ACK_REQUIRED)))
    equal([ours.recv(2000) for _ in range(4)], [b"a", b"", b"c" * 1024, b"d"])
    equal(peer.frame(link).ack, 4)
    refused(errno.EAGAIN, ours.recv, 9, socket.MSG_DONTWAIT)


BAD_TAILS = [b"short", to_us(99, b"x", length=2).pack(), to_us(99, b"x" * 1025).pack(),
             to_us(99, b"x", extensions=b"\x10").pack(), bundle(to_us(99, b"x")).pack(),
             Frame(flags=MAP, length=8192).pack()]
GOOD = bundle(to_us(99, b"x"))
BAD_FRAMES = [[replace(GOOD, length=50)], [bundle(*[to_us(99, b"x" * 1000)] * 4)],
              [to_us(99, b"x" * 16384, length=20000), GOOD]]


def a_bad_bundle_drops_the_link_and_loses_nothing(peer, ours):
    link = peer.connect(**HAWSER)
    for number, bad in enumerate(BAD_TAILS + BAD_FRAMES, 1):
        good = bundle(to_us(number, b"good"))
        for frame in ([replace(good, payload=good.payload + bad)] if bad in BAD_TAILS
                      else [good, *bad]):
            peer.send(link, frame)
        link = peer.expect_req()
        equal((rds.drops()["bad_fragment"], ours.recv(9)), (number, b"good"))
        peer.accept(link, peer.private_data(**HAWSER))
        peer.ack_probe(link)
    refused(errno.EAGAIN, ours.recv, 9, socket.MSG_DONTWAIT)


tap.run(tap.fixture.around(wire, [
    *cases(a_backlog_is_bundled, suffix=" by the active end", arguments=[True]),
    *cases(a_backlog_is_bundled, suffix=" by the passive end", arguments=[False]),
    *cases(a_peer_that_has_not_offered_gets_no_bundle, one_message_at_a_time_never_waits,
           messages_of_any_size_keep_their_order, an_open_bundle_is_resent_on_the_next_link,
           a_bundle_is_delivered_once_and_acknowledged,
           a_bad_bundle_drops_the_link_and_loses_nothing)]))

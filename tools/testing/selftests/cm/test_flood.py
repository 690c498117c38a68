#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""REQs at ten times each limit take bounded memory, and the connections that are up carry on.

Each flood is divided by SHRINK, which is 32 unless the environment says, and so are those limits
that are parameters.
"""

import os
import struct
from collections import Counter
from contextlib import suppress
from pathlib import Path

import lib_path  # noqa: F401
from hosts import free_kib
from matchers import above, at_least, at_most
from cm_harness import PEER, main, script
from tap import equal, eventually
from wires import InfiniBand, Roce

SHRINK = int(os.environ.get("SHRINK") or 32)
PENDING = REMEMBERED = 65536 // SHRINK
PEERS = 16384 // SHRINK
DEFERRED, UNSENT, POSTED = 16384, 131072, 4096
BATCH = 128
FLOODER = 3
# The memory of each kind of usage, from the manual's table of limits.
BYTES = dict(pending=1536, backlog=0, remembered=384, peers=1024, deferred=512, unsent=700,
             posted=1024)
THREAD_BYTES = 32768
# 256 route lookups run at once. The kernel also starts threads while others finish, which added 6
# to 25% in our runs. With no limit, each of the 512 peers would have one.
THREADS = 448
# For what waits for RCU.
SLACK_KIB = 8000


def threads():
    return int(Path("/proc/loadavg").read_text().split()[3].split("/")[1])


def from_one_lid(s, count, **fields):
    """Each has its own ID and QP."""
    packet = s.wire.PACKET.pack(0, 256, 1, FLOODER, 0, 0, s.request(FLOODER, **fields).raw)
    batch = [bytearray(packet) for _ in range(BATCH)]
    at = len(packet) - 256 + 24
    for first in range(0x1000, 0x1000 + count, BATCH):
        for number, each in enumerate(batch, first):
            struct.pack_into("!I", each, at, number)
            struct.pack_into("!I", each, at + 32, number << 8)
        done = 0
        while done < BATCH:
            with suppress(BlockingIOError):
                done += os.writev(s.wire.fd, batch[done:]) // len(packet)
        yield


def from_addresses(s, count, address):
    raw = s.wire.TO_QP1 + s.request().raw
    for number in range(count):
        s.wire.transmit(address(number), s.wire.NETWORK + b"\1", raw)
        if number % BATCH == BATCH - 1:
            # rxe has no way to wait, so it would drop what is ahead of the CM.
            eventually(lambda: int((s.sysfs / "ports/1/cm_rx_msgs/req").read_text()),
                       at_least(number), "the REQs received")
            yield


def endures(s, flood, limits, begin=lambda: None, end=lambda: None):
    """Returns the most of each kind of usage that was seen. That usage must explain the memory."""
    def look():
        nonlocal least, peaks
        least = min(least, free_kib())
        usage = s.row("usage")
        peaks |= Counter({key: int(usage[key]) for key in BYTES}, threads=threads() - idle)

    connections = [s.accepted(), s.connected()]
    begin()
    free, least, idle, peaks = free_kib(), 1 << 40, threads(), Counter()
    for number, _ in enumerate(flood):
        if not number % 8:
            look()
    look()
    sizes = {**BYTES, "threads": THREAD_BYTES}
    used, explained = free - least, sum(sizes[key] * peaks[key] for key in sizes) // 1024
    print(f"# {used} KiB at most, and {explained} for {dict(peaks)}")
    limits = {"unsent": UNSENT, "posted": POSTED, "threads": THREADS, **limits}
    equal({key: peaks[key] for key in limits if peaks[key] > limits[key]}, {}, "the excess")
    equal(used - explained, at_most(SLACK_KIB), "the KiB that nothing explains")

    end()
    eventually(lambda: s.usage("deferred"), 0, "the deferred messages", 60)
    for c in connections:
        equal(s.cm.state(c.id), "established")
        while s.wire.receive(0):
            pass
        s.cm.call("dreq", c.id)
        while (sent := s.wire.receive(20)).peer != PEER:
            pass
        equal((sent.mad.type, sent.mad.sender), ("dreq", c.id))
        s.send(c.message("drep"))
        s.cm.expect_event("drep", c.id)
    s.wire.unplug()
    return peaks


@script(InfiniBand, max_pending=PENDING, max_remembered=REMEMBERED)
def requests_that_the_listener_sits_on(s):
    def unmute():
        eventually(lambda: s.usage("backlog"), 0, "the backlog")
        s.cm.call("handle")

    peaks = endures(s, from_one_lid(s, 10 * PENDING),
                    {"pending": PENDING, "backlog": PENDING, "remembered": REMEMBERED},
                    lambda: s.cm.call("handle", mute=1), unmute)
    equal((peaks["pending"], peaks["remembered"]), (PENDING, REMEMBERED))


@script(InfiniBand, max_remembered=0)
def requests_while_the_adapter_completes_nothing(s):
    peaks = endures(s, from_one_lid(s, 10 * UNSENT // SHRINK, service=9), {},
                    lambda: s.wire.fault("hold_completions", 1),
                    lambda: s.wire.fault("hold_completions", 0))
    equal(peaks["posted"], POSTED)


@script(Roce, max_peers=PEERS)
def requests_from_ever_new_senders(s):
    flood = from_addresses(s, 10 * PEERS, lambda number: (10 << 24 | number + 1).to_bytes(4))
    equal(endures(s, flood, {"peers": PEERS, "deferred": DEFERRED})["peers"], PEERS)


@script(Roce)
def requests_from_senders_that_answer_no_arp(s):
    flood = from_addresses(s, 10 * DEFERRED // SHRINK,
                           lambda number: s.wire.NETWORK + bytes([100 + number % 16]))
    equal(endures(s, flood, {"deferred": DEFERRED})["deferred"], above(0),
          "the peak of deferred messages")


main()

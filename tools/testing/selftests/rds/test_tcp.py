#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The TCP transport between two namespaces, against real RDS or a scripted peer."""

import errno
import os
import socket
import statistics
import struct
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import rds
import tap
from hosts import inside
from rds import Socket, await_connection, sysctl
from rds_stream import (CLEAR, HIGH, LOW, SPACE, US, cases, frame, message, muted, stream, to_us,
                        unacknowledged)
from matchers import above, at_least, below
from rds_wire import MAP, RETRANSMITTED, Frame
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()


@muted()
def what_tcp_acknowledged_survives_a_reset(ours):
    """With no room in the socket, the last messages are still unread when the reset comes."""
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4000)
    with sysctl("max_recv_bytes", 0), sysctl("max_recv_overflow_bytes", 0):
        with stream() as (s, _):
            s.sendall(b"".join(to_us(n, bytes([n]) * 4000) for n in range(1, 8))
                      + to_us(8, b"cu")[:-1])
            eventually(lambda: rds.counters()["recv_delayed_retry"], above(0),
                       "the deliveries put off")
        await_connection(reason="peer_closed")
    with stream() as (s, _):
        s.sendall(b"".join(to_us(n, bytes([n]), flags=RETRANSMITTED) for n in (7, 8)))
        equal([ours.recv(1)[0] for _ in range(8)], list(range(1, 9)))


@muted()
def a_full_socket_gets_all_that_a_closing_link_acknowledged(ours):
    """TCP holds several times what the socket may."""
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2000)
    with sysctl("max_recv_bytes", 0), sysctl("max_recv_overflow_bytes", 0):
        with stream() as (s, _):
            s.sendall(b"".join(to_us(n, b"%d" % n) for n in range(1, 301)))
            eventually(lambda: unacknowledged(s), 0, "the bytes that TCP has not acknowledged")
            eventually(lambda: rds.counters()["recv_delayed_retry"], above(0),
                       "the deliveries put off")
        await_connection(reason="peer_closed")
    equal(rds.counters()["drop_overrun"], 0, "the messages dropped")
    equal([int(ours.recv(9)) for _ in range(300)], list(range(1, 301)))


@muted()
def a_closed_sockets_messages_outlive_a_reset(ours):
    with stream() as (s, reader):
        await_connection(state="up")
        with Socket(US) as brief:
            brief.sendto(b"last words", (LOW, 5000))
    with stream() as (s, reader):
        s.sendall(CLEAR)
        equal(message(reader).payload, b"last words")


@muted()
def bad_headers_drop_the_link(ours):
    for number, (reason, bad) in enumerate([
            ("bad_header", to_us(9, b"", length=2**32 - 1)),
            ("bad_extension", to_us(9, b"", extensions=b"\xff")),
            ("bad_map", Frame(0, b"x", flags=MAP).pack())], 1):
        with stream() as (s, reader):
            s.sendall(to_us(number, b"good") + bad + to_us(99, b"too late"))
            refused(errno.ECONNRESET, reader.read)
        await_connection(reason=reason)
        equal(ours.recv(9), b"good")
    refused(errno.EAGAIN, ours.recv, 9, socket.MSG_DONTWAIT)


@muted()
def no_message_is_sent_before_the_peers_first_header(ours):
    """Stock's TCP acknowledges what comes on a socket that its RDS then resets unread."""
    ours.sendto(b"kept", (LOW, 5000))
    for _ in range(2):
        with stream() as (s, reader):
            equal((frame(reader).flags, frame(reader).sport), (MAP, 1), "the map and handshake")
            s.settimeout(1)
            refused(None, reader.read, 1)
    with stream() as (s, reader):
        s.sendall(CLEAR)
        equal([frame(reader).payload[:4] for _ in range(3)], [bytes(4), b"", b"kept"])


@muted()
def a_header_alone_holds_little_memory(ours):
    def kib_taken():
        with stream() as (s, reader):
            equal((frame(reader).flags, frame(reader).sport), (MAP, 1), "the map and handshake")
            before = hosts.free_kib()
            s.sendall(to_us(1, b"", length=rds.MIB))
            # The first header makes TCP's acknowledgments count.
            eventually(lambda: ours.info(rds.UNACKNOWLEDGED, 99), [], "the handshakes under way")
            return before - hosts.free_kib()

    # The rest of the kernel allocates too.
    equal(statistics.median(kib_taken() for _ in range(5)), below(512), "the KiB taken")


def ask_to_connect():
    """Ask us to connect, as a higher address does. Our reset may come before connect() returns."""
    with stream(HIGH) as (_, reader):
        reader.read()


def we_connect_when_a_higher_address_asks(ours):
    refused(errno.ECONNRESET, ask_to_connect)
    await_connection(peer=HIGH, state="up")
    # A peer that asks again has lost that link.
    with sysctl("reconnect_max_delay_ms", 10):
        # A link that is younger than that delay is kept, since the request may have crossed it.
        time.sleep(0.1)
        refused(errno.ECONNRESET, ask_to_connect)
        await_connection(peer=HIGH, state="up", reason="prodded")


def we_retry_for_a_higher_address_that_asked_once(ours):
    """Stock asks only when a program sends. Its queued messages then wait for our connect."""
    with muted(HIGH), sysctl("connect_timeout_ms", 100):
        refused(errno.ECONNRESET, ask_to_connect)
        eventually(lambda: rds.counters()["drop_connect_timeout"], above(0), "the failed attempts")
    await_connection(peer=HIGH, state="up")


def a_wakeup_that_crosses_a_slow_connect_drops_nothing(ours):
    with sysctl("reconnect_max_delay_ms", 4000), sysctl("connect_timeout_ms", 60000):
        with muted(HIGH):
            ours.sendto(b"", (HIGH, 0))
            time.sleep(4)
        ours.recv(1)
        refused(errno.ECONNRESET, ask_to_connect)
        for _ in range(2):
            ours.sendto(b"", (HIGH, 0))
            ours.recv(1)
        equal(await_connection(peer=HIGH, state="up")["reconnects"], "0")


def pings_that_waited_are_all_answered(ours):
    """A socket queues 8,192 pings, which then arrive faster than their pongs are acknowledged."""
    with muted(HIGH):
        for _ in range(8192):
            ours.sendto(b"", (HIGH, 0))
    eventually(lambda: rds.counters()["recv_ping"], at_least(8192), "the pings received", 120)
    equal(rds.counters()["send_drop_pong"], 0, "the pongs dropped")
    equal({ours.recv(1) for _ in range(8192)}, {b""})


def namespaces_talk_across_changes_of_buffers(ours):
    data = os.urandom(50000)
    refused(errno.EPROTOTYPE, inside, SPACE, partial(Socket, LOW, 0, rds.RDMA))
    ours.setsockopt(socket.SOL_SOCKET, rds.SO_ZEROCOPY, 1)
    for address in LOW, HIGH:
        with inside(SPACE, partial(Socket, address, 4000)) as theirs:
            for number, name in enumerate(["rds_tcp_sndbuf", "rds_tcp_rcvbuf"] * 2):
                ours.sendmsg([data], [(rds.SOL_RDS, rds.ZCOPY_COOKIE, struct.pack("I", number))],
                             rds.MSG_ZEROCOPY, theirs.name)
                theirs.sendto(b"%d" % number, ours.name)
                Path("/proc/sys/net/rds/tcp", name).write_text(str(10000 + number))
                equal((theirs.recv(rds.MIB), ours.recv(9)), (data, b"%d" % number))
            equal(len(theirs.info(rds.SOCKETS)), 1, "the sockets that it sees")
    cookies = []
    while len(cookies) < 8:
        eventually(lambda: ours.ready() & 1, 1, "a cookie's readiness")
        reported, *done = struct.unpack(
            "9I", ours.recv_with_cmsgs(socket.MSG_DONTWAIT)[1][rds.ZCOPY_COMPLETION])
        cookies += done[:reported]
    equal(sorted(cookies), [0, 0, 1, 1, 2, 2, 3, 3])


@muted()
def messages_wait_for_room_in_tcp(ours):
    """TCP then takes parts of headers and of payloads, and only its ACKs wake the writer."""
    payloads = [os.urandom(size) for size in (0, 1, 47, 700, 1800, 5000) * 100]
    ours.setsockopt(socket.SOL_SOCKET, rds.SO_SNDBUFFORCE, rds.MIB)
    Path("/proc/sys/net/rds/tcp/rds_tcp_sndbuf").write_text("8192")
    with stream() as (s, reader):
        s.sendall(CLEAR)
        for payload in payloads:
            ours.sendto(payload, (LOW, 5000))
        eventually(lambda: rds.counters()["tcp_sndbuf_full"], above(0), "the writes put off")
        equal([message(reader).payload for _ in payloads] == payloads, True, "all being intact")
        eventually(lambda: ours.info(rds.UNACKNOWLEDGED, 65536), [], "the unacknowledged messages")


@muted()
def the_callback_and_the_work_item_take_turns_to_read(ours):
    """The callback takes only short messages that are whole, and never a bad one."""
    numbers = count(1)

    def arrives(size, cut=0):
        data = to_us(next(numbers), payload := os.urandom(size))
        s.sendall(data[:cut])
        eventually(lambda: unacknowledged(s), 0, "the bytes that TCP has not acknowledged")
        s.sendall(data[cut:])
        equal(ours.recv(9000), payload)

    def is_direct():
        before = rds.counters()["tcp_received_directly"]
        arrives(10)
        return rds.counters()["tcp_received_directly"] > before

    with stream() as (s, reader):
        for size, cut in (0, 0), (1000, 0), (8000, 0), (100, 47), (100, 48), (100, 147):
            eventually(is_direct, True, "the callback's reading")
            arrives(size, cut)
        eventually(is_direct, True, "the callback's reading")
        s.sendall(to_us(next(numbers), b"good") + to_us(99, b"", extensions=b"\xff"))
        refused(errno.ECONNRESET, reader.read)
    await_connection(reason="bad_extension")
    equal(ours.recv(9), b"good")


def converse(asking, answering, turns):
    for number in range(turns):
        asking.sendto(b"%d" % number, answering.name)
        answering.sendto(answering.recv(9), asking.name)
        equal(asking.recv(9), b"%d" % number)


def only_the_first_send_after_a_read_is_direct(ours):
    with inside(SPACE, partial(Socket, HIGH, 4000)) as theirs:
        for _ in range(50):
            ours.sendto(b"one way", theirs.name)
            theirs.recv(9)
        equal(rds.counters()["tcp_sent_directly"], 0, "the direct sends of a stream")
        converse(ours, theirs, 50)
        equal(rds.counters()["tcp_sent_directly"], above(0), "those of a conversation")


def direct_sends_share_links_that_close(_):
    with ExitStack() as stack, ThreadPoolExecutor(4) as threads:
        talks = [threads.submit(converse, stack.enter_context(Socket(US)),
                                stack.enter_context(inside(SPACE, partial(Socket, HIGH))), 100)
                 for _ in range(4)]
        for _ in range(5):
            wait(talks, 0.1)
            Path("/proc/sys/net/rds/tcp/rds_tcp_sndbuf").write_text("20000")
        for talk in talks:
            talk.result()


def deleting_a_namespace_closes_its_connections(ours):
    ours.sendto(b"", (HIGH, 0))
    equal(ours.recv(1), b"")
    HOST.run(f"ip netns del {SPACE}")
    eventually(Path("/sys/class/net/hawser0").exists, False, "the namespace's remaining")
    await_connection(peer=HIGH, reason="peer_closed")


tap.run(cases(
    what_tcp_acknowledged_survives_a_reset, a_full_socket_gets_all_that_a_closing_link_acknowledged,
    a_closed_sockets_messages_outlive_a_reset, bad_headers_drop_the_link,
    no_message_is_sent_before_the_peers_first_header, a_header_alone_holds_little_memory,
    we_connect_when_a_higher_address_asks, we_retry_for_a_higher_address_that_asked_once,
    a_wakeup_that_crosses_a_slow_connect_drops_nothing,
    pings_that_waited_are_all_answered, namespaces_talk_across_changes_of_buffers,
    messages_wait_for_room_in_tcp, only_the_first_send_after_a_read_is_direct,
    the_callback_and_the_work_item_take_turns_to_read, direct_sends_share_links_that_close,
    deleting_a_namespace_closes_its_connections))

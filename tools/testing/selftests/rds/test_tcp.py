#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The TCP transport between two namespaces, with the peer real or played by hand."""

import errno
import os
import socket
import statistics
import struct
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import rds
import tap
from hosts import arranged, inside
from rds import Socket, await_connection, sysctl
from rds_wire import MAP, RETRANSMITTED, Frame, congestion_map
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()
LOW, US, HIGH = "203.0.113.1", "203.0.113.2", "203.0.113.3"
SPACE = "hawser_rds"
CLEAR = Frame(0, congestion_map(), flags=MAP).pack()
ONE_PATH = b"\5\0\1"


@contextmanager
def muted(address=LOW):
    """The namespace has RDS too, which must not hear us while the script speaks for it."""
    with arranged(HOST, "nft 'add table inet hawser;"
                        " add chain inet hawser out { type filter hook output priority 0; };"
                        f" add rule inet hawser out ip daddr {address} tcp dport 16385 drop'",
                  "nft delete table inet hawser"):
        yield


def play(script):
    HOST.load_rds("hawser", "tcp")
    with arranged(HOST, f"""
            ip netns add {SPACE}; ip link add hawser0 up type veth peer v netns {SPACE}
            ip address add {US}/24 dev hawser0
            ip -n {SPACE} -batch - <<END
link set v up
address add {LOW}/24 dev v
address add {HIGH}/24 dev v
END""", f"! test -e /run/netns/{SPACE} || {{ ip link del hawser0; ip netns del {SPACE}; }}"):
        with sysctl("heartbeat_ms", 600000), Socket(US, 4000) as ours:
            script(ours)


@contextmanager
def stream(address=LOW):
    with inside(SPACE, socket.socket) as s:
        s.settimeout(30)
        s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        s.bind((address, 0))
        s.connect((US, 16385))
        with s.makefile("rb") as reader:
            yield s, reader


def frame(reader):
    header = reader.read(48)
    return Frame.unpack(header + reader.read(Frame.unpack(header).length))


def to_us(sequence, payload, **others):
    return Frame(sequence, payload, 5000, 4000, **others).pack()


def each_end_offers_one_path(ours):
    with sysctl("ping_enable", 0), stream() as (s, reader):
        equal(frame(reader).flags, MAP)
        s.sendall(CLEAR)
        greeting = frame(reader)
        equal((greeting.sport, greeting.dport, greeting.extensions), (1, 0, ONE_PATH))
        s.sendall(Frame(1, sport=1, extensions=b"\5\0\x08").pack())
        answer = frame(reader)
        equal((answer.sport, answer.dport, answer.extensions), (0, 1, ONE_PATH))


@muted()
def what_tcp_acknowledged_survives_a_reset(ours):
    """With no room in the socket, the last messages are still unread when the reset comes."""
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4000)
    with sysctl("max_recv_bytes", 0):
        with stream() as (s, _):
            s.sendall(b"".join(to_us(n, bytes([n]) * 4000) for n in range(1, 8))
                      + to_us(8, b"cu")[:-1])
            eventually(lambda: rds.counters()["recv_delayed_retry"] > 0, True, "its being full")
        await_connection(reason="peer_closed")
    with stream() as (s, _):
        s.sendall(b"".join(to_us(n, bytes([n]), flags=RETRANSMITTED) for n in (7, 8)))
        equal([ours.recv(1)[0] for _ in range(8)], list(range(1, 9)))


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
def nothing_is_entrusted_to_a_socket_that_has_not_spoken(ours):
    """Stock's TCP acknowledges what comes on a socket that its RDS then resets unread."""
    ours.sendto(b"kept", (LOW, 5000))
    for _ in range(2):
        with stream() as (s, reader):
            equal(frame(reader).flags, MAP)
            s.settimeout(1)
            refused(None, reader.read, 1)
    with stream() as (s, reader):
        s.sendall(CLEAR)
        equal([frame(reader).payload[:4] for _ in range(3)], [bytes(4), b"", b"kept"])


@muted()
def a_header_alone_holds_little_memory(ours):
    def kib_taken():
        with stream() as (s, reader):
            frame(reader)
            before = hosts.free_kib()
            s.sendall(to_us(1, b"", length=rds.MIB))
            frame(reader)
            return before - hosts.free_kib()

    # The rest of the kernel allocates too.
    equal(statistics.median(kib_taken() for _ in range(5)) < 512, True, "its taking less than half")


def prod():
    """The reset may come before connect() has returned."""
    with stream(HIGH) as (_, reader):
        reader.read()


def a_higher_address_is_called_back(ours):
    refused(errno.ECONNRESET, prod)
    await_connection(peer=HIGH, state="up")
    # It has no use for that link, or it would not ask again.
    with sysctl("reconnect_max_delay_ms", 4):
        refused(errno.ECONNRESET, prod)
        await_connection(peer=HIGH, state="up", reason="prodded")


def a_call_that_crosses_a_slow_connect_drops_nothing(ours):
    with sysctl("reconnect_max_delay_ms", 4000), sysctl("connect_timeout_ms", 60000):
        with muted(HIGH):
            ours.sendto(b"", (HIGH, 0))
            time.sleep(4)
        ours.recv(1)
        refused(errno.ECONNRESET, prod)
        for _ in range(2):
            ours.sendto(b"", (HIGH, 0))
            ours.recv(1)
        equal(await_connection(peer=HIGH, state="up")["reconnects"], "0")


def pings_that_waited_are_all_answered(ours):
    """As many as a socket can queue, which then arrive faster than their pongs are acknowledged."""
    with muted(HIGH):
        for _ in range(8192):
            ours.sendto(b"", (HIGH, 0))
    eventually(lambda: rds.counters()["recv_ping"] >= 8192, True, "their arrival", 120)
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
                equal((theirs.recv(rds.MIB) == data, ours.recv(9)), (True, b"%d" % number))
            equal(len(theirs.info(rds.SOCKETS)), 1, "the sockets that it sees")
    cookies = []
    while len(cookies) < 8:
        eventually(lambda: ours.ready() & 1, 1, "a cookie's readiness")
        count, *done = struct.unpack("9I", ours.take(socket.MSG_DONTWAIT)[1][rds.ZCOPY_COMPLETION])
        cookies += done[:count]
    equal(sorted(cookies), [0, 0, 1, 1, 2, 2, 3, 3])


def a_namespace_goes_with_its_connections(ours):
    ours.sendto(b"", (HIGH, 0))
    equal(ours.recv(1), b"")
    HOST.run(f"ip netns del {SPACE}")
    eventually(Path("/sys/class/net/hawser0").exists, False, "the namespace's remaining")
    await_connection(peer=HIGH, reason="peer_closed")


tap.run([*((name, partial(play, script)) for name, script in tap.named(
    each_end_offers_one_path, what_tcp_acknowledged_survives_a_reset, bad_headers_drop_the_link,
    nothing_is_entrusted_to_a_socket_that_has_not_spoken, a_header_alone_holds_little_memory,
    a_higher_address_is_called_back, a_call_that_crosses_a_slow_connect_drops_nothing,
    pings_that_waited_are_all_answered, namespaces_talk_across_changes_of_buffers,
    a_namespace_goes_with_its_connections))])

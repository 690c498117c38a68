#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Multipath RDS over TCP, against a script that plays Linux 6.12, Linux 7.3 or Hawser.

/proc/net/rds_connections calls the number of paths that are up "lanes".
"""

import ctypes
import errno
import os
import random
import socket
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial

import lib_path  # noqa: F401
import hosts
import rds
import tap
from hosts import arranged, inside
from rds import Socket, await_connection, sysctl
from rds_stream import (CLEAR, HIGH, LOW, SPACE, US, cases, frame, message, muted, stream, to_us,
                        unacknowledged)
from matchers import above, lacking
from rds_wire import MAP, RETRANSMITTED, Frame, congestion_map, handshake
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()
SEED, ROUNDS = int(os.environ.get("SEED", 1)), int(os.environ.get("ROUNDS", 3))
LINUX_6_12, LINUX_7_3, ONE_PATH = handshake(), handshake(8, 77, True), handshake(1)
PATHS = range(8)
FIRST_PORT = 20000
# As many short messages as fit in TCP's first receive window.
BACKLOG = 700


def handshake_ping(extensions, **others):
    return Frame(1, sport=1, extensions=extensions, **others).pack()


@contextmanager
def paths(order, first=b""):
    """Open a stream for each path, by index. `first` is sent on the first, before the rest open."""
    with ExitStack() as stack:
        streams = {}
        for index in order:
            streams[index], _ = stack.enter_context(stream(port=FIRST_PORT + index))
            streams[index].sendall(CLEAR + first * (len(streams) == 1))
        await_connection(lanes=str(len(order)))
        yield streams
    await_connection(lanes="0")


def receives(ours, expected):
    equal(sorted(ours.recv(99) for _ in expected), sorted(expected))
    refused(errno.EAGAIN, ours.recv, 99, socket.MSG_DONTWAIT)


def duplicates_dropped(count):
    eventually(lambda: rds.counters()["recv_drop_old_seq"], count, "the duplicates dropped")


@muted()
def the_handshake_has_eight_paths_and_a_generation(ours):
    generations = set()
    for theirs in LINUX_7_3, LINUX_6_12:
        with sysctl("ping_enable", 0), stream(port=FIRST_PORT) as (s, reader):
            s.sendall(CLEAR + handshake_ping(theirs))
            frames = {(found.sport, found.dport): found.extensions.ljust(16, b"\0")
                      for found in (frame(reader) for _ in range(3))}
            eventually(lambda: ours.info(rds.UNACKNOWLEDGED), [], "what is unacknowledged")
        generation = int.from_bytes(frames[1, 0][4:8], "big")
        equal(frames[1, 0], handshake(8, generation, True).ljust(16, b"\0"), "our ping")
        equal(frames[0, 1], handshake(8, generation, theirs == LINUX_7_3).ljust(16, b"\0"),
              "our answer")
        generations.add(generation)
        await_connection(lanes="0")
    equal((len(generations), generations), (1, lacking(0)), "the generations")


def paths_come_back_in_another_order(ours, theirs):
    """Path n counts from 100 n. Its first message is delivered, and its second is lost."""
    def numbered(path, nth, **others):
        return to_us(100 * path + 10 + nth, b"%d.%d" % (path, nth), 5000 + path, **others)

    with paths(PATHS, handshake_ping(theirs)) as streams:
        for path, s in streams.items():
            s.sendall(numbered(path, 0))
        receives(ours, [b"%d.0" % path for path in PATHS])
    with paths([5, 2, 7, 0, 3, 6, 1, 4]) as streams:
        for path, s in streams.items():
            s.sendall(b"".join(numbered(path, nth, flags=RETRANSMITTED) for nth in (0, 1)))
        receives(ours, [b"%d.1" % path for path in PATHS])
        duplicates_dropped(8)


@muted()
def the_source_port_names_the_path_of_linux_7_3(ours):
    paths_come_back_in_another_order(ours, LINUX_7_3)


@muted()
def swapped_paths_of_linux_6_12_lose_and_repeat_nothing(ours):
    paths_come_back_in_another_order(ours, LINUX_6_12)


@muted()
def a_port_of_linux_6_12_may_move_to_a_path_with_lower_numbers(ours):
    """Stock picks a path for each socket, so a new socket on an old port may get another."""
    with paths(PATHS, handshake_ping(LINUX_6_12)) as streams:
        streams[1].sendall(to_us(900, b"old socket"))
        receives(ours, [b"old socket"])
    with paths(PATHS) as streams:
        streams[2].sendall(to_us(5, b"new socket", flags=RETRANSMITTED))
        receives(ours, [b"new socket"])


@muted()
def a_port_of_linux_6_12_may_move_to_a_path_with_its_old_numbers(ours):
    with paths(PATHS, handshake_ping(LINUX_6_12)) as streams:
        streams[1].sendall(b"".join(to_us(n, b"old") for n in range(2, 10)))
        receives(ours, [b"old"] * 8)
    with paths(PATHS) as streams:
        streams[2].sendall(to_us(5, b"new", flags=RETRANSMITTED))
        receives(ours, [b"new"])


@muted()
def two_paths_may_take_path_0_in_turn_before_the_handshake(ours):
    for path, sequence in (3, 5000), (0, 100):
        with paths([path]) as streams:
            streams[path].sendall(to_us(sequence, b"resent", 5000 + path, flags=RETRANSMITTED))
            receives(ours, [b"resent"])


@muted()
def a_peer_stays_indexed_within_its_generation(ours):
    """Hawser's pong to a handshake ping that is not indexed is not indexed either."""
    with paths(PATHS, handshake_ping(LINUX_7_3)) as streams:
        streams[0].sendall(Frame(2, dport=1, extensions=handshake(8, 77)).pack() + to_us(3, b"x"))
        receives(ours, [b"x"])
        time.sleep(0.5)
        equal(rds.drops(), {})


@muted()
def a_new_generation_starts_every_path_afresh(ours):
    with paths([0, 1], handshake_ping(LINUX_7_3)) as streams:
        for s in streams.values():
            s.sendall(to_us(500, b"before"))
        receives(ours, [b"before"] * 2)
    with paths([0], handshake_ping(handshake(8, 78, True), flags=RETRANSMITTED)) as streams:
        streams[0].sendall(to_us(2, b"after", flags=RETRANSMITTED))
        receives(ours, [b"after"])
        with stream(port=FIRST_PORT + 1) as (s, _):
            s.sendall(to_us(1, b"after", flags=RETRANSMITTED))
            receives(ours, [b"after"])


@muted()
def a_peer_that_goes_back_to_linux_6_12_gets_what_was_under_way(ours):
    """Its first socket looks like path 3's, so it receives numbers far above path 0's."""
    with paths(PATHS, handshake_ping(LINUX_7_3)) as streams:
        streams[3].sendall(handshake_ping(LINUX_7_3) * 100)
        eventually(lambda: rds.counters()["send_drop_acked"], 8 + 101, "what is acknowledged")
    with ExitStack() as stack:
        # These streams send no header, so nothing that we send on them counts as delivered.
        for index in PATHS:
            stack.enter_context(stream(port=FIRST_PORT + index))
        await_connection(lanes="8")
        sources = [Socket(US, port) for port in range(6000, 6032)]
        for s in sources:
            s.sendto(b"", (LOW, 5000))
        eventually(lambda: len(ours.info(rds.UNACKNOWLEDGED)), 8 + 32, "the messages under way")
    await_connection(lanes="0")

    expected, ports = 0, set()

    def take(reader):
        """Accept or drop the next frame by its sequence number, as stock does."""
        nonlocal expected
        found = frame(reader)
        if found.sequence and (found.sequence >= expected or not found.flags & RETRANSMITTED):
            expected = found.sequence + 1
            ports.add(found.sport)

    with stream(port=FIRST_PORT + 3) as (s, reader):
        while 1 not in ports:
            take(reader)
        s.sendall(Frame(1, dport=1, extensions=LINUX_6_12).pack())
        await_connection(lanes="0")
    with stream() as (s, reader):
        s.sendall(CLEAR)
        while not ports >= set(range(6000, 6032)):
            take(reader)
    for s in sources:
        s.close()


@muted()
def a_socket_that_comes_before_the_handshake_is_kept(ours):
    """A peer that remembers eight paths opens them all at once, and sends on them."""
    with ExitStack() as stack:
        streams = [stack.enter_context(stream())[0] for _ in PATHS]
        for path, s in enumerate(streams):
            s.sendall(to_us(40, b"%d" % path, 5000 + path))
            eventually(partial(unacknowledged, s), 0, "the bytes that TCP has not acknowledged")
        streams[0].sendall(Frame(41, dport=1, extensions=LINUX_6_12).pack())
        receives(ours, [b"%d" % path for path in PATHS])
        await_connection(lanes="8", reconnects="0")
        equal(rds.drops(), {})


@contextmanager
def fanning_out(ours, first, second):
    """The stream `first` stops at a full socket, with a backlog for another socket behind it.

    That socket's last message is on `second`. The body runs while both wait.
    """
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2000)
    with Socket(US, bufsize=16 * rds.MIB) as large:
        with sysctl("max_recv_bytes", 0), sysctl("max_recv_overflow_bytes", 0):
            first.sendall(b"".join(to_us(n, bytes(4000)) for n in range(2, 7))
                          + b"".join(to_us(7 + n, b"%d" % n, 5001, large.name[1])
                                     for n in range(BACKLOG)))
            eventually(lambda: unacknowledged(first), 0, "what TCP has not acknowledged")
            second.sendall(to_us(1, b"%d" % BACKLOG, 5001, large.name[1]))
            retries = rds.counters()["recv_delayed_retry"] + 6
            eventually(lambda: rds.counters()["recv_delayed_retry"], above(retries), "the retries")
            yield
        equal([int(large.recv(9)) for _ in range(BACKLOG + 1)].index(BACKLOG), BACKLOG,
              "the position of the last message")


def abort(s):
    """Reset the TCP connection, by connecting its socket to AF_UNSPEC."""
    equal(ctypes.CDLL(None).connect(s.fileno(), bytes(16), 16), 0)


@muted()
def no_path_overtakes_what_path_0_had_before_the_fan_out(ours):
    with paths([0, 1], handshake_ping(LINUX_7_3)) as streams, fanning_out(ours, *streams.values()):
        pass


@muted()
def no_path_overtakes_path_0_while_that_closes(ours):
    with paths([0, 1], handshake_ping(LINUX_7_3)) as streams, fanning_out(ours, *streams.values()):
        abort(streams[0])
        # Each arrival makes path 1 check the barrier again.
        for number in range(2, 200):
            streams[1].sendall(to_us(number, b"", 5002, 9))
        await_connection(lanes="1")


@muted()
def a_path_that_closes_does_not_overtake_path_0(ours):
    with paths([0, 1], handshake_ping(LINUX_7_3)) as streams, fanning_out(ours, *streams.values()):
        ours.close()
        abort(streams[1])


@contextmanager
def listening_for_high():
    """The namespace's own RDS holds the port, so our connections are diverted to the next."""
    nft = f"ip netns exec {SPACE} nft"
    with (arranged(HOST, f"""{nft} 'add table ip divert;
            add chain ip divert in {{ type filter hook prerouting priority 0; }};
            add chain ip divert out {{ type filter hook output priority 0; }};
            add rule ip divert in tcp dport 16385 tcp dport set 16386;
            add rule ip divert out tcp sport 16386 tcp sport set 16385'""",
                   f"{nft} delete table ip divert"),
          inside(SPACE, partial(socket.create_server, (HIGH, 16386))) as listener):
        listener.settimeout(30)
        yield listener


def a_restarted_higher_peer_may_fan_out_from_any_path(ours):
    """The peer's path 0 is whichever of our paths reconnects first."""
    def accept(handshake):
        s, (_, port) = listener.accept()
        streams[port % 8] = stack.enter_context(s)
        s.sendall(handshake_ping(handshake))

    streams = {}
    with listening_for_high() as listener, ExitStack() as stack:
        ours.sendto(b"", (HIGH, 5000))
        for _ in PATHS:
            accept(LINUX_7_3)
        eventually(lambda: rds.counters()["recv_ping"], 8, "the handshake pings")
        abort(streams[3])
        accept(handshake(8, 78, True))
        eventually(lambda: rds.counters()["recv_ping"], 9, "the handshake pings")
        with fanning_out(ours, streams[3], streams[5]):
            pass


@muted()
def maps_that_race_on_two_paths_are_asked_for_again(ours):
    """Stock sends its congestion map whenever a path comes up."""
    with paths(PATHS, handshake_ping(LINUX_7_3)) as streams:
        for path in 0, 1:
            streams[path].sendall(Frame(0, congestion_map(5000 + path), flags=MAP).pack())
        await_connection(lanes="7")
        equal(rds.drops(), {"map_refresh": 1})


@muted()
def a_peer_with_one_path_gets_everything_on_it(ours):
    with stream() as (s, reader), ExitStack() as stack:
        s.sendall(CLEAR + handshake_ping(ONE_PATH))
        while frame(reader).dport != 1:
            pass
        for number in range(32):
            stack.enter_context(Socket(US)).sendto(b"%d" % number, (LOW, 5000))
        equal([int(message(reader).payload) for _ in range(32)], list(range(32)))


def we_open_a_socket_for_each_source_port_modulo_8(ours):
    ours.sendto(b"", (HIGH, 0))
    await_connection(peer=HIGH, lanes="8")
    equal(sorted(record[5] % 8 for record in ours.info(rds.TCP_SOCKETS)), list(PATHS))


def each_sockets_messages_stay_in_order_across_resets(ours):
    rng, sent, got = random.Random(SEED), defaultdict(int), defaultdict(list)
    for address in LOW, HIGH:
        with ExitStack() as stack:
            sink = stack.enter_context(inside(SPACE,
                                              partial(Socket, address, bufsize=64 * rds.MIB)))
            sources = [stack.enter_context(Socket(US)) for _ in range(24)]
            for _ in range(ROUNDS):
                for source in rng.choices(sources, k=150):
                    source.sendto((b"%d" % sent[source.name]).ljust(rng.choice([9, 9, 9000])),
                                  sink.name)
                    sent[source.name] += 1
                    if rng.random() < 0.02:
                        rds.reset(rds.connections(peer=address)[0])
                for _ in range(150):
                    data, name = sink.recvfrom(9)
                    got[name].append(int(data))
            await_connection(peer=address, lanes="8")
            refused(errno.EAGAIN, sink.recv, 9, socket.MSG_DONTWAIT)
    equal(got, {name: list(range(count)) for name, count in sent.items()})
    equal(rds.drops()["reset"], above(0), "the resets")


tap.run(cases(
    the_handshake_has_eight_paths_and_a_generation, the_source_port_names_the_path_of_linux_7_3,
    swapped_paths_of_linux_6_12_lose_and_repeat_nothing,
    a_port_of_linux_6_12_may_move_to_a_path_with_lower_numbers,
    a_port_of_linux_6_12_may_move_to_a_path_with_its_old_numbers,
    two_paths_may_take_path_0_in_turn_before_the_handshake,
    a_peer_stays_indexed_within_its_generation,
    a_new_generation_starts_every_path_afresh, a_socket_that_comes_before_the_handshake_is_kept,
    a_peer_that_goes_back_to_linux_6_12_gets_what_was_under_way,
    no_path_overtakes_what_path_0_had_before_the_fan_out,
    no_path_overtakes_path_0_while_that_closes, a_path_that_closes_does_not_overtake_path_0,
    a_restarted_higher_peer_may_fan_out_from_any_path,
    maps_that_race_on_two_paths_are_asked_for_again,
    a_peer_with_one_path_gets_everything_on_it, we_open_a_socket_for_each_source_port_modulo_8,
    each_sockets_messages_stay_in_order_across_resets))

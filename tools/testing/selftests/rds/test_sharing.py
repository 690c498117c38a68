#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What users share: one of them goes to each limit, and another carries on."""

import errno
import re
import socket
import struct
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import rds
import tap
from hosts import arranged, inside
from matchers import above, below, lacking
from rds import MIB, Memory, Socket, await_connection, sysctl, unprivileged
from rds_stream import CLEAR, HIGH, LOW, SPACE, US, frame, message, muted, namespace, stream, to_us
from rds_wire import MAP, Frame, congestion_map, handshake, hold
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()
# Two addresses with RDMA. Nobody answers at the last.
A, B, NOBODY = HOST.address, "192.0.2.77", ("192.0.2.99", 9)
PAGE = 4096


@contextmanager
def set_up():
    HOST.use("hawser")
    with arranged(HOST, f"ip address add {B}/24 dev {HOST.netdev}",
                  f"ip address del {B}/24 dev {HOST.netdev}"), namespace():
        yield
        HOST.load_rds("none")


def run_script(script, *arguments):
    """The script gets fresh modules, and a function that closes a socket when it ends."""
    HOST.load_rds("hawser", "rdma", "tcp")
    with ExitStack() as stack:
        script(stack.enter_context, *arguments)


class Rdma:
    near, far = partial(Socket, A, 0, rds.RDMA), partial(Socket, B, 0, rds.RDMA)
    outage = partial(sysctl, "ib/max_recv_allocation", 0)


class Tcp:
    near, far = partial(Socket, US), partial(inside, SPACE, partial(Socket, HIGH))
    outage = partial(muted, HIGH)


def reload(rds_parameters="", rdma_parameters=""):
    HOST.load_rds("none")
    HOST.run(f"modprobe -i rds {rds_parameters} && modprobe -i rds_rdma {rdma_parameters} &&"
             " modprobe -i rds_tcp")


def count_until(code, call):
    """How often `call` succeeds before it fails with this errno."""
    for count in range(1000):
        try:
            call(count)
        except OSError as error:
            equal(errno.errorcode[error.errno], errno.errorcode[code], "the error")
            return count
    raise AssertionError("no limit was met")


def talk(keep, transport):
    s, r = keep(transport.near()), keep(transport.far())
    s.sendto(b"there", r.name)
    r.sendto(b"back", r.recvfrom(9)[1])
    equal(s.recv(9), b"back")


def a_message_arrives_though_its_socket_closes_at_once(keep, transport):
    talk(keep, transport)
    sink = keep(transport.far())
    for number in range(300):
        with transport.near() as s:
            s.sendto(b"%d" % number, sink.name)
    sink.set_timeouts(15)
    equal(sorted(int(sink.recv(9)) for _ in range(300)), list(range(300)))


def a_stalled_reader_stops_no_other_user(keep, transport):
    """During an outage, 40 sockets queue 8 times what the reader's socket may hold."""
    with sysctl("max_recv_bytes", 0):
        with unprivileged():
            sources = [keep(transport.near()) for _ in range(40)]
        stalled = keep(transport.far())
        with transport.outage():
            for number in range(2):
                for s in sources:
                    s.sendto(bytes([number]) * 45000, stalled.name)
        eventually(lambda: rds.counters()["cong_update_received"], above(2),
                   "the congestion updates", 60)
        talk(keep, transport)
        got = defaultdict(list)
        for _ in range(80):
            data, name = stalled.recvfrom(MIB)
            got[name].append((data[0], len(data)))
    equal(got, {s.name: [(0, 45000), (1, 45000)] for s in sources})
    equal(rds.drops(), lacking("overrun"), "the reasons for which links were dropped")


def a_closed_socket_hands_out_no_revoked_key(keep):
    """The peer's use of such a key would reset the connection for all its users."""
    memory, mr_socket = Memory(PAGE), keep(Rdma.near())
    with sysctl("max_recv_bytes", 0):
        sources, stalled = [keep(Rdma.near()) for _ in range(200)], keep(Rdma.far())
        with Rdma.outage():
            for s in sources * 2:
                s.sendto(bytes(45000), stalled.name)
            mr_socket.sendmsg([b"key"], [(rds.SOL_RDS, rds.RDMA_MAP,
                                          struct.pack("4Q", memory.address, PAGE, 0, 0))], 0,
                              stalled.name)
        eventually(lambda: rds.counters()["send_held"], above(0), "the messages held", 60)
        mr_socket.close()
        equal(rds.counters()["send_drop_orphan"], 1, "the messages discarded")
        equal([len(stalled.recv(MIB)) for _ in range(400)], [45000] * 400)


@muted()
def a_stalled_reader_stops_no_other_user_of_a_stock_peer(keep):
    """Stock sends all that it has queued, whatever the congestion map says."""
    with unprivileged():
        stalled = keep(Socket(US, 4000))
    other = keep(Socket(US, 4001))
    with sysctl("max_recv_bytes", 0), stream() as (s, reader):
        s.sendall(b"".join(to_us(n, bytes([n]) * 20000) for n in range(1, 101))
                  + to_us(101, b"behind", dport=4001))
        other.set_timeouts(15)
        equal(other.recv(9), b"behind")
        while (cong_map := frame(reader)).extensions != hold(4000).rstrip(b"\0"):
            pass
        equal(cong_map.payload, congestion_map(4000), "the map that asks for a hold")
    equal([stalled.recv(1)[0] for _ in range(100)], list(range(1, 101)))


@muted()
def one_user_cannot_take_all_the_overflow(keep):
    """Each user's socket is full, and gets its messages on a path of its own."""
    with unprivileged():
        hog = keep(Socket(US, 4000))
    other = keep(Socket(US, 4001))
    for s in hog, other:
        s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2000)
    (first, _), (second, _) = keep(stream()), keep(stream())
    first.sendall(Frame(1, sport=1, extensions=handshake()).pack())
    with sysctl("max_recv_bytes", 0), sysctl("max_recv_overflow_bytes", 400000):
        second.sendall(b"".join(to_us(n, bytes(4000)) for n in range(1, 91)))
        eventually(lambda: rds.counters()["recv_queued"], above(80), "the messages queued")
        retries = rds.counters()["recv_delayed_retry"]
        eventually(lambda: rds.counters()["recv_delayed_retry"], above(retries),
                   "the deliveries put off")
        first.sendall(b"".join(to_us(n, bytes(4000), 5001, 4001) for n in range(2, 8)))
        eventually(lambda: sum(record[20:22] == (4001).to_bytes(2, "big")
                               for record in other.info(rds.UNREAD)), 6, "the second's messages")


@muted()
def queued_messages_are_held_back_when_the_map_asks(keep):
    ours = keep(Socket(US))
    for number in range(3):
        ours.sendto(b"%d" % number, (LOW, 5000))
    ours.sendto(b"other", (LOW, 5001))
    with stream() as (s, reader):
        s.sendall(Frame(0, congestion_map(5000), flags=MAP, extensions=hold(5000)).pack())
        equal(message(reader).payload, b"other")
        equal(rds.counters()["send_held"], 3)
        s.sendall(CLEAR)
        equal([message(reader).payload for _ in range(3)], [b"0", b"1", b"2"])


@muted()
def users_are_served_round_robin(keep):
    with unprivileged():
        hogs = [keep(Socket(US)) for _ in range(20)]
    for s in hogs * 5:
        s.sendto(b"hog", (LOW, 5000))
    keep(Socket(US)).sendto(b"second", (LOW, 5000))
    with stream() as (s, reader):
        s.sendall(CLEAR)
        equal([message(reader).payload for _ in range(3)], [b"hog", b"second", b"hog"])


@muted()
def one_user_cannot_take_all_orphan_bytes(keep):
    """The peer sends no header, so the messages stay until the link has been down for 10 s."""
    def queued():
        return [record[8:12] for record in probe.info(rds.UNSENT)].count(struct.pack("I", PAGE))

    probe = keep(Socket())
    with (sysctl("max_orphan_bytes", 17 * PAGE), sysctl("heartbeat_timeout_ms", 600000), stream()):
        await_connection(state="up")
        with unprivileged(), Socket(US) as hog:
            for _ in range(20):
                hog.sendto(bytes(PAGE), (LOW, 5000))
        kept = queued()
        equal((kept, rds.counters()["send_drop_orphan"]), (above(10) & below(16), 20 - kept))
        with Socket(US) as second:
            second.sendto(bytes(PAGE), (LOW, 5000))
        equal(queued(), kept + 1, "the messages kept")
    eventually(queued, 0, "the messages kept", 30)


def one_user_cannot_take_all_connections(keep):
    """Each of the first user's connections also keeps a worker trying to reach a dead host."""
    with unprivileged():
        hog = keep(Socket(A))
    with sysctl("max_connections", 64):
        equal(count_until(errno.ENFILE, lambda n: hog.sendto(b"", (f"192.0.2.{100 + n}", 9))), 56)
        talk(keep, Rdma)
        talk(keep, Tcp)


def pinned_kib():
    return int(re.search(r"VmPin:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def pinned_memory_counts_against_rlimit_memlock(keep):
    memory = Memory(17 * PAGE)
    with unprivileged(memlock=16 * PAGE):
        s = keep(Socket(A))
        refused(errno.ENOMEM, s.get_mr, memory.address, 17 * PAGE)
        cookie = s.get_mr(memory.address, 10 * PAGE)
        equal(pinned_kib(), 40, "VmPin")
        write = s.transfer(1, (0, MIB), [(memory.address, 2 * PAGE)], rds.WRITE)
        equal(count_until(errno.ENOMEM, lambda _: s.sendmsg([], [write], 0, NOBODY)), 3)
        s.free_mr(cookie)
        s.get_mr(memory.address, 10 * PAGE)
    # CAP_IPC_LOCK lifts the limit.
    s.get_mr(memory.address, 17 * PAGE)
    s.close()
    eventually(pinned_kib, 0, "VmPin")


def second_user_registers(keep, code, most):
    memory = Memory(PAGE)
    with unprivileged():
        hog = keep(Socket(A))
    equal(count_until(code, lambda _: hog.get_mr(memory.address, PAGE)), most)
    keep(Socket(A)).get_mr(memory.address, PAGE)


def one_user_cannot_take_all_pinned_pages(keep):
    with sysctl("max_pinned_pages", 32):
        second_user_registers(keep, errno.ENOMEM, 28)


def one_user_cannot_take_all_mrs(keep):
    reload(rdma_parameters="rds_ib_mr_8k_pool_size=14")
    second_user_registers(keep, errno.EAGAIN, 14)


def odd_parameter_values_work(keep):
    reload("send_batch_count=0",
           "rds_ib_retry_count=-1 rds_ib_mr_8k_pool_size=-1 rds_ib_mr_1m_pool_size=-1")
    talk(keep, Rdma)
    talk(keep, Tcp)
    await_connection(peer=B, state="up", reconnects="0")
    memory = Memory(PAGE)
    keep(Socket(A)).get_mr(memory.address, PAGE)


def cases(*scripts, transport=None):
    return [(f"{name}, on {transport.__name__}", partial(run_script, script, transport))
            if transport else (name, partial(run_script, script))
            for name, script in tap.named(*scripts)]


tap.run(tap.fixture.around(set_up, [
    *(case for transport in (Tcp, Rdma) for case in cases(
        a_message_arrives_though_its_socket_closes_at_once, a_stalled_reader_stops_no_other_user,
        transport=transport)),
    *cases(a_closed_socket_hands_out_no_revoked_key,
           a_stalled_reader_stops_no_other_user_of_a_stock_peer,
           one_user_cannot_take_all_the_overflow, queued_messages_are_held_back_when_the_map_asks,
           users_are_served_round_robin, one_user_cannot_take_all_orphan_bytes,
           one_user_cannot_take_all_connections,
           pinned_memory_counts_against_rlimit_memlock, one_user_cannot_take_all_pinned_pages,
           one_user_cannot_take_all_mrs, odd_parameter_values_work)]))

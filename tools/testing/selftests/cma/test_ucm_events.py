#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What our rdma_ucm promises beyond stock: a stalled thread delays nobody, and teardown is linear.

A thread is stopped inside its command by a page fault that userfaultfd holds, so that each race
has the same order on every run.
"""

import array
import ctypes
import fcntl
import mmap
import os
import select
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import tap
from cma_harness import US, ip
from hosts import ROCE, arranged, changed, sh
from matchers import below
from tap import equal, eventually
from ucm import UDP
from ucm_raw import LIBC, RawChannel, address_of, parse_event

HOST = hosts.alone()
# No adapter serves this address, so each resolution reports ADDR_ERROR inside the call.
NOWHERE = (ip(), 4000)
MAX_UNREAD = 65536
SYS_USERFAULTFD = {"x86_64": 323, "aarch64": 282}[os.uname().machine]
UFFDIO_API, UFFDIO_REGISTER = 0xc018aa3f, 0xc020aa00


@contextmanager
def link():
    HOST.use("hawser")
    with arranged(HOST, "ip link add hawser0 up type veth peer hawser1; ip link set hawser1 up;"
                  f"ip address add {US}/24 dev hawser0", "ip link delete hawser0"):
        yield


@contextmanager
def stalled(channel, command, **fields):
    """Stop a command at the write of its response. Yields a function that lets it finish."""
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    with (ThreadPoolExecutor(1) as thread,
          open(LIBC.syscall(SYS_USERFAULTFD, os.O_NONBLOCK), "rb", 0) as faults):
        def finish():
            faults.close()
            return reply.result(60).error, page[:]

        fcntl.ioctl(faults, UFFDIO_API, struct.pack("=QQQ", 0xaa, 0, 0))
        fcntl.ioctl(faults, UFFDIO_REGISTER,
                    struct.pack("=QQQQ", address_of(page), len(page), 1, 0))
        reply = thread.submit(channel.call, command, response=address_of(page), **fields)
        equal(select.select([faults], [], [], 60)[0], [faults], "what has faulted")
        yield finish


def with_event(channel, uid=1):
    id = channel.create(uid=uid)
    channel.must("resolve_ip", id=id, dst=NOWHERE)
    return id


def listening(channel, port, **fields):
    id = channel.bound((HOST.address, port))
    channel.must("listen", id=id, **fields)
    return id


def requesting(channel, port, qpn):
    id = channel.create()
    channel.must("resolve_ip", id=id, dst=(HOST.address, port))
    channel.must("resolve_route", id=id)
    channel.must("connect", id=id, qpn=qpn)
    equal([channel.event().type for _ in range(2)], ["addr_resolved", "route_resolved"])
    return id


def an_event_is_destroyed_while_it_is_copied():
    with RawChannel() as ours:
        first = with_event(ours)
        with stalled(ours, "get_event") as finish:
            second = with_event(ours, 2)
            equal(ours.must("destroy", id=first).word, 0, "the events reported")
            error, raw = finish()
        equal((error, parse_event(raw)), ("", (2, second, "addr_error")))
        equal(ours.must("destroy", id=second).word, 1, "the events reported")


def an_event_migrates_while_it_is_copied():
    with RawChannel() as old, RawChannel() as new:
        id = with_event(old)
        with stalled(old, "get_event") as finish:
            equal(new.must("migrate", id=id, fd=old.fd).word, 0, "the events reported")
            equal(finish()[0], "EAGAIN")
        equal(new.event(), (1, id, "addr_error"))


def two_readers_never_get_one_event():
    with RawChannel() as ours:
        ids = [with_event(ours) for _ in range(2)]
        with stalled(ours, "get_event") as finish:
            equal(ours.event().id, ids[0])
            error, raw = finish()
        equal((error, parse_event(raw).id, ours.is_readable()), ("", ids[1], False))


def an_id_is_unknown_until_its_number_is_written():
    with RawChannel() as ours:
        number = ours.create()
        ours.must("destroy", id=number)
        with stalled(ours, "create") as finish:
            equal(ours.call("destroy", id=number).error, "ENOENT")
            equal(finish()[1][:4], struct.pack("=I", number))
        ours.must("destroy", id=number)


def stalled_commands_do_not_delay_a_removal():
    sh(f"rdma link add hawser_rxe type {ROCE} netdev hawser0")
    with RawChannel() as ours, RawChannel() as other:
        id = other.create(space=UDP)
        eventually(lambda: other.call("bind", id=id, addr=(US, 0)).error, "", "the bind's error")
        with (stalled(ours, "migrate", id=id, fd=other.fd) as migrate,
              stalled(ours, "query", id=id) as query,
              stalled(ours, "join", id=id, addr=("239.1.1.1", 0)) as join):
            equal(ours.event().type, "multicast_join")
            sh("rdma link delete hawser_rxe")
            equal(ours.event().type, "device_removal")
            equal(ours.must("destroy", id=id).word, 2, "the events reported")
            equal([finish()[0] for finish in (migrate, query, join)], [""] * 3)


def a_migration_wakes_a_reader():
    with RawChannel() as old, RawChannel(0) as new, ThreadPoolExecutor(1) as thread:
        id = with_event(old)
        task = thread.submit(LIBC.gettid).result()
        reply = thread.submit(new.call, "get_event")
        try:
            eventually(lambda: Path(f"/proc/self/task/{task}/syscall").read_text().split()[1:2],
                       [hex(new.fd)], "the file that the reader sleeps on")
            new.must("migrate", id=id, fd=old.fd)
            equal(parse_event(reply.result(60).data).id, id)
        finally:
            with_event(new)


def unread_requests_follow_their_listener():
    with RawChannel() as client, RawChannel() as new:
        with RawChannel() as old:
            listener = listening(old, 4001)
            requesting(client, 4001, 0x7001)
            old.wait()
            new.must("migrate", id=listener, fd=old.fd)
        new.must("accept", id=new.event().id, qpn=0x7002)
        equal(client.event().type, "connect_response")


def a_listener_takes_its_unread_requests_with_it():
    with RawChannel() as client, RawChannel() as server:
        listener = listening(server, 4002)
        requesting(client, 4002, 0x7003)
        read = server.event().id
        unread = requesting(client, 4002, 0x7004)
        server.wait()
        equal(server.must("destroy", id=listener).word, 1, "the events reported")
        equal((client.event()[1:], server.is_readable()), ((unread, "rejected"), False))
        server.must("accept", id=read, qpn=0x7005)
        equal(client.event().type, "connect_response")


def the_sysctl_bounds_a_backlog():
    def refusals():
        return sum(line["reason"] == "consumer_busy" for line in HOST.table("failures"))

    with (changed("/proc/sys/net/rdma_ucm/max_backlog", 1), RawChannel() as client,
          RawChannel() as server):
        listening(server, 4003, backlog=100)
        before = refusals()
        requesting(client, 4003, 0x7006)
        server.wait()
        requesting(client, 4003, 0x7007)
        eventually(lambda: refusals() > before, True, "whether the second request was refused")
        equal([server.event().type for _ in range(2)], ["connect_request"] * 2)


def many_ids(channel, count):
    """Make ids that have one unread event each."""
    numbers = array.array("I", [0] * count)
    create, resolve = channel.pack("create"), channel.pack("resolve_ip", dst=NOWHERE)
    first = address_of(numbers)
    channel.batch([create[:16] + struct.pack("=Q", first + 4 * index) + create[24:]
                   for index in range(count)])
    # Each 20,000 have a destination port of their own, so that they can share local ports.
    channel.batch([resolve[:38] + struct.pack("!H", 1 + id // 20000) + resolve[40:64]
                   + struct.pack("=I", id) + resolve[68:] for id in numbers])
    return numbers


def cpu_time(call, *arguments):
    began = time.thread_time()
    call(*arguments)
    return time.thread_time() - began


def teardown_ignores_the_events_of_others():
    """The least of five tries counts. Stock takes over 1,000 times as long."""
    def costs():
        spare, tries = RawChannel(), []
        for _ in range(5):
            migrate = [ours.pack("migrate", id=id, fd=ours.fd, response=ctypes.addressof(word))
                       for id in many_ids(ours, 50)]
            destroy = [ours.pack("destroy", id=id, response=ctypes.addressof(word))
                       for id in many_ids(ours, 50)]
            tries.append((cpu_time(spare.batch, migrate), cpu_time(ours.batch, destroy)))
        os.close(spare.fd)
        return map(min, zip(*tries))

    word = ctypes.c_uint32()
    with RawChannel() as ours:
        alone = list(costs())
        flooded = ours.create()
        ours.batch([ours.pack("resolve_ip", id=flooded, dst=NOWHERE)] * MAX_UNREAD)
        equal([cost / base for cost, base in zip(costs(), alone)], [below(8)] * 2,
              "how many times as long migrating and destroying take")

        equal(ours.call("resolve_ip", id=flooded, dst=NOWHERE).error, "ENOBUFS")
        equal(ours.event().id, flooded)
        ours.must("resolve_ip", id=flooded, dst=NOWHERE)


def closing_is_linear():
    """SHRINK=1 closes 100,000 ids. A pause of the machine may spoil a try, so there are three."""
    def cost(count):
        with RawChannel() as ours:
            many_ids(ours, count)
            began = time.thread_time()
        return (time.thread_time() - began) / count

    count = 100000 if os.environ.get("SHRINK") else 8000
    for _ in range(3):
        if (ratio := cost(count) / cost(200)) < 4:
            break
    equal(ratio, below(4), "how many times as much an id costs among many")


tap.run(tap.fixture.around(link, tap.named(
    an_event_is_destroyed_while_it_is_copied, an_event_migrates_while_it_is_copied,
    two_readers_never_get_one_event, an_id_is_unknown_until_its_number_is_written,
    a_migration_wakes_a_reader, unread_requests_follow_their_listener,
    a_listener_takes_its_unread_requests_with_it, the_sysctl_bounds_a_backlog,
    teardown_ignores_the_events_of_others, closing_is_linear,
    stalled_commands_do_not_delay_a_removal)))

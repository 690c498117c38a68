#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each allocation and each post fails in turn, as a host connects to itself and disconnects.

This needs the debug kernel's failslab. Every step must go through or report an error.
"""

import itertools
import os
import select
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from errno import EINVAL, ENOMEM
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from hosts import LIB, arranged, changed
from cma_harness import path_answer
from matchers import above, at_least
from cm_harness import RC, table
from tap import equal, eventually
from ucm import IB, TCP, UDP, Channel, Gid, Id
from wires import InfiniBand

HOST = hosts.alone()
FAILSLAB = Path("/sys/kernel/debug/failslab")
GENERAL_ERROR = 21
PORTS = itertools.count(4000)


class Failed(Exception):
    """A step reported an error."""


class Loop:
    """mock_ib, with all that it sends coming back, and its queries answered."""

    space = IB

    def __init__(self):
        self.wire = InfiniBand()
        self.fds = [self.wire.fd]

    def address(self, port):
        return Gid(self.wire.gid(1), service=IB << 16 | port if port else 0)

    def relay(self):
        while sent := self.wire.receive(0):
            raw = sent.mad.raw
            self.wire.send(raw if sent.peer == self.wire.LID else path_answer(raw, self.wire.LID),
                           sent.peer)


class Ip:
    space, fds = TCP, []

    def address(self, port):
        return HOST.address, port

    def relay(self):
        pass


def attempt(way):
    """Returns how it ended."""
    def hears(event, id=None):
        began = time.monotonic()
        while not (heard := [record for record in ours.events if record["status"] or
                             (record["event"] == event and (not id or id.number == record["id"]))]):
            if not select.select([ours.fd, *way.fds], [], [], 1)[0] and (
                    time.monotonic() - began > 60):
                raise TimeoutError(f"neither {event} nor an error came")
            way.relay()
            ours.poll(0)
        if heard[0]["status"]:
            raise Failed(heard[0]["event"])
        return heard[0]["id"]

    port = next(PORTS)
    try:
        with Channel() as ours:
            listener, client = ours.create(way.space, RC), ours.create(way.space, RC)
            listener.bind(way.address(port))
            listener.listen()
            client.resolve(way.address(port), way.address(0))
            hears("addr_resolved")
            client.route(2000)
            hears("route_resolved")
            client.connect(bytes(1), qpn=2 * port)
            server = Id(ours, hears("connect_request"))
            server.accept(b"yes", qpn=2 * port + 1)
            hears("connect_response")
            client.establish()
            hears("established", server)
            # Some of the kernel's consumers ignore the result, and wait for the event.
            with suppress(OSError):
                client.disconnect()
            hears("disconnected", server)
            server.disconnect()
            hears("disconnected", client)
    except TimeoutError:
        raise
    except (OSError, Failed):
        return "failed"
    finally:
        way.relay()
    return "recovered"


def in_turn(way, one):
    """`one` makes an attempt with the nth fault, and returns None if there were fewer."""
    equal(attempt(way), "recovered", "the outcome with no fault")
    outcomes = Counter(itertools.takewhile(bool, map(one, itertools.count(1))))
    print(f"# {dict(outcomes)}")
    equal(outcomes.total(), at_least(5), "the faults")
    equal(attempt(way), "recovered", "the outcome afterwards")
    eventually(lambda: table("ids"), [], "what is left")
    return outcomes


class Allocations:
    """Of this process and all kernel threads. failslab's count of them never starts again."""

    @staticmethod
    def mark(value):
        for task in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if int(task.name) == os.getpid() or not (task / "cmdline").read_bytes():
                    (task / "make-it-fail").write_text(value)

    def __init__(self, stack):
        self.mark("1")
        stack.callback(self.mark, "0")
        for name, value in (("times", 0), ("ignore-gfp-wait", "N"), ("task-filter", "Y"),
                            ("interval", 1), ("verbose", 2), ("probability", 100)):
            stack.enter_context(changed(f"{FAILSLAB}/{name}", value))
        self.times = os.open(FAILSLAB / "times", os.O_RDWR)
        stack.callback(os.close, self.times)

    def one(self, way, nth):
        # A silent fault leaves the count at a multiple of nth, so the next comes nth later.
        self._arm(nth, verbose=0)
        while self._is_armed():
            pass
        self._arm(nth, verbose=2)
        outcome = attempt(way)
        while self._is_armed():
            outcome = None
        return outcome

    def _arm(self, nth, verbose):
        (FAILSLAB / "verbose").write_text(str(verbose))
        (FAILSLAB / "interval").write_text(str(nth))
        os.write(self.times, b"1")

    def _is_armed(self):
        """This allocates, and so uses the fault up in the end."""
        with suppress(OSError):
            return int((FAILSLAB / "times").read_text())
        return False


@contextmanager
def brisk():
    HOST.use("hawser")
    with changed("/sys/module/rdma_cm/parameters/response_timeout_ms", 256):
        yield


@contextmanager
def looped():
    with brisk(), arranged(HOST, f"insmod {LIB}/mock_ib.ko", "rmmod mock_ib"):
        way = Loop()
        try:
            yield way
        finally:
            way.wire.unplug()


def allocations(way):
    with ExitStack() as stack:
        outcomes = in_turn(way, partial(Allocations(stack).one, way))
    equal((outcomes["failed"], outcomes["recovered"]), (above(10), above(3)),
          "the failures and the recoveries")


def each_allocation_on_infiniband():
    with looped() as way:
        allocations(way)


def each_allocation_on_roce():
    """Not on rxe, which gives QP1 up for good at the first failure."""
    with brisk(), adapters.roce(HOST):
        allocations(Ip())


def each_allocation_of_a_join():
    """A join that fails keeps no group's number, and one that succeeds gets its event."""
    fail_nth = Path("/proc/thread-self/fail-nth")
    with (brisk(), changed(f"{FAILSLAB}/ignore-gfp-wait", "N"), changed(f"{FAILSLAB}/verbose", 0),
          Channel() as ours, open(fail_nth, "r+b", 0) as countdown):
        id, failures = ours.create(UDP), 0
        id.bind((HOST.address, 0))
        for nth in range(1, 5):
            os.pwrite(countdown.fileno(), b"%d" % nth, 0)
            try:
                group = id.join(("239.1.1.1", 0), send_only=True)
            except OSError as error:
                equal(error.errno, ENOMEM, "the error")
                failures += 1
                continue
            finally:
                os.pwrite(countdown.fileno(), b"0", 0)
            equal(group, 0, "the group's number")
            ours.expect_event("multicast_join", group)
            id.leave(group)
        equal(failures, at_least(2), "the joins that failed")
        ours.quiet()


def each_post(fault, value):
    def one(nth):
        way.wire.fault("only_post", nth)
        way.wire.fault(fault, value)
        outcome = attempt(way)
        spoilt = way.wire.fault_was_hit()
        way.wire.fault(fault, 0)
        return outcome if spoilt else None

    with looped() as way:
        outcomes = in_turn(way, one)
    equal(outcomes["recovered"], above(0), "the recoveries")


tap.run([*tap.named(each_allocation_on_infiniband, each_allocation_on_roce,
                    each_allocation_of_a_join),
         ("each post finds no memory", partial(each_post, "refuse_posts", ENOMEM)),
         ("each post is refused", partial(each_post, "refuse_posts", EINVAL)),
         ("each send fails", partial(each_post, "fail_completions", GENERAL_ERROR))])

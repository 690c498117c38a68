#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RDMA and atomic operations on another host's memory, checked by content."""

import os
import struct
import time
from contextlib import contextmanager
from functools import partial

import lib_path  # noqa: F401
import rds
import tap
from adapters import Daemon
from hosts import LIB
from matchers import at_most
from rds import CANCELED, DONE, FENCE, MIB, REMOTE_ERROR, SOL_RDS, WRITE, Memory
from rds_hosts import SECOND, Pair
from rds_target import Initiator, pattern
from tap import equal, eventually


@contextmanager
def target(pair):
    with pair.set_up():
        pair.load("hawser", "hawser")
        with Daemon(SECOND, "rds-target", f"{LIB}/rds_target.py {pair.far}"):
            rds.await_socket(SECOND, 4000)
            yield


def reads_and_writes_move_the_right_bytes(s):
    for how, size in ("get", MIB), ("for_dest", 8192), ("map", 1):
        cookie, local = s.get_cookie(how, size), Memory(2 * MIB)
        cuts = sorted({0, size // 3, size // 3 + 1, size})
        pieces = [(local.address + 77 + at + 5000 * n, end - at)
                  for n, (at, end) in enumerate(zip(cuts, cuts[1:]))]
        spans = [slice(at - local.address, at - local.address + length) for at, length in pieces]
        equal(s.silent_op(s.transfer, cookie, (0, size), pieces), DONE)
        equal(b"".join(local.bytes[span] for span in spans), pattern(size), "what was read")

        local.bytes[:] = os.urandom(2 * MIB)
        shown = s.rpc("show", s.transfer(cookie, (0, size), pieces, WRITE))[0]
        equal(shown, b"".join(local.bytes[span] for span in spans), "what was written")


def reads_count_as_received_and_writes_as_sent(s):
    cookie, local = s.get_cookie("get", 4096), Memory(4096)
    for flags, counter in (0, "recv_rdma_bytes"), (WRITE, "send_rdma_bytes"):
        before = rds.counters()
        equal(s.silent_op(s.transfer, cookie, (0, 4096), [(local.address, 4096)], flags=flags),
              DONE)
        equal({name: grown for name, grown in (rds.counters() - before).items()
               if name.endswith("rdma_bytes")}, {counter: 4096})


def a_fenced_message_follows_its_read(s):
    cookie, local = s.get_cookie("get", 300000), Memory(300000)
    pieces = [(local.address + 200 * n, 200) for n in range(1024)]
    s.rpc("free", s.transfer(cookie, (5, 299000), pieces, FENCE))
    equal(local.bytes[:204800], pattern(204805)[5:], "what was read")


def atomics_return_what_they_found(s):
    cookie, local = s.get_cookie("get", 16), Memory(8)
    word, = struct.unpack("Q", pattern(16)[8:])
    for kind, operands, after in [
            (rds.FADD, [5], word + 5), (rds.CSWP, [0, 1], word + 5), (rds.CSWP, [word + 5, 9], 9),
            (rds.MASKED_FADD, [2**64 - 1, 0], 8), (rds.MASKED_CSWP, [8, 3, *[2**64 - 1] * 2], 3)]:
        equal(s.silent_op(rds.atomic, kind, cookie, local.address, 8, *operands), DONE)
        equal(struct.unpack("Q", local.bytes[:]), (word,), "what was found")
        equal(s.rpc("show")[0], pattern(8) + struct.pack("Q", word := after))


def a_key_serves_only_its_bytes_and_only_until_it_is_freed(s):
    cookie, local = s.get_cookie("get", 100), Memory(8)
    piece = [(local.address, 8)]
    equal(s.silent_op(s.transfer, cookie, (93, 8), piece, flags=WRITE), REMOTE_ERROR)
    equal(s.rpc("show")[0], pattern(100))
    equal(s.silent_op(s.transfer, cookie, (92, 8), piece), DONE)
    s.rpc("free")
    s.setsockopt(SOL_RDS, rds.RECVERR, 1)
    s.sendmsg([b"never shown"], [s.transfer(cookie, (0, 8), piece, FENCE, token=3)])
    equal(s.notification(), (3, REMOTE_ERROR))
    equal(s.rpc("show")[0], pattern(100))


def an_access_error_is_reported_although_the_link_closes_at_once(s):
    """The target's DREQ races with the operation's completion."""
    cookie, local = s.get_cookie("get", 100), Memory(8)
    equal([s.silent_op(s.transfer, cookie, (93, 8), [(local.address, 8)], flags=WRITE)
           for _ in range(10)], [REMOTE_ERROR] * 10)


def no_completion_is_awaited_for_what_was_never_posted(s):
    """rxe refuses to post a misaligned atomic. A closing link would wait for over a second."""
    def seconds_to_fail():
        s.rpc("show")
        began = time.monotonic()
        equal(s.silent_op(rds.atomic, rds.FADD, cookie, local.address, 1, 1), rds.OTHER_ERROR)
        return time.monotonic() - began

    cookie, local = s.get_cookie("get", 16), Memory(8)
    equal(min(int(seconds_to_fail()) for _ in range(5)), 0, "the fewest whole seconds")


def a_use_once_mr_frees_itself(s):
    pinned, local = s.rpc("pinned")[0], Memory(8, b"12345678")
    cookie = s.get_cookie("once", 8)
    equal(s.rpc("show", s.transfer(cookie, (0, 8), [(local.address, 8)], WRITE))[0], b"12345678")
    eventually(lambda: s.rpc("pinned")[0], pinned, "the target's pinned pages")
    equal(s.silent_op(s.transfer, cookie, (0, 8), [(local.address, 8)]), REMOTE_ERROR)


def a_cancel_ends_an_operation_that_waits(s):
    pinned, local = rds.pinned_pages(), Memory(8)
    nobody = s.name[0].rpartition(".")[0] + ".99"
    s.sendmsg([], [s.transfer(1, (0, 8), [(local.address, 8)], token=4)], 0, (nobody, 9))
    s.setsockopt(SOL_RDS, rds.CANCEL_SENT_TO,
                 struct.pack("!2xH4B8x", 9, *map(int, nobody.split("."))))
    equal(s.notification(), (4, CANCELED))
    eventually(rds.pinned_pages, at_most(pinned), "the pinned pages")


def with_initiator(case, pair):
    with Initiator(pair.near, pair.far) as s:
        case(s)


tap.run([case for pair in map(Pair, ("rxe", "shca_ib")) for case in tap.fixture.around(
    partial(target, pair), [(f"{name} on {pair.kind}", partial(with_initiator, case, pair))
                            for name, case in tap.named(
        reads_and_writes_move_the_right_bytes, reads_count_as_received_and_writes_as_sent,
        a_fenced_message_follows_its_read, atomics_return_what_they_found,
        a_key_serves_only_its_bytes_and_only_until_it_is_freed,
        an_access_error_is_reported_although_the_link_closes_at_once,
        no_completion_is_awaited_for_what_was_never_posted,
        a_use_once_mr_frees_itself, a_cancel_ends_an_operation_that_waits)])])

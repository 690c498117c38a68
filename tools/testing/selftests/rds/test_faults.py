#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each allocation of a call fails in turn. This needs the debug kernel's failslab."""

import errno
import itertools
import os
import socket
import struct
from contextlib import ExitStack, contextmanager

import lib_path  # noqa: F401
import hosts
import rds
import tap
from hosts import changed
from matchers import above, one_of
from rds import SOL_RDS, Memory, Socket, sysctl
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()
FAILSLAB = "/sys/kernel/debug/failslab"
PAGES = 3
MEMORY = Memory(PAGES * 4096)
WHOLE = MEMORY.address, PAGES * 4096


@contextmanager
def loaded():
    """With room for one call's pages, so that any that stay charged fail the next."""
    HOST.use("hawser")
    HOST.load_rds("hawser", "rdma", "tcp")
    with (changed(f"{FAILSLAB}/ignore-gfp-wait", "N"), changed(f"{FAILSLAB}/verbose", 0),
          sysctl("max_pinned_pages", PAGES)):
        yield
    HOST.load_rds("none")


def in_turn(transport, call, address=HOST.address):
    pinned, refusals = rds.pinned_pages(), 0
    for nth in itertools.count(1):
        with ExitStack() as stack:
            s = stack.enter_context(Socket(address, transport=transport))
            s.setsockopt(socket.SOL_SOCKET, rds.SO_ZEROCOPY, 1)
            fault = os.open("/proc/thread-self/fail-nth", os.O_RDWR)
            stack.callback(os.close, fault)
            os.write(fault, b"%d" % nth)
            try:
                call(s, ("192.0.2.99", 9))
                error = 0
            except OSError as failure:
                error = failure.errno
            unspent = int(os.pread(fault, 20, 0))
            os.write(fault, b"0")
        eventually(rds.pinned_pages, pinned, "the pinned pages")
        refusals += bool(error)
        equal(error, one_of(0, errno.ENOMEM, errno.ENOBUFS), "the error")
        if unspent:
            equal((error, refusals), (0, above(1)),
                  "the error with no fault, and the refusals before it")
            return


def a_bind_never_falls_back_to_tcp():
    def bind(s, _):
        s.bind((HOST.address, 0))
        equal(s.getsockopt(SOL_RDS, rds.TRANSPORT), rds.RDMA)

    for transport in None, rds.RDMA:
        in_turn(transport, bind, address="")


def a_zero_copy_send():
    in_turn(rds.TCP, lambda s, to: s.sendmsg(
        [MEMORY.bytes], [(SOL_RDS, rds.ZCOPY_COOKIE, bytes(4))], rds.MSG_ZEROCOPY, to))


def an_operation():
    in_turn(rds.RDMA, lambda s, to: s.sendmsg([], [s.transfer(1, (0, rds.MIB), [WHOLE])], 0, to))


def a_registration_with_a_send():
    in_turn(rds.RDMA, lambda s, to: s.sendmsg(
        [], [(SOL_RDS, rds.RDMA_MAP, struct.pack("4Q", *WHOLE, 0, 0))], 0, to))


def a_registration_whose_cookie_cannot_be_stored():
    with Socket(HOST.address) as s:
        refused(errno.EFAULT, s.setsockopt, SOL_RDS, rds.GET_MR, struct.pack("4Q", *WHOLE, 8, 0))
        s.get_mr(*WHOLE)


tap.run(tap.fixture.around(loaded, tap.named(
    a_bind_never_falls_back_to_tcp, a_zero_copy_send, an_operation, a_registration_with_a_send,
    a_registration_whose_cookie_cannot_be_stored)))

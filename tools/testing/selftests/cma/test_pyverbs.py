#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma-core's own tests of the RDMA CM, unchanged. Each forks two processes on this host."""

import importlib
import multiprocessing
import os
import signal
import sys
import unittest
from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from matchers import containing
from tap import equal

HOST, _ = hosts.both()

FORK = multiprocessing.get_context("fork")

# "make kselftest" puts the tests here. They take their device from the command
# line. They only need some GID to be named, which saves a scan of the table for each test.
sys.path.insert(0, str(hosts.LIB.with_name("rdma-core")))
sys.argv[1:] = ["--dev", os.environ.get("HAWSER_DEVICE") or HOST.device(), "--gid", "0"]
importlib.import_module("args_parser").parser.parse_args()
rdmacm = importlib.import_module("tests.test_rdmacm")

# This test passes if its processes hang after leaving their group, and then kills them.
LEAVE = "test_rdmacm_async_ex_leave_multicast_traffic"
groups_left = FORK.Value("i", 0)
children = []


class Test(rdmacm.CMTestCase):
    def _get_ip_mac(self, device, port, gid_index):
        """The original looks under the device's sysfs parent, and rxe has none."""
        self.args.append([device, port, gid_index, HOST.address, None])


class Connection(rdmacm.CMAsyncConnection):
    def leave_multicast(self, **arguments):
        super().leave_multicast(**arguments)
        with groups_left.get_lock():
            groups_left.value += 1


class Child(FORK.Process):
    """Kept for its exit code: the tests take death by a signal for success."""

    must_leave = False

    def start(self):
        super().start()
        children.append(self)
        # LEAVE allows 0.6 s from here, which can pass before a slow host has even joined.
        if self.must_leave and len(children) == 2:
            tap.eventually(lambda: groups_left.value, 2, "the number that left the group")


rdmacm.CMAsyncConnection = Connection
FORK.Process = Child


def passes(name):
    HOST.use("hawser")
    children.clear()
    groups_left.value = 0
    Child.must_leave = name == LEAVE
    try:
        # Unlike run(), this lets every exception through, SkipTest included.
        Test(name).debug()
    finally:
        for child in children:
            child.terminate()
            child.join()
    equal([child.exitcode for child in children], [-signal.SIGTERM if name == LEAVE else 0] * 2,
          "the processes' exit codes")


NAMES = unittest.defaultTestLoader.getTestCaseNames(Test)
equal(len(NAMES), 10, "the number of tests")
equal(NAMES, containing(LEAVE), "the tests")
tap.run((name, partial(passes, name)) for name in NAMES)

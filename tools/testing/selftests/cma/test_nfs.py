#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NFS over RDMA between two hosts, with our connection managers at one end or both."""

import lib_path  # noqa: F401
import hosts
import tap
from matchers import above, containing
from nfs import MOUNT, PORT, file_returns_what_was_written, mounted, serving, unload_transport
from tap import equal

CLIENT, SERVER = hosts.both()


def round_trip(stack):
    CLIENT.use(stack)
    before = CLIENT.counters()
    file_returns_what_was_written(CLIENT, SERVER, stack)
    equal((CLIENT.counters() - before)["rx_msgs.rep"], above(0), "the REPs received")


def both_ends_keep_the_modules_from_being_switched():
    equal(SERVER.switch_blockers(), containing(f"The NFS server's port {PORT} listens"))
    CLIENT.run("modprobe -a nfsv4 rpcrdma")
    with mounted(CLIENT, SERVER):
        equal(CLIENT.switch_blockers(), containing(f"The mount {MOUNT} is over RDMA\n"))
        said = CLIENT.run(f"unshare -m sh -c 'umount {MOUNT}; ! hawser switch stock'")
        equal(said, containing(f"The mount {MOUNT} is over RDMA in the namespace"))
    unload_transport(CLIENT)


def returns_what_was_written():
    """The clients take turns at one server, since each start costs a grace period."""
    SERVER.use("hawser")
    with serving(CLIENT, SERVER):
        for stack in "stock", "hawser":
            round_trip(stack)
        both_ends_keep_the_modules_from_being_switched()


def a_stock_server_returns_what_was_written():
    SERVER.use("stock")
    with serving(CLIENT, SERVER):
        round_trip("hawser")


tap.run([("NFS returns what a stock client and ours have written, and blocks a switch",
          returns_what_was_written), *tap.named(a_stock_server_returns_what_was_written)])

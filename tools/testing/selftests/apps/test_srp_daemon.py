#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""srp_daemon finds a target through the subnet administrator, and logs in to it.

RoCE has no subnet administrator, so there the admin gives ib_srp the target's address.
shca:test_storage does that.
"""

from contextlib import ExitStack, contextmanager

import lib_path  # noqa: F401
import adapters
import srp
import tap
from hosts import arranged
from link_layers import INFINIBAND, carrying, on
from matchers import containing
from scsi import disk_returns_what_was_written
from tap import eventually

# As srp_daemon_port@.service runs it, but with its steps shown and no second scan.
DAEMON = "stdbuf -oL srp_daemon -e -c -n -i shca0 -p 1 -R 3600 -v"


def target(client, server):
    return srp.target(server, *(adapters.port(host, "shca0", "gids/0")[20:]
                                for host in (server, client)))


def await_listing(client, server, listed):
    lid = int(adapters.port(server, "shca0", "lid"), 16)
    eventually(lambda: srp.is_listed(client, "shca0", lid), listed, "the port's being listed")


@contextmanager
def logging_in(client):
    with (arranged(client, "modprobe -a ib_srp sd_mod", "rmmod ib_srp"),
          adapters.Daemon(client, "srp_daemon", DAEMON) as daemon,
          carrying(client, "shca0", 1 << 20, 1 << 20)):
        yield daemon
        disk_returns_what_was_written("srp_remote_ports/*/device/..")


def finds_a_target_that_is_there(client, server):
    with target(client, server):
        await_listing(client, server, True)
        with logging_in(client):
            pass


def hears_of_a_later_target(client, server):
    """srp_daemon acts on a trap once, and can be too early, so it is stopped meanwhile.

    ib_srpt announces the port as it loads, but refuses logins until it is configured. opensm
    passes the trap on before it has read the port's new capabilities, which the daemon asks for.
    """
    await_listing(client, server, False)
    with ExitStack() as stack, logging_in(client) as daemon:
        eventually(daemon.output, containing("did not find any targets"), "the daemon's output", 60)
        with daemon.paused():
            stack.enter_context(target(client, server))
            await_listing(client, server, True)


tap.run(on(INFINIBAND, {
    "srp_daemon finds a target that is there": finds_a_target_that_is_there,
    "srp_daemon hears of a target that comes later": hears_of_a_later_target}))

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The CMs, IPoIB and RDS on each profile of the software adapter.

Stock runs first. If it fails, the profile is probably wrong.
"""

from contextlib import ExitStack, contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import rds
import tap
from adapters import Daemon, IpoibHost
from matchers import above, containing
from programs import check_stock_program
from rds import FENCE, STOCK_CAN_CONNECT, Memory
from rds_hosts import FIRST, SECOND
from rds_target import Initiator, pattern
from tap import equal, eventually

HOSTS = FIRST, SECOND
IB, ROCE = "InfiniBand", "RoCE"
ENDS = {IB: (IpoibHost(FIRST, 1), IpoibHost(SECOND, 2)), ROCE: HOSTS}
PROFILES = [("mlx5", ROCE), ("irdma", ROCE), ("bnxt_re", ROCE), ("qedr", ROCE), ("strict", ROCE),
            ("mlx4", IB), ("hfi1", IB), ("strict", IB)]


def unload():
    for host in HOSTS:
        host.load_rds("none")
        host.run(hosts.UNLOAD_IPOIB)


@contextmanager
def adapters_with(profile, link):
    with ExitStack() as stack:
        for host in HOSTS:
            stack.callback(host.use, "hawser")
            stack.enter_context(adapters.profile(host, profile))
        stack.enter_context(adapters.Subnet(*HOSTS) if link == IB else adapters.roce(*HOSTS))
        stack.callback(unload)
        yield


def load(link, stack):
    unload()
    for host, end in zip(HOSTS, ENDS[link]):
        host.use(stack)
        if link == IB:
            host.load_ipoib(stack)
            host.run("echo datagram >/sys/class/net/ib0/mode &&"
                     f" ip address add {end.address}/24 dev ib0 && ip link set ib0 up")
            adapters.await_carrier(host)
        host.load_rds(stack, "rdma")


def datagrams_go_on_after_a_failed_send(address):
    """Stock notices the failure only when its send queue is full."""
    ping = f"ping -nq -c 3 -i 0.01 -s 2000 -w 30 {address}"
    FIRST.run(ping)
    before = adapters.counters(FIRST, "shca0")
    adapters.inject("shca0", "ud_send")
    FIRST.run(ping)
    equal((adapters.counters(FIRST, "shca0") - before)["bad_send"], 1, "the failed sends")


def rds_reads_an_mr(near, far):
    """The target can exit only once it has invalidated the MR.

    Stock registers no MR until the connection is up at its own end, which a pong proves.
    """
    FIRST.run(f"hawser rds ping -c 1 -w 60 {far}")
    with (Daemon(SECOND, "rds-target", f"{hosts.LIB}/rds_target.py {far}"),
          Initiator(near, far) as s):
        rds.await_socket(SECOND, 4000)
        cookie, local = s.get_cookie("map", 8192), Memory(8192)
        s.rpc("pinned", s.transfer(cookie, (0, 8192), [(local.address, 8192)], FENCE))
        equal(local.bytes[:], pattern(8192), "what was read")


def consumers_work(link, stack):
    near, far = ENDS[link]
    load(link, stack)
    if link == IB:
        datagrams_go_on_after_a_failed_send(far.address)
    check_stock_program("rping", near, far)
    if stack == "hawser" or STOCK_CAN_CONNECT:
        rds_reads_an_mr(near.address, far.address)


def rds_survives_a_fatal_error_in_mid_connect():
    """The accepting end has posted its receives, and has not yet armed its CQ."""
    load(ROCE, "hawser")
    for host in HOSTS:
        host.run("echo 60000 >/proc/sys/net/rds/connect_timeout_ms")
    with SECOND.dropping_first("rep", 1000):
        ping = SECOND.start(f"hawser rds ping -c 1 -w 90 {FIRST.address}")
        eventually(lambda: FIRST.run(f"cat {hosts.DEBUGFS}/ids"), containing("REP_SENT"), "the ids")
        adapters.inject("shca0", "fatal")
        eventually(lambda: rds.counters()["ib_evt_handler_call"], above(0), "the CQ's events")
        FIRST.run("rdma link delete shca0;"
                  f" rdma link add shca0 type shca_roce netdev {FIRST.netdev}")
    hosts.finish(ping)


def cases(profile, link):
    found = [(f"{stack} works on {profile} [{link}]", partial(consumers_work, link, stack))
             for stack in ("stock", "hawser")]
    if profile == "mlx5":
        found += tap.named(rds_survives_a_fatal_error_in_mid_connect)
    return tap.fixture.around(partial(adapters_with, profile, link), found)


tap.run([case for profile, link in PROFILES for case in cases(profile, link)])

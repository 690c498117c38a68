#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The CMs, IPoIB, RDS and NVMe on each profile of the software adapter.

Stock runs first. If it fails, the profile is probably wrong. This host bounces all DMA.
"""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import races
import rds
import tap
from adapters import Daemon, IpoibHost
from hosts import arranged, changed
from ipoib import echoes
from matchers import above, at_least, below, containing
from nvme import nvme_returns_what_was_written
from programs import check_stock_program, storm
from rds import FENCE, STOCK_CAN_CONNECT, WRITE, Memory
from rds_hosts import FIRST, SECOND
from rds_target import Initiator, pattern
from tap import equal, eventually
from ucm import Channel

HOSTS = FIRST, SECOND
IB, ROCE = "InfiniBand", "RoCE"
ENDS = {IB: (IpoibHost(FIRST, 1), IpoibHost(SECOND, 2)), ROCE: HOSTS}
# These have an accelerated netdev, whose sends are not work requests.
ACCELERATED = "mlx5", "hfi1"
# Stock nvme-rdma maps buffers that share a cache line, of which the debug kernel warns.
DMA_IS_CHECKED = os.path.exists("/sys/kernel/debug/dma-api")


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
    def load_on(host, end):
        host.load_rds("none")
        host.use(stack)
        if link == IB:
            host.load_ipoib(stack)
            host.run(f"ip address add {end.address}/24 dev ib0 && ip link set ib0 up")
            adapters.await_carrier(host)
        host.load_rds(stack, "rdma")

    with ThreadPoolExecutor() as pool:
        list(pool.map(load_on, HOSTS, ENDS[link]))


def datagrams_go_on_after_a_failed_send(address):
    """Stock notices the failure only when its send queue is full."""
    ping = f"ping -nq -c 3 -i 0.01 -s 2000 -w 30 {address}"
    FIRST.run(ping)
    before = adapters.counters(FIRST, "shca0")
    adapters.inject("shca0", "ud_send")
    FIRST.run(ping)
    equal((adapters.counters(FIRST, "shca0") - before)["bad_send"], 1, "the failed sends")


def tcp_works(address):
    with Daemon(SECOND, "echo", "socat -b 65536 TCP-LISTEN:7,reuseaddr,fork EXEC:cat"):
        races.await_tcp_listener(SECOND, 7)
        with socket.create_connection((address, 7), 20) as stream:
            echoes(stream, 100000)


@contextmanager
def rds_target(near, far, host=SECOND):
    """The target can exit only once it has invalidated its MRs.

    Stock registers no MR until the connection is up at its own end, which a pong proves.
    """
    FIRST.run(f"hawser rds ping -c 1 -w 60 {far}")
    with (Daemon(host, "rds-target", f"{hosts.LIB}/rds_target.py {far}"),
          Initiator(near, far) as s):
        rds.await_socket(host, 4000)
        yield s


def rds_reads_and_writes_an_mr(s, how, size):
    cookie, local = s.get_cookie(how, size), Memory(size)
    pieces = [(local.address, size)]
    if how != "once":
        s.rpc("pinned", s.transfer(cookie, (0, size), pieces, FENCE))
        equal(local.bytes[:], pattern(size), "what was read")
    local.bytes[:] = os.urandom(size)
    equal(s.rpc("show", s.transfer(cookie, (0, size), pieces, WRITE))[0], local.bytes[:],
          "what was written")


def consumers_work(profile, link, stack):
    near, far = ENDS[link]
    load(link, stack)
    if link == IB and profile not in ACCELERATED:
        datagrams_go_on_after_a_failed_send(far.address)
    if link == IB:
        tcp_works(far.address)
    check_stock_program("rping", near, far)
    if not DMA_IS_CHECKED:
        nvme_returns_what_was_written(near, far, bounced=True)
    if stack == "hawser" or STOCK_CAN_CONNECT:
        with rds_target(near.address, far.address) as s:
            rds_reads_and_writes_an_mr(s, "map", 8192)


def bounced_mrs_have_the_right_bytes():
    """The target's memory starts 1,000 bytes into a page. Both ends are on this host."""
    load(ROCE, "hawser")
    with rds_target(FIRST.address, FIRST.address, FIRST) as s:
        for how in "get", "once":
            for size in 100, 20000:
                rds_reads_and_writes_an_mr(s, how, size)
        equal(s.rpc("neighbours")[0], b"intact", "the bytes beside an MR, once it is freed")
        cookie, local = s.get_cookie("get", 100), Memory(100)
        s.rpc(f"refill {cookie}")
        s.rpc("pinned", s.transfer(cookie, (0, 100), [(local.address, 100)], FENCE))
        equal(local.bytes[:], pattern(100)[::-1], "what was read after the cookie was sent again")


def a_bounced_write_survives_the_adapters_removal():
    load(ROCE, "hawser")
    memory, local = Memory(100), Memory(100, pattern(100))
    with rds.Socket(FIRST.address) as owner, Initiator(FIRST.address, FIRST.address) as s:
        cookie = owner.get_mr(memory.address, 100)
        equal(s.silent_op(s.transfer, cookie, (0, 100), [(local.address, 100)], flags=WRITE),
              rds.DONE)
        add_again()
        owner.free_mr(cookie)
    equal(memory.bytes[:], pattern(100), "what was written")


def a_refused_atomic_fails_alone():
    load(ROCE, "hawser")
    with rds_target(FIRST.address, SECOND.address) as s:
        cookie, local, before = s.get_cookie("get", 16), Memory(8), rds.counters()
        equal(s.silent_op(rds.atomic, rds.FADD, cookie, local.address, 8, 1), rds.OTHER_ERROR)
        equal(s.rpc("show")[0], pattern(16))
        equal(rds.drops(before), {}, "the reasons for which the connection was dropped")


def a_bad_key_is_blamed_on_its_operation():
    load(ROCE, "hawser")
    with rds_target(FIRST.address, SECOND.address) as s:
        cookie, local = s.get_cookie("get", 100), Memory(8)
        equal(s.silent_op(s.transfer, cookie, (93, 8), [(local.address, 8)], flags=WRITE),
              rds.REMOTE_ERROR)


def add_again():
    FIRST.run("rdma link delete shca0 &&"
              f" rdma link add shca0 type shca_roce netdev {FIRST.netdev}", 30)


def a_registration_does_not_block_a_reset():
    load(ROCE, "hawser")
    memory = Memory(8)
    with rds.Socket(FIRST.address) as s, ThreadPoolExecutor() as pool:
        s.get_mr(memory.address, 8)
        adapters.inject("shca0", "fatal")
        allocated = rds.counters()["ib_rdma_mr_8k_alloc"]
        second = pool.submit(s.get_mr, memory.address, 8)
        eventually(lambda: rds.counters()["ib_rdma_mr_8k_alloc"], above(allocated), "the MRs")
        add_again()
        equal(type(second.exception()), OSError, "the second registration's failure")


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
        add_again()
    hosts.finish(ping)


def messages_to_one_peer_share_address_handles():
    """Each connection has 3 messages from this end.

    Only a retransmit, or a pause of 20 ms, needs a new handle.
    """
    def retransmits():
        return sum(count for name, count in FIRST.counters().items() if "tx_retries" in name)

    load(ROCE, "hawser")
    before, resent, began = adapters.counters(FIRST, "shca0"), retransmits(), time.monotonic()
    equal(storm(FIRST, SECOND, "cycle", 300).client["failed"], 0, "the failed connects")
    most = retransmits() - resent + (time.monotonic() - began) / 0.02
    equal((adapters.counters(FIRST, "shca0") - before)["ah_created"],
          above(0) & below(min(most, 900)), "the address handles")


def pings_pass_the_sriov_proxy():
    load(IB, "hawser")
    far, before = ENDS[IB][1], adapters.counters(SECOND, "shca0")
    with (Daemon(SECOND, "listener", f"{hosts.LIB}/cm_storm listen -n 2 -p 4000 {far.address}"),
          Channel() as ours, changed(f"{hosts.PARAMETERS}/dead_peer_ms", 4000)):
        races.await_cm_listener(SECOND, "cm_storm")
        id = ours.routed((far.address, 4000))
        id.connect()
        id.expect_event("connect_response")
        id.establish()
        pongs = FIRST.counters()["rx_msgs.sidr_rep"]
        eventually(lambda: FIRST.counters()["rx_msgs.sidr_rep"] - pongs, at_least(2), "the pongs")
        ours.quiet()
    equal((adapters.counters(SECOND, "shca0") - before)["proxy_dropped"], 0, "what was dropped")


@contextmanager
def only_roce_v1(host):
    mode = "/sys/kernel/config/rdma_cm/shca0"
    with arranged(host, f"mkdir {mode}; echo IB/RoCE v1 >{mode}/ports/1/default_roce_mode;"
                        "nft 'add table inet hawser; add chain inet hawser in { type filter hook"
                        " input priority 0; }; add rule inet hawser in udp dport 4791 drop'",
                  f"nft delete table inet hawser; echo RoCE v2 >{mode}/ports/1/default_roce_mode;"
                  f"rmdir {mode}"):
        yield


def consumers_work_over_roce_v1(stack):
    load(ROCE, stack)
    with only_roce_v1(FIRST), only_roce_v1(SECOND):
        for program in "rping", "udaddy":
            check_stock_program(program, *HOSTS)
        if stack == "hawser" or STOCK_CAN_CONNECT:
            with rds_target(FIRST.address, SECOND.address) as s:
                rds_reads_and_writes_an_mr(s, "map", 8192)


@contextmanager
def on_the_second_port():
    """The first port is on an interface that leads nowhere."""
    with ExitStack() as stack:
        for host in HOSTS:
            stack.callback(host.use, "hawser")
            stack.enter_context(adapters.profile(host, "mlx4"))
            stack.enter_context(adapters.without_rxe(host))
            stack.enter_context(arranged(host, "ip link add hawser0 type veth peer hawser1",
                                         "ip link delete hawser0"))
            with adapters.second_port(host, host.netdev):
                stack.enter_context(adapters.adapter(host, "shca0", "shca_roce", "hawser0"))
        stack.callback(unload)
        yield


def consumers_work_on_the_second_port(stack):
    consumers_work("mlx4", ROCE, stack)
    equal([int(FIRST.read(f"/sys/class/infiniband/shca0/ports/{number}/cm_tx_msgs/req"))
           for number in (1, 2)], [0, above(0)], "the REQs of each port")


def on_both_stacks(name, case, *arguments):
    return [(f"{stack} works {name}", partial(case, *arguments, stack))
            for stack in ("stock", "hawser")]


PROFILES = {
    ("mlx5", ROCE): [*on_both_stacks("over RoCE v1", consumers_work_over_roce_v1),
                     *tap.named(bounced_mrs_have_the_right_bytes, a_refused_atomic_fails_alone,
                                a_bounced_write_survives_the_adapters_removal,
                                rds_survives_a_fatal_error_in_mid_connect)],
    ("irdma", ROCE): tap.named(messages_to_one_peer_share_address_handles,
                               a_bad_key_is_blamed_on_its_operation,
                               a_registration_does_not_block_a_reset),
    ("bnxt_re", ROCE): [], ("qedr", ROCE): [], ("strict", ROCE): [],
    ("mlx5", IB): [], ("mlx4", IB): tap.named(pings_pass_the_sriov_proxy), ("hfi1", IB): [],
    ("strict", IB): []}

tap.run([*(case for (profile, link), more in PROFILES.items() for case in tap.fixture.around(
    partial(adapters_with, profile, link),
    on_both_stacks(f"on {profile} [{link}]", consumers_work, profile, link) + more)),
    *tap.fixture.around(on_the_second_port, on_both_stacks(
        "on the second port of mlx4 [RoCE]", consumers_work_on_the_second_port))])

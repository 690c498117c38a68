#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""hawser check, alone and with a peer, on adapters that work and under faults."""

import json
import os
import random
import signal
import socket
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager

import lib_path  # noqa: F401
import adapters
import hosts
import races
import rds
import tap
from adapters import Daemon
from consumer import has
from hosts import arranged
from ipoib import Cluster, Node, bring_up
from matchers import above, below, containing, lacking, matching, other_than
from rds import STOCK_CAN_CONNECT
from tap import equal, eventually

HOSTS = FIRST, SECOND = hosts.both()
NEAR_IB, FAR_IB = "203.0.113.1", "203.0.113.2"
TCP_PORT, RDS_PORTS = 18520, (16385, 18634)
VERBS = ["connect", "send", "rdma-write", "rdma-read", "disconnect"]
RDS = ["rds-message", "rds-read", "rds-write"]
PASSED = "passed", matching(r"\d")
PATH = ["route", "gid", "neighbour", "cm", "responder", "mtu", "traffic-class"]
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"

# The control connection's message.
MESSAGE, MAGIC = struct.Struct("!4sI3Q224s"), b"HwC1"
HELLO, SYNC, FAILED = range(3)
TCP_SUITE = 1


def hawser(words, status, prefix=""):
    result = subprocess.run(f"{prefix} hawser {words}".split(), capture_output=True, text=True,
                            timeout=60)
    equal(result.returncode, status, f"the status of {result}")
    return result


def rows_of(report, dev="shca0"):
    return {row["check"]: (row["result"], row["detail"])
            for row in report["checks"] if row["dev"] == dev}


def rows(words, status, prefix="", dev="shca0"):
    return rows_of(json.loads(hawser(f"-j check {words}", status, prefix).stdout), dev)


def each(checks, outcome):
    return dict.fromkeys(checks, outcome)


def skipped(why):
    return "skipped", containing(why)


def path_on_qedr():
    return {**each(PATH, PASSED), "traffic-class": skipped("shca0 has no UD QP")}


def failing(checks, pattern):
    """The first of `checks` fails, so the others do not run."""
    return {checks[0]: ("failed", matching(pattern)),
            **each(checks[1:], skipped(f"{checks[0]} failed"))}


def holdings(host):
    """What processes hold of RDMA, and the processes of hawser check."""
    return host.run("for kind in cm_id qp cq mr pd; do rdma resource show $kind; done |"
                    " grep ' pid '; pgrep -ax hawser; :").splitlines()


@contextmanager
def responder(host=SECOND, prefix=""):
    with Daemon(host, "check", f"{prefix} hawser check --serve") as daemon:
        races.await_tcp_listener(host, TCP_PORT, prefix)
        yield daemon


def start(words):
    """Start a check in a process group of its own, as a shell does."""
    return subprocess.Popen(["hawser", "-j", "check", *words.split()], stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE, text=True, start_new_session=True)


def await_request():
    """Wait for the REQ of the row "connect". The row "cm" uses port 0, and RDS its own."""
    def ports():
        ids = FIRST.read(f"{hosts.DEBUGFS}/ids").splitlines()
        return {int(hosts.fields(id)["service"], 16) & 0xffff for id in ids if "REQ_SENT" in id}

    eventually(lambda: ports() - {0, *RDS_PORTS}, other_than(set()), "the ports of the REQs")


def press_ctrl_c(process):
    began = time.monotonic()
    os.killpg(process.pid, signal.SIGINT)
    equal((process.communicate()[1], process.wait()), (containing("interrupted"), 1))
    equal(time.monotonic() - began, below(10), "the seconds to stop")
    equal(holdings(FIRST), [])
    eventually(lambda: holdings(SECOND), [containing("--serve")], "what the responder holds")


def load(host, stack):
    """Stock RDS trips lockdep, so on that kernel ours runs on stock's CMs."""
    host.load_rds("none")
    host.use(stack)
    host.load_rds(stack if STOCK_CAN_CONNECT else "hawser", "rdma")


@contextmanager
def roce():
    """The smallest adapter."""
    with ExitStack() as stack:
        for host in HOSTS:
            stack.callback(host.use, "hawser")
            stack.enter_context(adapters.profile(host, "qedr"))
        stack.enter_context(adapters.roce(*HOSTS))
        for host in HOSTS:
            load(host, "hawser")
            stack.callback(host.load_rds, "none")
        yield


def roce_passes_alone():
    report = json.loads(hawser("-j check", 0, NOBODY).stdout)
    equal(rows_of(report), each(VERBS + RDS, PASSED))
    has(report, kernel=os.uname().release, peer=None)
    has(report["ports"][0], driver="rdma_shca", link="RoCE", address=FIRST.address)
    equal(holdings(FIRST), [])


def no_responder_is_named():
    equal(rows(SECOND.address, 1),
          {**each(PATH[:4], PASSED), **failing(PATH[4:], "must run hawser check --serve"),
           **each(VERBS + RDS, skipped("the responder was not reached"))})
    equal(hawser("check 127.0.0.1", 1).stdout, containing("lo, which is not on an RDMA port"))
    equal(hawser("check -I 127.0.0.1", 1).stderr, containing("not on an active RDMA port"))


def the_responder_ends_by_itself():
    equal(hawser("check --serve -t 1", 0).stdout, containing(FIRST.address))


def roce_passes_with_a_peer():
    address = f"2001:db8:4::{{}}/64 dev {FIRST.netdev}"
    with ExitStack() as stack:
        for number, host in enumerate(HOSTS, 1):
            stack.enter_context(arranged(host, f"ip address add {address.format(number)} nodad",
                                         f"ip address del {address.format(number)}"))
        stack.enter_context(responder())
        for peer in SECOND.address, "2001:db8:4::2":
            equal(rows(peer, 3), {**path_on_qedr(), **each(VERBS + RDS, PASSED)},
                  f"the rows for {peer}")
        eventually(lambda: holdings(SECOND), [containing("--serve")], "what the responder holds")


def a_low_memlock_limit_is_no_failure():
    low = skipped("RLIMIT_MEMLOCK is only 64 KiB")
    equal(rows("", 3, f"prlimit --memlock=65536 {NOBODY}"),
          {**each(VERBS + RDS, low), "connect": PASSED, "rds-message": PASSED})


def lost_requests_fail_the_connect_and_ctrl_c_leaves_nothing():
    with responder(), SECOND.dropping_first("req", 1000):
        found = rows(f"-w 2 {SECOND.address}", 1)
        equal({check: found[check] for check in VERBS},
              failing(VERBS, "no RDMA_CM_EVENT_(ESTABLISHED|CONNECT_REQUEST) within 2 s"))
        with start(SECOND.address) as process:
            await_request()
            press_ctrl_c(process)


def a_job_that_hangs_fails_in_time():
    with responder(), SECOND.dropping_first("req", 1000), start(f"-w 2 {SECOND.address}") as check:
        await_request()
        FIRST.run(f"pkill -STOP -P {check.pid}")
        found = rows_of(json.loads(check.communicate(timeout=20)[0]))
        equal((found["connect"], check.returncode),
              (("failed", matching("^connecting: .* did not return")), 1))
    eventually(lambda: holdings(FIRST), [], "what is left")


def ctrl_c_does_not_reset_the_shared_rds_connection():
    """The interrupt comes while the MR's key is on its way to the responder."""
    def registered():
        return rds.counters()["ib_rdma_mr_1m_used"]

    FIRST.run(f"hawser rds ping -c 1 {SECOND.address}")
    before, connections = registered(), rds.connections(peer=SECOND.address)
    with responder(), FIRST.impaired("delay 150ms"), start(SECOND.address) as process:
        eventually(registered, above(before), "the MRs that were registered")
        press_ctrl_c(process)
        FIRST.run(f"hawser rds ping -c 1 {SECOND.address}")
    equal([row["reconnects"] for row in rds.connections(peer=SECOND.address)],
          [connections[0]["reconnects"]], "the reconnects")


def verdict_for(data):
    """Send `data` to the responder, and return why it gives up."""
    with socket.create_connection((SECOND.address, TCP_PORT), 30) as s, s.makefile("rb") as file:
        s.sendall(data)
        while (reply := MESSAGE.unpack(file.read(MESSAGE.size)))[1] == SYNC:
            pass
    equal(reply[1], FAILED, "the reply's type")
    return reply[-1].rstrip(b"\0").decode()


def message(kind, *values, text=b""):
    return MESSAGE.pack(MAGIC, kind, *(values or (0, 0, 0)), text)


def the_responder_refuses_bad_input_and_wrong_data():
    with responder() as daemon:
        for data, why in [
                (random.Random(1).randbytes(MESSAGE.size), "not hawser check"),
                (message(SYNC), "out of turn"), (message(HELLO, 1, 4, 20), "out of range"),
                (message(HELLO, 1, 0, 2**32 + 5), "out of range"),
                (message(HELLO, 1, TCP_SUITE, 1) + message(SYNC), "only 0 bytes within 1 s"),
                (message(HELLO, 1, TCP_SUITE, 20) + message(SYNC) + bytes(4 << 20),
                 "receiving 4 MiB: byte 0 is 0x00, and should be 0x01")]:
            equal(verdict_for(data), containing(why))
        with socket.create_connection((SECOND.address, TCP_PORT)) as s:
            s.sendall(message(FAILED, text=b"\x1b[2J%s\n\x9b".ljust(224, b"x")))
            eventually(daemon.output, containing(f"client: ?[2J%s??{'x' * 215}\n"), "the log")


def roce_passes_with_a_stock_peer():
    FIRST.load_rds("none")
    load(SECOND, "stock")
    load(FIRST, "hawser")
    with responder() as daemon:
        equal(rows(SECOND.address, 3), {**path_on_qedr(), **each(VERBS + RDS, PASSED)})
        equal(daemon.output(), matching("(?m)^Stock: +ib_cm, rdma_cm"))
        equal(rows_of(json.loads(SECOND.run("hawser -j check"))), each(VERBS + RDS, PASSED),
              "the stock host's check of itself")
        SECOND.load_rds("none")
        equal(rows(SECOND.address, 3),
              {**path_on_qedr(), **each(VERBS, PASSED),
               **each(RDS, skipped("at the responder: rds_rdma is not"))})


def no_module_is_loaded():
    FIRST.load_rds("none")
    with arranged(FIRST, "rmmod rdma_ucm", "modprobe rdma_ucm"):
        equal(rows("", 3), {**each(VERBS, skipped("rdma_ucm is not loaded")),
                            **each(RDS, skipped("rds_rdma is not loaded"))})
        equal(FIRST.read("/proc/modules"), lacking("rdma_ucm") & lacking("rds"))


def a_dead_adapter_fails():
    adapters.inject("shca0", "fatal")
    found = rows("-w 5", 1)
    equal({check: found[check] for check in VERBS},
          failing(VERBS, "^creating the QP: rdma_create_qp: Input/output error"))


@contextmanager
def infiniband():
    with ExitStack() as stack:
        stack.enter_context(adapters.Subnet(*HOSTS))
        for host in HOSTS:
            host.use("hawser")
            host.load_ipoib("hawser")
            stack.callback(host.run, hosts.UNLOAD_IPOIB)
            host.load_rds("hawser", "rdma")
            stack.callback(host.load_rds, "none")
        yield


def a_port_with_no_address_is_skipped():
    report = json.loads(hawser("-j check", 3).stdout)
    equal(rows_of(report), each([*VERBS, "ipoib-tcp", *RDS], skipped("IP address")))
    equal(rows_of(report, "rxe0"), each(VERBS + RDS, PASSED))
    equal([port["driver"] for port in report["ports"]], ["rdma_rxe", "rdma_shca"])


def infiniband_passes_alone_and_with_a_peer():
    for host, address in zip(HOSTS, (NEAR_IB, FAR_IB)):
        host.run("echo datagram >/sys/class/net/ib0/mode &&"
                 f" ip address add {address}/24 dev ib0 && ip link set ib0 up")
    for host in HOSTS:
        adapters.await_carrier(host)
    alone = {**each(VERBS + RDS, PASSED), "ipoib-tcp": skipped("loopback")}
    equal(rows("", 3), alone)
    with responder(FIRST):
        equal(rows(NEAR_IB, 3), {**each(PATH, PASSED), **alone})
    with responder():
        before = int(FIRST.read("/sys/class/net/ib0/statistics/rx_bytes"))
        text = hawser(f"check {FAR_IB}", 0).stdout
        equal(int(FIRST.read("/sys/class/net/ib0/statistics/rx_bytes")) - before, above(4 << 20),
              "the bytes that IPoIB received")
    for line in (f"Kernel: +{os.uname().release[:4]}",
                 "Hawser's: +ib_cm, rdma_cm, rdma_ucm, ib_ipoib,",
                 f"shca0 +1 +rdma_shca .* InfiniBand +ACTIVE +ib0 +{NEAR_IB}$",
                 "shca0 +1 +ipoib-tcp +passed +4 MiB each way; datagram mode",
                 f"16 passed, 0 failed, 0 skipped, against {FAR_IB}"):
        equal(text, matching(f"(?m)^{line}"))


def the_path_passes_on_rxe_and_infiniband_with_a_stock_peer():
    SECOND.load_rds("none")
    SECOND.use("stock")
    SECOND.load_ipoib("stock")
    SECOND.run(f"ip address add {FAR_IB}/24 dev ib0 && ip link set ib0 up")
    FIRST.run("ip neighbour flush dev ib0")
    adapters.await_carrier(SECOND)
    with responder():
        for peer, dev in (SECOND.address, "rxe0"), (FAR_IB, "shca0"):
            found = rows(peer, 3, dev=dev)
            equal({step: found[step] for step in PATH}, each(PATH, PASSED), f"the path to {peer}")


def tcp_uses_checksum_offload_and_tso():
    near, far = Node(FIRST, 0, "datagram"), Node(FIRST, 1, "datagram")
    bring_up([near, far])
    with responder(FIRST, f"ip netns exec {far.space}"):
        equal(rows(far.address, 3, f"ip netns exec {near.space}")["ipoib-tcp"],
              ("passed", containing("checksum offload on, TSO on")))
    equal(adapters.counters(FIRST, near.device)["tx_lso"], above(0), "the TSO sends")


ON_ROCE = tap.named(
    roce_passes_alone, no_responder_is_named, the_responder_ends_by_itself, roce_passes_with_a_peer,
    a_low_memlock_limit_is_no_failure, lost_requests_fail_the_connect_and_ctrl_c_leaves_nothing,
    a_job_that_hangs_fails_in_time, ctrl_c_does_not_reset_the_shared_rds_connection,
    the_responder_refuses_bad_input_and_wrong_data, roce_passes_with_a_stock_peer,
    no_module_is_loaded, a_dead_adapter_fails)
ON_IB = tap.named(a_port_with_no_address_is_skipped, infiniband_passes_alone_and_with_a_peer,
                  the_path_passes_on_rxe_and_infiniband_with_a_stock_peer)

tap.run([*tap.fixture.around(roce, ON_ROCE), *tap.fixture.around(infiniband, ON_IB),
         *tap.fixture.around(lambda: Cluster(FIRST, ["mlx4", "shca_ib"]),
                             tap.named(tcp_uses_checksum_offload_and_tso))])

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A subnet of two hosts under stock opensm, with stock IPoIB and our connection managers on it."""

import os
import sys
from contextlib import contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from matchers import above
from nvme import disk, target
from programs import STOCK_PROGRAMS, check_stock_program, storm
from tap import equal, eventually

FIRST, SECOND = hosts.both()
CLIENT, SERVER = adapters.IpoibHost(FIRST, 1), adapters.IpoibHost(SECOND, 2)
SUBNET = adapters.Subnet(FIRST, SECOND)


def load(client_stack="hawser", server_stack="hawser"):
    CLIENT.use(client_stack)
    SERVER.use(server_stack)


@contextmanager
def subnet():
    with SUBNET:
        try:
            yield
        finally:
            for host in FIRST, SECOND:
                host.run(hosts.UNLOAD_IPOIB)


def pings(size=56):
    CLIENT.run(f"ping -q -c 3 -i 0.2 -w 30 -s {size} {SERVER.address}")


def ipoib(mode, size):
    load()
    for host in CLIENT, SERVER:
        host.run(f"echo {mode} >/sys/class/net/ib0/mode")
    before = SERVER.counters()
    pings(size)
    equal(bool((SERVER.counters() - before)["rx_msgs.req"]), mode == "connected", "the CM's use")


def connects(program, client_stack, server_stack):
    load(client_stack, server_stack)
    check_stock_program(program, CLIENT, SERVER)


def storms_on_a_bad_link():
    load()
    netem = "loss 5% duplicate 5% delay 2ms 2ms"
    storm(CLIENT, SERVER, "cycle", 2, window=1)
    with FIRST.impaired(netem), SECOND.impaired(netem):
        result = storm(CLIENT, SERVER, "cycle", 150, window=32)
    equal((result.client["disconnected"], result.server["requests"]), (150, 150))
    equal(result.client_counters["tx_retries.req"], above(0), "the REQs resent")


def rdma_cores_tests():
    load()
    CLIENT.run(f"CASE= HAWSER_NETDEV=ib0 HAWSER_DEVICE=shca0 HAWSER_ADDR={CLIENT.address}"
               f" {sys.executable} {hosts.LIB}/../cma/test_pyverbs.py", limit=600)


def outlives(daemon):
    def works():
        data = os.urandom(1 << 16)
        os.pwrite(file.fileno(), data, 0)
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        equal(os.pread(file.fileno(), len(data), 0), data, "the data read back")

    load()
    with target(CLIENT, SERVER), disk(SERVER) as file:
        works()
        connections, downs = CLIENT.counters(), adapters.counters(SECOND, "shca0")["link_downed"]
        getattr(SUBNET, daemon).stop()
        works()
        getattr(SUBNET, daemon).start()
        eventually(lambda: FIRST.start("saquery -C shca0 -t 500 -c | grep -q version &&"
                                       " iblinkinfo -C shca0")
                   .communicate()[0].count("Active"), 4, "the number of active ends", 60)
        works()
        equal(CLIENT.counters() - connections, {}, "what the CM had to do")
    equal(adapters.counters(SECOND, "shca0")["link_downed"], downs)
    # These need a path and a group from the manager, and the switch's tables.
    CLIENT.run("ip neighbour flush dev ib0")
    pings()
    check_stock_program("rping", CLIENT, SERVER)


tap.run(tap.fixture.around(subnet, [
    ("IPoIB pings in connected mode", partial(ipoib, "connected", 60000)),
    ("IPoIB pings in datagram mode", partial(ipoib, "datagram", 5000)),
    *((program, partial(connects, program, "hawser", "hawser")) for program in STOCK_PROGRAMS),
    ("a storm with loss, copies and reordering", storms_on_a_bad_link),
    ("rdma-core's tests of the RDMA CM", rdma_cores_tests),
    ("a connection outlives a restart of opensm", partial(outlives, "opensm")),
    ("a connection outlives a restart of the switch", partial(outlives, "switch")),
    ("rping to a stock peer", partial(connects, "rping", "hawser", "stock")),
    ("rping from a stock peer", lambda: check_stock_program("rping", SERVER, CLIENT))]))

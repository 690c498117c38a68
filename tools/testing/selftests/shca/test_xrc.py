#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""XRC through the CM and under stock programs, on both link layers, in one host and between two."""

from contextlib import contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from hosts import LIB, finish
from matchers import above, containing
from programs import perftest
from tap import equal, eventually

FIRST, SECOND = hosts.both()
CLIENTS = 3


def awaits_cm(server, name):
    eventually(lambda: any("LISTEN" in line and name in line for line in
                           server.run("rdma resource show cm_id").splitlines()),
               True, f"{name}'s readiness", 60)


def pingpong(client, server, gid):
    command = f"ibv_xsrq_pingpong -d shca0 -e -n 20 -s 5000 {gid}"
    processes = [server.start(f"{command} -c {CLIENTS}", limit=120)]
    eventually(lambda: bool(server.run("ss -Hltn sport 18515")), True, "its readiness", 60)
    processes += [client.start(f"{command} {server.address}", limit=120) for _ in range(CLIENTS)]
    equal([finish(process).splitlines()[-1] for process in processes], ["success"] * (CLIENTS + 1))


def bandwidth(verb, client, server):
    size = 8 if verb == "atomic" else 5000
    command = f"ib_{verb}_bw -c XRC -n 30" + ("" if verb == "atomic" else f" -s {size}")
    equal(perftest(command, client, server)[:2], [size, 30], "the size and the count")


def rdma_xclient(client, server):
    serving = server.start("rdma_xserver -c x", limit=60)
    awaits_cm(server, "rdma_xserver")
    equal(client.run(f"rdma_xclient -c x -s {server.address}", limit=60), containing("end 0"))
    equal(finish(serving), containing("end 0"))


def four_processes(client, server):
    """The job sends 256 messages. At 5% loss, about 1 run in 500,000 loses none of them."""
    before = adapters.counters(client, "shca0"), server.counters()
    serving = server.start(f"{LIB}/xrc_job serve shca0 {server.address}", limit=120)
    awaits_cm(server, "xrc_job")
    with client.impaired("loss 5%"), server.impaired("loss 1%"):
        try:
            client.run(f"{LIB}/xrc_job send shca0 {server.address}", limit=120)
        finally:
            finish(serving)
    equal((adapters.counters(client, "shca0") - before[0])["sequence_nak"], above(0),
          "the sequence NAKs")
    cm = server.counters() - before[1]
    equal((cm["tx_msgs.rep"], cm["tx_msgs.dreq"]), (above(0), 0), "the target's REP and DREQs")
    equal([line for line in server.run("rdma resource show qp; rdma resource show srq").splitlines()
           if "XRC" in line], [], "what is left")


def only_with_srqs():
    def has_xrc(kind):
        with adapters.adapter(FIRST, "shca0", kind, FIRST.netdev):
            return "XRC" in FIRST.run("ibv_devinfo -v -d shca0").split()

    equal([has_xrc("shca_ib"), has_xrc("shca_ib_nosrq")], [True, False])


def cases(link, client, server, gid):
    places = {"one host": (client, client), "two hosts": (client, server)}
    return [
        (f"the SRQs of four processes, with loss [{link}]",
         partial(four_processes, client, server)),
        (f"rdma_xclient [{link}]", partial(rdma_xclient, client, server)),
        *((f"ibv_xsrq_pingpong [{link}, {place}]", partial(pingpong, *ends, gid))
          for place, ends in places.items()),
        *((f"ib_{verb}_bw [{link}, {place}]", partial(bandwidth, verb, *ends))
          for verb in ("send", "write", "read", "atomic") for place, ends in places.items())]


IPOIB = adapters.IpoibHost(FIRST, 1), adapters.IpoibHost(SECOND, 2)


def roce():
    for host in FIRST, SECOND:
        host.use("hawser")
    return adapters.roce(FIRST, SECOND)


@contextmanager
def subnet():
    with adapters.Subnet(FIRST, SECOND):
        try:
            for host in IPOIB:
                host.use("hawser")
            yield
        finally:
            for host in IPOIB:
                host.run(hosts.UNLOAD_IPOIB)


tap.run([("only an adapter with SRQs has XRC", only_with_srqs),
         *tap.fixture.around(roce, cases("RoCE", FIRST, SECOND, "-g 1")),
         *tap.fixture.around(subnet, cases("InfiniBand", *IPOIB, ""))])

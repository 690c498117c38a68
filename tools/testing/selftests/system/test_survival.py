#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Connections that stock loses: through a failover, and between hosts with different MTUs."""

from contextlib import ExitStack, contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import races
import tap
from adapters import Daemon
from matchers import above, at_most, containing
from sites import Site, sites
from tap import equal, eventually
from ucm import Channel

HOST = hosts.alone()
NEAR, FAR = Site(HOST, 1), Site(HOST, 2)
RTR = 2


@contextmanager
def connection(address=FAR.address):
    """Yields both ends of a connection that has no QPs."""
    with Channel() as near, Channel() as far:
        FAR.call(lambda: far.listener((address, 4000)))
        client = NEAR.call(lambda: near.routed((address, 4000)))
        client.connect()
        server = far.request()
        server.accept()
        client.expect_event("connect_response")
        client.establish()
        server.expect_event("established")
        yield client, server


def gid_index():
    return next(line.split("]")[0] for line in HOST.run("ibv_devinfo -v -d shca1").splitlines()
                if f"ffff:{NEAR.address}," in line)


def fail_over():
    NEAR.run("ip link set e type bond active_slave s1")


def take_the_address_back():
    NEAR.run(f"ip address delete {NEAR.address}/24 dev e; ip address add {NEAR.address}/24 dev e")


def connections_survive(incident):
    def received():
        return adapters.counters(HOST, NEAR.device)["rx_packets"]

    with (sites(HOST, NEAR, FAR, bonded=True), connection() as (client, server),
          ExitStack() as stack):
        stack.enter_context(FAR.serving())
        stack.enter_context(Daemon(HOST, "client",
                                   f"{NEAR.enter} {races.RPING} -c -V -a {FAR.address}"))
        eventually(received, above(100), "the packets before")
        index = gid_index()
        incident()
        NEAR.await_gid(NEAR.device, NEAR.address)
        eventually(lambda: gid_index() != index, True, "the GID's having another index")
        before = received()
        eventually(lambda: received() - before, above(100), "the packets afterwards")
        if incident is fail_over:
            equal([adapters.counters(HOST, site.device)["ack_timeout"] for site in (NEAR, FAR)],
                  [at_most(1)] * 2, "each end's timeouts, for the packets that were under way")
        client.disconnect()
        server.expect_event("disconnected", status=0)


def a_connection_does_not_follow_its_interface_to_another_namespace():
    def dreqs():
        return int(HOST.read(f"/sys/class/infiniband/{FAR.device}/ports/1/cm_rx_msgs/dreq"))

    other = Site(HOST, 3)
    with sites(HOST, NEAR, FAR, other):
        NEAR.run(f"ip address delete {NEAR.address}/24 dev e;"
                 "ip link add link e name mv0 up type macvlan;"
                 f"ip address add {NEAR.address}/24 dev mv0")
        NEAR.await_gid(NEAR.device, NEAR.address)
        with connection() as (client, _):
            other.run(f"ip address delete {other.address}/24 dev e")
            NEAR.run(f"ip link set mv0 netns {other.space}")
            other.run(f"ip link set mv0 up; ip address add {NEAR.address}/24 dev mv0;"
                      f"ping -c 1 -w 10 {FAR.address}")
            NEAR.await_gid(NEAR.device, NEAR.address)
            client.disconnect()
            eventually(lambda: HOST.run("hawser why --all-netns"), containing("no_answer"),
                       "the DREQ's fate")
            equal(dreqs(), 0, "the DREQs that arrived")


def both_ends_take_the_smaller_mtu(site, command):
    with sites(HOST, NEAR, FAR):
        site.run(command)
        with connection() as ends:
            equal([end.qp_attr(RTR)["mtu"] for end in ends], [3, 3], "the codes of the QPs' MTUs")
        with FAR.serving("-S 9000 -C 3"):
            equal(NEAR.run(f"{races.RPING} -c -V -v -S 9000 -C 3 -a {FAR.address}")
                  .count("ping data"), 3, "the pings")
        equal(FAR.why("port 4000"), [], "the failures")


def equal_mtus_stay():
    with sites(HOST, NEAR, FAR), connection() as ends:
        equal([end.qp_attr(RTR)["mtu"] for end in ends], [5, 5], "the codes of the QPs' MTUs")


tap.run([
    ("connections survive a bond's failover", partial(connections_survive, fail_over)),
    ("connections survive their address's return",
     partial(connections_survive, take_the_address_back)),
    *((f"both ends take the MTU of the {end}'s {what}",
       partial(both_ends_take_the_smaller_mtu, site, command))
      for end, site, other in (("client", NEAR, FAR), ("server", FAR, NEAR))
      for what, command in (("interface", "ip link set e mtu 1500"),
                            ("route", f"ip route add {other.address} dev e mtu 1500"))),
    *tap.named(equal_mtus_stay, a_connection_does_not_follow_its_interface_to_another_namespace)])

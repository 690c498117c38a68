#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Transmit back-pressure and retry times, on both link layers."""

import json
import socket
import struct
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from c_cases import Program
from fabric import ETH_P_SWITCH, GSI_QKEY, ROUTE_REQUEST, Cable, port
from hosts import arranged
from matchers import above, at_least, below
from tap import equal, eventually

HOST = hosts.alone()
CASES = Program("pressure_cases", "shca0", "shca1")
# Each end's "tc" and interface.
ROCE = [("tc -n hawser0", "v"), ("tc -n hawser1", "v")]
INFINIBAND = [("tc", "hawser_v0"), ("tc", "hawser_v1")]

DEEP = "tbf rate 8mbit burst 16k limit 400k"
LONG = "tbf rate 8mbit burst 16k limit 4m"
# The sender must be faster than the next two queues, and is far slower on the debug kernel.
RATE = "1mbit" if Path("/proc/lockdep").exists() else "8mbit"
SHALLOW = f"tbf rate {RATE} burst 8k limit 8k"
# netem hides its queue from the sender until that is full.
HIDDEN = f"netem rate {RATE} limit 20"
SO_RCVBUFFORCE = 33
# A performance Get, of ClassPortInfo.
PMA_GET = struct.pack(">4B12xH238x", 1, 4, 1, 1, 1)


@contextmanager
def roce():
    with adapters.namespaces(HOST, "10.9.0."), CASES:
        yield


@contextmanager
def subnet():
    with (adapters.bridged(HOST, ["shca_ib"] * 3) as devices, adapters.switch(HOST, "hawser_br"),
          adapters.opensm(HOST, "shca2"), CASES):
        HOST.run(adapters.keep_order("hawser_p0", "hawser_p1"))
        adapters.await_state(HOST, "ACTIVE", *devices)
        yield


def shaped(ends, queue):
    return arranged(HOST, "\n".join(f"{tc} qdisc add dev {dev} root {queue}" for tc, dev in ends),
                    "\n".join(f"{tc} qdisc del dev {dev} root" for tc, dev in ends))


def statistics(end):
    return json.loads(HOST.run("{} -s -j qdisc show dev {}".format(*end)))[0]


def under(ends, queue, case):
    """A deep queue never overflows. The others must, or the case has shown nothing."""
    with shaped(ends, queue):
        CASES.run(case)
        drops = statistics(ends[0])["drops"]
    equal(drops > 0, queue not in (DEEP, LONG), f"the queue's overflow ({drops} times)")


def cases(ends, link):
    queues = {DEEP: "deep", SHALLOW: "shallow", HIDDEN: "hidden",
              "tbf rate 8mbit burst 900 limit 8k": "narrow"}
    deep, shallow, hidden, narrow = queues
    return [(f"{case.replace('_', ' ')} [{link}, {queues[queue]} queue]",
             partial(under, ends, queue, case))
            for case, *wanted in (("uc_loses_nothing", deep, shallow),
                                  ("ud_loses_nothing", deep, hidden),
                                  ("rc_retransmits_nothing", shallow),
                                  ("a_local_member_receives_each_multicast_once", shallow),
                                  ("a_flood_stops_no_other_qp", deep),
                                  ("a_refused_packet_stops_no_qp_for_good", narrow),
                                  ("an_idle_qp_forgets_that_it_gave_up", narrow))
            for queue in wanted]


def plain(*names):
    return [(name.replace("_", " "), partial(CASES.run, name)) for name in names]


def qp1_loses_nothing():
    with (shaped(INFINIBAND[:1], "tbf rate 1mbit burst 2k limit 2k"),
          Cable("shca0", port("shca1", "lid")) as cable):
        before = adapters.counters(HOST, "shca1")["rx_packets"]
        cable.datagram(1, GSI_QKEY, PMA_GET, copies=300)
        eventually(lambda: adapters.counters(HOST, "shca1")["rx_packets"] - before, at_least(300),
                   "the answers received")
        equal(statistics(INFINIBAND[0])["drops"], above(0), "the queue's drops")


def a_slow_destination_does_not_stop_qp1():
    """The bridge's port to shca1 holds shca0's answers, which still count against its QP1."""
    slow = "tc", "hawser_p1"
    HOST.run(f"perfquery -C shca1 {port('shca0', 'lid')} 1")
    with (shaped([slow], "tbf rate 8kbit burst 2k limit 1m"),
          Cable("shca0", port("shca1", "lid")) as cable):
        cable.datagram(1, GSI_QKEY, PMA_GET, copies=400)
        HOST.run(f"perfquery -C shca2 -t 3000 {port('shca0', 'lid')} 1")
        equal(statistics(slow)["qlen"], above(300), "the answers that wait")


def a_qp_with_no_route_does_not_ask_for_each_packet():
    requests = 0
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as wire:
        wire.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 25)
        wire.bind(("hawser_br", ETH_P_SWITCH))
        CASES.run("uc_streams_to_an_unused_lid")
        with suppress(BlockingIOError):
            while True:
                requests += wire.recv(2, socket.MSG_DONTWAIT) == ROUTE_REQUEST
    equal(requests, above(0) & below(2500), "the route requests")


def the_module_is_unloaded_with_packets_queued():
    with shaped(ROCE[:1], "tbf rate 8kbit burst 2k limit 400k"):
        with CASES:
            CASES.run("a_qp_is_destroyed_with_packets_queued")
        HOST.run("rmmod rdma_shca", limit=60)
        equal(statistics(ROCE[0])["qlen"], above(10), "the packets that wait")


tap.run([
    *tap.fixture.around(subnet, [
        *cases(INFINIBAND, "InfiniBand"),
        *tap.named(qp1_loses_nothing, a_slow_destination_does_not_stop_qp1,
                   a_qp_with_no_route_does_not_ask_for_each_packet)]),
    *tap.fixture.around(roce, [
        *cases(ROCE, "RoCE"),
        *((case.replace("_", " "), partial(under, ends, LONG, case))
          for case, ends in (("a_long_queue_causes_few_retransmissions", ROCE),
                             ("a_long_queue_causes_few_repeated_responses", ROCE[::-1]))),
        *plain("a_dead_neighbour_stops_no_datagram", "retries_take_the_time_asked_for",
               "a_timeout_of_4_ms_is_kept", "seven_short_retries_last_for_two_seconds"),
        *tap.named(the_module_is_unloaded_with_packets_queued)])])

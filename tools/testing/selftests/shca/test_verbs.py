#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The cases in C: within an adapter, between two, and against scripted packets."""

from contextlib import contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from c_cases import Program
from hosts import arranged

HOST = hosts.alone()

WITHIN = Program("verbs_cases", "shca0", "shca0")
BETWEEN = Program("verbs_cases", "shca0", "shca1")
VLANS = Program("vlan_cases", "shca0", "shca1")
SCRIPTED = Program("packet_cases", "shca0", "shca0")


@contextmanager
def namespaces(prefix):
    with adapters.namespaces(HOST, prefix), WITHIN, BETWEEN, VLANS:
        yield


@contextmanager
def subnet():
    with (adapters.bridged(HOST, ["shca_ib"] * 2) as devices, adapters.switch(HOST, "hawser_br"),
          adapters.opensm(HOST, "shca0"), WITHIN, BETWEEN):
        HOST.run(adapters.keep_order("hawser_p0", "hawser_p1"))
        adapters.await_state(HOST, "ACTIVE", *devices)
        yield


@contextmanager
def far_end():
    with arranged(HOST, f"""
            ip netns add hawser0
            ip link add hawser_far up type veth peer v netns hawser0 address 02:00:00:00:00:01
            {adapters.keep_order("hawser_far")}
            ip netns exec hawser0 sh -ec 'ip link set v up; ip address add 10.9.0.1/24 dev v
                {adapters.keep_order("v")}
                ip neighbour add 10.9.0.2 lladdr 02:00:00:00:00:02 dev v
                rdma link add shca0 type shca_roce netdev v'""",
                  "rdma link delete shca0; ip link delete hawser_far; ip netns delete hawser0"):
        with SCRIPTED:
            yield


def lossy(case):
    before = adapters.counters(HOST, "shca0") + adapters.counters(HOST, "shca1")
    qdisc = "for n in 0 1; do tc -n hawser$n qdisc {} dev v root {}; done"
    with arranged(HOST, qdisc.format("add", f"netem {adapters.LOSSY}"), qdisc.format("del", "")):
        BETWEEN.run(case)
    moved = adapters.counters(HOST, "shca0") + adapters.counters(HOST, "shca1") - before
    tap.equal([name for name in ("sequence_nak", "missing_response", "duplicate_request")
               if not moved[name]], [], "what never happened")


def moving_data(cases):
    return [case for case in cases if case[0].startswith(("rc ", "xrc ", "a datagram", "a group"))]


tap.run([
    *tap.fixture.around(partial(namespaces, "10.9.0."), [
        *WITHIN.cases(" [one adapter]"), *BETWEEN.cases(" [RoCE]"),
        *((f"a mixed {kind} survives loss, copies and reordering",
           partial(lossy, f"a_mixed_{kind}_arrives_whole")) for kind in ("stream", "xrc_stream")),
        *VLANS.cases()]),
    *tap.fixture.around(partial(namespaces, "2001:db8::"), moving_data(BETWEEN.cases(" [IPv6]"))),
    *tap.fixture.around(subnet, [*moving_data(WITHIN.cases(" [one InfiniBand adapter]")),
                                 *BETWEEN.cases(" [InfiniBand]")]),
    *tap.fixture.around(far_end, SCRIPTED.cases())])

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An adapter reports and enforces the limits of its profile, and fails on demand."""

import json
import os
from contextlib import contextmanager
from errno import EINVAL, EIO, EOPNOTSUPP
from functools import partial
from pathlib import Path

from pyverbs.addr import AH, GID, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, SendWR

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from hosts import arranged
from matchers import containing
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()
RC, UC, UD = 2, 3, 4
STATE, RTS, ERR = 1, 3, 6
OWN = dict(max_send_wr=1 << 20, max_send_sge=32, max_recv_sge=32, max_inline_data=1024)

# Each profile's limits that are below the adapter's own, and the transports that it refuses.
EXPECTED = {
    ("none", "shca_roce"): ({}, []),
    ("mlx5", "shca_roce"): (dict(max_send_sge=30), []),
    ("hfi1", "shca_ib"): (dict(max_send_wr=16383), []),
    ("irdma", "shca_roce"): (dict(max_send_wr=4063, max_send_sge=13, max_recv_sge=13,
                                  max_inline_data=101), [UC]),
    ("bnxt_re", "shca_roce"): (dict(max_send_sge=6, max_recv_sge=6, max_inline_data=96), [UC]),
    ("qedr", "shca_roce"): (dict(max_send_sge=4, max_recv_sge=4, max_inline_data=256), [UC, UD]),
    ("strict", "shca_ib"): (dict(max_send_wr=16383, max_send_sge=30), []),
    ("strict", "shca_roce"): (dict(max_send_wr=4063, max_send_sge=4, max_recv_sge=4,
                                   max_inline_data=96), [UC, UD]),
}
RD_ATOMIC = {("hfi1", "shca_ib"): 16, ("strict", "shca_ib"): 16, ("irdma", "shca_roce"): 127,
             ("bnxt_re", "shca_roce"): 126, ("strict", "shca_roce"): 126}


@contextmanager
def opened(profile, kind, netdev=HOST.netdev):
    """Yields the adapter's context, and a function that creates a QP. The profile is then reset."""
    def create(transport=RC, **cap):
        return QP(pd, QPInitAttr(transport, scq=cq, rcq=cq, cap=QPCap(**cap)))

    with adapters.profile(HOST, profile):
        HOST.run(f"rdma link add shca0 type {kind} netdev {netdev}")
    try:
        with Context(name="shca0") as context, PD(context) as pd, CQ(context, 16) as cq:
            yield context, create
    finally:
        HOST.run("rdma link delete shca0")


def error_of(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except PyverbsRDMAError as error:
        return error.error_code
    return 0


def has_its_limits(profile, kind):
    lower, refuses = EXPECTED[profile, kind]
    limits = OWN | lower
    with opened(profile, kind) as (context, create):
        device = context.query_device()
        equal((device.max_qp_wr, device.max_sge),
              (limits["max_send_wr"], min(limits["max_send_sge"], limits["max_recv_sge"])))
        equal(device.max_qp_rd_atom, RD_ATOMIC.get((profile, kind), 128), "the reads")
        for name, limit in limits.items():
            equal(error_of(create, **{name: limit + 1}), EINVAL, f"the error above {name}")
        for name, limit in lower.items():
            with create(**{name: limit}) as qp:
                equal(getattr(qp.query(STATE)[1].cap, name), limit, f"the QP's {name}")
        equal([error_of(create, transport) for transport in (UC, UD)],
              [EOPNOTSUPP * (transport in refuses) for transport in (UC, UD)], "UC's and UD's")


def a_wrong_profile_is_refused():
    with adapters.profile(HOST, "qedr"):
        refused(EINVAL, Path(adapters.PROFILE).write_text, "qed")
        equal(Path(adapters.PROFILE).read_text(), "qedr\n")
        HOST.run(f"! rdma link add shca0 type shca_ib netdev {HOST.netdev}")
    equal(HOST.run("dmesg | tail"), containing("the profile qedr is only for shca_roce"))


def a_cached_state_needs_a_query(profile):
    """A send with an unknown lkey moves the QP to SQE."""
    def restart():
        return error_of(qp.modify, QPAttr(qp_state=RTS), STATE)

    with opened(profile, "shca_roce") as (context, create), create(UD) as qp, PD(context) as pd:
        qp.to_rts(QPAttr(port_num=1))
        route = GlobalRoute(dgid=context.query_gid(1, 0))
        ah = AH(pd, attr=AHAttr(is_global=1, gr=route, port_num=1))
        send = SendWR(num_sge=1, sg=[SGE(4096, 8, 0)])
        send.set_wr_ud(ah, 9, 0)
        qp.post_send(send)
        eventually(lambda: adapters.counters(HOST, "shca0")["bad_send"], 1, "the failed sends")
        equal(restart(), EINVAL * (profile != "none"), "the first restart's error")
        qp.query(STATE)
        equal(restart(), 0, "the error after a query")


def a_fatal_error_stops_every_qp():
    with opened("none", "shca_roce") as (_, create), create() as old, create() as new:
        old.to_init(QPAttr(port_num=1))
        refused(EINVAL, adapters.inject, "shca0", "fata")
        adapters.inject("shca0", "fatal")
        equal(old.query(STATE)[0].qp_state, ERR)
        equal(error_of(new.to_init, QPAttr(port_num=1)), EIO)


def a_qp_keeps_to_one_transmit_queue():
    """With XPS the sending CPU picks the queue, and two queues would reorder a QP's packets."""
    def used():
        queues = json.loads(HOST.run("tc -s -j qdisc show dev hawser0"))
        return [queue["packets"] for queue in queues if "parent" in queue and queue["packets"]]

    with arranged(HOST, """
            ip link add hawser0 numtxqueues 2 type veth peer hawser1
            echo 1 >/proc/sys/net/ipv6/conf/hawser0/disable_ipv6
            tc qdisc add dev hawser0 root mq; ip link set hawser0 up; ip link set hawser1 up
            for n in 0 1; do echo $((1 << n)) >/sys/class/net/hawser0/queues/tx-$n/xps_cpus; done
            ip address add 10.9.0.1/24 dev hawser0
            ip neighbour add 10.9.0.2 lladdr 02:00:00:00:00:02 dev hawser0""",
                  "ip link delete hawser0"):
        with (opened("none", "shca_roce", "hawser0") as (context, _),
              PD(context) as pd, CQ(context, 8) as cq,
              QP(pd, QPInitAttr(UD, scq=cq, rcq=cq, cap=QPCap(max_send_wr=8))) as qp):
            qp.to_rts(QPAttr(port_num=1))
            route = GlobalRoute(GID("0000:" * 5 + "ffff:0a09:0002"), sgid_index=1)
            send = SendWR(num_sge=1, sg=[SGE(0, 0, 0)])
            send.set_wr_ud(AH(pd, attr=AHAttr(is_global=1, gr=route, port_num=1)), 9, 0)
            for cpu in {0}, {1}, {0}, {0, 1}:
                os.sched_setaffinity(0, cpu)
                qp.post_send(send)
        equal(used(), [4], "the packets of each queue that has any")


def without_rxe():
    return adapters.without_rxe(HOST)


tap.run(tap.fixture.around(without_rxe, [
    *((f"{profile} has its limits on {kind}", partial(has_its_limits, profile, kind))
      for profile, kind in EXPECTED),
    *((f"a cached state needs a query [{profile}]", partial(a_cached_state_needs_a_query, profile))
      for profile in ("none", "mlx4", "mlx5")),
    *tap.named(a_wrong_profile_is_refused, a_fatal_error_stops_every_qp,
               a_qp_keeps_to_one_transmit_queue)]))

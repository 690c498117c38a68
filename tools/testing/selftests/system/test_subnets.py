#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock and ours with Omni-Path's MTUs, on an adapter with two ports, and through a router."""

import ctypes
import re
import struct
from contextlib import ExitStack, contextmanager
from functools import partial

from pyverbs.addr import AHAttr, GID, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR

import lib_path  # noqa: F401
import adapters
import hosts
import races
import tap
from adapters import Daemon
from consumer import has
from hosts import arranged
from ipoib import Cluster, Node, bring_up
from matchers import above
from tap import equal, eventually
from ucm import IB, Channel, Gid

HOST = hosts.alone()
RC, INIT, RTR, RTS, LOCAL_WRITE = 2, 1, 2, 3, 1
OTHER_PREFIX = 0xfec0 << 48
ROUTER = 0


def rping(client, server):
    with Daemon(HOST, "rping", f"{server.enter} {races.RPING} -s -V -C 3 -a {server.address}"):
        races.await_cm_listener(HOST, "rping")
        client.rping(server.address)


def omni_path():
    return Cluster(HOST, ["hfi1"] * 2, "Default=0x7fff, ipoib, mtu=5: ALL=full;\n", omni_path=True)


def omni_paths_mtus_work(parameters, stack):
    HOST.use(stack)
    near, far = nodes = [Node(HOST, index, "datagram") for index in (0, 1)]
    bring_up(nodes, stack, parameters)
    eventually(lambda: [node.link()["mtu"] for node in nodes], [10236] * 2, "the MTUs")
    near.ping(far.address, 10208, "-M do")
    near.ping(far.group, 10208, f"-M do -I {near.name}")
    rping(near, far)
    for node in nodes:
        node.run(f"ip link set {node.name} type ipoib mode connected")
    near.reaches(far.address, 30000, "-M do")


@contextmanager
def two_ports():
    """shca1 takes over the interface of shca2. opensm crashes if a node gains a port."""
    with Cluster(HOST, ["shca_ib"] * 3) as cluster:
        cluster.opensm.stop()
        with adapters.second_port(HOST, "hawser_v2"):
            HOST.run("rdma link delete shca1; rdma link delete shca2;"
                     " rdma link add shca1 type shca_ib netdev hawser_v1")
        cluster.opensm.start()
        yield


def both_ports_work(stack):
    def requests(number):
        return int(HOST.read(f"/sys/class/infiniband/shca1/ports/{number}/cm_rx_msgs/req"))

    HOST.use(stack)
    other, first, second = nodes = [Node(HOST, index, "datagram") for index in range(3)]
    second.device = first.device
    bring_up(nodes, stack)
    rping(other, second)
    equal((requests(1), requests(2)), (0, above(0)), "the REQs of each port")
    rping(second, first)
    equal(requests(1), above(0), "the REQs of port 1")
    second.ping(first.group, options=f"-I {second.name}")
    with arranged(HOST, "ip link set hawser_v1 down", "ip link set hawser_v1 up"):
        first.await_carrier(False)
        rping(second, other)


def lid(device):
    return int(adapters.port(HOST, device, "lid"), 16)


def gid(device):
    return int(adapters.port(HOST, device, "gids/0").replace(":", ""), 16)


def set_prefix(device, prefix):
    """Do what the manager of another subnet would: Set the port's PortInfo."""
    mad, info = ctypes.CDLL("libibmad.so.5"), ctypes.create_string_buffer(256)
    mad.mad_rpc_open_port.restype = ctypes.c_void_p
    port = ctypes.c_void_p(mad.mad_rpc_open_port(device.encode(), 1, (ctypes.c_int * 1)(1), 1))
    own = (ctypes.c_int * 64)(lid(device))
    mad.smp_query_via(info, own, 0x15, 0, 0, port)
    info[8:16], info[32:34] = prefix.to_bytes(8, "big"), bytes(2)
    mad.smp_set_via(info, own, 0x15, 0, 0, port)
    mad.mad_rpc_close_port(port)
    eventually(lambda: gid(device) >> 64, prefix, "the subnet prefix")


@contextmanager
def two_subnets():
    """The switch is the router, and ROUTER its LID."""
    global ROUTER
    with Cluster(HOST, ["shca_ib"] * 2) as cluster:
        ROUTER = int(re.search(r"port 0 lid (\d+)", HOST.run("ibnetdiscover -C shca0"))[1])
        with cluster.opensm.paused():
            set_prefix("shca1", OTHER_PREFIX)
            yield


class End(ExitStack):
    """A QP that takes all of its attributes from an id."""

    def __init__(self, device):
        super().__init__()
        context = self.enter_context(Context(name=device))
        pd, self.cq = self.enter_context(PD(context)), self.enter_context(CQ(context, 4))
        self.mr = self.enter_context(MR(pd, 8, LOCAL_WRITE))
        self.qp = self.enter_context(QP(pd, QPInitAttr(RC, scq=self.cq, rcq=self.cq,
                                                       cap=QPCap())))
        self.sge = [SGE(self.mr.buf, 8, self.mr.lkey)]

    def follow(self, id):
        wanted, attr = id.qp_attr(RTR), QPAttr(port_num=1)
        has(wanted, dlid=ROUTER, is_global=1, hop_limit=above(1))
        attr.ah_attr = AHAttr(dlid=wanted["dlid"], is_global=1, port_num=1, gr=GlobalRoute(
            GID(wanted["dgid"].hex(":", 2)), hop_limit=wanted["hop_limit"]))
        attr.path_mtu, attr.dest_qp_num = wanted["mtu"], wanted["dest_qpn"]
        attr.rq_psn, attr.sq_psn = wanted["rq_psn"], id.qp_attr(RTS)["sq_psn"]
        attr.timeout, attr.retry_cnt = 18, 7
        self.qp.to_rts(attr)
        self.qp.post_recv(RecvWR(0, 1, self.sge))


def a_connection_crosses_a_router(stack):
    HOST.use(stack)
    where = Gid(gid("shca1"), service=IB << 16 | 4000)
    with Channel() as client, Channel() as server, End("shca0") as near, End("shca1") as far:
        listener, id = server.create(IB, RC), client.create(IB, RC)
        listener.bind(where)
        listener.listen()
        id.resolve(where, Gid(gid("shca0")))
        id.expect_event("addr_resolved")
        # A hop limit of 8, a reversible path, an MTU of 1,024 and a lifetime of 1 s.
        id.set_path(struct.pack("!Q16s16sHHIBBHHBBB7x", where.service,
                                where.gid.to_bytes(16, "big"), gid("shca0").to_bytes(16, "big"),
                                ROUTER, lid("shca0"), 8, 0, 0x80, 0xffff, 0, 3, 3, 18))
        id.expect_event("route_resolved")
        id.connect(qpn=near.qp.qp_num)
        request = server.request()
        far.follow(request)
        request.accept(qpn=far.qp.qp_num)
        id.expect_event("connect_response")
        near.follow(id)
        id.establish()
        request.expect_event("established")

        near.mr.write(b"routed..", 8)
        near.qp.post_send(SendWR(num_sge=1, sg=near.sge))
        for end in far, near:
            eventually(lambda: [wc.status for wc in end.cq.poll()[1]], [0], "the completions")
        equal(far.mr.read(8, 0), b"routed..")
        request.disconnect()
        id.expect_event("disconnected", status=0)


def on_both_stacks(name, case):
    return [(f"{name} [{stack}]", partial(case, stack)) for stack in ("stock", "hawser")]


tap.run([
    *tap.fixture.around(omni_path, [
        *on_both_stacks("Omni-Path's MTUs work", partial(omni_paths_mtus_work, "")),
        ("Omni-Path's MTUs work on plain verbs",
         partial(omni_paths_mtus_work, "ipoib_enhanced=0", "hawser"))]),
    *tap.fixture.around(two_ports, on_both_stacks("both ports work", both_ports_work)),
    *tap.fixture.around(two_subnets, on_both_stacks("a connection crosses a router",
                                                    a_connection_crosses_a_router))])

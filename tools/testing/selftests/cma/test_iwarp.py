#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""iWARP, on siw. Only the debug kernel has that."""

from contextlib import ExitStack, contextmanager
from errno import EINVAL, ENOSYS
from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from matchers import containing
from programs import run_stock_program
from tap import equal, eventually
from ucm import UDP, Channel, refused

CLIENT, SERVER = hosts.both()


@contextmanager
def on_siw():
    def swap(host, old, new):
        kind = hosts.ROCE if new == "rxe" else new
        host.run(f"rdma link delete {old}0; rdma link add {new}0 type {kind} netdev {host.netdev}")

    with ExitStack() as undo:
        for host in CLIENT, SERVER:
            host.run("modprobe siw")
            swap(host, "rxe", "siw")
            undo.callback(swap, host, "siw", "rxe")
        yield


def rping(client_stack, server_stack):
    CLIENT.use(client_stack)
    SERVER.use(server_stack)
    # siw_accept() sends its MPA reply before it gives the socket to the QP, and siw never reads a
    # message that arrives in between. That race is inside siw, under either rdma_cm, so delay
    # the client's first message until the server is past it.
    with CLIENT.impaired("delay 200ms"):
        equal(run_stock_program("rping", CLIENT, SERVER).count("ping data:"), 10, "the pings")


def nobody_listens():
    # After a connect that fails inside the call, rping waits for its CQ thread without end.
    with CLIENT.start(f"exec rping -c -C 1 -p 9 -a {SERVER.address}") as rping:
        try:
            eventually(lambda: [(line["reason"], line["dst"])
                                for line in CLIENT.table("failures")[-1:]],
                       [("peer_no_listener", f"{SERVER.address}:9")], "the failure", timeout=60)
        finally:
            rping.terminate()


def a_wildcard_listener_rejects_and_outlives_its_device():
    with Channel() as ours:
        ours.listener(("0.0.0.0", 4000))
        id = ours.routed((SERVER.address, 4000))
        refused(EINVAL, id.connect)
        ud = ours.resolved((SERVER.address, 4000), space=UDP)
        refused(ENOSYS, ud.join, ("239.1.1.1", 0))
        CLIENT.run(f"rdma link delete siw0 && rdma link add siw0 type siw netdev {CLIENT.netdev}")
        id.expect_event("device_removal")
        ud.expect_event("device_removal")

        caller = SERVER.start(f"rping -c -C 1 -p 4000 -a {CLIENT.address}")
        request = ours.request()
        equal((request.ends()[0], request.ends()[1][0]), ((CLIENT.address, 4000), SERVER.address))
        request.reject(b"no")
        equal(caller.communicate()[0], containing("RDMA_CM_EVENT_REJECTED"), "the peer's output")
        equal(SERVER.table("failures")[-1]["reason"], "peer_reject")


with on_siw():
    tap.run([*((f"rping, {client} to {server}", partial(rping, client, server)) for client, server
               in [("stock", "hawser"), ("hawser", "stock"), ("hawser", "hawser")]),
             ("nobody listens", nobody_listens),
             ("a wildcard listener rejects, and outlives its device",
              a_wildcard_listener_rejects_and_outlives_its_device)])

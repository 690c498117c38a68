#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Peers that fall silent, reboot or move, with a stock one at the other end."""

import time
from contextlib import ExitStack, contextmanager
from errno import ETIMEDOUT
from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from cma_harness import routes
from consumer import has
from hosts import arranged, changed, sh
from matchers import above, at_least, at_most, containing, lacking
from tap import equal, eventually
from ucm import Channel

CLIENT, SERVER = hosts.both()
PORT = 4000
COUNT = 20
PID = "/run/hawser-listener.pid"


def dead_peer_ms(value):
    return changed(f"{hosts.PARAMETERS}/dead_peer_ms", value)


def probes():
    return CLIENT.counters()["tx_msgs.sidr_req"]


@contextmanager
def listening():
    listener = SERVER.start(f"echo $$ >{PID}; exec {hosts.LIB}/cm_storm listen -n 1000 -t 300 "
                            f"-p {PORT} {SERVER.address}")
    try:
        equal(listener.stdout.readline(), "listening\n")
        yield
    finally:
        SERVER.run(f"kill $(cat {PID}); rm {PID}")
        listener.communicate()


def connect(ours, count=COUNT):
    ids = [ours.routed((SERVER.address, PORT)) for _ in range(count)]
    for id in ids:
        id.connect()
    for id in ids:
        id.expect_event("connect_response")
        id.establish()
    return ids


def all_end(ids, reason):
    for id in ids:
        id.expect_event("disconnected", status=-ETIMEDOUT)
    equal([(line["reason"], line["dst"]) for line in CLIENT.table("failures")
           if line["reason"] not in ("send_failed", "port_down")][-len(ids):],
          [(reason, f"{SERVER.address}:{PORT}")] * len(ids), "the latest failures")


def a_live_peer_costs_one_probe_and_a_dead_one_ends_all(ours):
    with listening():
        ids = connect(ours)
        before = probes()
        ours.quiet(1)
        equal(probes(), before, "the probes while they are off")

        began = time.monotonic()
        with dead_peer_ms(2000):
            ours.quiet(3)
            equal(probes() - before, above(0) & at_most((time.monotonic() - began) * 8),
                  "the probes to one peer")
            began = time.monotonic()
            with SERVER.impaired("loss 100%"):
                all_end(ids, "peer_silent")
            equal(time.monotonic() - began, at_least(2), "the seconds waited")
    for id in ids:
        id.expect_event("timewait_exit")
    ours.quiet()


def wait_for_missed_probes():
    before = probes()
    eventually(lambda: probes() - before, at_least(3), "the probes sent")


def an_outage_does_no_harm(ours):
    with listening(), dead_peer_ms(30000):
        ids = connect(ours)
        before = SERVER.counters()
        with SERVER.impaired("loss 100%"):
            wait_for_missed_probes()
        eventually(lambda: (SERVER.counters() - before)["rx_duplicates.req"], at_least(3),
                   "the checks received")
        ours.quiet(2)
        equal((SERVER.counters() - before)["rx_msgs.dreq"], 0, "the DREQs received")
        ids[0].disconnect()
        ids[0].expect_event("disconnected", status=0)


@contextmanager
def rebooting():
    """A host that has rebooted retransmits no DREQ, so that is turned off on the server."""
    resend = f"{hosts.PARAMETERS}/resend_destroy_dreq"
    with SERVER.impaired("loss 100%"), arranged(
            SERVER, *(f"! test -e {resend} || echo {value} >{resend}" for value in "NY")):
        yield
        eventually(lambda: SERVER.run("rdma resource show cm_id"), "", "the server's ids")


def a_reboot_that_nobody_saw_is_found(ours):
    with ExitStack() as before_reboot:
        before_reboot.enter_context(listening())
        old = connect(ours)
        with rebooting():
            before_reboot.close()
    ours.quiet()
    with dead_peer_ms(2000):
        all_end(old, "peer_forgot")


def reboot_unseen(ours):
    stack = "hawser" if SERVER.run("cat /sys/module/ib_cm/taint").strip() else "stock"
    with ExitStack() as before_reboot:
        before_reboot.enter_context(listening())
        old = connect(ours, 2)
        time.sleep(2)
        connect(ours, 1)
        equal(CLIENT.run("hawser why"), lacking("peer_restarted"), "the text before")
        with rebooting():
            before_reboot.close()
    SERVER.use("none")
    SERVER.use(stack)
    time.sleep(2)
    return old


def why(host):
    """The manual quotes this."""
    text = host.run("hawser why -n 1")
    print("".join(f"# {line}\n" for line in text.splitlines()), end="")
    return text


def why_names_a_reboot_with_keepalive_off(ours):
    reboot_unseen(ours)
    with listening():
        connect(ours, 1)
        equal(why(CLIENT), containing("peer_restarted") & containing("The peer rebooted"))


def why_names_a_reboot_at_the_disconnect(ours):
    """One connection is disconnected, and one destroyed."""
    def reasons():
        return [line["reason"] for line in CLIENT.table("failures")]

    first, second = reboot_unseen(ours)
    first.disconnect()
    first.expect_event("disconnected", status=0)
    equal(reasons(), ["peer_restarted"])
    second.destroy()
    eventually(reasons, ["peer_restarted"] * 2, "the failures")


def why_takes_a_lost_connection_for_no_reboot(ours):
    with ExitStack() as server:
        server.enter_context(listening())
        id, = connect(ours, 1)
        with rebooting():
            server.close()
    id.disconnect()
    id.expect_event("disconnected", status=0)
    equal(CLIENT.table("failures"), [])


def why_names_a_stock_clients_larger_mtu(ours):
    ours.listener((CLIENT.address, PORT))
    mtu = f"ip link set {SERVER.netdev} mtu"
    with arranged(SERVER, f"{mtu} 9000", f"{mtu} 1500"):
        client = SERVER.start(f"{hosts.LIB}/cm_storm destroy -p {PORT} {CLIENT.address}")
        ours.request().accept()
        hosts.finish(client)
    equal(why(CLIENT), containing("mtu_mismatch") & containing("The MTUs differ"))


def a_reboot_ends_only_the_old_connections(ours):
    with dead_peer_ms(30000), ExitStack() as before_reboot:
        before_reboot.enter_context(listening())
        old = connect(ours)
        with rebooting():
            before_reboot.close()
            wait_for_missed_probes()
        with listening():
            new, = connect(ours, 1)
            all_end(old, "peer_forgot")
            new.disconnect()
            new.expect_event("disconnected", status=0)


def a_peer_takes_another_mac(ours):
    def set_mac(mac):
        SERVER.run(f"ip link set {SERVER.netdev} address {mac}")

    old = SERVER.run(f"cat /sys/class/net/{SERVER.netdev}/address").strip()
    new = "02:00:00:00:00:99"
    with listening(), ExitStack() as undo:
        established = connect(ours, 1)[0]
        with SERVER.dropping_first("req", count=10000):
            pending = [ours.routed((SERVER.address, PORT)) for _ in range(COUNT)]
            for id in pending:
                id.connect()
            sh(f"ip neighbour flush dev {CLIENT.netdev}")
            ours.resolved((SERVER.address, PORT))
            ours.quiet()

            # With this the peer's kernel announces its new address.
            SERVER.run(f"echo 1 >/proc/sys/net/ipv4/conf/{SERVER.netdev}/arp_notify")
            undo.callback(set_mac, old)
            set_mac(new)
            for id in *pending, established:
                id.expect_event("unreachable", status=-ETIMEDOUT)
        has(routes()[0], mac=new)
        equal(CLIENT.table("failures")[-1]["reason"], "mac_changed")
        connect(ours, 1)
        established.disconnect()
        established.expect_event("disconnected", status=0)


def the_local_link_goes_down(ours):
    device = CLIENT.device()
    with listening(), dead_peer_ms(1000), ExitStack() as undo:
        ids = connect(ours)
        # rxe's QP1 does not survive this.
        undo.callback(sh, f"ip link set {CLIENT.netdev} up; rdma link delete {device};"
                          f"rdma link add {device} type {hosts.ROCE} netdev {CLIENT.netdev}")
        sh(f"ip link set {CLIENT.netdev} down")
        all_end(ids, "link_down")


def run_case(case, server_stack):
    # Forget the peer, whose CM is about to be replaced.
    if case.__name__.startswith("why"):
        CLIENT.use("none")
    CLIENT.use("hawser")
    SERVER.use(server_stack)
    with SERVER.impaired(""), Channel() as ours:
        case(ours)


tap.run((f"{case.__name__} [{stack} peer]", partial(run_case, case, stack)) for case, stack in [
    (a_reboot_ends_only_the_old_connections, "hawser"), (an_outage_does_no_harm, "hawser"),
    (a_reboot_ends_only_the_old_connections, "stock"), (an_outage_does_no_harm, "stock"),
    (a_reboot_that_nobody_saw_is_found, "stock"), (a_reboot_that_nobody_saw_is_found, "hawser"),
    *((why_names_a_reboot_with_keepalive_off, stack) for stack in ("hawser", "stock")),
    (why_names_a_reboot_at_the_disconnect, "hawser"),
    (why_takes_a_lost_connection_for_no_reboot, "hawser"),
    (why_names_a_stock_clients_larger_mtu, "stock"),
    (a_live_peer_costs_one_probe_and_a_dead_one_ends_all, "stock"),
    (a_peer_takes_another_mac, "stock"), (the_local_link_goes_down, "stock")])

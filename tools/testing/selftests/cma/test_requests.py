#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Which listener gets a request, and why none does."""

import socket
import time

import lib_path  # noqa: F401
from cm_harness import RTR, main, script, table
from cma_harness import PORT, SERVICE, US, channel, failed, ip, request
from consumer import has
from hosts import sh
from matchers import at_most, containing
from tap import equal, eventually
from ucm import IB, TCP, Gid, ip_header
from wires import Roce

FROM = (ip(), 50000)


def is_refused(s, reason, req, code=28):
    """The failure is recorded after the REJ is sent."""
    def reasons():
        return [(row["dev"], row["reason"]) for row in table("failures")[-1:]
                if int(row["remote_id"], 16) == req.sender]

    s.send(req)
    s.expect("rej", reason=code, receiver=req.sender)
    if not s.stock:
        eventually(reasons, [(s.wire.device, reason)], "the reason")


@script(Roce, stock=True)
def bad_headers(s):
    ours = channel(s)
    is_refused(s, "no_listener", request(s), code=8)
    failed(s, src=f"{ip()}:50000", dst=f"{US}:{PORT}")

    ours.listener(("0.0.0.0", PORT))
    is_refused(s, "bad_ip_header", request(s, ip_header(FROM, US, version=0x10)))
    is_refused(s, "bad_ip_header", request(s, ip_header(FROM, US, kind=5)))
    is_refused(s, "bad_ip_header", request(s, bytes(36)))
    for dst in "0.0.0.0", "127.0.0.1", "255.255.255.255", "224.0.0.1":
        is_refused(s, "bad_address", request(s, ip_header(FROM, dst)))
        is_refused(s, "bad_address", request(s, ip_header((dst, 1), US)))
    is_refused(s, "bad_address", request(s, ip_header(("2001:db8::2", 1), "2001:db8::1")))
    failed(s, src="[2001:db8::2]:1", dst=f"[2001:db8::1]:{PORT}")
    is_refused(s, "wrong_netdev", request(s, ip_header(("198.18.0.9", 1), US)))
    is_refused(s, "wrong_qp_type", request(s, transport=1))
    s.reasons("no_listener bad_ip_header=3 bad_address=9 wrong_netdev wrong_qp_type")
    ours.quiet()

    s.send(request(s))
    ours.request()


@script(Roce)
def a_stock_peers_larger_mtu_connects_and_is_recorded(s):
    ours = channel(s)
    ours.listener(("0.0.0.0", PORT))
    sh("ip link set hawser0 mtu 1500")
    s.send(request(s, mtu=5))
    id = ours.request()
    failed(s, reason="mtu_mismatch", code="4096", dst=f"{US}:{PORT}")
    has(id.qp_attr(RTR), mtu=5)
    id.accept()
    equal(s.expect("rep").raw[32:36], bytes(4), "the REP's Q_Key")
    id.destroy()
    s.expect("rej")


@script(Roce)
def an_address_that_is_not_ours(s):
    channel(s).listener(("0.0.0.0", PORT))
    is_refused(s, "bad_address", request(s, ip_header(FROM, ip(7))))


@script(Roce, stock=True)
def the_address_picks_the_listener(s):
    def reaches(listeners, header, ends):
        s.send(request(s, header))
        id = listeners.request()
        equal(id.ends(), ends)
        id.reject()
        s.expect("rej")

    sh(f"ip address add {ip(10)}/24 dev hawser0; ip address add {ip(11)}/24 dev hawser0;"
       "ip address add 2001:db8::1/64 dev hawser0 nodad")
    eventually(lambda: sh(f"cat {s.sysfs}/ports/1/gids/[0-9] 2>&1 || :"), containing("2001:0db8"),
               "the GIDs")
    first, second, six = channel(s), channel(s), channel(s)
    ids = [first.listener((US, PORT)), second.listener((ip(10), PORT)),
           six.create()]
    ids[2].set("afonly", 1)
    ids[2].bind(("::", PORT))
    ids[2].listen()
    reaches(first, ip_header(FROM, US), ((US, PORT), FROM))
    reaches(second, ip_header(FROM, ip(10)), ((ip(10), PORT), FROM))
    reaches(six, ip_header(("2001:db8::2", 7), "2001:db8::1"),
            (("2001:db8::1", PORT), ("2001:db8::2", 7)))
    is_refused(s, "no_listener", request(s, ip_header(FROM, ip(11))))

    for id in ids:
        id.destroy()
    id = six.listener(("::", PORT))
    reaches(six, ip_header(FROM, ip(11)), ((ip(11), PORT), FROM))
    id.destroy()

    # AF_IB is for InfiniBand alone.
    six.listener(Gid(0, service=SERVICE), IB)
    is_refused(s, "bad_ip_header", request(s, b"\0\0raw"))
    is_refused(s, "no_listener", request(s))


@script(Roce, stock=True)
def the_listeners_end_keeps_the_service_level(s):
    ours = channel(s)
    ours.listener((US, PORT))
    s.send(request(s, sl=3, traffic_class=106))
    id = ours.request()
    has(id.path(), sl=3, traffic_class=106)
    has(id.qp_attr(RTR), sl=3)


@script(Roce, stock=True)
def both_families_bind_and_resolve_in_a_vrf(s):
    """rxe carries nothing in a VRF, so connections in one are among IPoIB's tests."""
    sh("modprobe vrf; ip link add hawser_vrf up type vrf table 10")
    s.cleanup.callback(sh, "ip link delete hawser_vrf")
    sh("ip link set hawser0 master hawser_vrf\n" + "".join(
        f"ip address add {prefix}1/64 dev hawser0 nodad\n" for prefix in ("fe80::", "2001:db8::"))
       + "".join(f"ip neighbour replace {peer} lladdr {Roce.PEER_MAC} dev hawser0\n"
                 for peer in (ip(), "2001:db8::2", "fe80::2")))
    eventually(lambda: sh(f"cat {s.sysfs}/ports/1/gids/[0-9] 2>&1 || :"), containing("2001:0db8"),
               "the GIDs")
    ours, scope = channel(s), socket.if_nametoindex("hawser0")
    for local, remote in ("2001:db8::1", "2001:db8::2"), ("fe80::1", "fe80::2"), (US, ip()):
        ours.listener((local, PORT, scope))
        id = ours.routed((remote, PORT, scope), (local, 0, scope))
        equal([end[0] for end in id.ends()], [local, remote])
    has(id.path(), sgid=s.wire.gid(1), dgid=s.wire.gid(2))
    s.wire.unplug()


@script(Roce)
def an_address_of_this_host_resolves_in_a_vrf(s):
    """Its route leads to the VRF's interface, and not to the loopback."""
    sh("modprobe vrf; ip link add hawser_vrf up type vrf table 10")
    s.cleanup.callback(sh, "ip link delete hawser_vrf")
    sh("ip link set hawser0 master hawser_vrf; ip address add 2001:db8::1/64 dev hawser0 nodad")
    eventually(lambda: sh(f"cat {s.sysfs}/ports/1/gids/[0-9] 2>&1 || :"), containing("2001:0db8"),
               "the GIDs")
    for local in "2001:db8::1", US:
        id = channel(s).create()
        id.resolve((local, PORT), (local, 0), timeout_ms=2000)
        id.expect_event("addr_resolved")
        id.route()
        id.expect_event("route_resolved")
        equal(id.path()["dgid"], id.path()["sgid"])
    s.wire.unplug()


@script(Roce)
def a_full_backlog_is_no_rejection(s):
    ours = channel(s)
    ours.listener((US, PORT), TCP, backlog=1)
    s.send(request(s))
    second = request(s, ip_header((ip(), 50001), US))
    s.send(second)
    s.reasons("consumer_busy")
    failed(s, reason="consumer_busy", src=f"{ip()}:50001", dst=f"{US}:{PORT}")
    equal(s.drain_sent(), [], "what was sent")
    ours.request()
    s.send(second)
    equal(ours.request().ends()[1], (ip(), 50001))


@script(Roce)
def a_larger_mtu_is_recorded_once_at_a_full_backlog(s):
    ours = channel(s)
    ours.listener((US, PORT), TCP, backlog=1)
    sh("ip link set hawser0 mtu 1500")
    for port in 50000, 50001:
        s.send(request(s, ip_header((ip(), port), US), mtu=5))
    s.reasons("mtu_mismatch=2 consumer_busy")
    ours.request()


@script(Roce)
def requests_wait_for_a_program_that_reads_its_backlog(s):
    ours = channel(s)
    ours.listener((US, PORT), TCP, backlog=1)
    sources = [(ip(), port) for port in range(50000, 50005)]
    for source in sources:
        s.send(request(s, ip_header(source, US)))
    equal([ours.request().ends()[1] for _ in sources], sources)


@script(Roce)
def no_request_waits_long_for_a_slow_program(s):
    """Its sender might have given up by the time that it is read."""
    def queued():
        return sum(int(row["backlog"]) for row in table("usage"))

    ours = channel(s)
    ours.listener((US, PORT), TCP, backlog=1)
    for port in range(50000, 50040):
        s.send(request(s, ip_header((ip(), port), US)))
    for _ in range(12):
        time.sleep(0.5)
        if queued():
            ours.request()
    equal(queued(), 0, "the requests that still wait")
    ours.request()


@script(Roce)
def a_full_backlog_delays_no_other_listener_of_the_port(s):
    """A wait would take 1 s in every round."""
    def round(port):
        began = time.monotonic()
        for source, address in (port, US), (port + 1, US), (port + 2, ip(10)):
            s.send(request(s, ip_header((ip(), source), address)))
        healthy.request()
        took = time.monotonic() - began
        full.request()
        return took

    sh(f"ip address add {ip(10)}/24 dev hawser0")
    eventually(lambda: sh(f"cat {s.sysfs}/ports/1/gids/[0-9] 2>&1 || :"), containing("cb00:710a"),
               "the GIDs")
    full, healthy = channel(s), channel(s)
    full.listener((US, PORT), TCP, backlog=1)
    healthy.listener((ip(10), PORT), TCP)
    equal(min(map(round, range(50000, 50030, 10))), at_most(0.9), "the shortest round")


main()

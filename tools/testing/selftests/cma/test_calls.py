#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma_cm's calls, what they put on the wire and their errors; each script on stock too."""

import os
from errno import EACCES, EADDRINUSE, EADDRNOTAVAIL, EINVAL, ENETUNREACH, ENODEV, ETIMEDOUT
from pathlib import Path

import lib_path  # noqa: F401
import mad
from cm_harness import COMM_EST, INIT, PEER, RTR, RTS, main, script
from cma_harness import PORT, SERVICE, US, channel, connected, connecting, failed, ip, request
from compat import STOCK_ROCE_LIFE
from consumer import has
from hosts import changed, sh
from matchers import containing
from tap import equal, eventually
from ucm import IB, TCP, UDP, Gid, ip_header, refused
from wires import Roce

ANY, ANY6 = ("0.0.0.0", PORT), ("::", PORT)
QKEY = 0x01234567
ENOTSUPP = 524


def bound(ours, address, space=TCP, **options):
    id = ours.create(space)
    for option, value in options.items():
        id.set(option, value)
    id.bind(address)
    return id


@script(Roce, stock=True)
def binding(s):
    ours = channel(s)
    refused(EADDRNOTAVAIL, bound, ours, (ip(9), PORT))
    refused(EINVAL, bound, ours, ("fe80::1", PORT))

    first = bound(ours, (US, PORT))
    equal((first.ends(), first.device_guid()), (((US, PORT), ("0.0.0.0", 0)), s.guid))
    refused(EINVAL, first.bind, (US, PORT + 1))
    refused(EADDRINUSE, bound, ours, (US, PORT))
    failed(s, reason="no_port", src=f"{US}:{PORT}", code=str(EADDRINUSE))
    refused(EADDRINUSE, bound, ours, (US, PORT), reuseaddr=1)
    refused(EADDRNOTAVAIL, bound, ours, ANY)
    refused(EADDRNOTAVAIL, bound, ours, ("127.0.0.1", PORT))
    refused(EADDRNOTAVAIL, bound, ours, ANY6)
    bound(ours, ANY6, afonly=1).destroy()
    bound(ours, (US, PORT), UDP).destroy()
    first.destroy()

    one, other = (bound(ours, ANY, reuseaddr=1) for _ in range(2))
    equal(one.device_guid(), 0)
    refused(EINVAL, one.set, "reuseaddr", 0)
    refused(EADDRNOTAVAIL, one.listen)
    other.destroy()
    one.listen()
    refused(EINVAL, one.set, "reuseaddr", 1)
    refused(EINVAL, one.set, "afonly", 1)
    refused(EADDRNOTAVAIL, bound, ours, ANY, reuseaddr=1)

    # An AF_IB service names its space: this one is TCP's, where the port is taken.
    refused(EADDRNOTAVAIL, bound, ours, Gid(0, service=SERVICE), IB)
    equal(bound(ours, Gid(0), IB).ends()[0].service >> 16, IB)

    if not (child := os.fork()):
        try:
            os.setuid(65534)
            refused(EACCES, bound, channel(s), ("0.0.0.0", 1023))
            os._exit(0)
        finally:
            os._exit(1)
    equal(os.waitpid(child, 0)[1], 0, "the status of an unprivileged bind to a low port")


@script(Roce)
def ports_are_shared_between_destinations(s):
    ours = channel(s)
    with changed("/proc/sys/net/ipv4/ip_local_port_range", "40000 40003"):
        for dst in (ip(2), PORT), (ip(3), PORT), (ip(2), PORT + 1):
            ids = [ours.resolved(dst) for _ in range(4)]
            equal({id.ends()[0] for id in ids}, {(US, port) for port in range(40000, 40004)})
            refused(EADDRNOTAVAIL, ours.resolved, dst)
        refused(EADDRNOTAVAIL, bound, ours, ("0.0.0.0", 0))
        freed = ids[2].ends()[0]
        ids[2].destroy()
        equal(ours.resolved(dst).ends()[0], freed)
    s.reasons("no_port=4")


@script(Roce, stock=True)
def wrong_calls_leave_the_id_usable(s):
    id = channel(s).create()

    def none_of(*calls):
        for call in calls:
            refused(EINVAL, call)

    none_of(id.route, id.connect, id.accept, id.reject, id.disconnect)
    id.bind((US, 0))
    none_of(id.route, id.connect, id.accept, id.establish, id.reject, id.disconnect)
    refused(EINVAL, id.notify, COMM_EST)
    refused(EINVAL, id.resolve, ("2001:db8::1", PORT))
    refused(EINVAL, id.join, ("239.1.1.1", 0))
    id.resolve((ip(), PORT))
    id.expect_event("addr_resolved")
    none_of(id.listen, id.connect, lambda: id.route(0), lambda: id.resolve((ip(), PORT)))
    has(id.qp_attr(INIT), port=1, access=0)
    id.route()
    id.expect_event("route_resolved")
    none_of(id.listen, id.route, id.accept, id.disconnect, lambda: id.connect(bytes(57)),
            lambda: id.connect(bytes(255)))
    id.connect(b"x" * 56)
    c = s.connection_for(s.expect("req"))
    none_of(id.connect, id.listen, id.route)
    if not s.stock:
        # Stock fails these too, but rejects the peer as well.
        none_of(id.accept, id.establish)
    s.send(c.message("rep"))
    id.expect_event("connect_response")
    id.establish()
    s.expect("rtu")


@script(Roce, stock=True)
def connect_and_disconnect(s):
    id = channel(s).create()
    id.set("tos", 0x68)
    id.set("ack_timeout", 14)
    id.resolve((ip(), PORT), (US, 5000))
    id.expect_event("addr_resolved", status=0)
    id.route()
    id.expect_event("route_resolved", status=0)
    path = dict(sgid=s.wire.gid(1), dgid=s.wire.gid(PEER), pkey=0xffff, mtu=3, hop_limit=64,
                traffic_class=0x68, flow_label=31 * 5000 + PORT, sl=0)
    has(id.path(), life=13, **path)

    params = dict(srq=1, responder_resources=3, initiator_depth=4, flow_control=1)
    id.connect(b"hello", 0x123, (0xabcdef, 7), retry_count=200, rnr_retry_count=6, **params)
    req = s.expect("req", service=SERVICE, qpn=0x123, vendor_id=0xabcdef, attr_mod=7, timeout=20,
                   local_timeout=20, retries=15, retry_count=7, rnr_retry_count=6, **params, **path,
                   data=ip_header((US, 5000), ip()) + b"hello")
    c = s.connection_for(req)
    s.send(c.message("rep", b"welcome", psn=0x55, initiator_depth=2, responder_resources=1,
                     rnr_retry_count=5, vendor_low=9, attr_mod=3))
    id.expect_event("connect_response", data=b"welcome", size=196, qpn=c.their_qpn,
                    initiator_depth=1, responder_resources=2, rnr_retry_count=5, ece=(9, 3))
    has(id.qp_attr(RTR), rq_psn=req.psn, dest_qpn=c.their_qpn, mtu=3)
    has(id.qp_attr(RTS), sq_psn=0x55, timeout=14)
    s.send(c.message("rep"))
    s.expect("mra", timeout=24)
    id.establish()
    s.expect("rtu")
    equal(sh(f"rdma resource show cm_id link {s.wire.device}/1").split()[4:], [
        "lqpn", "291", "qp-type", "RC", "state", "CONNECT", "ps", "TCP", "pid", str(os.getpid()),
        "comm", "test_calls.py", "src-addr", f"{US}:5000", "dst-addr", f"{ip()}:{PORT}"])

    id.disconnect()
    s.send(c.message("drep", tid=s.expect("dreq").tid))
    id.expect_event("disconnected", status=0)
    id.disconnect()
    id.expect_event("timewait_exit")
    id.channel.quiet()


@script(Roce, stock=True)
def accept_and_reject(s):
    ours = channel(s)
    ours.listener(ANY)
    equal(sh(f"rdma resource show cm_id link {s.wire.device}"), containing("state LISTEN"),
          "the ids")

    req = request(s, data=b"hello", initiator_depth=2, responder_resources=1, retry_count=5,
                  rnr_retry_count=4, flow_control=1, srq=1, vendor_id=9, attr_mod=3)
    s.send(req)
    id = ours.request(data=b"hello", size=56, qpn=req.qpn, initiator_depth=1, flow_control=1,
                      responder_resources=2, retry_count=5, rnr_retry_count=4, srq=1, ece=(9, 3))
    equal((id.ends(), id.device_guid()), (((US, PORT), (ip(), 50000)), s.guid))
    has(id.path(), sgid=s.wire.gid(1), dgid=s.wire.gid(PEER), service=SERVICE)
    psn = id.qp_attr(RTR)["rq_psn"]
    if not s.stock:
        # This takes the handler lock, so the callback is over after it.
        refused(EINVAL, id.establish)
        s.send(req)
        s.expect("mra", timeout=24)
    id.accept(b"welcome", 0x77, (5, 6), initiator_depth=1, rnr_retry_count=9)
    rep = s.expect("rep", data=b"welcome", qpn=0x77, psn=psn, initiator_depth=1, rnr_retry_count=7,
                   vendor_low=5, attr_mod=6)
    id.notify(COMM_EST)
    id.expect_event("established")
    s.send(mad.make("dreq", sender=req.sender, receiver=rep.sender, qpn=0x77))
    id.expect_event("disconnected")
    equal(s.drain_sent(), [], "what was sent before the consumer agreed")
    id.disconnect()
    s.expect("drep")

    s.send(request(s))
    ours.request().reject(b"no", 35)
    s.expect("rej", reason=35, data=b"no")
    failed(s, reason="consumer_reject", src=f"{ip()}:50000", dst=f"{US}:{PORT}")
    s.send(request(s))
    refused(EINVAL, ours.request().accept, bytes(197))
    s.expect("rej", reason=28)

    id, c = connecting(s, ours)
    s.send(c.message("rej", b"full", sender=0, reason=28))
    id.expect_event("rejected", status=28, data=b"full", size=148)
    failed(s, reason="peer_consumer", src="%s:%d" % id.ends()[0], dst=f"{ip()}:{PORT}")


@script(Roce, stock=True)
def datagrams(s):
    ours = channel(s)
    service = UDP << 16 | PORT
    for status, event in (0, "established"), (2, "unreachable"):
        id = ours.routed((ip(), PORT), (US, 5000 + status), UDP)
        has(id.qp_attr(INIT), qkey=QKEY)
        id.connect(b"x" * 180)
        req = s.expect("sidr_req", service=service,
                       data=ip_header((US, 5000 + status), ip()) + b"x" * 180)
        s.send(mad.make("sidr_rep", b"here", tid=req.tid, sender=req.sender, status=status,
                        qpn=0x44, qkey=QKEY, service=service))
        record = id.expect_event(event, status=status, ud_data=b"here", ud_size=136)
        if not status:
            has(record, qpn=0x44, qkey=QKEY, ud_dgid=s.wire.gid(PEER))

    ours.listener((US, PORT), UDP)
    s.send(mad.make("sidr_req", ip_header((ip(), 9), US) + b"who", sender=1, service=service,
                    pkey=0xffff))
    ours.request(ud_data=b"who", ud_size=180).accept(b"me", 0x45)
    s.expect("sidr_rep", status=0, qpn=0x45, qkey=QKEY, data=b"me")


@script(Roce, stock=True)
def groups(s):
    def joined():
        return "239.1.1.1" in sh("ip -4 maddress show dev hawser0")

    # IGMP's reports would show on the wire.
    sh("tc qdisc add dev hawser0 root netem loss 100%")
    ours = channel(s)
    id = bound(ours, (US, 0), UDP)
    refused(EINVAL, id.join, ("0.0.0.0", 0))
    refused(ENOTSUPP, id.join, ("ff0e::1", 0))
    for send_only in True, False:
        group = id.join(("239.1.1.1", 0), send_only)
        ours.expect_event("multicast_join", group, qpn=0xffffff, ud_dgid=0xffffef010101)
        equal(joined(), not send_only, "the IGMP membership")
        id.leave(group)
        equal(joined(), False, "the IGMP membership")
    if not s.stock:
        # Stock leaves the later membership instead, and keeps a pointer to the freed one.
        first, second = (id.join(("239.1.1.1", 0), send_only) for send_only in (False, True))
        id.leave(first)
        equal(joined(), False, "the IGMP membership")
        id.leave(second)
    id.join(("239.1.1.1", 0))
    id.destroy()
    equal(joined(), False, "the IGMP membership")
    s.wire.unplug()


@script(Roce, stock=True)
def unreachable_addresses(s):
    ours = channel(s)
    id = ours.create()
    refused(ENETUNREACH, id.resolve, ("198.18.0.1", PORT))
    failed(s, reason="no_route", dst=f"198.18.0.1:{PORT}", code=str(ENETUNREACH))
    id.resolve((ip(), PORT))
    id.expect_event("addr_resolved")

    id = ours.resolved(("127.0.0.1", PORT))
    equal(id.ends()[0][0], "127.0.0.1")
    refused(ENODEV, id.route)

    sh("ip address add 198.18.0.1/32 dev lo")
    s.cleanup.callback(sh, "ip address delete 198.18.0.1/32 dev lo")
    refused(ENODEV, bound, ours, ("198.18.0.1", 0))
    failed(s, reason="no_device", src="198.18.0.1:0")
    sh(f"ip route add {ip(3)} dev hawser0 src 198.18.0.1")
    id = ours.create()
    id.resolve((ip(3), PORT))
    id.expect_event("addr_error", status=-ENODEV)
    failed(s, reason="no_gid", dst=f"{ip(3)}:{PORT}", code=str(ENODEV))


@script(Roce, stock=True)
def configfs(s):
    top = Path("/sys/kernel/config/rdma_cm")
    refused(ENODEV, (top / "nothing").mkdir)
    (top / s.wire.device).mkdir()
    try:
        mode, tos = (top / s.wire.device / "ports/1" / f"default_roce_{name}"
                     for name in ("mode", "tos"))
        equal((mode.read_text(), tos.read_text()), ("RoCE v2\n", "0\n"))
        mode.write_text("RoCE v2\n" if s.stock else "roce V2\n")
        refused(EINVAL, mode.write_text, "IB/RoCE v1")
        refused(EINVAL, tos.write_text, "high")
        tos.write_text("0x6a\n")
        equal(tos.read_text(), "106\n")
    finally:
        (top / s.wire.device).rmdir()
    has(channel(s).routed((ip(), PORT)).path(), traffic_class=106, life=STOCK_ROCE_LIFE)


@script(Roce)
def timeout_and_retries_are_parameters(s):
    parameters = "/sys/module/rdma_cm/parameters"
    for name, value in ("retries", 16), ("response_timeout_ms", 0):
        refused(EINVAL, Path(parameters, name).write_text, str(value))
    with changed(f"{parameters}/response_timeout_ms", 100), changed(f"{parameters}/retries", 1):
        id, c = connecting(s, channel(s), ack_timeout=17)
    equal((c.req.timeout, c.req.local_timeout, c.req.retries), (15, 15, 1))
    equal(s.expect("req"), c.req)
    id.expect_event("unreachable", status=-ETIMEDOUT)
    failed(s, reason="req_timeout", dst=f"{ip()}:{PORT}")
    s.send(c.message("rep"))
    s.expect("rej")
    id.channel.quiet()


@script(Roce, stock=True)
def device_removal_in_every_state(s):
    ours = channel(s)
    ours.listener(ANY)
    ids = [bound(ours, (US, 0)), ours.listener((US, PORT + 1)), ours.resolved((ip(), PORT)),
           ours.routed((ip(), PORT)), connecting(s, ours)[0], connected(s, ours)[0],
           bound(ours, (US, 0))]
    ids[-1].resolve((ip(9), PORT))
    s.send(request(s))
    ids.append(ours.request())
    ids[-1].accept()
    s.expect("rep")

    s.wire.unplug()
    for id in ids:
        id.expect_event("device_removal")
    ours.quiet()

    s.wire = Roce()
    s.cleanup.callback(s.wire.unplug)
    eventually(lambda: sh(f"rdma resource show cm_id link {s.wire.device}"), containing("LISTEN"),
               "the new device's ids")
    s.send(request(s))
    ours.request().reject()
    s.expect("rej", reason=28)


main()

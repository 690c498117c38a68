#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What consumers and peers rely on. Every script here passes on the stock module too."""

from errno import EBUSY, EINVAL, EISCONN, ENOENT, ENOMEM, EPERM

import lib_path  # noqa: F401
from cm_harness import (COMM_EST, DELAY, INIT, LONG, PATH_MIG, PEER, PEER_GUID, RC, RTR, RTS,
                        SERVICE, UC, XRC_INI, XRC_TGT, main, script)
from compat import MRA_IS_ONLY_ARMED
import mad
from compat import RXE_FLUSHES
from consumer import has
from matchers import other_than
from tap import equal, eventually
from wires import InfiniBand, Roce

PARAMS = dict(psn=0x123456, responder_resources=4, initiator_depth=5, rnr_retry_count=6,
              flow_control=1, srq=1, attr_mod=0x89abcdef)
# PARAMS as an event reports them: responder_resources and initiator_depth are swapped.
EVENT_PARAMS = dict(starting_psn=0x123456, responder_resources=5, initiator_depth=4,
                    rnr_retry_count=6, flow_control=1, srq=1, attr_mod=0x89abcdef,
                    vendor_id=0xa1b2c3)
REP_VENDOR = dict(vendor_high=0xa1, vendor_middle=0xb2, vendor_low=0xc3)

# enum ib_qp_attr_mask
STATE, ACCESS, PKEY, PORT, AV, MTU, TIMEOUT, RETRY, RNR_RETRY, RQ_PSN = (
    1 << bit for bit in (0, 3, 4, 5, 7, 8, 9, 10, 11, 12))
RD_ATOMIC, ALT_PATH, RNR_TIMER, SQ_PSN, DEST_RD_ATOMIC, MIG_STATE, DEST_QPN = (
    1 << bit for bit in (13, 14, 15, 16, 17, 18, 20))
TO_RTR = STATE | AV | MTU | DEST_QPN | RQ_PSN
RESPONDER = DEST_RD_ATOMIC | RNR_TIMER
REQUESTER = RETRY | RNR_RETRY | RD_ATOMIC | TIMEOUT


def attrs(s, id, state, **expected):
    has(s.cm.call("qp_attr", id, qp_state=state), **expected)


@script(stock=True)
def active_side(s):
    id = s.send_req(qpn=0x77, retry_count=3, vendor_id=0xa1b2c3, data=b"hello", sl=2, rate=7,
                    traffic_class=9, flow_label=0x54321, life=20, **PARAMS)
    req = s.expect("req", sender=id, guid=s.guid, service=SERVICE, qpn=0x77, retry_count=3,
                   vendor_id=0xa1b2c3, data=b"hello", transport=0, timeout=LONG, retries=3,
                   pkey=0xffff, mtu=3, sl=2, rate=7, traffic_class=9, flow_label=0x54321,
                   ack_timeout=21, sgid=s.wire.gid(1), dgid=s.wire.gid(PEER), alt_slid=0, **PARAMS)
    routed = isinstance(s.wire, Roce)
    equal((req.slid, req.dlid, req.subnet_local), (0xffff, 0xffff, 0) if routed else (16, PEER, 1))
    attrs(s, id, INIT, mask=STATE | ACCESS | PKEY | PORT, port_num=1, pkey_index=0)
    s.cm.call("qp_attr", id, -EINVAL, qp_state=RTR)

    c = s.connection_for(req)
    s.send(c.message("rep", b"welcome", ack_delay=21, **{**PARAMS, "psn": 0x654321}, **REP_VENDOR))
    s.cm.expect_event("rep", id, data=b"welcome", guid=PEER_GUID + PEER, remote_qpn=c.their_qpn,
                      target_ack_delay=21, **{**EVENT_PARAMS, "starting_psn": 0x654321})
    attrs(s, id, RTR, mask=TO_RTR | RESPONDER, dest_qp_num=c.their_qpn, rq_psn=0x123456,
          path_mtu=3, max_dest_rd_atomic=5)
    attrs(s, id, RTS, mask=STATE | SQ_PSN | REQUESTER, sq_psn=0x654321, retry_cnt=3, rnr_retry=6,
          max_rd_atomic=4, timeout=22)

    s.cm.call("rtu", id, data=b"ready")
    s.expect("rtu", sender=id, receiver=c.their_id, tid=req.tid, data=b"ready")
    s.cm.call("dreq", id, data=b"bye")
    dreq = s.expect("dreq", sender=id, receiver=c.their_id, qpn=c.their_qpn, data=b"bye")
    s.send(c.message("drep", b"so long", tid=dreq.tid))
    s.cm.expect_event("drep", id, data=b"so long")
    equal(s.cm.state(id), "timewait")
    s.counters(tx="req rtu dreq", rx="rep drep")
    s.reasons()


@script(stock=True)
def passive_side(s):
    req = s.request(data=b"hello", retry_count=3, vendor_id=0xa1b2c3, local_timeout=22, rate=7,
                    traffic_class=9, flow_label=0x54321, ack_timeout=12, **PARAMS)
    lids, hops = ("0/0", 64) if isinstance(s.wire, Roce) else (f"16/{PEER}", 0)
    c = s.req_rcvd(req, data=b"hello", listener=s.listen(), guid=req.guid, remote_qpn=req.qpn,
                   qp_type=RC, retry_count=3, port=1, bth_pkey=0xffff, alt=None,
                   local_cm_response_timeout=LONG, remote_cm_response_timeout=22,
                   path=f"{s.wire.gid(1):032x}/{s.wire.gid(PEER):032x}/{lids}/ffff/0/3/7/11/"
                        f"{hops}/9/{0x54321}", **EVENT_PARAMS)
    # The mock cannot flush.
    attrs(s, c.id, INIT, qp_access_flags=0x30e if isinstance(s.wire, Roce) and RXE_FLUSHES else 0xe)
    attrs(s, c.id, RTS, mask=STATE | SQ_PSN | REQUESTER, sq_psn=0x123456, retry_cnt=3,
          rnr_retry=6, max_rd_atomic=4, timeout=12)

    params = {**PARAMS, "psn": 0x654321}
    s.cm.call("rep", c.id, qpn=c.qpn, data=b"welcome", vendor_id=0xa1b2c3, **params)
    s.expect("rep", sender=c.id, receiver=req.sender, tid=req.tid, qpn=c.qpn, guid=s.guid,
             data=b"welcome", **params, **REP_VENDOR)
    attrs(s, c.id, RTR, mask=TO_RTR | RESPONDER, dest_qp_num=req.qpn, rq_psn=0x654321,
          max_dest_rd_atomic=4)
    s.send(c.message("rtu", b"ready"))
    s.cm.expect_event("rtu", c.id, data=b"ready")

    dreq = c.message("dreq", b"bye")
    s.send(dreq)
    s.cm.expect_event("dreq", c.id, data=b"bye")
    s.cm.call("drep", c.id, data=b"so long")
    s.expect("drep", sender=c.id, receiver=req.sender, tid=dreq.tid, data=b"so long")
    s.cm.expect_event("timewait_exit", c.id)
    equal(s.cm.state(c.id), "idle")
    s.counters(tx="rep drep", rx="req rtu dreq")
    s.reasons()


@script(stock=True)
def the_peers_id_may_be_0(s):
    """mlx4 with SR-IOV numbers its IDs from 0."""
    active = s.req_sent()
    active.their_id = 0
    s.send(active.message("rep"))
    s.cm.expect_event("rep", active.id)
    s.cm.call("rtu", active.id)
    s.expect("rtu", receiver=0)
    s.send(active.message("dreq"))
    s.cm.expect_event("dreq", active.id)

    passive = s.accepted(s.request(sender=0, guid=PEER_GUID + 0x80))
    s.send(passive.message("dreq"))
    s.cm.expect_event("dreq", passive.id)


@script(InfiniBand, stock=True)
def the_inbound_paths_lid_is_only_for_a_routed_path(s):
    s.send_req(inbound_dlid=77)
    s.expect("req", slid=16, dlid=PEER, subnet_local=1)
    s.send_req(inbound_dlid=77, hop_limit=2)
    s.expect("req", slid=77, dlid=0xffff, subnet_local=0)


@script(InfiniBand, stock=True)
def uc_and_xrc(s):
    c = s.rep_rcvd(qp_type=UC)
    equal(c.req.transport, 1)
    attrs(s, c.id, RTR, mask=TO_RTR)
    attrs(s, c.id, RTS, mask=STATE | SQ_PSN)

    c = s.req_sent(qp_type=XRC_INI, retry_count=3, **PARAMS)
    equal((c.req.transport, c.req.extended_transport, c.req.responder_resources, c.req.srq,
           c.req.retry_count, c.req.initiator_depth), (3, 1, 0, 0, 0, 5))
    s.send(c.message("rep", qpn=0, eecn=0x4242))
    s.cm.expect_event("rep", c.id, remote_qpn=0x4242)
    attrs(s, c.id, RTR, mask=TO_RTR, dest_qp_num=0x4242)
    attrs(s, c.id, RTS, mask=STATE | SQ_PSN | REQUESTER, retry_cnt=3)

    c = s.req_rcvd(s.request(transport=3, extended_transport=1), qp_type=XRC_TGT)
    s.cm.call("rep", c.id, qpn=0x4343, initiator_depth=5, flow_control=1)
    s.expect("rep", qpn=0, eecn=0x4343, srq=1, initiator_depth=0, flow_control=0)
    attrs(s, c.id, RTR, mask=TO_RTR | RESPONDER)
    attrs(s, c.id, RTS, mask=STATE | SQ_PSN | TIMEOUT)


@script(stock=True)
def rejects(s):
    c = s.req_sent()
    s.send(c.message("rej", b"no", sender=0, reason=28, ari_length=2, ari_guid=0x4142 << 48))
    s.cm.expect_event("rej", c.id, reason=28, data=b"no", ari=b"AB")
    equal(s.cm.state(c.id), "idle")

    c = s.req_rcvd()
    s.cm.call("rej", c.id, reason=35, data=b"no", info=b"AB")
    s.expect("rej", sender=0, receiver=c.their_id, tid=c.req.tid, about=0, reason=35, data=b"no",
             ari_length=2, ari_guid=0x4142 << 48)

    c = s.rep_rcvd()
    s.cm.call("rej", c.id, reason=28)
    s.expect("rej", sender=c.id, receiver=c.their_id, about=1)

    # Stock keeps retransmitting its REP, and its destroy waits for that to time out.
    c = s.rep_sent(s.request(local_timeout=19, retries=0))
    s.cm.call("rej", c.id, reason=28)
    s.expect("rej", sender=c.id, receiver=c.their_id, about=2)
    equal(s.cm.state(c.id), "timewait")

    c = s.connected()
    s.send(c.message("rej", about=2, reason=28))
    s.cm.expect_event("rej", c.id)
    equal(s.cm.state(c.id), "timewait")
    s.reasons("peer_consumer=2 consumer_reject=3")


@script(stock=True)
def no_listener(s):
    req = s.request()
    s.send(req)
    s.expect("rej", sender=0, receiver=req.sender, tid=req.tid, about=0, reason=8)
    s.send(mad.make("sidr_req", sender=7, tid=9, service=SERVICE))
    s.expect("sidr_rep", sender=7, tid=9, status=1)
    s.counters(tx="rej sidr_rep", rx="req sidr_req")
    s.reasons("no_listener=2")


@script(stock=True)
def initiator_gives_up(s):
    c = s.req_rcvd()
    s.send(c.message("rej", receiver=0, about=2, reason=4, ari_length=8, ari_guid=c.req.guid))
    s.cm.expect_event("rej", c.id, reason=4)
    s.reasons("peer_gave_up")


@script(stock=True)
def datagram_service(s):
    id = s.cm.create()
    s.cm.call("sidr_req", id, service=SERVICE, timeout_ms=30000, data=b"where", **s.path())
    req = s.expect("sidr_req", sender=id, service=SERVICE, pkey=0xffff, data=b"where")
    s.send(mad.make("sidr_rep", b"here", sender=id, tid=req.tid, qpn=0x55, qkey=0x66,
                    info_length=2, info=0x4142))
    s.cm.expect_event("sidr_rep", id, status=0, qpn=0x55, qkey=0x66, info=b"AB", data=b"here")

    s.listen()
    s.send(mad.make("sidr_req", b"where", sender=7, tid=9, service=SERVICE, pkey=0x8001))
    id = s.cm.expect_event("sidr_req", data=b"where", pkey=0x8001, bth_pkey=0xffff)["id"]
    s.cm.call("sidr_rep", id, qpn=0x55, qkey=0x66, info=b"AB", data=b"here")
    # Stock does not set the length of the info.
    s.expect("sidr_rep", sender=7, tid=9, status=0, qpn=0x55, qkey=0x66, service=SERVICE,
             info_length=0 if s.stock else 2, info=0x4142, data=b"here")
    equal(s.cm.state(id), "idle")
    s.counters(tx="sidr_req sidr_rep", rx="sidr_req sidr_rep")


@script(stock=True)
def mra_both_ways(s):
    c = s.req_sent()
    s.send(c.message("mra", b"wait", about=0, timeout=24))
    s.cm.expect_event("mra", c.id, service_timeout=24, data=b"wait")
    s.send(c.message("rep"))
    s.cm.expect_event("rep", c.id)
    s.cm.call("mra", c.id, timeout=24, data=b"wait")
    if not MRA_IS_ONLY_ARMED:
        s.expect("mra", sender=c.id, receiver=c.their_id, about=1, timeout=24, data=b"wait")

    c = s.req_rcvd()
    s.cm.call("mra", c.id, timeout=24 | DELAY)
    equal(s.cm.state(c.id), "mra_req_sent")
    s.counters(tx="req" if MRA_IS_ONLY_ARMED else "req mra", rx="mra rep req")


@script(stock=True)
def comm_est_replaces_the_rtu(s):
    c = s.req_rcvd()
    s.cm.call("notify", c.id, -EINVAL, event=COMM_EST)
    c = s.rep_sent()
    s.cm.call("notify", c.id, event=COMM_EST)
    s.cm.expect_event("user_established", c.id)
    s.cm.call("notify", c.id, -EISCONN, event=COMM_EST)
    s.send(c.message("rtu"))
    s.counters(tx="rep", rx="req=2 rtu", duplicates="rtu")


@script(InfiniBand, stock=True)
def alternate_path(s):
    c = s.connected(alt_dlid=3, pkey=0x8001)
    equal((c.req.alt_slid, c.req.alt_dlid, c.req.alt_dgid), (16, 3, s.wire.gid(PEER)))
    attrs(s, c.id, INIT, pkey_index=1)
    attrs(s, c.id, RTR, mask=TO_RTR | RESPONDER | ALT_PATH, dlid=PEER, alt_dlid=3, alt_timeout=LONG)
    attrs(s, c.id, RTS, mask=STATE | SQ_PSN | REQUESTER | MIG_STATE, path_mig_state=1)
    s.cm.call("notify", c.id, event=PATH_MIG)
    attrs(s, c.id, RTS, mask=ALT_PATH | MIG_STATE)
    s.cm.call("dreq", c.id)
    s.expect("dreq", peer=3)

    alt = {f"alt_{key}": value for key, value in s.wire.peer_path(4).items()}
    c = s.req_rcvd(s.request(alt_ack_timeout=15, **alt),
                   alt=f"{s.wire.gid(1):032x}/{s.wire.gid(4):032x}/16/4/ffff/0/3/0/14/0/0/0")
    attrs(s, c.id, RTR, dlid=PEER, alt_dlid=4, alt_timeout=15)


@script(InfiniBand, stock=True)
def lap_loads_a_path(s):
    c = s.accepted()
    s.cm.call("mra", c.id, -EINVAL, timeout=24)
    lap = c.message("lap", b"move", ack_timeout=15, tid=0x1a9, **s.wire.peer_path(4))
    s.send(lap)
    s.cm.expect_event("lap", c.id, data=b"move")
    attrs(s, c.id, RTS, mask=ALT_PATH | MIG_STATE, alt_dlid=4, alt_timeout=15)
    s.send(lap)
    s.quiet()
    s.cm.call("mra", c.id, timeout=24)
    if MRA_IS_ONLY_ARMED:
        s.send(lap)
    mra = s.expect("mra", about=2, tid=0x1a9)
    s.send(lap)
    equal(s.expect("mra"), mra)
    s.send(c.message("rej", about=2, reason=28))
    asked = int(MRA_IS_ONLY_ARMED)
    s.counters(tx="rep mra=2", retries=f"mra={1 + asked}", rx=f"req rtu lap={3 + asked} rej",
               duplicates=f"lap={2 + asked}")


@script(InfiniBand, stock=True)
def request_from_another_subnet(s):
    c = s.req_rcvd(s.request(slid=0xffff, dlid=0xffff, subnet_local=0))
    attrs(s, c.id, RTR, dlid=PEER)


@script(InfiniBand, stock=True)
def redirect_and_try_again(s):
    c = s.req_sent()
    s.send(c.message("rej", sender=0, reason=24))
    s.cm.expect_event("rej", c.id, reason=24)
    s.cm.call("redirect", c.id, qpn=0x99)
    c = s.req_sent(peer=3, id=c.id)
    equal(s.last.qpn, 0x99)
    s.send(c.message("rep"), peer=3)
    s.cm.expect_event("rep", c.id)


@script(stock=True)
def stale_request(s):
    old = s.accepted()
    s.send(s.request(qpn=old.their_qpn))
    s.expect("rej", about=0, reason=10)
    dreq = s.expect("dreq", sender=old.id)
    s.send(old.message("drep", tid=dreq.tid))
    s.cm.expect_event("drep", old.id)
    s.accepted(s.request(qpn=old.their_qpn))
    s.reasons("stale")


@script(stock=True)
def stale_reply(s):
    old = s.connected()
    c = s.req_sent()
    s.send(c.message("rep", qpn=old.their_qpn))
    s.expect("rej", receiver=c.their_id, about=1, reason=10)
    s.expect("dreq", sender=old.id)
    equal(s.cm.state(c.id), "req_sent")
    s.send(c.message("rej", sender=0, reason=10))
    s.cm.expect_event("rej", c.id, reason=10)
    equal(s.cm.state(c.id), "timewait")
    s.reasons("stale peer_stale")


@script(InfiniBand, stock=True)
def listeners(s):
    shared = s.listen()
    equal(s.cm.create(service=SERVICE), shared)
    s.cm.call("listen", s.cm.create(), -EBUSY, service=SERVICE)
    s.cm.call("listen", shared, -EINVAL, service=SERVICE + 1)
    s.cm.call("destroy", shared, shared=1)
    s.req_rcvd(listener=shared)
    s.cm.call("destroy", shared)
    s.send(s.request())
    s.expect("rej", reason=8)

    s.cm.call("listen", s.cm.create(context=1), service=SERVICE)
    s.cm.call("create", 0, -EINVAL, service=SERVICE)

    assign = 2 << 56
    s.cm.call("listen", s.cm.create(), -EINVAL, service=assign + 5)
    ids = [s.cm.create(), s.cm.create()]
    for id in ids:
        s.cm.call("listen", id, service=assign)
    first, second = (s.cm.call("state", id)["service"] for id in ids)
    equal((first >> 56, second >> 56, first), (2, 2, other_than(second)))
    s.send(s.request(service=second))
    s.cm.expect_event("req", listener=ids[1])


@script(stock=True)
def a_handlers_error_destroys_the_id(s):
    s.cm.call("handle", retval=-EPERM)
    c = s.req_rcvd()
    s.expect("rej", receiver=c.their_id, reason=28)
    c = s.rep_rcvd()
    s.expect("rej", sender=c.id, about=1, reason=28)
    s.cm.call("state", c.id, -ENOENT)

    s.cm.call("handle", retval=-ENOMEM)
    c = s.req_rcvd()
    s.reasons("consumer_reject=2 consumer_busy")
    s.quiet()
    s.cm.call("handle", retval=0)
    s.req_rcvd(c.req)
    s.counters(tx="req rej=2", rx="req=3 rep")


@script(InfiniBand, stock=True)
def wrong_calls_change_nothing(s):
    id = s.cm.create()
    for verb in "rep", "rtu", "dreq", "drep", "rej", "mra", "sidr_rep":
        s.cm.call(verb, id, -EINVAL)
    s.cm.call("qp_attr", id, -EINVAL, qp_state=INIT)
    s.send_req(id=id, ret=-EINVAL, data=bytes(93))
    s.send_req(id=id, ret=-EINVAL, qp_type=XRC_TGT)
    equal(s.cm.state(id), "idle")
    equal(s.cm.state(s.send_req(ret=-EINVAL, sgid=bytes(range(16)))), "idle")
    equal(s.cm.state(s.send_req(ret=-ENOENT, pkey=0x8005)), "idle")

    c = s.req_rcvd()
    if not s.stock:  # Stock would WARN.
        s.send_req(id=c.id, ret=-EINVAL)
    for verb, too_much in [("rep", 197), ("rej", 149)] + [("mra", 223)] * (not MRA_IS_ONLY_ARMED):
        s.cm.call(verb, c.id, -EINVAL, data=bytes(too_much))
    s.cm.call("rej", c.id, -EINVAL, info=bytes(73))
    s.cm.call("rep", c.id, data=b"x" * 196)
    s.expect("rep", data=b"x" * 196)


REJECT_TEXTS = []


@script(InfiniBand, stock=True)
def names_and_capability(s):
    texts = [s.cm.call("reject_msg", reason=code)["text"] for code in range(-1, 40)]
    equal((texts[0], texts[9]), (b"unrecognized reason", b"invalid service ID"))
    # Stock runs first, so the first list is stock's.
    REJECT_TEXTS.append(texts)
    equal(texts, REJECT_TEXTS[0])
    eventually((s.sysfs / "ports/1/cap_mask").read_text, "0x00010000\n", "cap_mask")


main()

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What destroying an id sends, what it waits for and what it leaves behind."""

import re
import time
from errno import EINVAL, EIO, ENODEV, ENOMEM

import lib_path  # noqa: F401
from cm_harness import RTS, SERVICE, main, script, table
from compat import MRA_IS_ONLY_ARMED, STOCK_REPORTS_SEND_ERRORS
import mad
from hosts import sh
from matchers import at_least, other_than
from tap import equal, eventually
from wires import InfiniBand, Roce

# enum ib_wc_status
LOCAL_PROTECTION, FLUSHED, GENERAL_ERROR = 4, 5, 21


def check_refs(s, id, awaits, refs):
    """The consumer holds one reference, and a message that awaits a response holds another."""
    def read():
        row = s.row("ids", local_id=f"{id:#010x}")
        return row["awaits"], int(row["refs"])
    eventually(read, (awaits, refs), "what holds the id")


@script(stock=True)
def in_every_state(s):
    def destroy(c, type, **expected):
        s.cm.call("destroy", c.id)
        s.expect(type, **expected)

    c = s.req_sent()
    destroy(c, "rej", sender=c.id, receiver=0, reason=4, ari_length=8, ari_guid=s.guid)
    c = s.req_rcvd()
    destroy(c, "rej", sender=0, receiver=c.their_id, about=0, reason=28)
    c = s.rep_sent()
    destroy(c, "rej", sender=c.id, receiver=c.their_id, about=2, reason=28)
    c = s.rep_rcvd()
    destroy(c, "rej", sender=c.id, receiver=c.their_id, about=1, reason=28)
    c = s.connected()
    destroy(c, "dreq", sender=c.id, receiver=c.their_id, qpn=c.their_qpn)
    c = s.accepted()
    s.send(c.message("dreq"))
    s.cm.expect_event("dreq", c.id)
    destroy(c, "drep", sender=c.id, receiver=c.their_id)

    s.send(mad.make("sidr_req", sender=7, service=SERVICE))
    s.cm.call("destroy", s.cm.expect_event("sidr_req")["id"])
    s.expect("sidr_rep", sender=7, status=2)
    s.counters(tx="req=3 rej=4 rep=2 rtu dreq drep sidr_rep", rx="req=3 rep=2 rtu dreq sidr_req")


@script(resend_destroy_dreq="N")
def dreq_is_sent_once_if_retransmission_is_off(s):
    # A DREQ from the consumer would be retransmitted after 1 s.
    c = s.accepted(s.request(local_timeout=18, retries=15))
    s.drain_sent()
    s.cm.call("destroy", c.id)
    s.expect("dreq", sender=c.id)
    equal([row["state"] for row in table("ids") if row["dev"] == s.wire.device], ["LISTEN"])
    equal(s.wire.receive(2.5), None, "what was sent")
    equal((s.sysfs / "ports/1/cm_tx_msgs/dreq").read_text(), "1\n")


@script(early_resend="Y", resend_margin_ms=5000)
def drep_reaches_no_consumer(s):
    c = s.connected()
    s.cm.call("destroy", c.id)
    s.send(c.message("drep", tid=s.expect("dreq").tid))
    s.counters(tx="req rtu dreq", rx="rep drep")
    s.reasons()


@script()
def dreq_is_retransmitted(s):
    c = s.accepted(s.request(local_timeout=19, retries=15))
    s.cm.call("destroy", c.id)
    equal(s.expect("dreq"), s.expect("dreq"))
    s.send(c.message("drep"))
    equal(s.wire.receive(2.5), None, "what was sent")
    s.counters(tx="rep dreq=2", retries="dreq", rx="req rtu drep")


def gid_index(s):
    """Return the GID index of our address, or None."""
    found = re.search(r"GID\[ *(\d+)\].*203.0.113.1,", sh(f"ibv_devinfo -v -d {s.wire.device}"))
    return found and found[1]


def dreq_waits_for_its_address(s, destroy_first):
    """While the address is gone, the DREQ must neither break QP1 nor hold the GID's entry."""
    c = s.accepted(s.request(local_timeout=18, retries=15))
    index = gid_index(s)
    equal(index, other_than(None), "the GID's index")
    if destroy_first:
        s.cm.call("destroy", c.id)
    sh("ip address delete 203.0.113.1/24 dev hawser0")
    eventually(lambda: gid_index(s), None, "the GID's index")
    if not destroy_first:
        s.cm.call("destroy", c.id)
    resends = s.row("peers")["resends"]
    eventually(lambda: s.row("peers")["resends"], other_than(resends), "the resends")
    while s.wire.receive(0):
        pass

    sh("ip address add 203.0.113.1/24 dev hawser0;"
       f"ip neighbour replace 203.0.113.2 lladdr {Roce.PEER_MAC} dev hawser0")
    eventually(lambda: gid_index(s), index, "the GID's index")
    s.expect("dreq", sender=c.id)
    s.send(c.message("drep"))
    s.drain_sent()


@script(Roce)
def id_is_destroyed_after_its_address_is_deleted(s):
    dreq_waits_for_its_address(s, destroy_first=False)


@script(Roce)
def id_is_destroyed_before_its_address_is_deleted(s):
    dreq_waits_for_its_address(s, destroy_first=True)


@script(stock=True)
def xrc_target_sends_no_dreq(s):
    s.cm.call("destroy", s.accepted(s.request(transport=3, extended_transport=1)).id)
    s.counters(tx="rep", rx="req rtu")


@script()
def destroy_crosses_a_dreq(s):
    c = s.connected()
    s.cm.call("destroy", c.id)
    s.expect("dreq")
    s.send(c.message("dreq"))
    s.expect("drep", sender=c.id)
    s.counters(tx="req rtu dreq drep", retries="drep", rx="rep dreq", duplicates="dreq")


@script()
def rep_for_an_id_that_is_gone(s):
    c = s.req_sent()
    s.cm.call("destroy", c.id)
    s.expect("rej", reason=4)
    s.send(c.message("rep"))
    s.expect("rej", sender=c.id, receiver=c.their_id, tid=c.req.tid, about=1, reason=6)
    s.counters(tx="req rej=2", rx="rep")
    s.reasons("abandoned orphan_rep")


@script(InfiniBand)
def only_messages_that_await_a_response_hold_their_id(s):
    s.wire.fault("hold_completions", 1)
    c = s.req_sent()
    check_refs(s, c.id, "req", 2)
    s.send(c.message("rep"))
    s.cm.expect_event("rep", c.id)
    for verb in "mra", "rtu":
        s.cm.call(verb, c.id)
        if verb == "mra" and MRA_IS_ONLY_ARMED:
            s.send(c.message("rep"))
        s.expect(verb)
        check_refs(s, c.id, "-", 1)
    s.cm.call("dreq", c.id)
    s.expect("dreq")
    check_refs(s, c.id, "dreq", 2)
    s.send(c.message("dreq"))
    s.cm.expect_event("dreq", c.id)
    s.cm.call("drep", c.id)
    s.expect("drep")
    check_refs(s, c.id, "-", 1)

    c = s.rep_sent()
    check_refs(s, c.id, "rep", 2)
    s.cm.call("rej", c.id)
    s.expect("rej")
    check_refs(s, c.id, "-", 1)

    s.send(mad.make("sidr_req", sender=7, service=SERVICE))
    id = s.cm.expect_event("sidr_req")["id"]
    s.cm.call("sidr_rep", id)
    s.expect("sidr_rep")
    check_refs(s, id, "-", 1)
    s.cm.call("sidr_req", id, service=SERVICE, timeout_ms=30000, **s.path())
    s.expect("sidr_req")
    check_refs(s, id, "sidr_req", 2)
    equal(s.usage("posted"), 9)


@script(InfiniBand)
def destroy_waits_for_no_completion(s):
    s.wire.fault("hold_completions", 1)
    for make in s.req_sent, s.rep_sent, s.connected:
        s.cm.call("destroy", make().id)
        equal(len(s.drain_sent()), 1, "the messages that the destroys sent")
    s.cm.close()
    equal([row for row in table("ids") if row["dev"] == s.wire.device], [])
    s.reasons("abandoned=2 send_stalled")
    s.wire.fault("hold_completions", 0)
    eventually(lambda: s.usage("posted"), 0, "what is posted")


@script(InfiniBand)
def destroy_waits_for_the_callback(s):
    c = s.req_sent()
    s.cm.call("handle", delay_ms=1000)
    began = time.monotonic()
    s.send(c.message("mra", about=0, timeout=24))
    s.send(c.message("rep"))
    equal(s.drain_sent(), [], "what was sent once both had arrived")
    s.cm.expect_event("mra", c.id)
    s.cm.call("destroy", c.id)
    equal(time.monotonic() - began, at_least(1), "the seconds waited")
    s.expect("rej")


@script(InfiniBand)
def listener_is_destroyed_with_requests_waiting(s):
    s.cm.call("handle", delay_ms=2000)
    s.req_rcvd()
    withdrawn, waiting = s.request(), s.request()
    s.send(withdrawn)
    s.send(waiting)
    s.send(mad.make("rej", sender=withdrawn.sender, reason=4, ari_length=8,
                    ari_guid=withdrawn.guid))
    s.quiet()
    s.cm.call("destroy", s.listen())
    s.expect("rej", receiver=waiting.sender, reason=8)
    equal((s.usage("pending"), s.usage("backlog")), (1, 0))


@script()
def device_is_removed_in_every_state(s):
    asking, replying = s.req_sent(), s.rep_sent()
    owing_rep, owing_rtu, up, closing = s.req_rcvd(), s.rep_rcvd(), s.connected(), s.accepted()
    s.cm.call("dreq", closing.id)
    s.expect("dreq")

    s.wire.unplug()
    s.cm.expect_event("req_error", asking.id, send_status=FLUSHED)
    s.cm.expect_event("rep_error", replying.id, send_status=FLUSHED)
    s.cm.expect_event("dreq_error", closing.id, send_status=FLUSHED)
    s.cm.call("rep", owing_rep.id, -EINVAL)
    s.cm.call("rtu", owing_rtu.id, -EINVAL)
    s.cm.call("qp_attr", up.id, qp_state=RTS)
    s.cm.call("dreq", up.id, -EINVAL)
    equal(s.cm.state(up.id), "timewait")
    s.cm.call("create", 0, -ENODEV)
    s.reasons("device_gone=6")


@script(InfiniBand)
def adapter_refuses_a_post(s):
    s.wire.fault("refuse_posts", EIO)
    s.cm.expect_event("req_error", s.send_req(), send_status=GENERAL_ERROR)
    s.reasons("send_failed")

    # ENOMEM is transient, so the message is posted again later.
    s.wire.fault("refuse_posts", ENOMEM)
    id = s.send_req()
    time.sleep(1.5)
    s.wire.fault("refuse_posts", 0)
    s.expect("req", sender=id)
    s.counters(tx="req")


@script(InfiniBand)
def transient_post_failure_loses_no_message(s):
    c = s.connected()
    s.wire.fault("refuse_posts", EINVAL)
    s.cm.call("destroy", c.id)
    s.wire.fault("refuse_posts", 0)
    s.expect("dreq")


@script(InfiniBand)
def failed_post_of_a_retransmission_is_only_a_loss(s):
    c = s.req_sent(life=8, timeout=18, retries=15)
    s.wire.fault("refuse_posts", EINVAL)
    eventually(lambda: s.row("peers")["resends"], other_than("0"), "the resends")
    s.wire.fault("refuse_posts", 0)
    s.send(c.message("rep"))
    s.cm.expect_event("rep", c.id)
    s.drain_sent()


@script(InfiniBand)
def last_reference_to_a_removed_device_is_a_gid(s):
    c = s.connected(hop_limit=1)
    s.wire.unplug()
    s.cm.call("use", name=b"")
    s.cm.call("destroy", c.id)
    eventually(lambda: [row for row in table("peers") if row["dev"] == "mock0"], [], "its peers")


@script(InfiniBand, stock=STOCK_REPORTS_SEND_ERRORS)
def adapter_fails_a_send(s):
    s.wire.fault("fail_completions", LOCAL_PROTECTION)
    s.cm.expect_event("req_error", s.send_req(), send_status=LOCAL_PROTECTION)
    s.wire.fault("fail_completions", 0)
    s.reasons("send_failed")


main()

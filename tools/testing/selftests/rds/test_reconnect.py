#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reconnect sequencing and bad input on RDMA, against a scripted peer."""

import errno
import socket
import time
from dataclasses import replace
from functools import partial

import lib_path  # noqa: F401
import hosts
import rds
import tap
from matchers import above, at_most
from rds import await_connection, sysctl
from rds_harness import PORT, THEIRS, cases, to_us, wire
from rds_peer import FAMILIES
from rds_wire import ACK_REQUIRED, MAP, NUMBERED, RETRANSMITTED, Frame, congestion_map
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()
N = NUMBERED


def counted(**expected):
    eventually(rds.drops, expected, "the reasons")


def carries(peer, link, ours, sequence=1):
    peer.send(link, to_us(sequence, b"in"))
    equal(ours.recv(9), b"in")
    # Our ack field is updated when the poll ends, which a later arrival shows.
    acks = rds.counters()["ib_ack_received"]
    peer.send(link, Frame())
    eventually(lambda: rds.counters()["ib_ack_received"], above(acks), "the ACK frames received")
    ours.sendto(b"out", (peer.address, THEIRS))
    while not (frame := peer.frame(link)).sport:
        pass
    equal((frame.payload, frame.ack), (b"out", sequence))
    peer.send(link, Frame(ack=frame.sequence))


def reject_and_repeat(peer, number):
    """Have a request rejected, and send its duplicate once the cause has passed."""
    with sysctl("ib/max_recv_allocation", 0):
        peer.is_rejected(peer.request(number))
    eventually(lambda: rds.connections(state="accepting"), [], "the accepts under way")
    return peer.request(number)


def a_duplicate_of_a_rejected_request_is_rejected(peer, ours):
    copies = HOST.counters()["rx_duplicates.req"]
    peer.is_rejected(reject_and_repeat(peer, N | 5))
    counted(no_resource=1, repeated=1)
    equal(HOST.counters()["rx_duplicates.req"], copies, "the copies that the CM knew")
    fresh = peer.request(N | 6)
    equal(peer.number_in(peer.is_accepted(fresh)), 6, "the echo")
    peer.message(fresh, "rtu")
    carries(peer, peer.ack_probe(fresh), ours)
    counted(no_resource=1, repeated=1)


def an_unnumbered_duplicate_stalls_the_connection(peer, ours):
    equal(peer.number_in(peer.is_accepted(reject_and_repeat(peer, 5))), 0, "the echo")
    for _ in range(3):
        peer.is_rejected(peer.request(6))
    await_connection(state="accepting")
    counted(no_resource=1, busy=3)


def a_stalled_accept_is_given_up(peer, ours):
    with sysctl("connect_timeout_ms", 3000):
        stalled = peer.request()
        peer.is_accepted(stalled)
        peer.expect("rej", link=stalled)
    await_connection(state="idle", attempt="connect_timeout")
    carries(peer, peer.connect(), ours)


def the_lower_address_wins_in_one_round(peer, ours):
    ours.sendto(b"first", (peer.address, THEIRS))
    link = peer.expect_req()
    equal(peer.number_in(link.req), N | 1, "our first number")
    for _ in range(2):
        peer.is_rejected(peer.request(N | 9))
    peer.accept(link)
    equal(peer.frame(peer.ack_probe(link)).payload, b"first")
    counted(crossed=1, repeated=1)


def our_attempt_yields(peer, ours, number):
    ours.sendto(b"first", (peer.address, THEIRS))
    lost = peer.expect_req()
    equal(peer.frame(peer.connect(number)).payload, b"first")
    equal(peer.expect("rej").sender, lost.their_id, "whose request is withdrawn")
    equal(peer.received("req"), [], "further requests")
    counted(crossed=1)


def our_numbers_rise_and_wrap(peer, ours):
    with sysctl("reconnect_max_delay_ms", 10):
        ours.sendto(b"", (peer.address, THEIRS))
        for expected in range(1, 131):
            link = peer.expect_req()
            equal(peer.number_in(link.req), N | expected % 128, "the number")
            peer.message(link, "rej", b"\1", reason=28)


def a_first_number_of_0_and_the_wrap_are_fresh(peer, ours):
    for number in 0, 100, 127, 0, 1:
        link = peer.request(N | number)
        equal(peer.number_in(peer.is_accepted(link)), number, "the echo")
    peer.is_rejected(peer.request(N | 127))
    counted(replaced=4, stale=1)


def a_late_duplicate_leaves_a_good_link_alone(peer, ours):
    link = peer.connect(N | 8)
    peer.is_rejected(peer.request(N | 7))
    # Even a late request whose number looks fresh, or that has none, leaves the link up.
    for sequence, number in enumerate([N | 8, N | 60, 0], 1):
        late = peer.request(number)
        peer.is_accepted(late)
        carries(peer, link, ours, sequence)
        peer.message(late, "rej", reason=28, about=1)
        await_connection(state="up", reconnects="0")
    counted(stale=1, rejected=3)


def a_fresh_request_replaces_the_link(peer, ours):
    old = peer.connect(N | 1)
    ours.sendto(b"again", (peer.address, THEIRS))
    sent = peer.frame(old)
    peer.send(old, to_us(1, b"once"))
    equal(ours.recv(9), b"once")
    new = peer.connect(N | 2)
    resent = peer.frame(new)
    equal((resent.sequence, resent.payload, resent.flags, resent.ack),
          (sent.sequence, b"again", RETRANSMITTED | ACK_REQUIRED, 0))
    peer.send(new, to_us(1, b"once", flags=RETRANSMITTED | ACK_REQUIRED))
    equal(peer.frame(new).ack, 1, "the acknowledgment of a duplicate")
    carries(peer, new, ours, 2)
    await_connection(state="up", reason="replaced", reconnects="1")


def a_rebooted_peer_starts_afresh(peer, ours):
    peer.is_rejected(reject_and_repeat(peer, N | 1))
    peer.is_accepted(peer.request(N | 1, epoch=7))
    peer.is_accepted(peer.request(N | 1, epoch=8))
    peer.is_accepted(peer.request(N | 3))
    peer.is_rejected(peer.request(N | 1))
    time.sleep(10)
    link = peer.connect(N | 1)
    carries(peer, link, ours, 1000)
    carries(peer, link, ours, 1)


def a_restarted_stock_peer_retransmits(peer, ours, first, expected):
    """Its first link has failed. `first` has its message number 1, unless that was cancelled."""
    old = peer.connect(0)
    for sequence in 1, 2, 1000:
        carries(peer, old, ours, sequence)
    new = peer.connect(0)
    for sequence, payload in [*first, (2, b"two")] * 2 + [(3, b"three")]:
        peer.send(new, to_us(sequence, payload, flags=RETRANSMITTED))
    equal([ours.recv(9) for _ in range(len(expected) + 2)], [*expected, b"two", b"three"])


def a_request_is_repeated_and_then_abandoned(peer, ours):
    with sysctl("connect_timeout_ms", 4000):
        ours.sendto(b"", (peer.address, THEIRS))
        first, second = peer.expect_req(), peer.expect_req()
    equal(peer.copies.count(first.req), above(8), "the copies of the REQ")
    equal(peer.number_in(second.req), N | 2)
    await_connection(attempt="connect_timeout")


def a_silent_peer_misses_a_heartbeat(peer, ours):
    with sysctl("heartbeat_ms", 200):
        link = peer.connect()
        for _ in range(3):
            beat = peer.frame(link)
            equal((beat.sport, beat.dport, beat.flags), (0, 0, ACK_REQUIRED))
            peer.send(link, Frame(ack=beat.sequence))
        with sysctl("heartbeat_timeout_ms", 200):
            peer.expect_req()
    await_connection(reason="heartbeat")


def a_neighbour_or_netdev_event_ends_the_backoff(peer, ours):
    with sysctl("reconnect_max_delay_ms", 600000), sysctl("reconnect_min_delay_ms", 600000):
        ours.sendto(b"", (peer.address, THEIRS))
        for _ in range(2):
            peer.message(peer.expect_req(), "rej", b"\1", reason=28)
        counted(rejected=2)
        await_connection(state="waiting")
        HOST.run(f"ip neighbour del {peer.address} dev hawser0;"
                 f"ip neighbour replace {peer.address} lladdr {peer.network.PEER_MAC} dev hawser0")
        peer.message(peer.expect_req(), "rej", b"\1", reason=28)
        counted(rejected=3)
        await_connection(state="waiting")
        HOST.run("ip link add hawser2 up type veth peer hawser3; ip link set hawser3 up;"
                 "ip link del hawser2")
        peer.expect_req()


def versions_are_granted_as_stock_does(peer, ours):
    for number, (asked, granted) in enumerate([(0x301, b"\3\1"), (0x401, b"\4\1"), (0, b"\4\0")]):
        equal(peer.is_accepted(peer.request(N | number, version=asked)).data[8:10], granted)
    peer.is_rejected(peer.request(N | 5, version=0x300))
    peer.is_rejected(peer.request(data=bytes([198, 18, 0, 1]) + peer.private_data()[4:]))
    counted(replaced=2, bad_version=1, bad_terms=1)


def a_bad_reply_ends_the_attempt(peer, ours):
    ours.sendto(b"kept", (peer.address, THEIRS))
    peer.accept(peer.expect_req(), peer.private_data(version=0x300))
    peer.accept(peer.expect_req(), b"\xff" * 32)
    link = peer.expect_req()
    peer.accept(link)
    equal(peer.frame(peer.ack_probe(link)).payload, b"kept")
    counted(bad_version=1, bad_terms=1)


PAGE = b"x" * 4096
BAD_FRAMES = [
    ("bad_header", [b"short"]),
    ("bad_header", [to_us(9, PAGE, length=rds.MIB + 1)]),
    ("bad_checksum", [to_us(9, b"x", checksum=1)]),
    ("bad_extension", [to_us(9, b"x", extensions=b"\x10")]),
    ("bad_extension", [to_us(9, b"x", extensions=b"\3" + bytes(8) + b"\3")]),
    ("bad_fragment", [to_us(9, b"x", length=2)]),
    ("bad_fragment", [to_us(9, b"xx", length=1)]),
    ("bad_fragment", [to_us(9, PAGE[1:], length=9000)]),
    ("bad_fragment", [to_us(9, PAGE, length=9000), to_us(10, PAGE, length=9000)]),
    ("bad_map", [Frame(0, PAGE, flags=MAP)]),
]


def bad_frames_drop_the_link_and_lose_nothing(peer, ours):
    link = peer.connect()
    ours.sendto(b"kept", (peer.address, THEIRS))
    for number, (reason, frames) in enumerate(BAD_FRAMES, 1):
        equal(peer.frame(link).payload, b"kept")
        before = rds.counters()
        for frame in [to_us(number, b"good"), *frames, to_us(99, b"too late")]:
            peer.send(link, frame)
        link = peer.expect_req()
        equal((rds.drops(before), ours.recv(9)), ({reason: 1}, b"good"))
        peer.accept(link)
        peer.ack_probe(link)
        await_connection(state="up", reason=reason, reconnects=str(number))
    refused(errno.EAGAIN, ours.recv, 9, socket.MSG_DONTWAIT)


def an_ack_of_what_was_never_sent_frees_nothing(peer, ours):
    link = peer.connect()
    ours.sendto(b"kept", (peer.address, THEIRS))
    peer.send(link, Frame(ack=peer.frame(link).sequence + 1))
    eventually(lambda: rds.counters()["recv_drop_bad_ack"], 1, "the bad acks")
    equal(len(ours.info(rds.UNACKNOWLEDGED)), 1)


def send_map(peer, link, *ports):
    whole, received = congestion_map(*ports), rds.counters()["cong_update_received"]
    for at in 0, 4096:
        peer.send(link, Frame(0, whole[at:at + 4096], flags=MAP, length=8192))
    eventually(lambda: rds.counters()["cong_update_received"], received + 1, "the maps")


def congestion_maps_go_both_ways(peer, ours):
    link = peer.connect()
    send_map(peer, link, 65535)
    refused(errno.ENOBUFS, ours.sendto, b"", socket.MSG_DONTWAIT, (peer.address, 65535))
    send_map(peer, link, 65534)
    equal(ours.sendto(b"", socket.MSG_DONTWAIT, (peer.address, 65535)), 0)
    peer.frame(link)

    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 3000)
    peer.send(link, to_us(1, PAGE))
    for ports in [PORT], []:
        halves = peer.frame(link), peer.frame(link)
        equal([replace(half, payload=b"", ack=0, checksum=0) for half in halves],
              [Frame(flags=MAP, length=8192)] * 2)
        equal(halves[0].payload + halves[1].payload, congestion_map(*ports), "the map")
        if ports:
            ours.recv(1)


def a_peer_that_ignores_congestion_is_dropped(peer, ours):
    link = peer.connect()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2000)
    with sysctl("max_recv_bytes", 0), sysctl("max_recv_overflow_bytes", 0):
        for sequence in range(1, 4):
            peer.send(link, to_us(sequence, bytes([sequence]) + PAGE[1:]))
        link = peer.expect_req()
    counted(overrun=1)
    peer.accept(link)
    peer.ack_probe(link)
    for sequence in range(1, 4):
        peer.send(link, to_us(sequence, bytes([sequence]) + PAGE[1:], flags=RETRANSMITTED))
    equal([ours.recv(1) for _ in range(3)], [b"\1", b"\2", b"\3"])


def pongs_are_bounded(peer, ours):
    link, most = peer.connect(), 9216
    for sequence in range(1, most + 77):
        peer.send(link, Frame(sequence, sport=THEIRS))
        if sequence <= most:
            equal(peer.frame(link).dport, THEIRS)
        else:
            eventually(lambda: rds.counters()["send_drop_pong"], sequence - most, "those dropped")
    peer.send(link, Frame(most + 77, sport=THEIRS + 1))
    equal(peer.frame(link).dport, THEIRS + 1, "the port of the next pong")


def connections_are_bounded(peer, ours):
    with sysctl("max_connections", 1):
        link = peer.connect()
        peer.is_rejected(peer.request(tos=4))
        refused(errno.ENFILE, ours.sendto, b"", ("203.0.113.3", 1))
        carries(peer, link, ours)
    counted(conn_limit=2)


def peers_leave_receive_pages_for_local_users(peer, ours):
    """A ring starts with 32 pages."""
    with sysctl("ib/max_recv_allocation", 8 * 32):
        for tos in range(1, 8):
            peer.is_accepted(peer.request(tos=tos))
        peer.is_rejected(peer.request(tos=8))
        ours.sendto(b"first", (peer.address, THEIRS))
        link = peer.expect_req()
        peer.accept(link)
        equal(peer.frame(peer.ack_probe(link)).payload, b"first")


def an_operation_is_never_sent_twice(peer, ours):
    """The script's QP answers no atomic, so that one stays under way."""
    peer.connect(N | 1)
    result = rds.Memory(8)
    add = partial(rds.atomic, rds.FADD, 77, result.address, 0, 1, flags=rds.NOTIFY_ME | rds.FENCE)
    ours.sendmsg([b"with it"], [add(token=1)], 0, (peer.address, THEIRS))
    ours.sendto(b"after it", (peer.address, THEIRS))
    eventually(lambda: rds.counters()["ib_atomic_fadd"], 1, "the atomics posted")
    equal(peer.frame(peer.connect(N | 2)).payload, b"after it")
    equal((ours.notification(), rds.counters()["ib_atomic_fadd"]), ((1, rds.DROPPED), 1))


def silent_operations_hold_up_no_acknowledgment(peer, ours):
    ring, memory = 16, rds.Memory(8)
    with sysctl("ib/max_send_wr", ring):
        link = peer.connect()
    write = ours.transfer(1, (0, 8), [(memory.address, 8)], rds.WRITE | rds.SILENT)
    for _ in range(4 * ring):
        ours.sendmsg([], [write], 0, (peer.address, THEIRS))
    peer.send(link, to_us(1, b"in", flags=ACK_REQUIRED))
    equal(ours.recv(9), b"in")
    ahead = peer.writes_before_frame(link)
    equal(ahead, above(0) & at_most(ring), "the writes ahead of it")
    equal(peer.frame(link).ack, 1)


tap.run(tap.fixture.around(wire, [
    *(case for family in FAMILIES for case in cases(
        a_duplicate_of_a_rejected_request_is_rejected,
        an_unnumbered_duplicate_stalls_the_connection, the_lower_address_wins_in_one_round,
        suffix=f", {family}", family=family)),
    *cases(our_attempt_yields, suffix=" to a lower address", arguments=[N | 3], we_are_lower=False),
    *cases(our_attempt_yields, suffix=" to a request with no number", arguments=[0]),
    *(case for name, *arguments in [("a new first message", [(1, b"one")], [b"one"]),
                                    ("its old first message", [(1, b"in")], []),
                                    ("from its second message", [], [])]
      for case in cases(a_restarted_stock_peer_retransmits, suffix=f" {name}",
                        arguments=arguments)),
    *cases(a_stalled_accept_is_given_up, our_numbers_rise_and_wrap,
           a_first_number_of_0_and_the_wrap_are_fresh, a_late_duplicate_leaves_a_good_link_alone,
           a_fresh_request_replaces_the_link, a_rebooted_peer_starts_afresh,
           a_request_is_repeated_and_then_abandoned, a_silent_peer_misses_a_heartbeat,
           a_neighbour_or_netdev_event_ends_the_backoff, versions_are_granted_as_stock_does,
           a_bad_reply_ends_the_attempt, bad_frames_drop_the_link_and_lose_nothing,
           an_ack_of_what_was_never_sent_frees_nothing, congestion_maps_go_both_ways,
           a_peer_that_ignores_congestion_is_dropped, pongs_are_bounded, connections_are_bounded,
           peers_leave_receive_pages_for_local_users, an_operation_is_never_sent_twice,
           silent_operations_hold_up_no_acknowledgment)]))

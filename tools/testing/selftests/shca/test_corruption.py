#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An InfiniBand subnet with corrupted frames, and with peers of the older format without CRCs."""

import socket
import struct
import time
from contextlib import contextmanager
from functools import partial

import lib_path  # noqa: F401
import adapters
import fabric
import hosts
import tap
from c_cases import Program
from fabric import ETH_P_ADAPTER, ETH_P_SWITCH, port
from hosts import arranged
from matchers import above, below, containing
from tap import equal, eventually

HOST = hosts.alone()
BETWEEN = Program("verbs_cases", "shca0", "shca1")
SWITCH = adapters.switch(HOST, "hawser_br")
HELLO, BYE, LINK = 1, 2, 4
NODE_DESCRIPTION, NODE_INFO = 0x10, 0x11


@contextmanager
def subnet():
    with (adapters.bridged(HOST, ["shca_ib"] * 3) as devices, SWITCH,
          adapters.opensm(HOST, "shca2"), BETWEEN):
        adapters.await_state(HOST, "ACTIVE", *devices)
        yield


def wire(netdev, protocol=fabric.ETH_P_ALL):
    """Open a packet socket that sends and receives on `netdev`."""
    opened = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    opened.bind((netdev, protocol))
    opened.settimeout(20)
    return opened


def first(opened, wanted):
    deadline = time.monotonic() + 20
    while not wanted(frame := opened.recv(5000)):
        equal(time.monotonic(), below(deadline), "the time at which the frame came")
    return frame


def is_control(kind, frame):
    return frame[14] & 0xf and frame[15] == kind


def is_mad(frame):
    return len(frame) > 256


def attribute(frame):
    return frame[fabric.PAYLOAD + 17]


def send_with_each_bit_flipped(opened, frame):
    for bit in range(8 * len(frame)):
        damaged = bytearray(frame)
        damaged[bit // 8] ^= 1 << bit % 8
        opened.send(damaged)


def survives_damage(case):
    """A case sends some 790 packets, so about 1 run in 10 million damages none."""
    qdisc = "for n in 0 1; do tc qdisc {} dev hawser_v$n root {}; done"
    before = adapters.counters(HOST, "shca1")
    with arranged(HOST, qdisc.format("add", "netem corrupt 2%"), qdisc.format("del", "")):
        BETWEEN.run(case)
    equal((adapters.counters(HOST, "shca1") - before)["bad_icrc"], above(0), "the bad ICRCs")


def with_grh(frame):
    gid = port("shca0", "gids/0").to_bytes(16, "big")
    lrh = struct.pack(">2B3H", 0, 3, port("shca0", "lid"), (len(frame) + 24) // 4, 900)
    grh = struct.pack(">IH2B", 0x61234567, len(frame) - 24, 0x1b, 9) + gid + gid
    return fabric.with_crcs(frame[:14] + lrh + grh + frame[fabric.BTH:-6])


def an_adapter_takes_no_damaged_packet():
    """The manager is stopped, because its SMPs would be counted too."""
    with (adapters.Daemon(HOST, "opensm", "").paused(), wire("hawser_v0", ETH_P_ADAPTER) as inside,
          wire("hawser_p0", 0) as outside):
        HOST.run(f"perfquery -C shca1 {port('shca0', 'lid')} 1")
        local = first(inside, lambda frame: is_mad(frame) and frame[14] != 0xf0)
        before = adapters.counters(HOST, "shca0")
        for frame in local, with_grh(local):
            send_with_each_bit_flipped(outside, frame)
            outside.send(frame)
        moved = adapters.counters(HOST, "shca0") - before
    equal(moved["rx_packets"], 2, "the packets taken")
    equal((moved["bad_icrc"], moved["bad_vcrc"]), (above(16 * 256), above(16 * 20)),
          "the bad ICRCs and VCRCs")


def the_switch_answers_no_damaged_smp():
    with wire("hawser_p0") as outside:
        HOST.run("smpquery -C shca0 -D nodedesc 0,1")
        # smpquery asks for NodeInfo first.
        frame = first(outside, lambda frame: is_mad(frame) and attribute(frame) == NODE_DESCRIPTION)
    with adapters.Daemon(HOST, "opensm", "").paused(), wire("hawser_v0", ETH_P_ADAPTER) as inside:
        send_with_each_bit_flipped(inside, frame)
        # The switch answers in order.
        HOST.run("smpquery -C shca0 -t 5000 -D nodeinfo 0,1")
        equal(attribute(first(inside, is_mad)), NODE_INFO, "the first answer's attribute")
        inside.send(frame)
        # If the switch was slow, smpquery has asked more than once.
        answer = first(inside, lambda frame: is_mad(frame) and attribute(frame) != NODE_INFO)
        equal((attribute(answer), answer), (NODE_DESCRIPTION, containing(b"shca-switch")),
              "the answer")


def no_damaged_control_frame_moves_a_link():
    before, logged = adapters.counters(HOST, "shca0"), SWITCH.output()
    with wire("hawser_v0", ETH_P_ADAPTER) as inside, wire("hawser_p0") as outside:
        hello = first(outside, partial(is_control, HELLO))
        link = first(inside, partial(is_control, LINK))
        send_with_each_bit_flipped(inside, hello)
        send_with_each_bit_flipped(outside, link)
    HOST.run("smpquery -C shca0 -t 5000 -D nodeinfo 0,1")
    moved = adapters.counters(HOST, "shca0") - before
    equal((moved["link_downed"], SWITCH.output().removeprefix(logged)), (0, ""), "the changes")
    equal(moved["bad_control"], above(300), "the bad control frames")


def the_crcs_are_as_specified():
    """Check the frames that the adapter sends, and that the switch creates, changes or relays."""
    with wire("hawser_p0") as outside:
        HOST.run(f"smpquery -C shca0 nodeinfo {port('shca1', 'lid')}; ibnetdiscover -C shca0")
        frames = [first(outside, is_mad) for _ in range(20)]
    equal([frame for frame in frames if fabric.with_crcs(frame[:-6]) != frame], [], "the wrong")


def an_old_adapter_is_refused():
    mac = b"\2\0\0\0\0\7"
    hello = struct.pack(">H4BIQ12x", ETH_P_SWITCH, 1, HELLO, 0, 5, 1, 0x1234)
    logged = SWITCH.output()
    with wire("hawser_v0", 0) as inside:
        for _ in range(3):
            inside.send(b"\xff" * 6 + mac + hello)
    HOST.run("smpquery -C shca0 -t 5000 -D nodeinfo 0,1")
    equal(SWITCH.output().removeprefix(logged),
          "shca-switch: adapter 0x0000000000001234 is refused: its frames have no CRCs;"
          " upgrade its rdma_shca\n")


def an_old_switch_is_refused():
    """Such a switch answers only a hello of its own format, and must be left with a free port."""
    def old(kind, frame):
        return frame[14:16] == bytes([1, kind])

    with (arranged(HOST, "ip link add hawser_a up type veth peer hawser_b; ip link set hawser_b up",
                   "ip link del hawser_a"), wire("hawser_b", ETH_P_SWITCH) as far,
          adapters.adapter(HOST, "shca9", "shca_ib", "hawser_a")):
        hello = first(far, partial(old, HELLO))
        far.send(hello[6:12] + b"\2\0\0\0\0\7" +
                 struct.pack(">H4BIQII", ETH_P_ADAPTER, 1, LINK, 1, 0, 1, 0x77, 1, 0))
        eventually(lambda: HOST.run("dmesg | tail"),
                   containing("shca9: the switch at 02:00:00:00:00:07 is refused"), "the log")
        first(far, partial(old, BYE))
        equal(adapters.states(HOST, "shca9"), ["DOWN"])


tap.run(tap.fixture.around(subnet, [
    *((f"a mixed {kind} survives damage", partial(survives_damage, f"a_mixed_{kind}_arrives_whole"))
      for kind in ("stream", "xrc_stream")),
    *tap.named(an_adapter_takes_no_damaged_packet, the_switch_answers_no_damaged_smp,
               the_crcs_are_as_specified, no_damaged_control_frame_moves_a_link,
               an_old_adapter_is_refused, an_old_switch_is_refused)]))

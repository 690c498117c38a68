#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The adapter's limits, and what one user leaves for the others."""

import os
import re
import socket
import struct
import time
from contextlib import contextmanager
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import fabric
import hosts
import tap
from c_cases import Program
from matchers import above

HOST = hosts.alone()
USERS = Program("user_cases", "shca0", "shca0")
SWITCH = adapters.switch(HOST, "hawser_br")
os.environ["HAWSER_LIB"] = str(hosts.LIB)


@contextmanager
def subnet():
    with adapters.bridged(HOST, ["shca_ib"]), SWITCH, adapters.opensm(HOST, "shca0"):
        adapters.await_state(HOST, "ACTIVE", "shca0")
        yield


def in_its_own_process(name, case):
    """A process holds its objects for as long as it has their rings mapped."""
    def run():
        with USERS:
            case()

    return name, run


def limits(device):
    found = re.findall(r"^\s+(max_\w+|gid_tbl_len):\s+(\d+)$",
                       HOST.run(f"ibv_devinfo -v -d {device}"), re.MULTILINE)
    # rxe reports 64 P_Keys for the device, and has one on its port, as we do.
    return {name: int(value) for name, value in found if name != "max_pkeys"}


def no_limit_is_below_that_of_rxe():
    theirs = limits(HOST.device())
    with adapters.namespaces(HOST, "10.9.0."):
        ours = limits("shca0")
    tap.equal(len(theirs), above(20), f"the number of limits in {theirs}")
    tap.equal({name: (ours[name], most) for name, most in theirs.items() if ours[name] < most}, {},
              "what rxe has more of")


def to_the_switch(lid, qpn, payload, vl=0):
    """A datagram from shca0's QP `qpn` to that of the same number at `lid`."""
    macs = "020000000099" + Path("/sys/class/net/hawser_v0/address").read_text().replace(":", "")
    return fabric.with_crcs(bytes.fromhex(macs) + struct.pack(
        ">H2B3H2BH4I", fabric.ETH_P_SWITCH, vl << 4, 2, lid, (32 + len(payload)) // 4,
        fabric.port("shca0", "lid"), fabric.UD_SEND, 0, 0xffff, qpn, 0, 0, qpn) + payload)


def a_flood_of_the_switch_costs_smps_and_other_qps_nothing():
    """The floods are for a LID that nobody has, and the switch relays the rest back to shca0."""
    lid = fabric.port("shca0", "lid")
    flood = to_the_switch(4000, 100, bytes(4096))
    requests = flood[:14] + fabric.ROUTE_REQUEST + flood[16:]
    others = [to_the_switch(lid, 0, b"\1" + bytes(255), vl=15),
              *(to_the_switch(lid, qpn, bytes(256)) for qpn in range(101, 105))]
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("hawser_v0", fabric.ETH_P_ADAPTER))
        wire.settimeout(20)
        with SWITCH.paused():
            for frame in [flood, requests] * 2500 + others:
                wire.send(frame)
        missing = {frame[14:-2] for frame in others}
        deadline = time.monotonic() + 20
        while missing and time.monotonic() < deadline:
            missing.discard(wire.recv(5000)[14:-2])
    tap.equal(len(missing), 0, "the packets lost")


tap.run([*tap.named(no_limit_is_below_that_of_rxe),
         *tap.fixture.around(subnet, [
             *tap.named(a_flood_of_the_switch_costs_smps_and_other_qps_nothing),
             *(in_its_own_process(*case) for case in USERS.cases())])])

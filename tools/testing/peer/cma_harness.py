# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Helpers that scripts for rdma_cm use on top of cm_harness.py."""

import struct
from pathlib import Path

from cm_harness import LONG, PEER, Connection, Harness, table
from consumer import has
from hosts import fields
from mad import Mad
from ucm import TCP, Channel, Id, ip_header
from wires import InfiniBand

US = "203.0.113.1"
PORT = 4000
SERVICE = TCP << 16 | PORT
RECORD_AT = 56


def ip(peer: int = PEER) -> str:
    return f"203.0.113.{peer}"


def routes() -> list[dict[str, str]]:
    return [fields(line)
            for line in Path("/sys/kernel/debug/rdma_cm/routes").read_text().splitlines()]


def path_answer(query: bytes, dlid: int, status: int = 0) -> bytes:
    """Return the SA's response to a path record query from mock_ib."""
    raw = bytearray(query)
    struct.pack_into("!BH", raw, 3, 0x81, status)
    struct.pack_into("!HH", raw, RECORD_AT + 40, dlid, InfiniBand.LID)
    raw[RECORD_AT + 54] = 4
    return bytes(raw)


def channel(s: Harness, uid: int = 0) -> Channel:
    """Open an rdma_ucm channel, which is closed when the script ends."""
    return s.cleanup.enter_context(Channel(uid))


def failed(s: Harness, **expected: str) -> None:
    """Check the fields of the latest entry in debugfs's log of failures."""
    if not s.stock:
        has(table("failures")[-1], **expected)


def request(s: Harness, header: bytes = b"", data: bytes = b"", **changes: int) -> Mad:
    """A REQ from the peer for our port."""
    return s.request(PEER, (header or ip_header((ip(), 50000), US)) + data,
                     **{"service": SERVICE, **changes})


def connecting(s: Harness, ours: Channel, peer: int = PEER,
               ack_timeout: int = LONG) -> tuple[Id, Connection]:
    """Send a REQ. The long ACK timeout keeps it from being retransmitted during a script."""
    id = ours.resolved((ip(peer), PORT))
    id.set("ack_timeout", ack_timeout)
    id.route()
    id.expect_event("route_resolved")
    id.connect()
    return id, s.connection_for(s.expect("req", peer), peer)


def connected(s: Harness, ours: Channel, peer: int = PEER) -> tuple[Id, Connection]:
    id, c = connecting(s, ours, peer)
    s.send(c.message("rep"), peer)
    id.expect_event("connect_response")
    id.establish()
    s.expect("rtu", peer)
    return id, c

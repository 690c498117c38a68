# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A scripted RDS peer on RoCE, which builds its own CM messages and RC packets."""

import itertools
import select
import socket
import struct
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

import mad
from cm_harness import LONG, PATH, PEER_GUID
from hosts import sh
from mad import Mad
from matchers import containing
from rds_wire import Frame, private_data
from tap import equal, eventually
from ucm import TCP, ip_header
from wires import Roce

ETH_P_ALL = 3
MTU = 1024
SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY, WRITE_ONLY, ACKNOWLEDGE = 0, 1, 2, 4, 10, 17
# For each family: our lower address, the peer's address, and our higher address.
FAMILIES = {"IPv4": ("203.0.113.1", "203.0.113.2", "203.0.113.9"),
            "IPv6": ("2001:db8:1::1", "2001:db8:1::2", "2001:db8:1::9")}

_numbers = itertools.count(0x100)


class Network(Roce):
    """The RoCE wire with both families, each with two addresses of ours."""

    def __init__(self) -> None:
        super().__init__()
        low, peer, high = FAMILIES["IPv6"]
        sh(f"ip -batch - <<EOF\naddress add {FAMILIES['IPv4'][2]}/24 dev hawser0\n"
           f"address add {low}/64 dev hawser0 nodad\naddress add {high}/64 dev hawser0 nodad\n"
           f"neighbour add {peer} lladdr {self.PEER_MAC} dev hawser0\nEOF")
        self.socket.bind(("hawser1", ETH_P_ALL))
        gids = Path(f"/sys/class/infiniband/{self.device}/ports/1/gids")
        eventually(lambda: sh(f"cat {gids}/?"), containing(ip_address(high).exploded), "the GIDs")

    def __enter__(self) -> "Network":
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()


@dataclass
class Link:
    """One connection attempt. `id` and `qpn` are the scripted peer's, and `their_*` the CM's."""

    req: Mad
    id: int
    qpn: int
    their_id: int = 0
    their_qpn: int = 0
    psn: int = 0
    seen: set[int] = field(default_factory=set)
    pieces: list[bytes] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    writes: list[int] = field(default_factory=list)


class Peer:
    """The scripted peer. It ignores duplicate CM messages, and acknowledges every SEND packet."""

    def __init__(self, network: Network, family: str = "IPv4", we_are_lower: bool = True) -> None:
        self.network = network
        self.us, self.address = FAMILIES[family][0 if we_are_lower else 2], FAMILIES[family][1]
        self._ends = ip_address(self.address).packed, ip_address(self.us).packed
        self.port = 18634 if family == "IPv4" else 16385
        self.copies: list[Mad] = []
        self._mads: list[Mad] = []
        self._links: dict[int, Link] = {}
        while select.select([network.socket], [], [], 0)[0]:
            network.socket.recv(1)

    def _pump(self, timeout: float) -> bool:
        if not select.select([self.network.socket], [], [], timeout)[0]:
            return False
        packet, (_, _, kind, _, _) = self.network.socket.recvfrom(2048)
        at = 20 if packet[0] >> 4 == 4 else 40
        if kind == socket.PACKET_OUTGOING or packet[at + 2:at + 4] != struct.pack("!H", 4791):
            return True
        opcode, flags, _, qpn, psn = struct.unpack_from("!BBHII", packet, at + 8)
        body = packet[at + 20:len(packet) - 4 - (flags >> 4 & 3)]
        if qpn == 1:
            message = Mad(body[8:])
            if message not in self.copies:
                self._mads.append(message)
            self.copies.append(message)
        elif opcode <= SEND_ONLY and qpn in self._links:
            self._take_packet(self._links[qpn], opcode, psn & 0xffffff, body)
        elif opcode == WRITE_ONLY and qpn in self._links:
            self._links[qpn].writes.append(psn & 0xffffff)
        return True

    def _take_packet(self, link: Link, opcode: int, psn: int, body: bytes) -> None:
        if psn in link.seen:
            return
        link.seen.add(psn)
        link.pieces.append(body)
        if opcode in (SEND_LAST, SEND_ONLY):
            link.frames.append(Frame.unpack(b"".join(link.pieces)))
            link.pieces.clear()
            self._acknowledge(link, psn)

    def _acknowledge(self, link: Link, psn: int) -> None:
        self._packet(link, ACKNOWLEDGE, psn, b"\x1f\0\0\0")

    def _packet(self, link: Link, opcode: int, psn: int, body: bytes) -> None:
        pad = -len(body) % 4
        self.network.transmit(*self._ends, struct.pack("!BBHII", opcode, pad << 4, 0xffff,
                                                       link.their_qpn, psn) + body + bytes(pad))

    def send_mad(self, message: Mad) -> None:
        self.network.transmit(*self._ends, Roce.TO_QP1 + message.raw)

    def received(self, *types: str, link: Link | None = None) -> list[Mad]:
        while self._pump(0):
            pass
        return [m for m in self._mads if m.type in types and (not link or m.receiver == link.id)]

    def expect(self, *types: str, link: Link | None = None) -> Mad:
        """The first CM message of one of these types, about `link` if that is given."""
        while not (found := self.received(*types, link=link)):
            equal(self._pump(30), True, f"the arrival of {types} after {self._mads}")
        self._mads.remove(found[0])
        return found[0]

    def private_data(self, number: int = 0, **others: int) -> bytes:
        return private_data(self._ends[0], self._ends[1], number, **others)

    def number_in(self, message: Mad) -> int:
        """The byte after the ToS."""
        at = (36 if message.type == "req" else 0) + 2 * len(self._ends[0]) + 5
        return message.data.ljust(at + 1, b"\0")[at]

    def request(self, number: int = 0, data: bytes = b"", **others: int) -> Link:
        """Send a REQ. Each has a new communication ID, so that the CM never sees a duplicate."""
        id = next(_numbers)
        gids = [int.from_bytes((b"\xff\xff" + end)[-16:], "big") for end in self._ends]
        req = mad.make("req", ip_header((self.address, 40000 + id), self.us)
                       + (data or self.private_data(number, **others)),
                       tid=id, sender=id, qpn=id, guid=PEER_GUID, service=TCP << 16 | self.port,
                       timeout=LONG, local_timeout=LONG, ack_timeout=LONG, retries=3, **PATH,
                       rnr_retry_count=7, sgid=gids[0], dgid=gids[1], slid=0xffff, dlid=0xffff,
                       hop_limit=64)
        self._links[id] = Link(req, id, id)
        self.send_mad(req)
        return self._links[id]

    def message(self, link: Link, type: str, data: bytes = b"", **fields: int) -> None:
        self.send_mad(mad.make(type, data, tid=link.req.tid, sender=link.id, receiver=link.their_id,
                               **fields))

    def is_rejected(self, link: Link) -> None:
        """Expect a REJ with the reason and private data after which stock RDS retries."""
        answer = self.expect("rej", "rep", link=link)
        equal((answer.type, answer.data), ("rej", b"\1"), "the answer")
        equal(answer.reason, 28, "its reason")

    def is_accepted(self, link: Link) -> Mad:
        rep = self.expect("rej", "rep", link=link)
        equal(rep.type, "rep", "the answer")
        link.their_id, link.their_qpn, link.psn = rep.sender, rep.qpn, rep.psn
        return rep

    def connect(self, number: int = 0, **others: int) -> Link:
        link = self.request(number, b"", **others)
        self.is_accepted(link)
        self.message(link, "rtu")
        return self.ack_probe(link)

    def expect_req(self) -> Link:
        req, id = self.expect("req"), next(_numbers)
        self._links[id] = Link(req, id, id, req.sender, req.qpn, req.psn)
        return self._links[id]

    def accept(self, link: Link, data: bytes = b"") -> None:
        self.message(link, "rep", data or self.private_data(), qpn=link.qpn, guid=PEER_GUID,
                     rnr_retry_count=7)
        self.expect("rtu", link=link)

    def send(self, link: Link, frame: Frame | bytes) -> None:
        raw = frame.pack() if isinstance(frame, Frame) else frame
        pieces = [raw[at:at + MTU] for at in range(0, len(raw), MTU)]
        opcodes = ([SEND_FIRST, *[SEND_MIDDLE] * (len(pieces) - 2), SEND_LAST] if pieces[1:]
                   else [SEND_ONLY])
        for opcode, piece in zip(opcodes, pieces):
            self._packet(link, opcode, link.psn, piece)
            link.psn = link.psn + 1 & 0xffffff

    def frame(self, link: Link) -> Frame:
        while not link.frames:
            equal(self._pump(30), True, "the arrival of a frame")
        return link.frames.pop(0)

    def writes_before_frame(self, link: Link) -> int:
        """Acknowledge small RDMA writes, which nothing else does, until a frame comes."""
        while not link.frames:
            if link.writes:
                self._acknowledge(link, link.writes[-1])
            equal(self._pump(30), True, "the arrival of a frame")
        return len(set(link.writes))

    def ack_probe(self, link: Link) -> Link:
        """Read up to the first heartbeat, and send an ACK frame.

        The congestion map is discarded. Retransmitted messages stay queued for frame(), and then
        the ACK is 0, so that they stay unacknowledged.
        """
        retransmitted = []
        while (frame := self.frame(link)).sport or frame.dport or frame.length != 1:
            retransmitted += [frame] * bool(frame.sport)
        self.send(link, Frame(ack=0 if retransmitted else frame.sequence))
        link.frames[:0] = retransmitted
        return link

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RDS's header and private data, laid out by hand and not from the modules' code."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

MAP, ACK_REQUIRED, RETRANSMITTED, BUNDLE = 1, 2, 4, 0x80
NUMBERED = 0x80
_HEADER = struct.Struct("!QQIHHB5xH16s")


@dataclass(frozen=True)
class Frame:
    """A header and what follows it. A `length` of -1 is the payload's."""

    sequence: int = 0
    payload: bytes = b""
    sport: int = 0
    dport: int = 0
    flags: int = 0
    ack: int = 0
    length: int = -1
    extensions: bytes = b""
    checksum: int = 0

    def pack(self) -> bytes:
        return _HEADER.pack(self.sequence, self.ack,
                            len(self.payload) if self.length < 0 else self.length, self.sport,
                            self.dport, self.flags, self.checksum, self.extensions) + self.payload

    @classmethod
    def unpack(cls, raw: bytes) -> "Frame":
        sequence, ack, length, sport, dport, flags, checksum, extensions = _HEADER.unpack_from(raw)
        if checksum and int.from_bytes(raw[:_HEADER.size], "big") % 0xffff:
            raise AssertionError(f"the checksum of {raw[:_HEADER.size].hex()} is wrong")
        return cls(sequence, raw[_HEADER.size:], sport, dport, flags, ack, length,
                   extensions.rstrip(b"\0"), checksum)

    def messages(self) -> Iterator["Frame"]:
        """The messages of a bundle, or else the frame itself."""
        if not self.flags & BUNDLE:
            yield self
            return
        rest = self.payload
        while rest:
            end = _HEADER.size + Frame.unpack(rest).length
            yield Frame.unpack(rest[:end])
            rest = rest[end:]


def bundle(*frames: Frame) -> Frame:
    return Frame(payload=b"".join(frame.pack() for frame in frames), flags=BUNDLE)


def congestion_map(*ports: int) -> bytes:
    return sum(1 << port for port in ports).to_bytes(8192, "little")


def handshake(npaths: int = 8, generation: int = 0, indexed: bool = False) -> bytes:
    """The extensions of a ping from port 1 on TCP, or of its answer. Linux 6.12 sends one."""
    return (struct.pack("!BH", 5, npaths) + struct.pack("!BI", 6, generation) * bool(generation)
            + b"\x08" * indexed)


def hold(*ports: int) -> bytes:
    """Hawser's extension to a congestion map, which asks to hold back these ports' messages."""
    return struct.pack("!BQ", 15, sum({1 << port % 64 for port in ports}))


def private_data(sender: bytes, receiver: bytes, number: int = 0, version: int = 0x301,
                 tos: int = 0, epoch: int = 0, bundles: int = 0) -> bytes:
    return sender + receiver + struct.pack("!HHBB14xHH", version, 3 | bundles << 15, tos, number,
                                           0x4857 if epoch else 0, epoch)

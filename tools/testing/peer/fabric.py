# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Sends and captures raw InfiniBand packets, at a software adapter's veth."""

import itertools
import socket
import struct
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import mad
from mad import Mad

ETH_P_ALL = 3
ETH_P_ADAPTER, ETH_P_SWITCH = 0x88b5, 0x88b6
# The first two bytes of a route request to the switch: its version and its kind.
ROUTE_REQUEST = bytes([2, 5])
SOL_PACKET, PACKET_QDISC_BYPASS = 263, 20
UD_SEND = 0x64
GSI_QKEY = 0x80010000
# Ethernet and the LRH; then the BTH and the DETH.
BTH = 14 + 8
PAYLOAD = BTH + 12 + 8

_numbers = itertools.count(0x100)


def port(device: str, name: str) -> int:
    text = Path(f"/sys/class/infiniband/{device}/ports/1/{name}").read_text()
    return int(text.replace(":", ""), 16)


def with_crcs(frame: bytes) -> bytes:
    """Add the ICRC and the VCRC to an Ethernet frame that holds the rest of a packet."""
    masked = bytearray(frame[14:])
    bth = 48 if masked[1] & 3 == 3 else 8
    masked[0] |= 0xf0
    masked[bth + 4] = 0xff
    if bth == 48:
        masked[:12] = b"\xff" * 8 + bytes([masked[8] | 0xf]) + b"\xff" * 3
        masked[15] = 0xff
    return frame + struct.pack("<IH", zlib.crc32(masked),
                               zlib.crc32(frame[:12] + frame[14:14 + bth + 12]) & 0xffff)


class Cable(ExitStack):
    """The bridge's end of an adapter's veth. What we send there comes from the LID `lid`."""

    def __init__(self, device: str, lid: int = 900) -> None:
        super().__init__()
        self.device, self.lid = device, lid
        self._wire = self.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
        self._wire.bind((f"hawser_p{device[-1]}", ETH_P_ALL))
        # Bypass the qdisc, so that a test's netem does not delay these packets.
        self._wire.setsockopt(SOL_PACKET, PACKET_QDISC_BYPASS, 1)

    def datagram(self, qpn: int, qkey: int, payload: bytes, copies: int = 1) -> None:
        mac = Path(f"/sys/class/net/hawser_v{self.device[-1]}/address").read_text()
        pad = -len(payload) % 4
        frame = with_crcs(
            bytes.fromhex(mac.replace(":", "") + "020000000007") +
            struct.pack(">H2B3H2BH4I", ETH_P_ADAPTER, 0, 2, port(self.device, "lid"),
                        (32 + len(payload) + pad) // 4, self.lid, UD_SEND, pad << 4, 0xffff, qpn, 0,
                        qkey, 1) + payload + bytes(pad))
        for _ in range(copies):
            self._wire.send(frame)

    def send(self, message: Mad) -> None:
        self.datagram(1, GSI_QKEY, message.raw)

    def expect(self, wanted: Callable[[Mad], bool]) -> Mad:
        """Return the next CM message from the adapter for which `wanted` is true."""
        deadline = time.monotonic() + 30
        while True:
            self._wire.settimeout(max(deadline - time.monotonic(), 0.001))
            frame, address = self._wire.recvfrom(5000)
            message = Mad(frame[PAYLOAD:PAYLOAD + mad.SIZE])
            if (address[2] != socket.PACKET_OUTGOING and frame[BTH:BTH + 1] == bytes([UD_SEND]) and
                    message.raw[:2] == b"\1\7" and wanted(message)):
                return message

    def request(self, service: int, data: bytes, **fields: int) -> Mad:
        """Send a REQ, and return its answer."""
        number = next(_numbers)
        self.send(mad.make(
            "req", data, tid=number, sender=number, service=service, qpn=number, guid=self.lid,
            pkey=0xffff, mtu=4, timeout=20, local_timeout=20, retries=1, subnet_local=1, rate=3,
            slid=self.lid, dlid=port(self.device, "lid"), ack_timeout=14,
            sgid=0xfe80 << 112 | self.lid, dgid=port(self.device, "gids/0"), **fields))
        return self.answer_to(number)

    def answer_to(self, id: int) -> Mad:
        """The next message for our communication ID `id`. A REQ and a ping name no receiver."""
        return self.expect(lambda answer: answer.type not in ("req", "sidr_req") and
                           answer.receiver == id)

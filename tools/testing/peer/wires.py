# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The two adapters on which scripts play peers: mock_ib and rxe. Peers are numbered from 2."""

import os
import select
import socket
import struct
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hosts import ROCE, sh
from mad import SIZE, Mad


@dataclass
class Sent:
    """What the CM sent, and where to."""

    mad: Mad
    peer: int
    qpn: int


class Wire(ABC):
    """Creates an adapter with one port, captures what it sends, and injects what it receives."""

    device: str
    fd: int

    @abstractmethod
    def gid(self, peer: int) -> int:
        """A peer's GID; 1 is the adapter's own."""

    @abstractmethod
    def consumer_path(self, peer: int) -> dict[str, int | bytes]:
        """A path to the peer, as cm_probe takes it."""

    @abstractmethod
    def peer_path(self, peer: int) -> dict[str, int]:
        """The peer's path to the adapter, as its REQ gives it."""

    @abstractmethod
    def send(self, raw: bytes, peer: int) -> None:
        """Make a MAD arrive."""

    @abstractmethod
    def _read(self) -> Sent:
        ...

    @abstractmethod
    def unplug(self) -> None:
        """Remove the adapter, if it is still there."""

    def receive(self, timeout: float) -> Sent | None:
        return self._read() if select.select([self.fd], [], [], timeout)[0] else None

    def _gids(self, peer: int) -> dict[str, int | bytes]:
        return {"sgid": self.gid(1).to_bytes(16, "big"), "dgid": self.gid(peer).to_bytes(16, "big")}


class InfiniBand(Wire):
    """The mock_ib module. A peer's number is its LID."""

    PACKET = struct.Struct(f"=IIIHBB{SIZE}s")
    FAULTS = {"hold_completions": 1, "refuse_posts": 2, "fail_completions": 3, "only_post": 4,
              "fault_was_hit": 5, "port_event": 6}
    GENERAL_ERROR = 21
    LID = 0x10
    SM_LID = 0x40
    device = "mock0"

    def __init__(self) -> None:
        self.fd = os.open("/dev/mock_ib", os.O_RDWR)

    def gid(self, peer: int) -> int:
        return 0xfe80 << 112 | 0x0002c90300000000 + peer

    def consumer_path(self, peer: int) -> dict[str, int | bytes]:
        return {**self._gids(peer), "slid": self.LID, "dlid": peer}

    def peer_path(self, peer: int) -> dict[str, int]:
        return {"sgid": self.gid(peer), "dgid": self.gid(1), "slid": peer, "dlid": self.LID,
                "subnet_local": 1}

    def send(self, raw: bytes, peer: int) -> None:
        deadline = time.monotonic() + 20
        while True:
            try:
                os.write(self.fd, self.PACKET.pack(0, len(raw), 1, peer, 0, 0, raw))
                return
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def fault(self, name: str, value: int) -> None:
        os.write(self.fd, self.PACKET.pack(self.FAULTS[name], value, 0, 0, 0, 0, b""))

    @contextmanager
    def failing_late(self) -> Iterator[None]:
        """Sends made in the block reach the wire, but complete with an error when it ends."""
        self.fault("hold_completions", 1)
        try:
            yield
            self.fault("fail_completions", self.GENERAL_ERROR)
        finally:
            self.fault("hold_completions", 0)
            self.fault("fail_completions", 0)

    def fault_was_hit(self) -> bool:
        """Whether the post that "only_post" selects has been made."""
        try:
            self.fault("fault_was_hit", 0)
        except BlockingIOError:
            return False
        return True

    def _read(self) -> Sent:
        _, _, qpn, lid, _, _, raw = self.PACKET.unpack(os.read(self.fd, self.PACKET.size))
        return Sent(Mad(raw), lid, qpn)

    def unplug(self) -> None:
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1


class Roce(Wire):
    """rxe on a veth, with a packet socket on the other end. Peers 2 to 5 are neighbours."""

    NETWORK = bytes([203, 0, 113])
    OUR_MAC, PEER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
    ETH_P_IP, ETH_P_IPV6 = 0x0800, 0x86dd
    # UD Send Only to QP1, from QP1 with its well-known Q_Key.
    TO_QP1 = struct.pack("!BBHIIII", 0x64, 0, 0xffff, 1, 0, 0x80010000, 1)
    SO_RCVBUFFORCE = 33
    MAD_AT = 20 + 8 + 12 + 8
    device = "hawser_rxe"

    def __init__(self) -> None:
        sh(
            "ip -batch - <<EOF\n"
            f"link add hawser0 address {self.OUR_MAC} type veth"
            f" peer hawser1 address {self.PEER_MAC}\n"
            "address add 203.0.113.1/24 dev hawser0\nlink set hawser0 up\nlink set hawser1 up\n"
            + "".join(f"neighbour add 203.0.113.{peer} lladdr {self.PEER_MAC} dev hawser0\n"
                      for peer in range(2, 6))
            + f"EOF\nrdma link add {self.device} type {ROCE} netdev hawser0")
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, self.SO_RCVBUFFORCE, 1 << 24)
        self.socket.bind(("hawser1", self.ETH_P_IP))
        self.fd = self.socket.fileno()

    def gid(self, peer: int) -> int:
        return 0xffff << 32 | int.from_bytes(self.NETWORK + bytes([peer]), "big")

    def consumer_path(self, peer: int) -> dict[str, int | bytes]:
        return {**self._gids(peer), "dmac": bytes.fromhex(self.PEER_MAC.replace(":", "")),
                "hop_limit": 64}

    def peer_path(self, peer: int) -> dict[str, int]:
        return {"sgid": self.gid(peer), "dgid": self.gid(1), "slid": 0xffff, "dlid": 0xffff,
                "hop_limit": 64}

    def send(self, raw: bytes, peer: int) -> None:
        self.transmit(self.NETWORK + bytes([peer]), self.NETWORK + b"\1", self.TO_QP1 + raw)

    def transmit(self, source: bytes, destination: bytes, transport: bytes) -> None:
        """Make a packet arrive, of either IP family. `transport` starts with its BTH."""
        ipv4, size = len(source) == 4, 8 + len(transport) + 4

        def ip(tos: int, ttl: int, ip_sum: int, flow: int) -> bytes:
            return (struct.pack("!BBHIBBH", 0x45, tos, 20 + size, 0x4000, ttl, 17, ip_sum) if ipv4
                    else struct.pack("!IHBB", 6 << 28 | tos << 20 | flow, size, 17, ttl)
                    ) + source + destination

        udp = struct.pack("!HHH", 0xc000, 4791, size)
        ip_sum = -int.from_bytes(ip(0, 64, 0, 0), "big") % 0xffff
        # The ICRC takes every field that a router may change as all ones.
        icrc = zlib.crc32(b"\xff" * 8 + ip(0xff, 0xff, 0xffff, 0xfffff) + udp + b"\xff\xff"
                          + transport[:4] + b"\xff" + transport[5:])
        self.socket.sendto(ip(0, 64, ip_sum, 0) + udp + b"\0\0" + transport
                           + icrc.to_bytes(4, "little"),
                           ("hawser1", self.ETH_P_IP if ipv4 else self.ETH_P_IPV6, 0, 0,
                            bytes.fromhex(self.OUR_MAC.replace(":", ""))))

    def _read(self) -> Sent:
        packet = self.socket.recv(2048)
        return Sent(Mad(packet[self.MAD_AT:self.MAD_AT + SIZE]), packet[19],
                    int.from_bytes(packet[33:36], "big"))

    def unplug(self) -> None:
        if Path("/sys/class/net/hawser0").exists():
            sh(f"rdma link delete {self.device}; ip link delete hawser0")
            self.socket.close()

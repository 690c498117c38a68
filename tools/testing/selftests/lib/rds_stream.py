# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RDS over TCP to a second namespace, in which the peer is real RDS or a script."""

import fcntl
import socket
import struct
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import hosts
import tap
from hosts import arranged, inside
from rds import Socket, sysctl
from rds_wire import MAP, Frame, congestion_map

HOST = hosts.alone()
LOW, US, HIGH = "203.0.113.1", "203.0.113.2", "203.0.113.3"
SPACE = "hawser_rds"
CLEAR = Frame(0, congestion_map(), flags=MAP).pack()


@contextmanager
def muted(address: str = LOW) -> Iterator[None]:
    """Drop our connects to `address`, so that the real RDS there does not answer for a script."""
    with arranged(HOST, "nft 'add table inet hawser;"
                        " add chain inet hawser out { type filter hook output priority 0; };"
                        f" add rule inet hawser out ip daddr {address} tcp dport 16385 drop'",
                  "nft delete table inet hawser"):
        yield


@contextmanager
def namespace() -> Iterator[None]:
    with arranged(HOST, f"""
            ip netns add {SPACE}; ip link add hawser0 up type veth peer v netns {SPACE}
            ip address add {US}/24 dev hawser0
            ip -n {SPACE} -batch - <<END
link set v up
address add {LOW}/24 dev v
address add {HIGH}/24 dev v
END""", f"! test -e /run/netns/{SPACE} || {{ ip link del hawser0; ip netns del {SPACE}; }}"):
        yield


def run_script(script: Callable[[Socket], None]) -> None:
    HOST.load_rds("hawser", "tcp")
    with (namespace(), sysctl("heartbeat_ms", 600000), sysctl("heartbeat_timeout_ms", 600000),
          Socket(US, 4000) as ours):
        script(ours)


def cases(*scripts: Any) -> list[tap.Case]:
    """Each script gets fresh modules, and a socket at port 4000."""
    return [(name, partial(run_script, script))
            for script in scripts for name, _ in tap.named(script)]


@contextmanager
def stream(address: str = LOW, port: int = 0) -> Iterator[tuple[socket.socket, BinaryIO]]:
    """A TCP connection to our listener, which ends in a reset."""
    with inside(SPACE, socket.socket) as s:
        s.settimeout(30)
        s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        s.bind((address, port))
        s.connect((US, 16385))
        with s.makefile("rb") as reader:
            yield s, reader


def unacknowledged(s: socket.socket) -> int:
    return int(struct.unpack("i", fcntl.ioctl(s, termios.TIOCOUTQ, bytes(4)))[0])


def frame(reader: BinaryIO) -> Frame:
    header = reader.read(48)
    return Frame.unpack(header + reader.read(Frame.unpack(header).length))


def message(reader: BinaryIO) -> Frame:
    """The next frame that a user sent."""
    while (found := frame(reader)).sport <= 1:
        pass
    return found


def to_us(sequence: int, payload: bytes, sport: int = 5000, dport: int = 4000,
          **others: Any) -> bytes:
    return Frame(sequence, payload, sport, dport, **others).pack()

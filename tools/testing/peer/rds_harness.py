# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs scripts that play RDS's peer on RDMA, and a program with a socket at PORT."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import hosts
import tap
from cm_harness import parameter
from rds import Socket, sysctl
from rds_peer import Network, Peer
from rds_wire import Frame

HOST = hosts.alone()
PORT, THEIRS = 4000, 5000
_networks: list[Network] = []


@contextmanager
def wire() -> Iterator[None]:
    HOST.use("hawser")
    with Network() as network, parameter("early_resend", "N"):
        _networks[:] = [network]
        yield
        HOST.load_rds("none")


def run_script(script: Callable[..., object], *arguments: Any, family: str = "IPv4",
               we_are_lower: bool = True) -> None:
    """Run a script on fresh modules. No timeout expires unless the script lowers it."""
    HOST.load_rds("hawser", "rdma")
    with ExitStack() as stack:
        for name in "connect_timeout_ms", "heartbeat_ms", "heartbeat_timeout_ms":
            stack.enter_context(sysctl(name, 600000))
        peer = Peer(_networks[0], family, we_are_lower)
        script(peer, stack.enter_context(Socket(peer.us, PORT)), *arguments)


def cases(*scripts: Any, suffix: str = "", arguments: Any = (), **how: Any) -> list[tap.Case]:
    return [(name + suffix, partial(run_script, script, *arguments, **how))
            for name, script in tap.named(*scripts)]


def to_us(sequence: int, payload: bytes, **others: Any) -> Frame:
    return Frame(sequence, payload, THEIRS, PORT, **others)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs exchange.c, and counts the instructions of the whole guest meanwhile."""

import os
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from hosts import LIB, changed

End = tuple[str, socket.socket]


@dataclass(frozen=True)
class Cost:
    """An instruction takes 1 ns, so the time is the sum of the first two."""

    instructions: int
    idle_ns: int
    round_trips_ns: list[int]


def one_cpu() -> AbstractContextManager[None]:
    """With two, one's idle time would include the other's instructions."""
    return changed("/sys/devices/system/cpu/cpu1/online", 0)


def _idle_ns() -> int:
    """It has a resolution of 10 ms, which matters only if there is any."""
    idle, iowait = Path("/proc/stat").read_text().split()[4:6]
    return (int(idle) + int(iowait)) * 10**9 // os.sysconf("SC_CLK_TCK")


def exchange(size: int, count: int, ends: Sequence[End]) -> Cost:
    """Each end is a role of exchange.c, and a connected socket that blocks."""
    command = [f"{LIB}/exchange", str(size), str(count),
               *(word for role, sock in ends for word in (role, str(sock.fileno())))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                          pass_fds=[sock.fileno() for _, sock in ends]) as process:
        assert process.stdin and process.stdout
        process.stdout.readline()
        idle, began = _idle_ns(), time.monotonic_ns()
        process.stdin.write(b"\n")
        process.stdout.readline()
        took, idle = time.monotonic_ns() - began, _idle_ns() - idle
        output = process.communicate(b"\n")[0]
    if process.returncode:
        raise RuntimeError(f"{command} has failed")
    return Cost(took - idle, idle, [int(line) for line in output.split()])

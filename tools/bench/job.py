# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A job: cm_job on several hosts, which are network namespaces of this one."""

import itertools
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol

from hosts import LIB, fields

_ports = itertools.count(10000)


class Member(Protocol):
    address: str
    enter: str


@dataclass(frozen=True)
class Part:
    """A process. It makes `each` connections to each of `peers`, and accepts `accepts`."""

    host: Member
    peers: Sequence[Member] = ()
    each: int = 0
    accepts: int = 0


def all_to_all(members: Sequence[Member]) -> list[Part]:
    """Each host connects to every other, starting with its neighbour."""
    return [Part(member, [*members[index + 1:], *members[:index]], 1, len(members) - 1)
            for index, member in enumerate(members)]


@dataclass(frozen=True)
class Phase:
    """The time until the last end was done, and how many ends failed or never got that far."""

    seconds: float
    failed: int


class Job(ExitStack):
    """Its processes are ready on entry, and are killed on exit."""

    _qpn = 0x10000

    def __init__(self, parts: Sequence[Part], window: int = 0, qps: bool = False,
                 timeout: int = 100, options: str = "") -> None:
        super().__init__()
        self._parts, self._qps, self._window = parts, qps, window
        self._began: list[int] = []
        self._options = (f"-p {next(_ports)} -t {timeout} {options}"
                         + f" -w {window}" * bool(window))
        self._killed: Member | None = None
        self.processes: list[subprocess.Popen[str]] = []

    def _command(self, part: Part) -> list[str]:
        # A CM takes a QP number that it knows for a stale connection.
        first = Job._qpn if Job._qpn < 0xf00000 else 0x10000
        Job._qpn = first + part.each * len(part.peers) + 2 * part.accepts
        # On one CPU a server would take over after each message, and no burst would form.
        cpu = len(self.processes) % 2 if part.accepts and part.peers else int(not part.peers)
        return (f"taskset -c {cpu} {part.host.enter} {LIB}/cm_job {self._options}"
                f" -n {part.each} -a {part.accepts}"
                + f" -q {first}" * (not self._qps)).split() + [
                    member.address for member in (part.host, *part.peers)]

    def __enter__(self) -> "Job":
        with ExitStack() as stack:
            for part in self._parts:
                process = stack.enter_context(subprocess.Popen(
                    self._command(part), stdout=subprocess.PIPE, text=True,
                    process_group=self.processes[0].pid if self.processes else 0))
                stack.callback(process.kill)
                self.processes.append(process)
                self._report(process)
            self.push(stack.pop_all())
        return self

    @staticmethod
    def _report(process: "subprocess.Popen[str]") -> dict[str, int]:
        assert process.stdout
        if not (line := process.stdout.readline()):
            raise RuntimeError(f"{process.args!r} has failed")
        return {key: int(value) for key, value in fields(line).items()}

    def begin(self) -> int:
        """Start the next phase. Returns the time, for finish()."""
        self._began.append(time.monotonic_ns())
        os.killpg(self.processes[0].pid, signal.SIGUSR1)
        return self._began[-1]

    def kill(self, host: Member) -> None:
        """Kill the processes of `host`, and start the next phase in the others."""
        self._killed = host
        for part, process in zip(self._parts, self.processes):
            process.send_signal(signal.SIGKILL if part.host is host else signal.SIGUSR1)

    def finish(self, began: int) -> Phase:
        reports = [(part, self._report(process))
                   for part, process in zip(self._parts, self.processes)
                   if part.host is not self._killed]
        return Phase((max(report["at"] for _, report in reports) - began) / 1e9,
                     sum(max(part.each * len(part.peers) + part.accepts - report["connections"], 0)
                         + report["failed"] for part, report in reports))

    def phase(self) -> Phase:
        """Connect, and the next time disconnect."""
        return self.finish(self.begin())

    def connect_times(self) -> list[float]:
        """After both phases: the seconds that each connect took, with its resolution.

        With no window all connects are due at the job's start, so they are timed from then. The
        creation of each id would leave out the time for which its process waited for the CPU.
        """
        self.begin()
        spans = (map(int, line.split()) for process in self.processes
                 for line in process.stdout or ())
        return [(settled - (began if self._window else self._began[0])) / 1e9
                for began, settled in spans]

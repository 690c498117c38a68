# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running test programs in several sets of guests at once. Each set is a worker."""

import os
import shlex
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from guests import CommandFailure, GuestFailure, Guests, Machines
from image import KSELFTEST, RIG
from tally import Tally

# Both guests unload our modules and look for leaks, side by side.
LEAK_CHECK = (f'((HAWSER_GUESTS == 1)) || "$HAWSER_REMOTE" {RIG}/leaks.sh & remote=$!; '
              f"{RIG}/leaks.sh && wait $remote")

# Which program ran before it in a worker is chance, so none may meet the peers of another.
AFRESH = "lib/stack.sh none && lib/stack.sh hawser && "

# What the tests take from the environment.
KNOBS = "CASE", "SEED", "ROUNDS", "SHRINK"

# The longest programs take 7 minutes. The debug kernel, and knobs such as ROUNDS, multiply that.
PROGRAM_SECONDS = 900
SLOW_PROGRAM_SECONDS = 3600
LONGEST = ("system:test_differential", "system:test_loading", "rds:test_pairs",
           "rds:test_reconnect", "ipoib:test_recovery")
# These keep two CPUs busy against a deadline, which the debug kernel cannot meet on one core.
HEAVY = ("cm:test_killed_processes", "shca:test_lifetimes", "shca:test_pressure")


class Needs(Enum):
    PAIR = auto()
    ONE = auto()
    NO_IPV6 = auto()


@dataclass
class Program:
    name: str
    needs: Needs

    @classmethod
    def read(cls, kselftest: Path, name: str) -> "Program":
        text = (kselftest / name.replace(":", "/")).read_text()
        if "hosts.without_ipv6()" in text:
            return cls(name, Needs.NO_IPV6)
        return cls(name, Needs.ONE if "@script(" in text or "hosts.alone()" in text else Needs.PAIR)

    def command(self, debug: bool) -> str:
        directory, file = self.name.split(":")
        knobs = " ".join(f"{name}={shlex.quote(os.environ[name])}" for name in KNOBS
                         if name in os.environ)
        seconds = SLOW_PROGRAM_SECONDS if debug or knobs else PROGRAM_SECONDS
        return f"cd {KSELFTEST}/{directory} && {knobs} timeout {seconds} ./{file}"


class Workers:
    """A program's output is shown when it ends. Until then it is in its worker's log."""

    def __init__(self, machines: Machines, programs: list[Program], logs: Path, tally: Tally):
        self._machines = {Needs.PAIR: machines, Needs.ONE: machines.alone(),
                          Needs.NO_IPV6: replace(machines.alone(), ipv6=False)}
        # The longest programs go first, so that none runs alone at the end.
        self._programs = sorted(programs, key=lambda each: not each.name.startswith(LONGEST))
        self._waiting: list[Program] = []
        self._boots: Counter[str] = Counter()
        self._began = time.monotonic()
        self._debug = False
        self._done = 0
        self._logs = logs
        self._tally = tally
        self._lock = threading.Lock()
        self._guests: list[Guests] = []
        self._doing: dict[str, str] = {}

    def _take(self, *kinds: Needs) -> Program | None:
        """The next program of the first kind that has any left."""
        with self._lock:
            for kind in kinds:
                for program in self._waiting:
                    if program.needs is kind:
                        self._waiting.remove(program)
                        return program
        return None

    def _show(self, name: str, lines: list[str], good: bool, seconds: float) -> None:
        with self._lock:
            self._done += 1
            for line in [*(f"# {line}" for line in lines),
                         f"{'ok' if good else 'not ok'} {self._done} {name} # {seconds:.0f} s"]:
                print(line, flush=True)
                self._tally.feed(line)

    def _run_one(self, worker: str, guests: Guests, program: Program, prelude: str = "") -> bool:
        self._doing[worker] = program.name
        lines, good, began = [], False, time.monotonic()
        try:
            with (self._logs / f"{worker}.log").open("a") as log:
                print(program.name, file=log, flush=True)
                for line in guests.run(prelude + program.command(self._debug)):
                    print(line, file=log, flush=True)
                    lines.append(line)
            good = True
        except CommandFailure as failure:
            lines.append(f"# {failure}")
        finally:
            self._show(program.name, lines, good, time.monotonic() - began)
        return good

    def _run_guests(self, worker: str, program: Program) -> None:
        """Boot for `program`, and go on for as long as others can use the same guests.

        None can after a failure, which may have left a qdisc behind or ended rxe's QP1.
        """
        kinds = [program.needs, *([Needs.ONE] if program.needs is Needs.PAIR else [])]
        self._boots[worker] += 1
        consoles = self._logs / f"{worker}{self._boots[worker]}-console"
        try:
            with Guests(self._machines[program.needs], consoles) as up:
                self._guests.append(up)
                self._doing[worker] = "booting"
                up.boot()
                good = self._run_one(worker, up, program)
                while good and (another := self._take(*kinds)):
                    good = self._run_one(worker, up, another, prelude=AFRESH)
                self._doing[worker] = "looking for leaks"
                for line in up.run(LEAK_CHECK):
                    print(f"# {line}", flush=True)
        except GuestFailure as failure:
            with self._lock:
                print(failure, flush=True)
                cause = str(failure).splitlines()[0]
                self._tally.failures.append(f"{self._doing[worker]}: {cause}")
        finally:
            del self._doing[worker]

    def _run_worker(self, worker: str, kinds: list[Needs]) -> None:
        while program := self._take(*kinds):
            self._run_guests(worker, program)

    def run(self, count: int, debug: bool = False) -> None:
        """On the debug kernel the heavy programs run first, in half of the workers."""
        self._debug = debug
        heavy = [each for each in self._programs if debug and each.name.startswith(HEAVY)]
        self._run_workers(heavy, max(count // 2, 1))
        self._run_workers([each for each in self._programs if each not in heavy], count)

    def _run_workers(self, programs: list[Program], count: int) -> None:
        """Every second worker prefers the programs that need two guests."""
        self._waiting = list(programs)
        orders = [Needs.PAIR, Needs.NO_IPV6, Needs.ONE], [Needs.NO_IPV6, Needs.ONE, Needs.PAIR]
        with ThreadPoolExecutor(count) as pool:
            workers = [pool.submit(self._run_worker, chr(ord("a") + index), orders[index % 2])
                       for index in range(count)]
            try:
                while wait(workers, timeout=30).not_done:
                    with self._lock:
                        print(f"rig: {self._done} of {len(self._programs)} programs done after "
                              f"{time.monotonic() - self._began:.0f} s; now "
                              + ", ".join(self._doing.copy().values()), flush=True)
            finally:
                self._waiting.clear()
                for guests in self._guests:
                    guests.kill()
        for worker in workers:
            worker.result()

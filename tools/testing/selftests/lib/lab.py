# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A lab on this host, made by "hawser lab"."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hosts
import races
from adapters import Daemon
from hosts import arranged
from tap import equal, eventually

MACHINE = hosts.alone()


class LabHost:
    """One of a lab's hosts. `enter` is a command prefix that runs a program there."""

    def __init__(self, lab: str, number: int) -> None:
        self.name, self.address = f"h{number}", f"10.0.0.{number}"
        self.device = f"{lab}_{self.name}"
        self.enter = f"hawser lab exec -l {lab} {self.name}"

    def run(self, command: str, limit: int = 120) -> str:
        return MACHINE.run(f"{self.enter} sh -ec {shlex.quote(command)}", limit)

    def succeeds(self, command: str) -> bool:
        return self.run(f"{command} >/dev/null 2>&1 && echo yes || :") == "yes\n"

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Run an rping server."""
        with Daemon(MACHINE, self.device, f"{self.enter} {races.RPING} -s -P -V"):
            eventually(lambda: self.succeeds("rdma resource show cm_id | grep"
                                             f" '{self.device}.*LISTEN'"), True, "the listener")
            yield

    def rping(self, server: "LabHost") -> None:
        output = self.run(f"{races.RPING} -c -V -v -C 3 -a {server.name}")
        equal(output.count("ping data"), 3, f"the pings in {output!r}")


class Lab:
    """The hosts are `lab[1]` and up."""

    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.hosts = [LabHost(name, number + 1) for number in range(size)]

    def __getitem__(self, number: int) -> LabHost:
        return self.hosts[number - 1]

    def fault(self, words: str) -> None:
        MACHINE.run(f"hawser lab fault -l {self.name} {words}")

    def status(self) -> dict[str, dict[str, Any]]:
        """The records by their hosts' names."""
        return {row["host"]: row
                for row in json.loads(MACHINE.run(f"hawser -j lab status -l {self.name}"))}


@contextmanager
def lab(size: int, options: str = "", name: str = "lab") -> Iterator[Lab]:
    with arranged(MACHINE, f"hawser lab up -l {name} {options} {size}",
                  f"hawser lab down -l {name}"):
        yield Lab(name, size)


@contextmanager
def exclusive_adapters() -> Iterator[None]:
    """Give each adapter to one network namespace."""
    def set_mode(mode: str) -> None:
        # The kernel refuses until it has freed the namespaces that were deleted.
        eventually(lambda: MACHINE.run(f"rdma system set netns {mode} || :"), "", "the error")

    set_mode("exclusive")
    try:
        yield
    finally:
        set_mode("shared")

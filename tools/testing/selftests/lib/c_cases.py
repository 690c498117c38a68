# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The cases of a program that is built on shca/ends.c."""

import subprocess
from contextlib import AbstractContextManager
from functools import partial

from hosts import LIB
from tap import Case


class Program(AbstractContextManager["Program"]):
    """One process runs all the cases. A new one is started only after a failure."""

    def __init__(self, name: str, first_device: str, second_device: str) -> None:
        self._command = ["timeout", "600", str(LIB / name), first_device, second_device]
        self._process: "subprocess.Popen[str] | None" = None

    def _start(self) -> list[str]:
        self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, text=True,
                                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert self._process.stdout
        return self._process.stdout.readline().split()

    def run(self, name: str) -> None:
        if not self._process:
            self._start()
        assert self._process and self._process.stdin and self._process.stdout
        print(name, file=self._process.stdin, flush=True)
        if (answer := self._process.stdout.readline()) != "ok\n":
            raise AssertionError(answer + self.close())

    def close(self) -> str:
        process, self._process = self._process, None
        return process.communicate()[0] if process else ""

    def __exit__(self, *failure: object) -> None:
        self.close()

    def cases(self, suffix: str = "") -> list[Case]:
        names = subprocess.check_output(self._command[:3], text=True).split()
        return [(name.replace("_", " ") + suffix, partial(self.run, name)) for name in names]

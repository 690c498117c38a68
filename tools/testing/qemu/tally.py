# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Counting the cases in TAP output, nested as run_kselftest.sh nests it."""

import re
from dataclasses import dataclass, field

RESULT = re.compile(r"(# )?(not ok|ok) \d+ (.*)")
PLAN = re.compile(r"# 1\.\.(\d+)$")
# The line of a traceback that has the exception.
CAUSE = re.compile(r"# # ([\w.]+(Error|Exception|Expired)\b.*)")


@dataclass
class Tally:
    """A skip is a failure, and so is a program that stops short of its plan.

    A program may have no cases only if they are `filtered`.
    """

    filtered: bool = False
    passed: int = 0
    failures: list[str] = field(default_factory=list)
    programs: int = 0
    _planned: int | None = None
    _seen: int = 0
    _explained: bool = False
    _cause: str = ""

    def feed(self, line: str) -> None:
        if plan := PLAN.match(line):
            self._planned = int(plan[1])
        elif cause := CAUSE.match(line):
            self._cause = f"\n  {cause[1][:1000]}"
        elif result := RESULT.match(line):
            good = result[2] == "ok" and not re.search(r"# *(SKIP|TODO)", line, re.IGNORECASE)
            if result[1]:
                self._case(result[3], good)
            else:
                self._program(result[3], good)
            self._cause = ""

    def _case(self, name: str, good: bool) -> None:
        self._seen += 1
        if good:
            self.passed += 1
        else:
            self.failures.append(name + self._cause)
            self._explained = True

    def _program(self, name: str, good: bool) -> None:
        self.programs += 1
        if self._planned != self._seen or not (self._seen or self.filtered):
            self.failures.append(f"{name}: ran {self._seen} cases, planned {self._planned}")
        elif not good and not self._explained:
            self.failures.append(name)
        self._planned, self._seen, self._explained = None, 0, False

    def summary(self) -> str:
        return "".join(f"FAILED: {name}\n" for name in self.failures) + (
            f"{self.passed} passed, {len(self.failures)} failed")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Test cases and their TAP output. CASE in the environment picks cases by a pattern."""

import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path

from profile_gaps import gap

Case = tuple[str, Callable[[], object]]

# Bad page, oops and warning.
BAD_TAINTS = 1 << 5 | 1 << 7 | 1 << 9


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 4000 else f"{text[:1000]} ... {text[-3000:]}"


def equal(actual: object, expected: object, what: str = "the value") -> None:
    """`expected` is a value, or is or holds a matcher from matchers.py."""
    if actual == expected:
        return
    if isinstance(actual, (bytes, bytearray)) and isinstance(expected, (bytes, bytearray)):
        same = len(os.path.commonprefix([bytes(actual), bytes(expected)]))
        what = f"{what} ({len(actual)} bytes, of which the first {same} are right)"
    raise AssertionError(f"{what}: got {_shown(actual)}, expected {_shown(expected)}")


def eventually(read: Callable[[], object], expected: object, what: str,
               timeout: float = 20) -> None:
    """Wait up to `timeout` seconds until `read` gives `expected`."""
    deadline = time.monotonic() + timeout
    while (actual := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    equal(actual, expected, what)


class Fixture(ExitStack):
    """The setup that consecutive cases share.

    around() wraps cases so that the first one to run enters the context from `make`. That context
    stays until a case needs a different one, or the program ends.
    """

    _current: object = None
    _broken: object = None

    def around(self, make: Callable[[], AbstractContextManager[object]],
               cases: Iterable[Case]) -> list[Case]:
        def within(case: Callable[[], object]) -> None:
            if self._current is not make:
                equal(self._broken is make, False, "an earlier failure to set this up")
                self._current, self._broken = None, make
                self.close()
                self.enter_context(make())
                self._current, self._broken = make, None
            case()

        return [(name, partial(within, case)) for name, case in cases]


fixture = Fixture()


def named(*cases: Callable[[], object]) -> list[Case]:
    """Turn functions into cases, named like the functions with spaces for underscores."""
    return [(case.__name__.replace("_", " "), case) for case in cases]


def _taints() -> int:
    return int(Path("/proc/sys/kernel/tainted").read_text()) & BAD_TAINTS


def run(cases: Iterable[Case]) -> None:
    """Run the cases, and exit."""
    pattern = os.environ.get("CASE", "")
    chosen = [case for case in cases if re.search(pattern, case[0], re.IGNORECASE)]
    for name in (name for name, _ in chosen if gap(name)):
        print(f"# not run on this profile: {name}: {gap(name)}")
    chosen = [case for case in chosen if not gap(case[0])]
    failed = False
    print(f"TAP version 13\n1..{len(chosen)}", flush=True)
    for number, (name, case) in enumerate(chosen, 1):
        taints, began = _taints(), time.monotonic()
        try:
            case()
            equal(_taints(), taints, "the kernel's taint")
            print(f"ok {number} {name} # {time.monotonic() - began:.1f} s", flush=True)
        except Exception:
            failed = True
            for line in traceback.format_exc().splitlines():
                print(f"# {line}")
            print(f"not ok {number} {name}", flush=True)
    fixture.close()
    sys.exit(failed)

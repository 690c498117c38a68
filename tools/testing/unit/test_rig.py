#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The rig's own logic: whatever is not a pass must show as a failure."""

import os
import re
import sys
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import TestCase
from unittest.mock import patch

sys.dont_write_bytecode = True
sys.path += [f"{os.environ['TOP']}/tools/testing/{part}" for part in ("qemu", "selftests/lib")]

import tap  # noqa: E402
from guests import Machines, kvm_works  # noqa: E402
from image import Image  # noqa: E402
from workers import HEAVY, Workers, Needs, Program  # noqa: E402
from matchers import above, at_least, at_most, below, containing, lacking  # noqa: E402
from matchers import matching, one_of, other_than  # noqa: E402
from tally import Tally  # noqa: E402

OUTPUTS = {
    "passes": ("# 1..2|# ok 1 a|# ok 2 b|ok 1 program", "2 passed, 0 failed"),
    "a failure counts once": ("# 1..2|# ok 1 a|# not ok 2 b|not ok 1 p", "1 passed, 1 failed"),
    "a skipped case fails": ("# 1..1|# ok 1 a # SKIP|ok 1 program", "0 passed, 1 failed"),
    "a skipped program fails": ("ok 1 program # SKIP", "0 passed, 1 failed"),
    "stopping short fails": ("# 1..2|# ok 1 a|ok 1 program", "1 passed, 1 failed"),
    "a bad exit fails": ("# 1..1|# ok 1 a|not ok 1 program # exit=1", "1 passed, 1 failed"),
}


def counts(output, summary):
    tally = Tally()
    for line in output.split("|"):
        tally.feed(line)
    tap.equal(tally.summary().splitlines()[-1], summary)


def the_summary_gives_each_failures_cause():
    tally = Tally()
    for line in ("# 1..3", "# # OSError: expected", "# ok 1 a", "# not ok 2 b", "# # Traceback",
                 "# # AssertionError: got 1", "# not ok 3 c", "not ok 1 program"):
        tally.feed(line)
    tap.equal(tally.summary().splitlines(),
              ["FAILED: b", "FAILED: c", "  AssertionError: got 1", "1 passed, 2 failed"])


# What a stub for QEMU does with each command, once it has booted.
SOUND = 'printf "up\\n1..1\\nok 1 a\\nhawser-rig: exit 0\\n"'
FAILS = 'printf "1..1\\nnot ok 1 a\\nhawser-rig: exit 1\\n"'
SLOW = f"sleep 0.5; {SOUND}"
DIES = "exit 1"
WARNS = f'echo "WARNING: x" >"$log"; {SOUND}'


@contextmanager
def machines(behaviour):
    def command(self, number, log, cables):
        return ["sh", "-c", 'log=$0; echo "hawser-rig: exit 0"; while read -r line; do'
                f" {behaviour}; done", log]

    with TemporaryDirectory() as logs, patch.object(Machines, "command", command):
        yield Machines((Image(Path(logs)),) * 2), Path(logs)


def kvm_is_used(behaviour, expected):
    with machines(behaviour) as (both, logs):
        tap.equal(kvm_works(both, logs / "console"), expected)


def workers_count(behaviour, passed, failed):
    programs = [Program(f"cm:test_{index}.py", needs) for index, needs in enumerate([*Needs] * 2)]
    with machines(behaviour) as (both, logs), open(os.devnull, "w") as null, redirect_stdout(null):
        Workers(both, programs, logs, tally := Tally()).run(2)
    tap.equal((tally.programs, tally.passed, len(tally.failures)), (6, passed, failed))


def boots_for_three_programs(behaviour, expected):
    programs = [Program(f"cm:test_{index}.py", Needs.ONE) for index in range(3)]
    with machines(behaviour) as (both, logs), open(os.devnull, "w") as null, redirect_stdout(null):
        Workers(both, programs, logs, Tally()).run(1)
        tap.equal(len(list(logs.glob("*-console1.log"))), expected)


def workers_that_ran_heavy_programs(debug, expected):
    names = [*HEAVY, "cm:test_light", "rds:test_light"]
    programs = [Program(f"{name}.py", Needs.ONE) for name in names]
    with machines(SLOW) as (both, logs), open(os.devnull, "w") as null, redirect_stdout(null):
        Workers(both, programs, logs, tally := Tally()).run(2, debug)
        tap.equal(sorted(log.stem for log in logs.glob("?.log")
                         if any(name in log.read_text() for name in HEAVY)), expected)
    tap.equal((tally.passed, tally.failures), (len(names), []))


# What is expected, a value that passes, one that fails, and the message for that.
CHECKS = [
    (above(3), 4, 3, "got 3, expected above 3"),
    (at_least(3), 3, 2, "got 2, expected at least 3"),
    (below(3), 2, 3, "got 3, expected below 3"),
    (at_most(3), 3, 4, "got 4, expected at most 3"),
    (above(1) & below(3), 2, 1, "got 1, expected above 1 and below 3"),
    (above(1) & below(3), 2, 3, "got 3, expected above 1 and below 3"),
    (one_of(1, 2), 2, 3, "got 3, expected one of (1, 2)"),
    (other_than(1, 2), 3, 2, "got 2, expected none of (1, 2)"),
    (containing("b"), "abc", "ac", "got 'ac', expected something that contains 'b'"),
    (lacking(2), [1], [1, 2], "got [1, 2], expected something without 2"),
    (matching("b$"), "ab", "ba", "got 'ba', expected text that matches 'b$'"),
    ((0, above(0)), (0, 1), (0, 0), "got (0, 0), expected (0, above 0)"),
    (bytes(9000), bytes(9000), bytes(70) + b"x", "(71 bytes, of which the first 70 are right)"),
]


def a_failed_check_shows_its_values():
    for expected, good, bad, message in CHECKS:
        for check in tap.equal, lambda got, wanted: tap.eventually(lambda: got, wanted, "it", 0):
            check(good, expected)
            with TestCase().assertRaisesRegex(AssertionError, re.escape(message)):
                check(bad, expected)


tap.run([*((name, partial(counts, *case)) for name, case in OUTPUTS.items()),
         *tap.named(the_summary_gives_each_failures_cause, a_failed_check_shows_its_values),
         ("KVM is used if a guest works under it", partial(kvm_is_used, SOUND, True)),
         ("KVM is not used if the guest dies", partial(kvm_is_used, DIES, False)),
         ("KVM is not used if the guest warns", partial(kvm_is_used, WARNS, False)),
         ("workers run each program once", partial(workers_count, SOUND, 6, 0)),
         ("workers go on after a guest dies", partial(workers_count, DIES, 0, 12)),
         ("programs share sound guests", partial(boots_for_three_programs, SOUND, 1)),
         ("a failed program's guests are not used again",
          partial(boots_for_three_programs, FAILS, 3)),
         ("heavy programs get half of the workers on the debug kernel",
          partial(workers_that_ran_heavy_programs, True, ["a"])),
         ("heavy programs get every worker on another kernel",
          partial(workers_that_ran_heavy_programs, False, ["a", "b"]))])

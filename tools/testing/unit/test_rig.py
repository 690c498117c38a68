#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The rig's count of results: whatever is not a pass must show as a failure."""

import os
import sys
from functools import partial

sys.dont_write_bytecode = True
sys.path += [f"{os.environ['TOP']}/tools/testing/{part}" for part in ("qemu", "selftests/lib")]

import tap  # noqa: E402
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


tap.run((name, partial(counts, *case)) for name, case in OUTPUTS.items())

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What every benchmark needs to put ours beside stock."""

import statistics
from collections.abc import Callable

from programs import Storm

STACKS = ("stock", "hawser")

# What was measured, for stock and for us, then our target and whether it is met.
Row = tuple[str, str, str, str, bool]


def complete(result: Storm, count: int) -> Storm:
    if result.client["disconnected"] != count:
        raise RuntimeError(f"not all connections went through: {result}")
    return result


def medians(rounds: int, load: Callable[[str], None],
            measure: Callable[[], list[float]]) -> dict[str, list[float]]:
    """Take turns, so that a change in the host's load hits both stacks."""
    samples: dict[str, list[list[float]]] = {stack: [] for stack in STACKS}
    for number in range(rounds):
        for stack in reversed(STACKS) if number % 2 else STACKS:
            load(stack)
            samples[stack].append(measure())
    return {stack: [statistics.median(column) for column in zip(*samples[stack])]
            for stack in STACKS}

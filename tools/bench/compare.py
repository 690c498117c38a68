# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What every benchmark needs to put ours beside stock."""

import statistics
import sys
from collections.abc import Callable, Iterator, Mapping

from programs import Storm

STACKS = ("stock", "hawser")

# What was measured, for stock and for us, then our target and whether it is met.
Row = tuple[str, str, str, str, bool]
Benchmark = Callable[[], Iterator[Row]]


def print_rows(known: Mapping[str, Benchmark]) -> None:
    """Run the benchmarks that the command line names, or all."""
    names = [name.lower() for name in sys.argv[1:]] or list(known)
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {' '.join(unknown)}; there are: {' '.join(known)}")

    layout = "{:<45}{:>22}{:>22}  {}"
    print(layout.format("", "stock", "Hawser", "target"), flush=True)
    for name in names:
        for work, stock, ours, target, met in known[name]():
            outcome = target and f"{target}: {'met' if met else 'MISSED'}"
            print(layout.format(work, stock, ours, outcome), flush=True)


def complete(result: Storm, count: int) -> Storm:
    if result.client["disconnected"] != count:
        raise RuntimeError(f"not all connections went through: {result}")
    return result


def turns(rounds: int, load: Callable[[str], None],
          measure: Callable[[], list[float]]) -> dict[str, list[list[float]]]:
    """Take turns, so that a change in the host's load hits both stacks."""
    samples: dict[str, list[list[float]]] = {stack: [] for stack in STACKS}
    for number in range(rounds):
        for stack in reversed(STACKS) if number % 2 else STACKS:
            load(stack)
            samples[stack].append(measure())
    return samples


def medians(rounds: int, load: Callable[[str], None],
            measure: Callable[[], list[float]]) -> dict[str, list[float]]:
    return {stack: [statistics.median(column) for column in zip(*samples)]
            for stack, samples in turns(rounds, load, measure).items()}


def paired(rounds: int, load: Callable[[str], None],
           measure: Callable[[], list[float]]) -> list[tuple[float, float, float]]:
    """For each figure: stock's median, ours, and the median of ours over stock's in a round.

    The host's speed drifts over seconds, which only the last of these is proof against.
    """
    stock, ours = (zip(*samples) for samples in turns(rounds, load, measure).values())
    return [(statistics.median(theirs), statistics.median(mine),
             statistics.median(a / b for a, b in zip(mine, theirs)))
            for theirs, mine in zip(stock, ours)]


def row(work: str, unit: str, figures: tuple[float, float, float], target: str,
        meets: Callable[[float], bool]) -> Row:
    theirs, ours, ratio = figures
    return work, f"{theirs:.1f} {unit}", f"{ours:.1f} {unit}, {ratio:.2f}x", target, meets(ratio)


def point(plot: str, x: float, stock: float, ours: float, target: str = "",
          met: bool = True) -> Row:
    """A row that plots.py draws."""
    return f"{plot} at {x:g}", f"{stock:.2f}", f"{ours:.2f}", target, met

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our ib_cm beside the stock one, in one run. Arguments pick benchmarks by name."""

import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterator

import lib_path  # noqa: F401
import hosts
from programs import Storm, storm

STACKS = ("stock", "hawser")
CLIENT, SERVER = hosts.both()

# What was measured, for stock and for us, then our target and whether it is met.
Row = tuple[str, str, str, str, bool]


def load(stack: str, server_stack: str = "") -> None:
    """Load a stack at both ends, and let them get to know each other."""
    CLIENT.use(stack)
    SERVER.use(server_stack or stack)
    storm(CLIENT, SERVER, "cycle", 100, window=1)


def complete(result: Storm, count: int) -> Storm:
    if result.client["disconnected"] != count:
        raise RuntimeError(f"not all connections went through: {result}")
    return result


def medians(rounds: int, measure: Callable[[], list[float]]) -> dict[str, list[float]]:
    """Take turns, so that a change in the host's load hits both stacks."""
    samples: dict[str, list[list[float]]] = {stack: [] for stack in STACKS}
    for number in range(rounds):
        for stack in reversed(STACKS) if number % 2 else STACKS:
            load(stack)
            samples[stack].append(measure())
    return {stack: [statistics.median(column) for column in zip(*samples[stack])]
            for stack in STACKS}


def cycle_ms(count: int, window: int) -> float:
    return complete(storm(CLIENT, SERVER, "cycle", count, window), count).client["cycle_ms"]


def resends(counters: Counter[str], messages: list[str]) -> int:
    return sum(counters[f"tx_retries.{message}"] for message in messages)


def lost_req() -> Iterator[Row]:
    took = {}
    for stack in STACKS:
        load(stack, server_stack="stock")
        with SERVER.dropping_first("req"):
            result = complete(storm(CLIENT, SERVER, "burst", 1), 1)
        if not resends(result.client_counters, ["req"]):
            raise RuntimeError("no REQ was lost")
        took[stack] = result.client["connect_ms"]
    yield ("One connect, first REQ lost, stock listener", f"{took['stock']:.0f} ms",
           f"{took['hawser']:.0f} ms", "under 250 ms", took["hawser"] < 250)


def loss() -> Iterator[Row]:
    def measure() -> list[float]:
        clean = cycle_ms(2000, 64)
        with CLIENT.impaired("loss 2%"), SERVER.impaired("loss 2%"):
            return [clean, cycle_ms(2000, 64)]

    took = medians(3, measure)
    stock, ours = (f"{lossy:.0f} ms, {lossy / clean:.2f}x" for clean, lossy in took.values())
    clean, lossy = took["hawser"]
    yield "2,000 cycles, 64 at a time, 2% loss", stock, ours, "at most 2x clean", lossy <= 2 * clean


def burst() -> Iterator[Row]:
    count = 20000
    results: list[Storm] = []
    # Stock may never finish, and leaves the guests busy: so it goes last, with a limit.
    for stack in reversed(STACKS):
        load(stack)
        results.insert(0, storm(CLIENT, SERVER, "burst", count, patience=60, limit=90))
    up = [int(result.client["established"]) for result in results]
    asked = [resends(result.client_counters, ["req", "dreq"]) for result in results]
    others = [resends(result.client_counters + result.server_counters, hosts.MESSAGES) - again
              for result, again in zip(results, asked)]
    took = [" + ".join(f"{result.client[phase] / 1000:.1f} s" if phase in result.client
                       else "stopped" for phase in ("connect_ms", "disconnect_ms"))
            for result in results]
    yield "20,000 at once: established", str(up[0]), str(up[1]), "all", up[1] == count
    yield "  REQs and DREQs resent", str(asked[0]), str(asked[1]), "under 400", asked[1] < 400
    yield "  other retries, both ends", str(others[0]), str(others[1]), "", True
    yield "  connect + disconnect", took[0], took[1], "", True


def destroy() -> Iterator[Row]:
    count = 3000
    seen = []
    for stack in STACKS:
        load(stack, server_stack="stock")
        result = storm(CLIENT, SERVER, "destroy", count, window=64, patience=10)
        seen.append((result.client_counters["tx_msgs.dreq"], int(result.server["disconnected"])))
    stock, ours = (f"{sent} sent, {heard} heard" for sent, heard in seen)
    yield "Destroy 3,000 ids, stock peer", stock, ours, "3000 of each", seen[1] == (count, count)


def clean() -> Iterator[Row]:
    def connect_ms(count: int, window: int) -> float:
        result = complete(storm(CLIENT, SERVER, "burst", count, window), count)
        return result.client["connect_ms"] / count

    took = medians(5, lambda: [connect_ms(1000, 1), connect_ms(2000, 64)])
    for name, stock, ours in zip(("one", "64"), took["stock"], took["hawser"]):
        yield (f"Clean connect, {name} at a time", f"{stock:.2f} ms",
               f"{ours:.2f} ms, {ours / stock:.2f}x", "no slower", ours <= stock)


def main() -> None:
    known = {bench.__name__: bench for bench in (lost_req, loss, destroy, clean, burst)}
    names = [name.lower() for name in sys.argv[1:]] or list(known)
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {' '.join(unknown)}; there are: {' '.join(known)}")

    layout = "{:<45}{:>22}{:>22}  {}"
    print(layout.format("", "stock", "Hawser", "target"), flush=True)
    for name in names:
        for work, stock, ours, target, met in known[name]():
            verdict = target and f"{target}: {'met' if met else 'MISSED'}"
            print(layout.format(work, stock, ours, verdict), flush=True)


if __name__ == "__main__":
    main()

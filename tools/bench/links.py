# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Benchmarks between two hosts with one CPU each."""

import math
from collections import Counter
from collections.abc import Iterator

import hosts
from compare import STACKS, Row, complete, medians, paired, point
from programs import Storm, cm_storm, storm

CLIENT, SERVER = hosts.both()
BURST = 20000


def load(stack: str, server_stack: str = "") -> None:
    """Load a stack at both ends, and let them get to know each other."""
    CLIENT.use(stack)
    SERVER.use(server_stack or stack)
    storm(CLIENT, SERVER, "cycle", 100, window=1)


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

    took = medians(3, load, measure)
    stock, ours = (f"{lossy:.0f} ms, {lossy / clean:.2f}x" for clean, lossy in took.values())
    clean, lossy = took["hawser"]
    yield "2,000 cycles, 64 at a time, 2% loss", stock, ours, "at most 2x clean", lossy <= 2 * clean


def loss_curve() -> Iterator[Row]:
    rates = 0, 0.5, 1, 2, 5

    def seconds(rate: float) -> float:
        with CLIENT.impaired(f"loss {rate}%"), SERVER.impaired(f"loss {rate}%"):
            return complete(storm(CLIENT, SERVER, "burst", 500, 64), 500).client["connect_ms"] / 1e3

    stock, ours = medians(3, load, lambda: [seconds(rate) for rate in rates]).values()
    for figures in zip(rates, stock, ours):
        yield point("loss", *figures)


def _bursts(options: str) -> list[Storm]:
    """Stock's, then ours."""
    results: list[Storm] = []
    # Stock may never finish, and leaves the guests busy: so it goes last, with a limit.
    for stack in reversed(STACKS):
        load(stack)
        results.insert(0, storm(CLIENT, SERVER, "burst", BURST, timeout=60, limit=120,
                                options=options))
    return results


def _phase(work: str, results: list[Storm], phase: str) -> Row:
    stock, ours = (result.client.get(f"{phase}_ms", math.inf) / 1000 for result in results)
    texts = ["stopped" if math.isinf(took) else f"{took:.1f} s" for took in (stock, ours)]
    return work, texts[0], texts[1], "no slower", ours <= stock and not math.isinf(ours)


def _resent(results: list[Storm], messages: list[str]) -> tuple[str, str]:
    stock, ours = (str(resends(result.client_counters, messages)) for result in results)
    return stock, ours


def burst() -> Iterator[Row]:
    """Both ends read their events before they destroy an id, so that the CM is what is timed."""
    results = _bursts("-e")
    up = [int(result.client["established"]) for result in results]
    asked = [resends(result.client_counters, ["req", "dreq"]) for result in results]
    others = [resends(result.client_counters + result.server_counters, hosts.MESSAGES) - again
              for result, again in zip(results, asked)]
    yield "20,000 at once: established", str(up[0]), str(up[1]), "all", up[1] == BURST
    yield "  REQs and DREQs resent", str(asked[0]), str(asked[1]), "under 400", asked[1] < 400
    yield ("    of which REQs", *_resent(results, ["req"]), "", True)
    yield "  other retries, both ends", str(others[0]), str(others[1]), "", True
    yield _phase("  connect", results, "connect")
    yield _phase("  disconnect and destroy", results, "disconnect")


def burst_unread() -> Iterator[Row]:
    """Both ends destroy each id at its event, so stock rdma_ucm walks the unread ones."""
    results = _bursts("")
    yield _phase("20,000 at once, with events left unread", results, "connect")
    yield _phase("  disconnect and destroy", results, "disconnect")
    yield ("  REQs and DREQs resent", *_resent(results, ["req", "dreq"]), "", True)


def dead_hosts() -> Iterator[Row]:
    """They are behind the other guest, which answers ARP and forwards nothing."""
    def scatter(count: int) -> list[float]:
        before = CLIENT.counters()
        took = hosts.fields(CLIENT.run(cm_storm(f"scatter -n {count} -w 64 198.18.0.1")))
        return [float(took["resolve_ms"]), float(took["destroy_ms"]),
                (CLIENT.counters() - before)["tx_msgs.req"]]

    def measure() -> list[float]:
        few, many = scatter(600), scatter(6000)
        return [*many, many[0] / few[0]]

    def afresh(stack: str) -> None:
        CLIENT.use("none")
        CLIENT.use(stack)
        storm(CLIENT, SERVER, "cycle", 100, window=1)

    route = f"198.18.0.0/16 via {SERVER.address}"
    with hosts.arranged(CLIENT, f"ip route add {route}", f"ip route del {route}"):
        stock, ours = medians(3, afresh, measure).values()
    yield ("Connects to 6,000 dead hosts, over 600", f"{stock[3]:.1f}x", f"{ours[3]:.1f}x",
           "at most 12x", ours[3] <= 12)
    for work, theirs, mine in zip(("ms to resolve and start 6,000", "ms to destroy them",
                                   "REQs sent meanwhile"), stock, ours):
        yield f"  {work}", f"{theirs:.0f}", f"{mine:.0f}", "", True


def destroy() -> Iterator[Row]:
    count = 3000
    seen = []
    for stack in STACKS:
        load(stack, server_stack="stock")
        result = storm(CLIENT, SERVER, "destroy", count, window=64, timeout=10)
        seen.append((result.client_counters["tx_msgs.dreq"], int(result.server["disconnected"])))
    stock, ours = (f"{sent} sent, {heard} heard" for sent, heard in seen)
    yield "Destroy 3,000 ids, stock peer", stock, ours, "3000 of each", seen[1] == (count, count)


def clean() -> Iterator[Row]:
    def measure() -> list[float]:
        one, many = (complete(storm(CLIENT, SERVER, "burst", count, window), count).client
                     for count, window in ((300, 1), (1000, 64)))
        return [one["connect_ms"] / 300, one["connect_best_ms"], many["connect_ms"] / 1000]

    names = ("Clean connect, one at a time", "  its fastest 50 in a row",
             "Clean connect, 64 at a time")
    for name, (stock, ours, ratio) in zip(names, paired(21, load, measure)):
        yield name, f"{stock:.2f} ms", f"{ours:.2f} ms, {ratio:.2f}x", "no slower", ratio <= 1

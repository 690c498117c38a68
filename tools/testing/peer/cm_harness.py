# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The harness for scripts, which play both ib_cm's consumer and its remote peers.

A script is a function that takes a Harness. It fails if the CM sends a message or raises an event
that the script did not expect, or if an id or a peer is left after the consumer closes. Timeouts
are about 30 s and fast retransmit is off unless the script says otherwise, so that counts are exact
on a slow machine.
"""

import itertools
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import mad
import tap
from consumer import Consumer
from hosts import DEBUGFS, LIB, PARAMETERS, changed, fields
from mad import Mad
from tap import equal, eventually
from wires import InfiniBand, Roce, Sent, Wire

SERVICE = 0x1234
PEER = 2
PEER_GUID = 0x1122334455667700
PING_SERVICE = 0x02ffffffffffffff

# A timeout field means about 2^(field - 8) ms, so this is 33 s.
LONG = 23
PATH = {"pkey": 0xffff, "mtu": 3}

# Values of enum ib_qp_type, ib_qp_state and ib_event_type, and the flag of a delayed MRA.
RC, UC, XRC_INI, XRC_TGT = 2, 3, 9, 10
INIT, RTR, RTS = 1, 2, 3
COMM_EST, PATH_MIG = 4, 6
DELAY = 0x80


@dataclass
class Connection:
    """`id` and `qpn` belong to the local consumer, and `their_*` to the scripted peer."""

    id: int
    their_id: int
    qpn: int
    their_qpn: int
    req: Mad
    peer: int = PEER

    def message(self, type: str, data: bytes = b"", **fields: int) -> Mad:
        """A message from the peer about this connection."""
        defaults = {"rep": {"guid": PEER_GUID + self.peer, "qpn": self.their_qpn},
                    "dreq": {"qpn": self.qpn, "tid": 0xd0000 + self.their_id},
                    "lap": {"qpn": self.qpn}}.get(type, {})
        return mad.make(type, data, **{"tid": self.req.tid, "sender": self.their_id,
                                       "receiver": self.id, **defaults, **fields})


def _counts(text: str) -> dict[str, int]:
    """Read "req=2 rtu" as {"req": 2, "rtu": 1}."""
    return {word.partition("=")[0]: int(word.partition("=")[2] or 1) for word in text.split()}


def table(name: str) -> list[dict[str, str]]:
    return [fields(line) for line in Path(DEBUGFS, name).read_text().splitlines()]


def _reasons() -> Counter[str]:
    return Counter({key: int(value) for line in table("reasons") for key, value in line.items()})


def parameter(name: str, value: object) -> AbstractContextManager[None]:
    return changed(f"{PARAMETERS}/{name}", value)


@contextmanager
def tracing(events: str) -> Iterator[Path]:
    """Yields the file that has the trace of these events."""
    instance = Path("/sys/kernel/tracing/instances/hawser")
    instance.mkdir()
    try:
        (instance / "events" / events / "enable").write_text("1")
        yield instance / "trace"
    finally:
        instance.rmdir()


class Harness:
    """One script's adapter (`wire`) and consumer (`cm`), with steps for both ends."""

    def __init__(self, wire: Any, consumer: Consumer, stock: bool, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.wire = wire
        self.cm = consumer
        self.stock = stock
        self.sysfs = Path("/sys/class/infiniband", wire.device)
        self.guid = int((self.sysfs / "node_guid").read_text().replace(":", ""), 16)
        self.last: Sent | None = None
        self._numbers = itertools.count(0x100)
        self._barriers = 0
        self._listener = 0
        self._reasons_before = Counter() if stock else _reasons()

    # The peer's side.

    def send(self, message: Mad, peer: int = PEER) -> None:
        self.wire.send(message.raw, peer)

    def expect(self, type: str, peer: int = PEER, **expected: object) -> Mad:
        """Take the next message that the CM sends. It must be this one."""
        self.last = self.wire.receive(20)
        if not self.last:
            raise AssertionError(f"nothing was sent; expected {type}")
        message = self.last.mad
        equal((message.type, self.last.peer), (type, peer), f"type and peer of {message}")
        equal({key: getattr(message, key) for key in expected}, expected, str(message))
        return message

    def drain_sent(self) -> list[Sent]:
        """Return every message that the CM has sent and the script has not taken.

        A SIDR_REQ is the barrier: its SIDR_REP follows the responses to all earlier messages.
        """
        self._barriers += 1
        self.send(mad.make("sidr_req", service=PING_SERVICE, sender=self._barriers))
        sent: list[Sent] = []
        while item := self.wire.receive(20):
            if item.mad.type == "sidr_rep" and item.mad.service == PING_SERVICE:
                return sent
            sent.append(item)
        raise AssertionError("the CM does not answer any more")

    def quiet(self) -> None:
        """Check that no further message is sent, and no further event is raised."""
        equal(self.drain_sent(), [], "what was sent")
        while self.cm.fd >= 0 and self.cm.poll(0.05):
            pass
        equal(list(self.cm.events), [], "the consumer's events")

    def request(self, peer: int = PEER, data: bytes = b"", **fields: int) -> Mad:
        """A new REQ from the peer."""
        number = next(self._numbers)
        return mad.make("req", data, **{
            "tid": number, "sender": number, "qpn": number, "guid": PEER_GUID + peer,
            "service": SERVICE, "timeout": LONG, "local_timeout": LONG, "ack_timeout": LONG,
            "retries": 3, **PATH, **self.wire.peer_path(peer), **fields})

    # The consumer's side. Each method from req_sent() on brings an id to that state.

    def listen(self) -> int:
        self._listener = self._listener or self.cm.create(service=SERVICE)
        return self._listener

    def path(self, peer: int = PEER) -> dict[str, int | bytes]:
        return {**PATH, "life": LONG - 1, **self.wire.consumer_path(peer)}

    def send_req(self, peer: int = PEER, id: int = 0, ret: int = 0,
                 **arguments: int | bytes) -> int:
        """Call ib_send_cm_req(), and return the id."""
        id = id or self.cm.create()
        defaults = self.path(peer) | {"service": SERVICE, "qp_type": RC, "qpn": next(self._numbers),
                                      "timeout": LONG, "local_timeout": LONG, "retries": 3}
        self.cm.call("req", id, ret, **(defaults | arguments))
        return id

    def connection_for(self, req: Mad, peer: int = PEER) -> Connection:
        """Return the Connection for a REQ that the local CM has sent."""
        number = next(self._numbers)
        return Connection(req.sender, number, req.qpn, number, req, peer)

    def req_sent(self, peer: int = PEER, id: int = 0, **arguments: int | bytes) -> Connection:
        id = self.send_req(peer, id, 0, **arguments)
        return self.connection_for(self.expect("req", peer, sender=id), peer)

    def rep_rcvd(self, peer: int = PEER, **arguments: int | bytes) -> Connection:
        c = self.req_sent(peer, 0, **arguments)
        self.send(c.message("rep"), peer)
        self.cm.expect_event("rep", c.id)
        return c

    def connected(self, peer: int = PEER, **arguments: int | bytes) -> Connection:
        c = self.rep_rcvd(peer, **arguments)
        self.cm.call("rtu", c.id)
        self.expect("rtu", peer)
        return c

    def req_rcvd(self, req: Mad | None = None, **expected: object) -> Connection:
        self.listen()
        req = req or self.request()
        self.send(req)
        id = self.cm.expect_event("req", 0, **expected)["id"]
        return Connection(id, req.sender, next(self._numbers), req.qpn, req)

    def rep_sent(self, req: Mad | None = None) -> Connection:
        c = self.req_rcvd(req)
        self.cm.call("rep", c.id, qpn=c.qpn)
        self.expect("rep", sender=c.id, receiver=c.their_id)
        return c

    def accepted(self, req: Mad | None = None) -> Connection:
        c = self.rep_sent(req)
        self.send(c.message("rtu"))
        self.cm.expect_event("rtu", c.id)
        return c

    # Counters and debugfs. Stock counts differently, so these checks apply only to ours.

    def _counters(self) -> dict[str, dict[str, int]]:
        def read(group: str, barriers: str = "") -> dict[str, int]:
            counts = {type: int((self.sysfs / "ports/1" / group / type).read_text())
                      - (self._barriers if type == barriers else 0) for type in mad.TYPES}
            return {type: count for type, count in counts.items() if count}

        return {"tx": read("cm_tx_msgs", "sidr_rep"), "retries": read("cm_tx_retries"),
                "rx": read("cm_rx_msgs", "sidr_req"), "duplicates": read("cm_rx_duplicates")}

    def counters(self, tx: str = "", retries: str = "", rx: str = "", duplicates: str = "") -> None:
        """The port's counters are these, written as "req=2 rtu", and all others are 0."""
        self.quiet()
        if not self.stock:
            eventually(self._counters, {"tx": _counts(tx), "retries": _counts(retries),
                                        "rx": _counts(rx), "duplicates": _counts(duplicates)},
                       "the counters", timeout=2)

    def reasons(self, expected: str = "") -> None:
        """Check that the reasons counted during this script are exactly `expected`."""
        if not self.stock:
            eventually(lambda: dict(_reasons() - self._reasons_before), _counts(expected),
                       "the reasons")

    def usage(self, key: str) -> int:
        return int(next(line for line in table("usage") if line["dev"] == self.wire.device)[key])

    def row(self, name: str, **match: str) -> dict[str, str]:
        """The last line of a debugfs file that is about this adapter and has these values."""
        wanted = {"dev": self.wire.device, **match}.items()
        return [line for line in table(name) if wanted <= line.items()][-1]


Script = Callable[[Harness], None]
_cases: dict[str, list[tap.Case]] = {"hawser": [], "stock": []}
_loaded = ""


def _load(stack: str) -> None:
    global _loaded
    if stack != _loaded:
        subprocess.run([LIB / "stack.sh", stack], check=True)
        for module in ("cm_probe", "mock_ib"):
            if not Path("/sys/module", module).exists():
                subprocess.run(["insmod", LIB / f"{module}.ko"], check=True)
        _loaded = stack


def _run_script(function: Script, make_wire: type[Wire], stack: str,
                params: dict[str, object]) -> None:
    _load(stack)
    with ExitStack() as cleanup:
        if stack == "hawser":
            cleanup.enter_context(parameter("early_resend", "N"))
            for name, value in params.items():
                cleanup.enter_context(parameter(name, value))
        wire = make_wire()
        cleanup.callback(wire.unplug)
        consumer = Consumer(wire.device)
        cleanup.callback(consumer.close)

        harness = Harness(wire, consumer, stack == "stock", cleanup)
        function(harness)
        if harness.sysfs.exists():
            harness.quiet()

    if stack == "hawser":
        nothing: list[dict[str, str]] = []
        eventually(lambda: [line for name in ("ids", "peers") for line in table(name)
                            if line["dev"] == wire.device], nothing, "what is left")


def script(only: type[Wire] | None = None, stock: bool = False,
           **params: object) -> Callable[[Script], Script]:
    """Register a script for both wires or `only` one; with `stock`, for the stock module too."""
    def register(function: Script) -> Script:
        for wire in [only] if only else [InfiniBand, Roce]:
            for stack in ["hawser", "stock"] if stock else ["hawser"]:
                _cases[stack].append((f"{function.__name__} [{wire.__name__}, {stack}]",
                                      partial(_run_script, function, wire, stack, params)))
        return function
    return register


def main() -> None:
    try:
        tap.run(_cases["stock"] + _cases["hawser"])
    finally:
        if _loaded:
            subprocess.run(["rmmod", "cm_probe", "mock_ib"], check=True)

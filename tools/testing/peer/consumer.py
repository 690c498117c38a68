# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The local end of a script: ib_cm's calls and events, through the cm_probe module."""

import os
import select
from collections import deque
from typing import Any

from hosts import fields
from tap import equal

EVENTS = """req_error req rep_error rep rtu user_established dreq_error dreq drep timewait_exit
    mra rej lap_error lap apr sidr_req_error sidr_req sidr_rep""".split()
STATES = """idle listen req_sent req_rcvd mra_req_sent mra_req_rcvd rep_sent rep_rcvd mra_rep_sent
    mra_rep_rcvd established dreq_sent dreq_rcvd timewait sidr_req_sent sidr_req_rcvd""".split()

Record = dict[str, Any]


def _parse(line: str) -> Record:
    record: Record = {}
    for key, text in fields(line).items():
        if text.startswith("x"):
            record[key] = bytes.fromhex(text[1:]).rstrip(b"\0")
        else:
            record[key] = text if "/" in text else int(text)
    return record


def has(record: Record, **expected: object) -> None:
    """Check that `record` has these values. Its other keys are ignored."""
    equal({key: record.get(key) for key in expected}, expected, str(record))


class Consumer:
    def __init__(self, device: str) -> None:
        self.fd = os.open("/dev/cm_probe", os.O_RDWR)
        self.events: deque[Record] = deque()
        self._replies: deque[Record] = deque()
        self._partial = ""
        self.call("use", name=device.encode())

    def close(self) -> None:
        """Destroy every id."""
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1

    def poll(self, timeout: float) -> bool:
        """Read the module's replies and events. Returns whether there were any."""
        if not select.select([self.fd], [], [], timeout)[0]:
            return False
        *lines, self._partial = (self._partial + os.read(self.fd, 1 << 16).decode()).split("\n")
        for record in map(_parse, lines):
            if "event" in record:
                self.events.append({**record, "event": EVENTS[record["event"]]})
            else:
                self._replies.append(record)
        return True

    def call(self, verb: str, id: int = 0, ret: int = 0, **arguments: int | bytes) -> Record:
        """Make a call, which must return `ret`."""
        words = (f"{key}={value.hex() if isinstance(value, bytes) else value}"
                 for key, value in arguments.items())
        os.write(self.fd, f"{verb} id={id} {' '.join(words)}".encode())
        while not self._replies:
            self.poll(0)
        reply = self._replies.popleft()
        equal(reply["ret"], ret, f"the result of {verb}")
        return reply

    def create(self, **arguments: int) -> int:
        return int(self.call("create", 0, 0, **arguments)["id"])

    def state(self, id: int) -> str:
        return STATES[int(self.call("state", id)["state"])]

    def expect_event(self, event: str, id: int = 0, **expected: object) -> Record:
        """Take the next event, of `id` if that is given, and check its type and fields."""
        while not (ours := [record for record in self.events if id in (0, record["id"])]):
            if not self.poll(20):
                raise AssertionError(f"no event came; expected {event}")
        self.events.remove(ours[0])
        has(ours[0], event=event, **expected)
        return ours[0]

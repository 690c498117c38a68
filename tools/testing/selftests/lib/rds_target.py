#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rds_target.py ADDRESS: the target of RDMA tests, which registers memory on request at port 4000.

"get SIZE", "for_dest SIZE", "map SIZE" and "once SIZE" fill the memory with a pattern, register it
by that method, and reply with its cookie. "free" frees the MR, "show" replies with the memory's
contents, and "pinned" with the number of pinned pages. "refill COOKIE" reverses the contents and
replies with the cookie again. "neighbours" changes the bytes beside a new MR, frees the MR, and
replies whether that has kept them intact.
"""

import struct
import sys
from collections.abc import Callable

import rds
from rds import MIB, NOTIFY_ME, SOL_RDS, Control, Memory, Socket
from tap import equal

# So that the memory starts and ends inside a page.
OFFSET = 1000


class Initiator(Socket):
    """A socket at `near` that is connected to the target at `far`."""

    def __init__(self, near: str, far: str) -> None:
        super().__init__(near, bufsize=2 * MIB)
        self.connect((far, 4000))

    def __enter__(self) -> "Initiator":
        return self

    def rpc(self, request: str, *controls: Control) -> tuple[bytes, dict[int, bytes]]:
        self.sendmsg([request.encode()], controls)
        return self.recv_with_cmsgs()

    def get_cookie(self, how: str, size: int) -> int:
        cookie, = struct.unpack("Q", self.rpc(f"{how} {size}")[1][rds.RDMA_DEST])
        equal(cookie >> 32, OFFSET, "the cookie's offset")
        return int(cookie)

    def silent_op(self, kind: Callable[..., Control], *arguments: object, flags: int = 0) -> int:
        """An operation with no message. Returns its status."""
        self.sendmsg([], [kind(*arguments, flags=flags | NOTIFY_ME | rds.SILENT, token=2**63 + 5)])
        token, status = self.notification()
        equal(token, 2**63 + 5)
        return status


def freeing_keeps_neighbours(s: Socket) -> bool:
    memory = Memory(3 * OFFSET)
    cookie = s.get_mr(memory.address + OFFSET, OFFSET)
    memory.bytes[:OFFSET] = memory.bytes[2 * OFFSET:] = pattern(OFFSET)
    s.free_mr(cookie)
    return bool(memory.bytes[:OFFSET] == memory.bytes[2 * OFFSET:] == pattern(OFFSET))


def serve(s: Socket) -> None:
    memory, size, cookie = Memory(2 * MIB), 0, 0
    while True:
        request, sender = s.recvfrom(MIB)
        word, _, rest = request.partition(b" ")
        answer, controls = b"", []
        if word in (b"get", b"for_dest", b"map", b"once"):
            size = int(rest)
            memory.bytes[OFFSET:OFFSET + size] = pattern(size)
        if word in (b"get", b"for_dest"):
            cookie = s.get_mr(memory.address + OFFSET, size, for_dest=word == b"for_dest")
            controls = [(SOL_RDS, rds.RDMA_DEST, struct.pack("Q", cookie))]
        elif word in (b"map", b"once"):
            controls = [(SOL_RDS, rds.RDMA_MAP, struct.pack(
                "4Q", memory.address + OFFSET, size, 0, rds.USE_ONCE * (word == b"once")))]
        elif word == b"free":
            s.free_mr(cookie, rds.INVALIDATE)
        elif word == b"show":
            answer = memory.bytes[OFFSET:OFFSET + size]
        elif word == b"refill":
            memory.bytes[OFFSET:OFFSET + size] = pattern(size)[::-1]
            controls = [(SOL_RDS, rds.RDMA_DEST, struct.pack("Q", int(rest)))]
        elif word == b"neighbours":
            answer = b"intact" if freeing_keeps_neighbours(s) else b"overwritten"
        elif word == b"pinned":
            answer = b"%d" % rds.pinned_pages()
        s.sendmsg([answer], controls, 0, sender)


def pattern(size: int) -> bytes:
    return (bytes(range(251)) * (size // 251 + 1))[:size]


if __name__ == "__main__":
    with Socket(sys.argv[1], 4000, bufsize=2 * MIB) as server:
        server.set_timeouts(0)
        serve(server)

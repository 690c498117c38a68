# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma_ucm's commands field by field, for tests of the interface itself. Any field may be wrong."""

import ctypes
import errno
import mmap
import os
import select
import struct
from pathlib import Path
from typing import Any, NamedTuple

from tap import equal
from ucm import COMMANDS, EVENTS, TCP, Address, pack_address

LIBC = ctypes.CDLL(None, use_errno=True)
FEATURES = Path(__file__).with_name("features.h").read_text()
HAS_USER_EVENTS = "HAVE_WRITE_CM_EVENT" in FEATURES
HAS_SERVICES = "HAVE_RDMA_RESOLVE_IB_SERVICE" in FEATURES
ROOM = 512
UNTOUCHED = b"\xa5"
# GMP, primary and both ways.
PATH_FLAGS = 0x2b

_CONN = "qpn:I qkey:I data:256s size:B params:6s valid:B id:I reserved:I vendor:I attr:I"
LAYOUTS = {name: dict(field.split(":") for field in fields.split()) for name, fields in {
    "create": "uid:Q response:Q space:H qp_type:B pad:5s",
    "destroy": "response:Q id:I reserved:I",
    "bind_ip": "response:Q addr:28s id:I",
    "resolve_ip": "src:28s dst:28s id:I timeout:I",
    "resolve_route": "id:I timeout:I",
    "query_route": "response:Q id:I option:I",
    "connect": _CONN,
    "listen": "id:I backlog:I",
    "accept": f"uid:Q {_CONN}",
    "reject": "id:I size:B reason:B reserved:H data:256s",
    "disconnect": "id:I",
    "init_qp_attr": "response:Q id:I state:I",
    "get_event": "response:Q",
    "get_option": "id:I",
    "set_option": "optval:Q id:I level:I name:I optlen:I",
    "notify": "id:I event:I",
    "join_ip": "response:Q uid:Q addr:28s id:I",
    "leave": "response:Q id:I reserved:I",
    "migrate": "response:Q id:I fd:I",
    "query": "response:Q id:I option:I",
    "bind": "id:I addr_size:H reserved:H addr:128s",
    "resolve_addr": "id:I timeout:I src_size:H dst_size:H reserved:I src:128s dst:128s",
    "join": "response:Q uid:Q id:I addr_size:H flags:H addr:128s",
    "resolve_service": "id:I reserved:I service:Q data:64s flags:I pad:4s",
    "write_event": "id:I reserved:I event:I status:I arg:Q data:296s",
}.items()}
DEFAULTS = {"uid": 0x1122334455667788, "space": TCP, "timeout": 30000, "valid": 1}


def address_of(buffer: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


# The first byte of a page that may be neither read nor written, after a page that may.
_PAGES = mmap.mmap(-1, 2 * mmap.PAGESIZE)
FAULT = address_of(_PAGES) + mmap.PAGESIZE
equal(LIBC.mprotect(ctypes.c_void_p(FAULT), mmap.PAGESIZE, 0), 0, "the result of mprotect")


class Reply(NamedTuple):
    """The errno's name or "", and the response buffer up to its last byte that was written."""

    error: str
    data: bytes

    @property
    def word(self) -> int:
        equal(self.error, "", "the error")
        return int(struct.unpack_from("=I", self.data.ljust(4, UNTOUCHED))[0])


class Event(NamedTuple):
    uid: int
    id: int
    type: str


def parse_event(raw: bytes) -> Event:
    uid, id, type = struct.unpack_from("=QII", raw)
    return Event(uid, id, EVENTS[type])


class RawChannel:
    def __init__(self, flags: int = os.O_NONBLOCK) -> None:
        self.fd = os.open("/dev/infiniband/rdma_cm", os.O_RDWR | flags)

    def __enter__(self) -> "RawChannel":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    @staticmethod
    def pack(command: str, room: int = ROOM, stated: int | None = None, **fields: Any) -> bytes:
        """`room` and `stated` are the header's out and in. An address sets its size too."""
        for name in {"addr", "src", "dst"} & fields.keys():
            fields[name] = pack_address(fields[name])
            fields.setdefault(f"{name}_size", len(fields[name]))
        layout = LAYOUTS[command]
        body = struct.pack("=" + "".join(layout.values()), *(
            fields.get(name, DEFAULTS.get(name, b"" if kind[-1] == "s" else 0))
            for name, kind in layout.items()))
        return struct.pack("=IHH", COMMANDS.index(command),
                           len(body) if stated is None else stated, room) + body

    def write(self, message: bytes | int, length: int) -> str:
        """Write `length` bytes from a string or an address. Returns the errno's name or ""."""
        pointer = ctypes.c_void_p(message) if isinstance(message, int) else message
        result = LIBC.write(self.fd, pointer, ctypes.c_size_t(length))
        if result < 0:
            return errno.errorcode.get(ctypes.get_errno(), str(ctypes.get_errno()))
        equal(result, length, "the result of write")
        return ""

    def call(self, command: str, value: bytes = b"", **fields: Any) -> Reply:
        """`value` is an option's."""
        response, option = bytearray(UNTOUCHED * 2 * ROOM), bytearray(value + b"\0")
        message = self.pack(command, **{"response": address_of(response), "optlen": len(value),
                                        "optval": address_of(option), **fields})
        return Reply(self.write(message, len(message)), bytes(response).rstrip(UNTOUCHED))

    def must(self, command: str, **fields: Any) -> Reply:
        reply = self.call(command, **fields)
        equal(reply.error, "", f"the error of {command}")
        return reply

    def batch(self, messages: list[bytes]) -> None:
        """Run many commands with few system calls: writev() gives each element its own write."""
        for start in range(0, len(messages), 1024):
            part = messages[start:start + 1024]
            equal(os.writev(self.fd, part), sum(map(len, part)), "the bytes written")

    def create(self, **fields: Any) -> int:
        return self.must("create", **fields).word

    def bound(self, addr: Address, **fields: Any) -> int:
        id = self.create(**fields)
        self.must("bind", id=id, addr=addr)
        return id

    def is_readable(self, timeout: float = 0) -> bool:
        return bool(select.select([self.fd], [], [], timeout)[0])

    def wait(self) -> None:
        equal(self.is_readable(60), True, "whether an event came")

    def event(self) -> Event:
        self.wait()
        return parse_event(self.must("get_event").data)

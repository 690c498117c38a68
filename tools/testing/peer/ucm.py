# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma_cm's calls and events, through rdma_ucm's own interface and with no library between."""

import ctypes
import errno
import ipaddress
import os
import select
import socket
import struct
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from consumer import Record, has
from tap import equal

TCP, UDP, IB = 0x106, 0x111, 0x13f
AF_IB = 27
SYS_SETRESUID = {"x86_64": 117, "aarch64": 147}[os.uname().machine]

COMMANDS = """create destroy bind_ip resolve_ip resolve_route query_route connect listen accept
    reject disconnect init_qp_attr get_event get_option set_option notify join_ip leave migrate
    query bind resolve_addr join resolve_service write_event""".split()
EVENTS = """addr_resolved addr_error route_resolved route_error connect_request connect_response
    connect_error unreachable rejected established disconnected device_removal multicast_join
    multicast_error addr_change timewait_exit addrinfo_resolved addrinfo_error user
    internal""".split()
OPTIONS = {"tos": (0, "B"), "reuseaddr": (1, "i"), "afonly": (2, "i"), "ack_timeout": (3, "B")}
PARAMS = "srq responder_resources initiator_depth flow_control retry_count rnr_retry_count".split()


@dataclass(frozen=True)
class Gid:
    """An AF_IB address."""

    gid: int
    pkey: int = 0xffff
    service: int = 0


# An IP address and a port, perhaps with a scope; or a GID; or a raw sockaddr.
Address = tuple[str, int] | tuple[str, int, int] | Gid | bytes


def pack_address(address: Address) -> bytes:
    if isinstance(address, bytes):
        return address
    if isinstance(address, Gid):
        return struct.pack("=H", AF_IB) + struct.pack(
            "!HI16sQQQ", address.pkey, 0, address.gid.to_bytes(16, "big"), address.service,
            2**64 - 1 if address.service else 0, 0)
    ip = ipaddress.ip_address(address[0])
    port = struct.pack("!H", address[1])
    if ip.version == 4:
        return struct.pack("=H2s4s8x", socket.AF_INET, port, ip.packed)
    return struct.pack("=H2s4x16sI", socket.AF_INET6, port, ip.packed, sum(address[2:]))


def _unpack(raw: bytes) -> Address | None:
    family, = struct.unpack_from("=H", raw)
    port, = struct.unpack_from("!H", raw, 2)
    if family == AF_IB:
        return Gid(int.from_bytes(raw[8:24], "big"), port, int.from_bytes(raw[24:32], "big"))
    ip = raw[4:8] if family == socket.AF_INET else raw[8:24]
    return (str(ipaddress.ip_address(ip)), port) if family else None


def path_record(raw: bytes) -> Record:
    """The fields of a path record in the SA's wire format."""
    (service, dgid, sgid, dlid, slid, flow, traffic_class, _, pkey, qos, mtu, _,
     life) = struct.unpack_from("!Q16s16sHHIBBHHBBB", raw)
    return {"service": service, "dgid": int.from_bytes(dgid, "big"),
            "sgid": int.from_bytes(sgid, "big"), "dlid": dlid, "slid": slid,
            "flow_label": flow >> 8 & 0xfffff, "hop_limit": flow & 0xff, "pkey": pkey,
            "traffic_class": traffic_class, "sl": qos & 0xf, "mtu": mtu & 0x3f, "life": life & 0x3f}


def ip_header(src: tuple[str, int], dst: str, version: int = 0, kind: int = 0) -> bytes:
    """The RDMA IP CM header, which starts the private data of a REQ."""
    ends = [ipaddress.ip_address(ip) for ip in (src[0], dst)]
    return (struct.pack("!BBH", version, (kind or ends[0].version) << 4, src[1])
            + b"".join(end.packed.rjust(16, b"\0") for end in ends))


def refused(code: int, call: Any, *arguments: object, **keywords: object) -> None:
    """The call must fail with this errno."""
    try:
        call(*arguments, **keywords)
    except OSError as error:
        names: dict[int | None, str] = {number: name for number, name in errno.errorcode.items()}
        equal(names.get(error.errno, error.errno), names.get(code, code),
              f"the error of {call}{arguments}")
    else:
        raise AssertionError(f"{call}{arguments} did not fail")


def _become(uid: int) -> None:
    """Unlike os.setresuid(), this changes only the calling thread."""
    equal(ctypes.CDLL(None).syscall(SYS_SETRESUID, uid, uid, uid), 0, "the result of setresuid")


class Channel:
    """An rdma_ucm file and its ids. With a `uid`, a thread of that user makes the calls."""

    def __init__(self, uid: int = 0) -> None:
        self._thread = ThreadPoolExecutor(1, initializer=_become, initargs=(uid,)) if uid else None
        self.fd = self._run(os.open, "/dev/infiniband/rdma_cm", os.O_RDWR | os.O_NONBLOCK)
        self.events: deque[Record] = deque()
        self.buffer = ctypes.create_string_buffer(1024)
        self.out = ctypes.addressof(self.buffer)

    def __enter__(self) -> "Channel":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)
        if self._thread:
            self._thread.shutdown()

    def _run(self, call: Callable[..., int], *arguments: object) -> int:
        return self._thread.submit(call, *arguments).result() if self._thread else call(*arguments)

    def call(self, command: str, layout: str, *values: object) -> bytes:
        body = struct.pack("=" + layout, *values)
        header = struct.pack("=IHH", COMMANDS.index(command), len(body), 512)
        self._run(os.write, self.fd, header + body)
        return self.buffer.raw

    def create(self, space: int = TCP, qp_type: int = 0) -> "Id":
        number, = struct.unpack_from("=I", self.call("create", "QQHB5x", 1, self.out, space,
                                                     qp_type))
        return Id(self, number, space == UDP)

    def listener(self, address: Address, space: int = TCP, backlog: int = 0) -> "Id":
        id = self.create(space)
        id.bind(address)
        id.listen(backlog)
        return id

    def resolved(self, dst: Address, src: Address = b"", space: int = TCP) -> "Id":
        id = self.create(space)
        id.resolve(dst, src)
        id.expect_event("addr_resolved")
        return id

    def routed(self, dst: Address, src: Address = b"", space: int = TCP) -> "Id":
        id = self.resolved(dst, src, space)
        id.route()
        id.expect_event("route_resolved")
        return id

    def poll(self, timeout: float) -> bool:
        """Read one event. Returns whether there was any."""
        if not select.select([self.fd], [], [], timeout)[0]:
            return False
        raw = self.call("get_event", "Q", self.out)
        _, id, event, status, qpn, qkey = struct.unpack_from("=QIIiII", raw)
        self.events.append({
            "id": id, "event": EVENTS[event], "status": status, "qpn": qpn, "qkey": qkey,
            "data": raw[28:284].rstrip(b"\0"), "size": raw[284], **dict(zip(PARAMS, raw[285:])),
            "ud_dgid": int.from_bytes(raw[28:44], "big"), "ud_data": raw[60:316].rstrip(b"\0"),
            "ud_size": raw[316], "ece": struct.unpack_from("=II", raw, 328)})
        return True

    def expect_event(self, event: str, id: int | None = None, **expected: object) -> Record:
        """Take the next event, of `id` if that is given, and check its type and fields."""
        while not (ours := [record for record in self.events if id in (None, record["id"])]):
            if not self.poll(30):
                raise AssertionError(f"no event came; expected {event}")
        self.events.remove(ours[0])
        has(ours[0], event=event, **expected)
        return ours[0]

    def request(self, **expected: object) -> "Id":
        return Id(self, self.expect_event("connect_request", None, **expected)["id"])

    def quiet(self, timeout: float = 0.2) -> None:
        """Check that no event is left, and that none arrives within `timeout` seconds."""
        while self.poll(timeout):
            pass
        equal([(record["id"], record["event"]) for record in self.events], [], "the events")


@dataclass
class Id:
    channel: Channel
    number: int
    ud: bool = False

    def expect_event(self, event: str, **expected: object) -> Record:
        return self.channel.expect_event(event, self.number, **expected)

    def destroy(self) -> None:
        self.channel.call("destroy", "QI4x", self.channel.out, self.number)

    def set(self, option: str, value: int) -> None:
        name, layout = OPTIONS[option]
        self._set(0, name, struct.pack(layout, value))

    def set_path(self, record: bytes) -> None:
        # GMP, primary and both ways.
        self._set(1, 1, struct.pack("=I4x64s", 0x2b, record))

    def _set(self, level: int, name: int, value: bytes) -> None:
        self.channel.buffer.raw = value
        self.channel.call("set_option", "QIIII", self.channel.out, self.number, level, name,
                          len(value))

    def bind(self, address: Address) -> None:
        raw = pack_address(address)
        self.channel.call("bind", "IH2x128s", self.number, len(raw), raw)

    def listen(self, backlog: int = 0) -> None:
        self.channel.call("listen", "II", self.number, backlog)

    def resolve(self, dst: Address, src: Address = b"", timeout_ms: int = 30000) -> None:
        ends = pack_address(src), pack_address(dst)
        self.channel.call("resolve_addr", "IIHH4x128s128s", self.number, timeout_ms,
                          *map(len, ends), *ends)

    def resolve_service(self, name: bytes = b"", service: int = 0) -> None:
        self.channel.call("resolve_service", "I4xQ64sI4x", self.number, service, name,
                          bool(service) | bool(name) << 1)

    def route(self, timeout_ms: int = 30000) -> None:
        self.channel.call("resolve_route", "II", self.number, timeout_ms)

    def _pack(self, data: bytes, qpn: int, params: dict[str, int], valid: bool = True) -> bytes:
        return struct.pack("=II256s8B", qpn or 0x7000 + self.number, 0, data, len(data),
                           *(params.get(name, 0) for name in PARAMS), valid)

    def connect(self, data: bytes = b"", qpn: int = 0, ece: tuple[int, int] = (0, 0),
                **params: int) -> None:
        self.channel.call("connect", "272sI4xII", self._pack(data, qpn, params), self.number, *ece)

    def accept(self, data: bytes = b"", qpn: int = 0, ece: tuple[int, int] = (0, 0),
               **params: int) -> None:
        self.channel.call("accept", "Q272sI4xII", 1, self._pack(data, qpn, params), self.number,
                          *ece)

    def establish(self) -> None:
        self.channel.call("accept", "Q272sI4x8x", 1, self._pack(b"", 0, {}, False), self.number)

    def reject(self, data: bytes = b"", reason: int = 0) -> None:
        self.channel.call("reject", "IBB2x256s", self.number, len(data), reason, data)

    def disconnect(self) -> None:
        self.channel.call("disconnect", "I", self.number)

    def notify(self, event: int) -> None:
        self.channel.call("notify", "II", self.number, event)

    def join(self, address: Address, send_only: bool = False) -> int:
        """Returns the number that the group's events come with."""
        raw = pack_address(address)
        reply = self.channel.call("join", "QQIHH128s", self.channel.out, 1, self.number, len(raw),
                                  send_only, raw)
        return int(struct.unpack_from("=I", reply)[0])

    def leave(self, group: int) -> None:
        self.channel.call("leave", "QI4x", self.channel.out, group)

    def qp_attr(self, state: int) -> Record:
        raw = self.channel.call("init_qp_attr", "QII", self.channel.out, self.number, state)
        names = "mask state _ mtu _ qkey rq_psn sq_psn dest_qpn access".split()
        return {**dict(zip(names, struct.unpack_from("=10I", raw))), "sl": raw[66],
                "dgid": raw[40:56], "hop_limit": raw[61], "dlid": raw[64] | raw[65] << 8,
                "is_global": raw[69], "port": raw[133], "timeout": raw[134]}

    def _query(self, what: int) -> bytes:
        return self.channel.call("query", "QII", self.channel.out, self.number, what)

    def ends(self) -> tuple[Any, Any]:
        raw = self._query(0)
        return _unpack(raw[16:144]), _unpack(raw[144:272])

    def device_guid(self) -> int:
        return int.from_bytes(self._query(0)[:8], "big")

    def service_records(self) -> list[bytes]:
        raw = self._query(3)
        return [raw[8 + 176 * index:][:176] for index in range(struct.unpack_from("=I", raw)[0])]

    def raw_path(self) -> bytes:
        return self._query(1)[16:80]

    def path(self) -> Record:
        return path_record(self.raw_path())

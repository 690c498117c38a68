# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""AF_RDS from Python, what an admin sees of it, and its stress test."""

import ctypes
import mmap
import os
import resource
import select
import socket
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, cast

from adapters import Daemon
from hosts import Host, changed, fields
from matchers import at_least, containing
from tap import equal, eventually

LIBC = ctypes.CDLL(None, use_errno=True)

SOL_RDS = 276
CANCEL_SENT_TO, GET_MR, FREE_MR, RECVERR, CONG_MONITOR, GET_MR_FOR_DEST = 1, 2, 3, 5, 6, 7
TRANSPORT, RXPATH_LATENCY = 8, 10
RDMA, TCP, LOOP = 0, 2, 3
(RDMA_ARGS, RDMA_DEST, RDMA_MAP, RDMA_STATUS, CONG_UPDATE, FADD, CSWP, MASKED_FADD,
 MASKED_CSWP) = range(1, 10)
LATENCY, ZCOPY_COOKIE, ZCOPY_COMPLETION = 11, 12, 13
WRITE, FENCE, INVALIDATE, USE_ONCE, NOTIFY_ME, SILENT = 1, 2, 4, 8, 0x20, 0x40
DONE, REMOTE_ERROR, CANCELED, DROPPED, OTHER_ERROR = range(5)
COUNTERS, CONNECTIONS, UNSENT, UNACKNOWLEDGED, UNREAD, SOCKETS = 10000, 10001, *range(10003, 10007)
TCP_SOCKETS = 10007
SO_SNDBUFFORCE, SO_RCVBUFFORCE, SO_ZEROCOPY, MSG_ZEROCOPY = 32, 33, 60, 0x4000000
SET_TOS, GET_TOS = 0x89e0, 0x89e1
MIB = 1 << 20

# Stock RDS takes its transport lock and an id's lock in both orders, which lockdep reports.
STOCK_CAN_CONNECT = not Path("/proc/lockdep").exists()

Control = tuple[int, int, bytes]
_libc = ctypes.CDLL(None, use_errno=True)


class Memory:
    """Anonymous memory whose address can be passed to the kernel."""

    def __init__(self, size: int, content: bytes = b"") -> None:
        self.bytes = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        self.bytes[:len(content)] = content
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))


class Socket(socket.socket):
    """An RDS socket. It poses as an IP socket, so that Python converts its addresses."""

    def __init__(self, address: str = "", port: int = 0, transport: int | None = None,
                 bufsize: int = 0) -> None:
        raw = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
        super().__init__(socket.AF_INET6 if ":" in address else socket.AF_INET,
                         socket.SOCK_SEQPACKET, 0, raw.detach())
        self._kept: list[Memory] = []
        try:
            if transport is not None:
                self.setsockopt(SOL_RDS, TRANSPORT, transport)
            for option in (SO_SNDBUFFORCE, SO_RCVBUFFORCE) if bufsize else ():
                self.setsockopt(socket.SOL_SOCKET, option, bufsize)
            self.set_timeouts(60)
            if address:
                self.bind(socket.getaddrinfo(address, port, type=socket.SOCK_DGRAM)[0][4])
        except OSError:
            self.close()
            raise

    def __enter__(self) -> "Socket":
        return self

    def set_timeouts(self, seconds: float) -> None:
        for option in socket.SO_SNDTIMEO, socket.SO_RCVTIMEO:
            self.setsockopt(socket.SOL_SOCKET, option,
                            struct.pack("ll", *divmod(int(seconds * 1e6), 1000000)))

    @property
    def name(self) -> Any:
        return self.getsockname()

    def ready(self, timeout: float = 0) -> int:
        """Return the events that poll() reports within `timeout` seconds."""
        poll = select.poll()
        poll.register(self, select.POLLIN | select.POLLOUT | select.POLLWRBAND)
        return sum(events for _, events in poll.poll(timeout * 1000))

    def recv_with_cmsgs(self, flags: int = 0) -> tuple[bytes, dict[int, bytes]]:
        """A message, and the last of its control messages of each type."""
        data, controls, _, _ = self.recvmsg(MIB, 1024, flags)
        return data, {kind: body for _, kind, body in controls}

    def notification(self) -> tuple[int, int]:
        """Receive exactly one RDMA completion notification, and return its token and status."""
        data, controls, _, _ = self.recvmsg(1, socket.CMSG_SPACE(16))
        equal((data, [kind for _, kind, _ in controls]), (b"", [RDMA_STATUS]), "what came")
        token, status = struct.unpack_from("Qi", controls[0][2])
        return token, status

    def get_mr(self, address: int, size: int, flags: int = 0, for_dest: bool = False) -> int:
        cookie = ctypes.c_uint64()
        args = struct.pack("4Q", address, size, ctypes.addressof(cookie), flags)
        args = bytes(128 * for_dest) + args
        # The socket's own setsockopt() would stop all other threads while it waits.
        if LIBC.setsockopt(self.fileno(), SOL_RDS, GET_MR_FOR_DEST if for_dest else GET_MR, args,
                           len(args)):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return cookie.value

    def free_mr(self, cookie: int, flags: int = 0) -> None:
        self.setsockopt(SOL_RDS, FREE_MR, struct.pack("2Q", cookie, flags))

    def transfer(self, cookie: int, remote: tuple[int, int], local: Sequence[tuple[int, int]],
                 flags: int = NOTIFY_ME, token: int = 0) -> Control:
        vector = b"".join(struct.pack("2Q", *piece) for piece in local)
        self._kept.append(Memory(len(vector) + 1, vector))
        return SOL_RDS, RDMA_ARGS, struct.pack("7Q", cookie, *remote, self._kept[-1].address,
                                               len(local), flags, token)

    def info(self, option: int, bufsize: int = MIB) -> list[bytes]:
        """Return the records of an RDS_INFO_* list. An OSError's filename is the size needed."""
        buffer, size = ctypes.create_string_buffer(bufsize), ctypes.c_int(bufsize)
        each = _libc.getsockopt(self.fileno(), SOL_RDS, option, buffer, ctypes.byref(size))
        if each < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), size.value)
        raw = buffer.raw[:size.value]
        return [raw[at:at + each] for at in range(0, len(raw), each or 1)]


def atomic(kind: int, cookie: int, local: int, remote: int, *operands: int,
           flags: int = NOTIFY_ME, token: int = 0) -> Control:
    return SOL_RDS, kind, struct.pack("9Q", cookie, local, remote, *(*operands, 0, 0, 0)[:4],
                                      flags, token)


def counters() -> Counter[str]:
    with Socket() as probe:
        return Counter({record[:32].rstrip(b"\0").decode(): struct.unpack("Q", record[32:])[0]
                        for record in probe.info(COUNTERS, 16384)})


def drops(before: Counter[str] | None = None) -> dict[str, int]:
    """The reasons that have been counted, since `before`."""
    return {name.removeprefix("drop_"): count
            for name, count in (counters() - (before or Counter())).items()
            if name.startswith("drop_")}


def connections(host: Host | None = None, **wanted: str) -> list[dict[str, str]]:
    path = "/proc/net/rds_connections"
    text = host.read(path) if host else Path(path).read_text()
    return [row for row in map(fields, text.splitlines()) if wanted.items() <= row.items()]


def await_connection(host: Host | None = None, **wanted: str) -> dict[str, str]:
    def look() -> object:
        found[:] = connections(host, **wanted)
        return bool(found) or connections(host)

    found: list[dict[str, str]] = []
    eventually(look, cast(object, True), f"a connection's having {wanted}", 60)
    return found[0]


def reset(row: dict[str, str]) -> None:
    Path("/proc/net/rds_connections").write_text(row["id"] + "\n")


def sysctl(name: str, value: object) -> AbstractContextManager[None]:
    return changed(f"/proc/sys/net/rds/{name}", value)


@contextmanager
def unprivileged(memlock: int | None = None) -> Iterator[None]:
    """Act as the user nobody, who is charged for the sockets that are made meanwhile."""
    limits = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (memlock or limits[0], limits[1]))
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, limits)


def pinned_pages() -> int:
    # Each CPU keeps its part of the counts to itself for a second or so.
    Path("/proc/sys/vm/stat_refresh").read_text()
    lines = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(lines["nr_foll_pin_acquired"]) - int(lines["nr_foll_pin_released"])


def await_socket(host: Host, port: int) -> None:
    eventually(lambda: [fields(line)["local_port"]
                        for line in host.run("hawser rds info -k").splitlines()],
               containing(str(port)), "the bound ports", 90)


def echo_server(host: Host, address: str, options: str = "") -> Daemon:
    return Daemon(host, f"rds-{address}", f"hawser rds stress -l {options} {address}")


class Stress:
    """A client of an echo server, which checks all that it gets until it is told to end."""

    def __init__(self, host: Host, address: str, options: str = "") -> None:
        self.host = host
        self._daemon = Daemon(host, f"stress-{address}", f"hawser rds stress {options} {address}",
                              grace=120)
        self._daemon.start()
        self.report: list[dict[str, str]] = []

    def _echoed(self) -> int:
        lines = self.host.run("hawser rds info -c").split()
        if "wrong" in (output := self._daemon.output()) or "did not" in output:
            raise AssertionError(output + self.host.run("hawser rds info -nck | grep -v =0$"))
        return int(fields(" ".join(lines))["recv_delivered"])

    def advances(self, messages: int = 20) -> None:
        goal = self._echoed() + messages
        eventually(self._echoed, at_least(goal), "the echoes", 90)

    def end(self) -> None:
        """Stop the client. `report` then has a record for each pause, and the totals last."""
        self._daemon.stop()
        output = self._daemon.output()
        equal(output, containing("messages="), "the output")
        self.report = [fields(line) for line in output.splitlines()]


@contextmanager
def stressed(client: Host, server: Host, address: str, options: str = "",
             both: str = "") -> Iterator[Stress]:
    """`both` are options for the server too."""
    with echo_server(server, address, both):
        stress = Stress(client, address, f"{options} {both}")
        try:
            stress.advances()
            yield stress
        finally:
            stress.end()

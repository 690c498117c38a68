# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Servers, streams and probes over the CM, RDS and IP. Each is a process that agent.py starts.

A path is a protocol and the addresses of its two ends. A process has a thread for each path.
Data that arrives damaged, twice or out of order ends the process with a line that has WRONG.
"""

import encodings.idna  # noqa: F401 (each job would import it to look up an address)
import json
import os
import queue
import random
import select
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import rds
from ucm import Channel, Id

T = TypeVar("T")

WRONG = "wrong data"
LARGEST = 40000
# The servers' ports.
PORTS = range(20000, 30000)
# More than one packet on every path.
PROBE_SIZE = 5000
# In seconds: between two messages of a stream, and between two attempts of a probe.
INTERVAL = 0.15


class Path(NamedTuple):
    """`protocol` is "cm", "ip", "rds_rdma" or "rds_tcp"."""

    name: str
    protocol: str
    client: str
    server: str
    port: int


def _print(line: str) -> None:
    os.write(1, f"{line}\n".encode())


def _check(path: Path, received: bytes, sent: bytes) -> None:
    if received != sent:
        raise AssertionError(f"{WRONG} on {path.name}: {len(received)} bytes that start with"
                             f" {received[:8].hex()}, for {len(sent)} with {sent[:8].hex()}")


def _thread(function: Callable[..., None], *arguments: object) -> threading.Thread:
    """Start a thread in which an exception ends the process."""
    def run() -> None:
        try:
            function(*arguments)
        except Exception:
            _print(f"{arguments}: {traceback.format_exc()}")
            os._exit(1)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _retry(attempt: Callable[[], T]) -> T:
    """Retry after an OSError: RDMA cannot use an address until the kernel has added its GID."""
    while True:
        with suppress(OSError):
            return attempt()
        time.sleep(INTERVAL)


def _rds_socket(path: Path, address: str, port: int) -> rds.Socket:
    transport = rds.TCP if path.protocol == "rds_tcp" else rds.RDMA
    sock = _retry(lambda: rds.Socket(address, port, transport))
    sock.set_timeouts(0)
    return sock


def _fake_qpn() -> int:
    """A QPN below those of programs.cm_storm(), so that the CM sees no stale connection."""
    return 0x100 + int.from_bytes(os.urandom(2), "big") % 0xff00


def _echo_datagrams(server: socket.socket) -> None:
    while True:
        data, sender = server.recvfrom(LARGEST)
        # UDP fails while there is no route. RDS blocks, and has no such error.
        with suppress(*[OSError] * (server.type == socket.SOCK_DGRAM)):
            server.sendto(data, sender)


def _echo_bytes(stream: socket.socket) -> None:
    with stream, suppress(ConnectionError):
        while data := stream.recv(LARGEST):
            stream.sendall(data)


def _accept_streams(listener: socket.socket) -> None:
    while True:
        _thread(_echo_bytes, listener.accept()[0])


def _accept_requests(channel: Channel) -> None:
    """The REP returns the REQ's private data."""
    while channel.poll(3600):
        event = channel.events.popleft()
        id = Id(channel, event["id"])
        if event["event"] == "connect_request":
            # The client may have given up.
            with suppress(OSError):
                id.accept(event["data"], _fake_qpn())
        elif event["event"] != "established":
            id.destroy()


def _listen(path: Path) -> None:
    address = path.server, path.port
    if path.protocol == "cm":
        channel = Channel()
        _retry(lambda: channel.listener(address))
        _thread(_accept_requests, channel)
    elif path.protocol == "ip":
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind(address)
        _thread(_echo_datagrams, datagrams)
        _thread(_accept_streams, socket.create_server(address))
    else:
        _thread(_echo_datagrams, _rds_socket(path, *address))


def echo(*paths: list[object]) -> None:
    """Serve until killed."""
    for path in map(Path._make, paths):
        _listen(path)
    _print("listening")
    signal.pause()


def _connect(path: Path) -> socket.socket:
    if path.protocol == "ip":
        return socket.create_connection((path.server, path.port))
    # A port that RDS picked might be one that a later server needs.
    client = _rds_socket(path, path.client, path.port + len(PORTS))
    client.connect((path.server, path.port))
    return client


def _await_echo(path: Path, client: socket.socket, sent: bytes) -> None:
    if path.protocol != "ip":
        return _check(path, client.recv(LARGEST + 1), sent)
    received = b""
    while len(received) < len(sent):
        if not (piece := client.recv(len(sent) - len(received))):
            raise ConnectionError("the server closed the stream")
        received += piece
    return _check(path, received, sent)


def _cm_attempt(path: Path) -> None:
    def step(expected: str) -> bytes:
        channel.poll(3600)
        if (event := channel.events.popleft())["event"] != expected:
            raise ConnectionError(event["event"])
        return bytes(event["data"])

    data = os.urandom(24).hex().encode()
    with Channel() as channel:
        id = channel.create()
        id.resolve((path.server, path.port), timeout_ms=2000)
        step("addr_resolved")
        id.route(timeout_ms=2000)
        step("route_resolved")
        id.connect(data, _fake_qpn())
        _check(path, step("connect_response"), data)
        id.establish()


def _await_udp_echo(path: Path) -> None:
    """TCP's own back-off would hide the moment at which the path returns."""
    data = os.urandom(1000)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        while True:
            with suppress(OSError):
                client.sendto(data, (path.server, path.port))
            if select.select([client], [], [], INTERVAL)[0]:
                return _check(path, client.recv(LARGEST), data)


def probe(*paths: list[object]) -> None:
    """Print how many seconds each path takes to carry a new connection or message, and its echo.

    A connect that fails is made again, and the time runs on. An RDS message is sent only once.
    """
    def measure(path: Path) -> None:
        if path.protocol == "cm":
            _retry(lambda: _cm_attempt(path))
        else:
            if path.protocol == "ip":
                _await_udp_echo(path)
            with _connect(path) as client:
                client.sendall(data := os.urandom(PROBE_SIZE))
                _await_echo(path, client, data)
        _print(json.dumps([path.name, time.monotonic() - began]))

    began = time.monotonic()
    for thread in [_thread(measure, path) for path in map(Path._make, paths)]:
        thread.join()


def stream(pin: bool, *paths: list[object]) -> None:
    """Send and check echoes until SIGTERM, and then wait for the echo of all that was sent.

    With `pin`, each socket of RDS over RDMA also holds an MR, which it leaves to its close.
    """
    def send(client: socket.socket, unanswered: "queue.Queue[bytes]") -> None:
        while not ending.wait(INTERVAL):
            size = random.randint(1, random.choice([100, 1000, 10000, LARGEST]))
            offset = random.randrange(LARGEST)
            unanswered.put(data := pool[offset:offset + size])
            client.sendall(data)
        unanswered.put(b"")

    def run(path: Path) -> None:
        unanswered: "queue.Queue[bytes]" = queue.Queue()
        with _connect(path) as client:
            _thread(send, client, unanswered)
            _await_echo(path, client, unanswered.get())
            if pin and path.protocol == "rds_rdma":
                assert isinstance(client, rds.Socket)
                memory = rds.Memory(4096)
                client.get_mr(memory.address, 4096)
            flowing.release()
            while sent := unanswered.get():
                _await_echo(path, client, sent)
        _print(f"{path.name} is complete")

    pool, ending, flowing = os.urandom(2 * LARGEST), threading.Event(), threading.Semaphore(0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    threads = [_thread(run, path) for path in map(Path._make, paths)]
    for _ in threads:
        flowing.acquire()
    _print("flowing")
    signal.sigwait([signal.SIGTERM])
    ending.set()
    for thread in threads:
        thread.join()


def cm_storm(*arguments: str) -> None:
    """Exec cm_storm with an input that stays open, so it holds its connections until killed."""
    reader, writer = os.pipe()
    os.dup2(reader, 0)
    os.set_inheritable(writer, True)
    os.execv("cm_storm", ["cm_storm", *arguments])

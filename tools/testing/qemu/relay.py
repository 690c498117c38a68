# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Carrying a command's input, its two outputs and its exit status over one stream, unchanged."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import threading
from contextlib import suppress
from enum import IntEnum

HEADER = struct.Struct("!BI")
CHUNK = 65536
# A terminal returns 4 KiB at a time, and holds as much as a pipe.
LAST_READS = 32


class Kind(IntEnum):
    INPUT = 0  # An empty one ends the input.
    OUTPUT = 1
    ERRORS = 2
    REQUEST = 3
    WINDOW = 4  # A struct winsize.
    STATUS = 5


def write_all(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])  # The caller's file may be in non-blocking mode.
        data = data[os.write(fd, data):]


class Channel:
    """Messages on a stream. Any thread may send, and one may receive."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._sending = threading.Lock()

    def send(self, kind: Kind, data: bytes) -> None:
        with self._sending:
            write_all(self._fd, HEADER.pack(kind, len(data)) + data)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := os.read(self._fd, size - len(data))):
                raise EOFError
            data += more
        return data

    def receive(self) -> tuple[Kind, bytes]:
        kind, size = HEADER.unpack(self._read(HEADER.size))
        return Kind(kind), self._read(size)


def _feed(channel: Channel, fd: int) -> None:
    """Pass the caller's input to the command, for as long as that reads it."""
    with suppress(EOFError, OSError):
        while (message := channel.receive()) != (Kind.INPUT, b""):
            if message[0] is Kind.WINDOW:
                fcntl.ioctl(fd, termios.TIOCSWINSZ, message[1])
            else:
                write_all(fd, message[1])
        os.close(fd)


def _forward(channel: Channel, outputs: dict[int, Kind], ready: list[int]) -> None:
    for fd in outputs.keys() & ready:
        try:
            data = os.read(fd, CHUNK)
        except OSError:  # A terminal ends with EIO.
            data = b""
        if data:
            channel.send(outputs[fd], data)
        else:
            del outputs[fd]


def serve(channel: Channel, command: list[str], environment: dict[str, str],
          terminal: bool = False) -> int:
    """Run the command, and return its status as a shell gives it. The caller sends that on.

    This returns when the command ends, even if it has left a process that holds its outputs.
    """
    command = ["sh", "-c", 'exec "$@"', "run-in-lab", *command]
    if terminal:
        master, slave = os.openpty()
        command = ["setsid", "--ctty", *command]
        input_fd, outputs, theirs = os.dup(master), {master: Kind.OUTPUT}, [slave] * 3
    else:
        (stdin, input_fd), (output, stdout), (errors, stderr) = (os.pipe() for _ in range(3))
        outputs, theirs = {output: Kind.OUTPUT, errors: Kind.ERRORS}, [stdin, stdout, stderr]
    process = subprocess.Popen(command, env=environment, start_new_session=not terminal,
                               stdin=theirs[0], stdout=theirs[1], stderr=theirs[2])
    for fd in set(theirs):
        os.close(fd)
    threading.Thread(target=_feed, args=(channel, input_fd), daemon=True).start()

    ended = os.pidfd_open(process.pid)
    while ended not in (ready := select.select([ended, *outputs], [], [])[0]):
        _forward(channel, outputs, ready)
    for _ in range(LAST_READS):
        _forward(channel, outputs, select.select(outputs, [], [], 0)[0])
    status = process.wait()
    return status if status >= 0 else 128 - status


def _send_input(channel: Channel, fd: int) -> None:
    with suppress(OSError):
        while select.select([fd], [], []) and (data := os.read(fd, CHUNK)):
            channel.send(Kind.INPUT, data)
    with suppress(OSError):
        channel.send(Kind.INPUT, b"")


def attach(channel: Channel, stdin: int, stdout: int, stderr: int) -> int:
    """The other end of serve(). Returns the status, or raises EOFError if none comes."""
    threading.Thread(target=_send_input, args=(channel, stdin), daemon=True).start()
    while (message := channel.receive())[0] is not Kind.STATUS:
        write_all(stdout if message[0] is Kind.OUTPUT else stderr, message[1])
    return message[1][0]

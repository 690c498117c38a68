#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Both ends of tools/run-in-lab's relay, with no guest between them."""

import os
import random
import signal
import socket
import sys
import threading
from contextlib import ExitStack
from tempfile import TemporaryFile
from unittest import TestCase

sys.dont_write_bytecode = True
sys.path += [f"{os.environ['TOP']}/tools/testing/{part}" for part in ("qemu", "selftests/lib")]

import tap  # noqa: E402
from matchers import containing  # noqa: E402
from relay import Channel, Kind, attach, serve  # noqa: E402
from tap import equal  # noqa: E402


def relayed(*command, data=b"", terminal=False):
    """The status, stdout and stderr. The sockets stay open, since threads may still read them."""
    def guest():
        far.send(Kind.STATUS, bytes([serve(far, list(command), dict(os.environ), terminal)]))

    near, far = (Channel(end.detach()) for end in socket.socketpair())
    threading.Thread(target=guest, daemon=True).start()
    stdin = os.memfd_create("input")
    os.pwrite(stdin, data, 0)
    with ExitStack() as stack:
        files = [stack.enter_context(TemporaryFile()) for _ in range(2)]
        status = attach(near, stdin, *(file.fileno() for file in files))
        return status, *(os.pread(file.fileno(), 1 << 24, 0) for file in files)


def the_status_is_exact():
    for status in 0, 1, 2, 125, 255:
        equal(relayed("sh", "-c", f"exit {status}"), (status, b"", b""))
    equal(relayed("sh", "-c", "kill -KILL $$")[0], 137, "the status after SIGKILL")
    equal(relayed("/")[0], 126, "the status of what cannot be run")
    equal(relayed("no such"), (127, b"", containing(b"no such: not found")))


def arguments_stay_text():
    words = ["a b", "", "'\"", "$HOME", "*", "--", "x,y\n", os.fsdecode(b"\xff")]
    equal(relayed("printf", "%s\\0", *words)[1], os.fsencode("\0".join([*words, ""])))


def any_bytes_pass_on_each_stream():
    generator = random.Random(int(os.environ.get("SEED") or 1))
    for size in 0, 1, 65536, 65537, *(generator.randrange(1 << 21) for _ in range(8)):
        data = generator.randbytes(size)
        equal(relayed("tee", "/dev/stderr", data=data), (0, data, data))


def unread_input_holds_nothing_up():
    equal(relayed("head", "-c", "1", data=bytes(1 << 22)), (0, b"\0", b""))


def a_process_that_stays_holds_nothing_up():
    status, output, _ = relayed("sh", "-c", "sleep 100 & echo $!; exit 3")
    os.kill(int(output), signal.SIGKILL)
    equal(status, 3)


def a_terminal_is_the_commands_own():
    equal(relayed("sh", "-c", "read -r word </dev/tty; seq 20000; echo got $word >&2; exit 4",
                  data=b"it\n", terminal=True), (4, containing(b"\n20000\r\ngot it\r\n"), b""))


def a_lost_guest_gives_no_status():
    near, far = socket.socketpair()
    far.send(bytes([Kind.STATUS, 0, 0, 0, 1]))
    far.shutdown(socket.SHUT_WR)
    with TestCase().assertRaises(EOFError):
        attach(Channel(near.detach()), os.memfd_create("input"), 1, 2)


signal.alarm(90)
tap.run(tap.named(the_status_is_exact, arguments_stay_text, any_bytes_pass_on_each_stream,
                  unread_input_holds_nothing_up, a_process_that_stays_holds_nothing_up,
                  a_terminal_is_the_commands_own, a_lost_guest_gives_no_status))

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running the hawser command on this host, and making connections for it to show."""

import json
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tap import equal
from ucm import Channel, Id

NOBODY = 65534


def hawser(words: str, status: int = 0, within: str = "", user: int | None = None) -> str:
    """Return the output, or the complaint if `status` is not 0. `within` is a command prefix."""
    result = subprocess.run([*within.split(), "hawser", *shlex.split(words)], capture_output=True,
                            text=True, user=user)
    equal(result.returncode, status, f"the status of {result}")
    equal(bool(result.stderr), bool(status), f"the complaint of {result}")
    return result.stderr if status else result.stdout


def records(words: str, within: str = "", user: int | None = None) -> Any:
    return json.loads(hawser(f"-j {words}", 0, within, user))


def establish(client: Id, listening: Channel) -> Id:
    """Connect an id whose route is resolved. Returns the server's end."""
    client.connect()
    server = listening.request()
    server.accept()
    client.expect_event("connect_response")
    client.establish()
    server.expect_event("established")
    return server


def refuse(client: Id) -> None:
    """Connect an id whose route is resolved, to a port that has no listener."""
    client.connect()
    client.expect_event("unreachable" if client.ud else "rejected")


@contextmanager
def running(command: str) -> Iterator["subprocess.Popen[str]"]:
    """A process whose input and output are pipes. It is ended on exit."""
    with subprocess.Popen(command.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Shells that stay open between commands. An emulated guest takes 25 ms to start a process."""

import atexit
import os
import re
import select
import shlex
import subprocess
import time
from collections import defaultdict
from contextlib import suppress

MARK = "hawser-shell-status"
END = re.compile(rf"\n{MARK} (\d+)\n$".encode())


class Shell:
    """A shell in its own process group, on the host that `remote` reaches, or else on this one."""

    def __init__(self, remote: list[str]) -> None:
        self._remote = remote
        self._process = subprocess.Popen(
            self._words("setsid", "-w", "sh", "-c", f'printf "$$\\n{MARK} 0\\n"; exec sh'),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        atexit.register(self._close)
        self._group = 0
        self._group = int(self._read_result("starting a shell", 300)[1])

    def _words(self, *words: str) -> list[str]:
        return [*self._remote, shlex.join(words)] if self._remote else list(words)

    def _read_result(self, what: str, limit: float) -> tuple[int, str]:
        assert self._process.stdout
        output, deadline = bytearray(), time.monotonic() + limit
        poll = select.poll()
        poll.register(self._process.stdout, select.POLLIN)
        while not (end := END.search(output, max(len(output) - 40, 0))):
            if not poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                if self._group:
                    subprocess.run(self._words("kill", "--", f"-{self._group}"), check=False)
                raise RuntimeError(f"{what} took over {limit} s:\n{output.decode()}")
            if not (more := os.read(self._process.stdout.fileno(), 65536)):
                raise RuntimeError(f"{what} ended its shell:\n{output.decode()}")
            output += more
        return int(end[1]), output[:end.start()].decode()

    def _write(self, line: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{line}\n".encode())

    def _close(self) -> None:
        with suppress(BrokenPipeError):
            self._write("exit")

    def run(self, command: str, limit: float) -> tuple[int, str]:
        self._write(f"({command or ':'}\n) </dev/null 2>&1; printf '\\n{MARK} %d\\n' $?")
        return self._read_result(repr(command), limit)


_idle: defaultdict[str, list[Shell]] = defaultdict(list)


def run(remote: list[str], command: str, limit: float) -> str:
    """Return what the command prints, if it succeeds. Threads may call this at once."""
    idle = _idle[shlex.join(remote)]
    try:
        shell = idle.pop()
    except IndexError:
        shell = Shell(remote)
    status, output = shell.run(command, limit)
    idle.append(shell)
    if status:
        raise RuntimeError(f"{command!r} ended with {status}:\n{output}")
    return output

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Starting, signalling and awaiting the processes of traffic.py on any host.

An emulated guest takes seconds to start Python. So this file runs once on each host, as a server
that forks for each job. Requests and replies are lines of JSON on its standard input and output.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import traffic
from hosts import LIB, Host

ROOT, NOBODY = 0, 65534


class Server:
    """Runs on the host and forks the jobs. A job's output goes to a file named for its pid."""

    def __init__(self, directory: str) -> None:
        self._directory = Path(directory)
        self._status: dict[int, int | None] = {}
        # Another user may be unable to reach the selftests' directory.
        self._directory.chmod(0o755)
        shutil.copy(LIB / "cm_storm", directory)

    def start(self, function: str, user: int, arguments: list[Any]) -> int:
        with tempfile.NamedTemporaryFile(dir=self._directory, delete=False) as log:
            if not (pid := os.fork()):
                try:
                    os.dup2(log.fileno(), 1)
                    os.dup2(log.fileno(), 2)
                    os.chdir(self._directory)
                    os.setuid(user)
                    getattr(traffic, function)(*arguments)
                    os._exit(0)
                finally:
                    traceback.print_exc()
                    os._exit(1)
        os.rename(log.name, self._directory / str(pid))
        self._status[pid] = None
        return pid

    def _is_running(self, pid: int) -> bool:
        if self._status[pid] is None and (reaped := os.waitpid(pid, os.WNOHANG))[0]:
            self._status[pid] = os.waitstatus_to_exitcode(reaped[1])
        return self._status[pid] is None

    def signal(self, pid: int, number: int) -> None:
        if self._is_running(pid):
            os.kill(pid, number)

    def wait(self, pid: int, text: str | None, timeout: float) -> tuple[int | None, str]:
        """Wait until the job ends or prints `text`. Returns its status, if any, and its output."""
        deadline = time.monotonic() + timeout
        while True:
            running, output = self._is_running(pid), (self._directory / str(pid)).read_text()
            if not running or (text and text in output) or time.monotonic() > deadline:
                return self._status[pid], output
            time.sleep(0.05)

    def serve(self) -> None:
        print("ready", flush=True)
        try:
            while request := json.loads(sys.stdin.readline() or "[]"):
                print(json.dumps(getattr(self, request[0])(*request[1:])), flush=True)
        finally:
            for pid in self._status:
                self.signal(pid, signal.SIGKILL)


class Agent:
    """The test's handle on one host's Server."""

    def __init__(self, host: Host) -> None:
        command = [sys.executable, __file__]
        self._process = subprocess.Popen(
            [*host.shell, shlex.join(command)] if host.shell else command, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self) -> "Agent":
        assert self._process.stdout
        if (greeting := self._process.stdout.readline()) != "ready\n":
            raise RuntimeError(greeting + self._process.communicate()[0])
        return self

    def __exit__(self, *failure: object) -> None:
        self._process.communicate("[]\n")

    def call(self, *request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def start(self, user: int, function: str, *arguments: object) -> "Job":
        return Job(self, function, self.call("start", function, user, arguments))


@dataclass
class Job:
    agent: Agent
    name: str
    pid: int

    def signal(self, number: signal.Signals) -> None:
        self.agent.call("signal", self.pid, number)

    def wait(self, timeout: float, text: str | None = None) -> tuple[int | None, str]:
        """As Server.wait()."""
        status, output = self.agent.call("wait", self.pid, text, timeout)
        return status, output


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="hawser-agent-", dir="/var/tmp") as files:
        Server(files).serve()

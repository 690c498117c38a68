# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Closing the races that stock programs have with themselves.

Each function here orders two steps of a program. None runs a step again or forgives a failure,
so whatever fails afterwards is a fault below the program.
"""

import fcntl
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager

from hosts import Host, arranged, finish
from matchers import at_least
from tap import eventually

RDS_TCP_PORT = 16385

# At its exit, rping's main thread frees the event channel that another thread is about to read.
# Under SCHED_FIFO on one CPU, the reader is back in the kernel before the main thread runs.
RPING = "chrt --fifo 1 taskset 1 rping"


def await_cm_listener(host: Host, program: str, count: int = 1) -> None:
    """Wait until `count` processes with this name listen on an rdma_cm id."""
    def listeners() -> int:
        lines = (line.split() for line in host.run("rdma resource show cm_id").splitlines())
        return len({words[words.index("pid") + 1] for words in lines
                    if "LISTEN" in words and program in words})

    eventually(listeners, at_least(count), f"the listeners of {program}", 60)


def await_tcp_listener(host: Host, port: int, prefix: str = "") -> None:
    """`prefix` is a command that enters the listener's network namespace."""
    eventually(lambda: bool(host.run(f"{prefix} ss -Hltn sport {port}")), True,
               f"a listener on TCP port {port}", 60)


def syn_waits_for_listen(server: Host) -> AbstractContextManager[None]:
    """For its RDS tests, qperf's server announces a TCP port before it calls listen() there.

    This drops the reset that refuses a SYN, so the client's TCP retransmits the SYN instead.
    Resets to and from RDS's own TCP port pass.
    """
    return arranged(
        server, "nft 'add table inet hawser_syn;"
        " add chain inet hawser_syn out { type filter hook output priority 0; };"
        f" add rule inet hawser_syn out tcp sport {RDS_TCP_PORT} accept;"
        f" add rule inet hawser_syn out tcp dport {RDS_TCP_PORT} accept;"
        " add rule inet hawser_syn out tcp flags & rst == rst tcp sequence 0 drop'",
        "nft delete table inet hawser_syn")


def run_perftest_client(command: str, client: Host, server: Host) -> str:
    """With -R, perftest's client connects a second time, perhaps before its server listens again.

    The client opens the file of --mmap just before that connect. A lease on the file holds it
    there until the server listens. The client must be this host.
    """
    with tempfile.NamedTemporaryFile(dir="/run") as buffer:
        buffer.truncate(1 << 20)
        # The default, SIGIO, would end this process when the client opens the file.
        fcntl.fcntl(buffer, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(buffer, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = client.start(f"{command} --mmap={buffer.name}", limit=90)
        eventually(lambda: (fcntl.fcntl(buffer, fcntl.F_GETLEASE) != fcntl.F_WRLCK
                            or process.poll() is not None), True, "the buffer's being opened", 90)
        if process.poll() is None:
            await_cm_listener(server, command.split()[0])
        fcntl.fcntl(buffer, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return finish(process)


def run_mckey_sender(command: str, await_receiver: Callable[[], object]) -> str:
    """mckey's sender destroys its QP without waiting for its sends to complete.

    It prints one line before the sends and one after them. Its output is a pipe with room for one
    line, so it blocks on the second while the first is unread. The sender must be this host.
    """
    reader, writer = os.pipe2(os.O_DIRECT)
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)
    with (subprocess.Popen(["timeout", "90", "stdbuf", "-oL", *shlex.split(command)],
                           stdout=writer, stderr=writer) as process,
          open(reader, "rb", buffering=0) as pipe):
        os.close(writer)
        output = b""
        while b"joined" not in output and (line := pipe.read(4096)):
            output += line
        if b"joined" in output:
            await_receiver()
        output += pipe.readall()
    if process.returncode:
        raise RuntimeError(f"{command} ended with {process.returncode}:\n{output.decode()}")
    return output.decode()

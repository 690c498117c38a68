# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running RDMA programs between two hosts."""

import itertools
import os
import re
import subprocess
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import races
from hosts import LIB, Host, fields, finish, sh
from tap import equal

# A listener that an earlier failure left behind must not be in the way.
_ports = itertools.count(10000 + os.getpid() % 200 * 100)

# Each cm_storm gets its own 32,768 QPNs, so that the CM takes no connection for a stale one.
_qpns = (block % 500 * 0x8000 + 0x10000 for block in itertools.count(os.getpid() * 37))
_qpns_lock = threading.Lock()

GROUP = "239.1.2.3"

# Stock programs, as commands for the server and the client.
STOCK_PROGRAMS = {
    "rping": (races.RPING + " -s -V -C 10 -a {address} -p {port}",
              races.RPING + " -c -V -v -C 10 -a {address} -p {port}"),
    "ucmatose": ("ucmatose -c 8 -b {address} -p {port}",
                 "ucmatose -c 8 -s {address} -p {port}"),
    "udaddy": ("udaddy -c 4 -b {address}", "udaddy -c 4 -s {address}"),
    "ib_send_bw": ("ib_send_bw -R -F -n 200 -s 4096 -d {device} -p {port}",
                   "ib_send_bw -R -F -n 200 -s 4096 -d {device} -p {port} {address}"),
    "mckey": ("stdbuf -oL mckey -C 10 -m {group} -b {own}", "mckey -s -C 10 -m {group} -b {own}"),
    "cmtime": ("cmtime -c 16 -b {address} -p {port}", "cmtime -c 16 -s {address} -p {port}"),
    "rstream": ("rstream -T verify -T blocking -S 4096 -C 10 -I 5 -b {address} -p {port}",
                "rstream -T verify -T blocking -S 4096 -C 10 -I 5 -s {address} -p {port}"),
}
CONTROLLED_CMTIME = ("cmtime -L -c 16 -b {own} -C {address} -p {port}",
                     "cmtime -c 16 -b {own} -C {address} -p {port}")

# Lines that the client must print, and what the server's CM must at least have received.
RESULTS: dict[str, tuple[list[str], dict[str, int]]] = {
    "rping": ([r"ping data: rdma-ping-9: .*"], {"req": 1}),
    "ucmatose": (["data transfers complete", "return status 0"], {"req": 8}),
    "udaddy": (["data transfers complete", "return status 0"], {"sidr_req": 4}),
    "ib_send_bw": ([r" *4096 +200 .*"], {"req": 1}),
    "mckey": ([f"mckey: joined dgid: (::ffff:{GROUP}|ff12:4001:ffff::f01:203) .*",
               "data transfers complete"], {}),
    "cmtime": ([rf"{step} *(:( *\d+\.\d\d){{4}}|( +\d+){{6}})" for step in
                ("resolve addr", "resolve route", "(cm )?connect", "disconnect")],
               {"req": 16, "rtu": 16, "dreq": 16}),
    "rstream": ([r"custom +4k +10 +5 +400k .*"], {"req": 1}),
}
# Their servers print the same lines.
SYMMETRIC = {"ucmatose", "udaddy", "mckey", "rstream"}


def _multicast(send: str, receiving: "subprocess.Popen[str]") -> tuple[str, str]:
    """The receiver reports its join once its QP is attached to the group."""
    assert receiving.stdout
    received = ""
    while "joined" not in received and (line := receiving.stdout.readline()):
        received += line
    sent = races.run_mckey_sender(send, receiving.wait)
    return sent, received + finish(receiving)


@cache
def _cmtime_usage() -> str:
    return sh("cmtime '-?' 2>&1 || :")


def run_both_ends(name: str, client: Host, server: Host, options: str = "") -> tuple[str, str]:
    """Returns the client's output and the server's. Both ends must succeed."""
    port = next(_ports)
    # In rdma-core 56, cmtime's ends keep in step over TCP, and its server ends with its client.
    # In 65 it also has other options, and listens for RDMA only once the ends have met.
    over_tcp = name == "cmtime" and "socket baseline" in _cmtime_usage()
    controlled = over_tcp and "controller_address" in _cmtime_usage()
    commands = CONTROLLED_CMTIME if controlled else STOCK_PROGRAMS[name]
    serve, connect = (
        command.format(address=server.address, own=host.address, port=port, group=GROUP,
                       device=host.device() if "{device}" in command else None) + f" {options}"
        for command, host in zip(commands, (server, client)))
    pid_file = f"/run/hawser-{port}.pid"
    stop = f"kill $(cat {pid_file})"
    serving = server.start(f"trap 'rm {pid_file}' EXIT; {serve} & echo $! >{pid_file}; wait $!",
                           limit=90)
    try:
        if name == "mckey":
            return _multicast(connect, serving)
        if not controlled:
            races.await_cm_listener(server, name)
        if over_tcp:
            races.await_tcp_listener(server, port)
        output = (races.run_perftest_client(connect, client, server) if name == "ib_send_bw"
                  else client.run(connect, limit=90))
        if over_tcp or name != "cmtime":
            return output, finish(serving)
    except Exception:
        server.start(stop).communicate()
        serving.wait()
        raise
    # This server never ends by itself, so it has failed if it is not there to kill.
    server.run(stop)
    return output, serving.communicate()[0]


def run_stock_program(name: str, client: Host, server: Host, options: str = "") -> str:
    """Returns the client's output. Both ends must succeed."""
    return run_both_ends(name, client, server, options)[0]


def _prints(output: str, lines: list[str]) -> None:
    """Some of the programs report an error and still exit with 0."""
    equal([line for line in lines if not re.search(f"^{line}$", output, re.MULTILINE)], [],
          f"what is missing from {output!r}")
    equal(re.findall(r".*(?:error|fail).*", output, re.IGNORECASE), [], "what it reported")


def check_stock_program(name: str, client: Host, server: Host) -> None:
    lines, messages = RESULTS[name]
    before = server.counters()
    client_output, server_output = run_both_ends(name, client, server)
    _prints(client_output, lines)
    _prints(server_output, lines if name in SYMMETRIC else [])
    moved = server.counters() - before
    equal({kind: min(moved[f"rx_msgs.{kind}"], count) for kind, count in messages.items()},
          messages, "what the server's CM received")


def start_perftest(command: str, client: Host, server: Host,
                   devices: Sequence[str] = (), limit: int = 120) -> list["subprocess.Popen[str]"]:
    """Start a perftest client and server. They meet over TCP, and then use IPv4 GIDs or LIDs."""
    port = next(_ports)
    connect, serve = (f"exec {command} -F -p {port} -d {device}"
                      for device in devices or (client.device(), server.device()))
    serving = server.start(serve, limit=limit)
    races.await_tcp_listener(server, port)
    return [client.start(f"{connect} {server.address}", limit=limit), serving]


def perftest(command: str, client: Host, server: Host, devices: Sequence[str] = (),
             limit: int = 120) -> list[float]:
    """The figures in the client's report."""
    connecting, serving = start_perftest(command, client, server, devices, limit)
    try:
        report = finish(connecting)
    finally:
        finish(serving)
    return [float(word) for word in report.splitlines()[-2].split()]


@dataclass
class Storm:
    """What cm_storm printed at each end, and how the counters there moved."""

    client: dict[str, float]
    server: dict[str, float]
    client_counters: Counter[str]
    server_counters: Counter[str]


def cm_storm(arguments: str) -> str:
    """Return a cm_storm command line, with a block of QPNs of its own."""
    with _qpns_lock:
        return f"{LIB}/cm_storm -q {next(_qpns)} {arguments}"


def storm(client: Host, server: Host, mode: str, count: int, window: int = 0,
          timeout: int = 60, limit: int = 600, options: str = "") -> Storm:
    """Run cm_storm at both ends. The caller judges the figures."""
    common = f"-n {count} -l {limit} -p {next(_ports)} {options} {server.address}"
    before = client.counters(), server.counters()

    # The listener gets no event while the client resolves its routes, so allow it more time.
    listener = server.start(cm_storm(f"listen -t {timeout + count // 100} {common}"), 900)
    assert listener.stdout
    if (greeting := listener.stdout.readline()) != "listening\n":
        raise RuntimeError(greeting + listener.communicate()[0])
    connector = client.start(cm_storm(f"{mode} -t {timeout} -w {window or count} {common}"), 900)

    results = []
    for process in connector, listener:
        output = process.communicate()[0]
        if "failed=" not in output:
            raise RuntimeError(f"cm_storm failed: {output}")
        results.append({key: float(value) for key, value in fields(output).items()})
    return Storm(results[0], results[1],
                 client.counters() - before[0], server.counters() - before[1])

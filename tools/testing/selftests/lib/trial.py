# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One operation's run on one stack: the processes that it starts, and the checks that it makes.

Stock's run sets the time that ours may take. What goes wrong on stock is only noted.
"""

import itertools
import json
import math
import time
from dataclasses import dataclass
from signal import SIGKILL, SIGSTOP, SIGTERM

import programs
from agent import NOBODY, ROOT, Job
from tap import equal, eventually
from testbed import Node, Nodes, on_each
from traffic import PORTS, WRONG, Path

# All in seconds. Whatever stock did, ours must finish each step within TIMEOUT.
TIMEOUT = 90
# Stock never recovers from some operations, so the wait for it is shorter.
STOCK_TIMEOUT = 10
# A probe may take twice stock's time and this much more. That covers a lost ARP request or two.
SLACK = 3
# It may also take this many starts of a remote shell, which grow with the host's load.
COMMANDS = 10

_ports = itertools.cycle(PORTS)

STREAMS = ("ip", "ib"), ("rds_tcp", "ib"), ("rds_rdma", "ib"), ("rds_rdma", "roce")
PROBES = *STREAMS, ("cm", "ib"), ("cm", "roce")

# How long each path took to get through.
Times = dict[str, float]


def _paths(client: Node, server: Node, kinds: tuple[tuple[str, str], ...]) -> list[Path]:
    return [Path(f"{protocol} on {network} from {client.number} to {server.number}", protocol,
                 client.addresses[network], server.addresses[network], next(_ports))
            for protocol, network in kinds]


@dataclass
class Pair:
    client: Job
    server: Job


class Trial:
    """`stock` has stock's times for each probe() of this operation, if stock has run."""

    def __init__(self, nodes: Nodes, stock: list[Times] | None = None) -> None:
        self.nodes, self._stock = nodes, stock
        self._ours = nodes[0].stack != "stock"
        self.timeout = TIMEOUT if self._ours else STOCK_TIMEOUT
        self._jobs: list[Job] = []
        self.times: list[Times] = []
        self.notes: list[str] = []
        # The paths that got through, but later than they should have.
        self.late: list[str] = []

    def _fault(self, text: str) -> None:
        if self._ours:
            raise AssertionError(text)
        self.notes.append(text)

    def _start(self, node: Node, user: int, function: str, *arguments: object) -> Job:
        self._jobs.append(node.agent.start(user, function, *arguments))
        return self._jobs[-1]

    def prints(self, job: Job, text: str) -> None:
        """cm_storm is given as long on stock as on ours, so that both carry the same load."""
        timeout = TIMEOUT if job.name == "cm_storm" else self.timeout
        if text not in (output := job.wait(timeout, text)[1]):
            self._fault(f"{job.name} has not printed {text!r}, but {output!r}")

    def succeeds(self, job: Job) -> None:
        status, output = job.wait(self.timeout)
        if status != 0:
            self._fault(f"{job.name}'s status is {status}, after {output!r}")

    def kill(self, *jobs: Job) -> None:
        """Kill the jobs, and check that none had reported wrong data."""
        for job in jobs:
            job.signal(SIGKILL)
        for job in jobs:
            status, output = job.wait(TIMEOUT)
            self._jobs.remove(job)
            if status is None or WRONG in output:
                self._fault(f"{job.name}'s status after SIGKILL is {status}, after {output!r}")

    def kill_all(self, node: Node | None = None) -> None:
        self.kill(*(job for job in self._jobs if not node or job.agent is node.agent))

    def streams(self, client: Node, server: Node) -> Pair:
        """Another user's checked traffic, over RDS and over TCP on IPoIB."""
        paths = _paths(client, server, STREAMS)
        serving = self._start(server, NOBODY, "echo", *paths)
        self.prints(serving, "listening")
        # Stock RDS cannot register ordinary memory.
        streaming = self._start(client, NOBODY, "stream", self._ours, *paths)
        self.prints(streaming, "flowing")
        return Pair(streaming, serving)

    def completes(self, streams: Pair) -> None:
        """Every message that the streams have sent must come back, once and in order."""
        streams.client.signal(SIGTERM)
        self.succeeds(streams.client)

    def listener(self, server: Node, network: str, count: int) -> tuple[Job, str]:
        """Another user's cm_storm, and the arguments that reach it.

        It succeeds once `count` connections have been made and disconnected.
        """
        target = f"-n {count} -t 3600 -p {next(_ports)} {server.addresses[network]}"
        job = self.cm_storm(server, f"listen {target}")
        self.prints(job, "listening")
        return job, target

    def cm_storm(self, node: Node, arguments: str) -> Job:
        return self._start(node, NOBODY, "cm_storm", *programs.cm_storm(arguments).split()[1:])

    def connections(self, client: Node, server: Node, network: str, count: int) -> Pair:
        """Established connections, which the client holds until it is killed."""
        listener, target = self.listener(server, network, count)
        holder = self.cm_storm(client, f"hold -w 64 {target}")
        self.prints(holder, "holding")
        return Pair(holder, listener)

    def pending(self, clients: list[tuple[Node, Node]], network: str, count: int) -> list[Pair]:
        """For each client and server, `count` connects that wait for a stopped listener."""
        def requests() -> int:
            return sum(node.host.counters()["rx_msgs.req"] for node in servers)

        servers = {server for _, server in clients}
        listeners = [self.listener(server, network, count) for _, server in clients]
        for listener, _ in listeners:
            listener.signal(SIGSTOP)
        goal = requests() + count * len(clients)
        pairs = [Pair(self.cm_storm(client, f"cycle {target}"), listener)
                 for (client, _), (listener, target) in zip(clients, listeners)]
        for pair in pairs:
            self.prints(pair.client, "resolve_ms")
        # Neither stack promises to deliver them all while nobody answers.
        deadline = time.monotonic() + STOCK_TIMEOUT
        while requests() < goal and time.monotonic() < deadline:
            time.sleep(0.2)
        return pairs

    def _measure(self) -> Times:
        """Each host probes the other, and its own CM. A path that times out takes infinity."""
        first, second = self.nodes
        paths = {(client, server): _paths(client, server, PROBES if client is not server
                                          else (("cm", "ib"), ("cm", "roce")))
                 for client in (first, second) for server in (first, second)}
        began = time.monotonic()
        servers = [self._start(node, ROOT, "echo", *paths[first, node], *paths[second, node])
                   for node in self.nodes]
        for server in servers:
            self.prints(server, "listening")
        waited = time.monotonic() - began
        clients = [self._start(node, ROOT, "probe", *paths[node, first], *paths[node, second])
                   for node in self.nodes]
        times = {path.name: math.inf for each in paths.values() for path in each}
        for client in clients:
            status, output = client.wait(began + self.timeout - time.monotonic())
            if status:
                self._fault(f"the probe failed: {output}")
            for name, seconds in (json.loads(line) for line in output.splitlines()
                                  if line.startswith('["')):
                times[name] = waited + seconds
        for status, output in (server.wait(0) for server in servers):
            if status is not None:
                self._fault(f"a server ended with status {status}, after {output!r}")
        self.kill(*clients, *servers)
        return times

    def _command_time(self) -> float:
        began = time.monotonic()
        self.nodes[1].host.start(":").communicate()
        return time.monotonic() - began

    def probe(self, outage: float = 0) -> None:
        """Root's new connects and messages must get through about as soon as they did on stock.

        After `outage` seconds without a link, TCP's back-off can last as long again.
        """
        times = self._measure()
        self.times.append(times)
        dead = [name for name, seconds in times.items() if math.isinf(seconds)]
        if self._stock and any(node.stack == "stock" for node in self.nodes):
            # A stock peer may fail with us where it fails with its own kind.
            dead = [name for name in dead if math.isfinite(self._stock[len(self.times) - 1][name])]
        if dead:
            self._fault(f"nothing got through in {self.timeout} s by {', '.join(dead)}")
        if not self._stock or max(times.values()) <= SLACK:
            return
        slack = SLACK + COMMANDS * self._command_time()
        for name, stock in self._stock[len(self.times) - 1].items():
            bound = 2 * stock + slack + (outage if name.startswith("rds_tcp") else 0)
            if times[name] > bound:
                self.late.append(f"{name} took {times[name]:.1f} s and may take {bound:.1f} s;"
                                 f" stock took {stock:.1f} s")

    def leaves_nothing(self) -> None:
        self.kill_all()
        equal(on_each(self.nodes, Node.impairments), ["", ""], "what impairs each host's link")
        if self._ours:
            nothing: list[list[str]] = [[], []]
            eventually(lambda: on_each(self.nodes, Node.leftovers), nothing,
                       "what each host has left", TIMEOUT)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The operations of the differential test: events of real hosts, in an order set by a seed.

Each operation starts its own load, disturbs it, and probes. It acts on `here`; `there` is the other
host. It restores the settings that it changes, so that it can be repeated. The modules keep their
state from one operation to the next.
"""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from signal import SIGCONT, SIGSTOP
from typing import Any

import adapters
from rds import STOCK_CAN_CONNECT
from testbed import MODULES, MTUS, NETWORKS, Node
from trial import Trial


@contextmanager
def _load_that_must_survive(trial: Trial, here: Node, there: Node, network: str) -> Iterator[None]:
    """The streams must lose nothing, and the connections must still be there to disconnect."""
    streams = trial.streams(there, here)
    held = trial.connections(here, there, network, 50)
    yield
    trial.completes(streams)
    trial.kill(held.client)
    trial.succeeds(held.server)


def job_is_killed(trial: Trial, here: Node, there: Node, network: str, count: int) -> None:
    """Kill a job on both hosts, while it streams and its connects wait for stopped listeners."""
    trial.streams(here, there)
    trial.pending([(here, there), (there, here)] * 2, network, count)
    trial.kill_all()
    trial.probe()


def client_exits_while_its_server_is_stopped(trial: Trial, here: Node, there: Node, network: str,
                                             count: int, local: bool) -> None:
    held = trial.connections(here, here if local else there, network, count)
    held.server.signal(SIGSTOP)
    trial.kill(held.client)
    time.sleep(1)
    held.server.signal(SIGCONT)
    trial.probe()
    trial.succeeds(held.server)


def client_is_killed_under_loss(trial: Trial, here: Node, there: Node, network: str,
                                percent: int) -> None:
    """The server must still get a disconnect for every connection."""
    streams = trial.streams(here, there)
    held = trial.connections(here, there, network, 200)
    with here.host.impaired(f"loss {percent}%"):
        trial.kill(held.client)
        time.sleep(1)
    trial.probe(outage=1)
    trial.completes(streams)
    # Stock sends a destroyed id's DREQ only once, so there its server would wait in vain.
    if here.stack != "stock":
        trial.succeeds(held.server)


def user_is_stopped(trial: Trial, here: Node, there: Node, network: str, count: int) -> None:
    """Root carries on while another user's reader and listener are stopped under load."""
    streams = trial.streams(there, here)
    streams.server.signal(SIGSTOP)
    connects, = trial.pending([(there, here)], network, count)
    trial.probe()
    for job in streams.server, connects.server:
        job.signal(SIGCONT)
    trial.completes(streams)
    trial.succeeds(connects.client)


def link_is_faulty(trial: Trial, here: Node, there: Node, network: str, netem: str) -> None:
    """Apply `netem` for 2 s to all packets that leave `here`."""
    with _load_that_must_survive(trial, here, there, network):
        with here.host.impaired(netem):
            time.sleep(2)
        trial.probe(outage=2)


def link_flaps(trial: Trial, here: Node, there: Node, network: str, netdev: str,
               seconds: float) -> None:
    """`netdev` is "ib0", or "wire" for the link below both adapters."""
    netdev = here.host.wire if netdev == "wire" else netdev
    with _load_that_must_survive(trial, here, there, network):
        began = time.monotonic()
        here.host.run(f"ip link set {netdev} down; sleep {seconds}; ip link set {netdev} up")
        for node in here, there:
            adapters.await_state(node.host, "ACTIVE", "shca0", "shca1")
        trial.probe(outage=time.monotonic() - began)


def address_changes(trial: Trial, here: Node, there: Node, network: str,
                    offset: int) -> None:
    """The streams lose their address for a while, and must lose no data."""
    streams = trial.streams(here, there)
    began = time.monotonic()
    here.renumber(network, offset)
    trial.probe()
    here.renumber(network)
    trial.probe(outage=time.monotonic() - began)
    trial.completes(streams)


def mtu_changes(trial: Trial, here: Node, there: Node, network: str, ipoib: int, wire: int) -> None:
    """IPoIB changes to its other mode too. The wire's MTU changes on both hosts."""
    def change(mode: str, ipoib: int, wire: int) -> None:
        here.set_mode(mode)
        here.host.run(f"ip link set ib0 mtu {ipoib}")
        for node in here, there:
            node.host.run(f"ip link set {node.host.wire} mtu {wire}")
        trial.probe()

    mode = here.mode
    other, = set(MTUS) - {mode}
    with _load_that_must_survive(trial, here, there, network):
        change(other, ipoib, wire)
        change(mode, MTUS[mode], adapters.JUMBO)


def module_is_reloaded(trial: Trial, here: Node, there: Node, module: str) -> None:
    """The peer keeps sending. Only IPoIB can be unloaded under its host's own processes."""
    streams = trial.streams(there, here)
    began = time.monotonic()
    if module != "ipoib":
        trial.kill_all(here)
    here.reload(module)
    trial.probe(outage=time.monotonic() - began)
    if module == "ipoib":
        trial.completes(streams)


def host_switches_to_stock_and_back(trial: Trial, here: Node, there: Node) -> None:
    """In stock's own run, these are two reloads."""
    for stack in "stock" if STOCK_CAN_CONNECT else there.stack, there.stack:
        began = time.monotonic()
        here.stack = stack
        here.reload("cm")
        trial.probe(outage=time.monotonic() - began)


_NETWORK = {"network": list(NETWORKS)}
# Each operation, with the values that its arguments may have.
CHOICES: dict[Callable[..., None], dict[str, list[Any]]] = {
    job_is_killed: {**_NETWORK, "count": [600, 900]},
    client_exits_while_its_server_is_stopped:
        {**_NETWORK, "count": [1000, 2000], "local": [True, False]},
    client_is_killed_under_loss: {**_NETWORK, "percent": [3, 10]},
    user_is_stopped: {**_NETWORK, "count": [100, 500]},
    link_flaps: {**_NETWORK, "netdev": ["wire", "wire", "ib0"], "seconds": [0, 0.5, 2, 4]},
    link_is_faulty: {**_NETWORK, "netem": ["corrupt 10%", "loss 10%", "loss 100%",
                                           "delay 20ms 20ms duplicate 10%"]},
    address_changes: {**_NETWORK, "offset": [10, 20]},
    mtu_changes: {**_NETWORK, "ipoib": [1280, 1500, 2044], "wire": [adapters.JUMBO, 9000]},
    module_is_reloaded: {"module": list(MODULES)},
    host_switches_to_stock_and_back: {},
}


@dataclass
class Operation:
    function: Callable[..., None]
    host: int
    # The IPoIB mode of each host.
    modes: list[str]
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return " ".join([self.function.__name__, f"host={self.host + 1}",
                         f"modes={','.join(self.modes)}",
                         *(f"{name}={value}" for name, value in self.arguments.items())])

    def run(self, trial: Trial) -> None:
        for node, mode in zip(trial.nodes, self.modes):
            node.set_mode(mode)
        self.function(trial, trial.nodes[self.host], trial.nodes[1 - self.host], **self.arguments)


def sequence(seed: str) -> Iterator[Operation]:
    """Yield operations without end. Every kind comes once before any kind comes again."""
    rng = random.Random(seed)
    while True:
        for function in rng.sample(list(CHOICES), len(CHOICES)):
            modes = rng.choices(list(MTUS), weights=[3, 1], k=2)
            yield Operation(function, rng.randrange(2), modes, {
                name: rng.choice(values) for name, values in CHOICES[function].items()})

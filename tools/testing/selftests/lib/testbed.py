# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Two hosts with InfiniBand and RoCE on one link, under the stock modules or under ours.

Both stacks run on rdma_shca, so that only the CMs, IPoIB and RDS differ.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import adapters
import hosts
import ucm
from agent import Agent
from hosts import DEBUGFS, Host, fields
from traffic import PORTS

T = TypeVar("T")

NETWORKS = {"ib": "203.0.113", "roce": "198.18.1"}
MODULES = "cm", "ipoib", "rds"
MTUS = {"connected": 65520, "datagram": 2044}
QUEUES = "pending", "backlog", "deferred", "unsent", "posted"
VMSTAT = "cat /proc/sys/vm/stat_refresh; grep foll_pin /proc/vmstat"


def _pinned_pages(vmstat: list[str]) -> int:
    acquired, released = (int(line.split()[1]) for line in vmstat)
    return acquired - released


class Node:
    """One host, and the settings that operations have given it."""

    agent: Agent

    def __init__(self, host: Host, number: int) -> None:
        self.host, self.number = host, number
        self.netdevs = {"ib": "ib0", "roce": host.netdev}
        self.stack = ""
        self.addresses: dict[str, str] = {}
        self.mode = "connected"
        self._pinned = 0

    def renumber(self, network: str, offset: int = 0) -> None:
        """Replace the host's address on the network. It ends in the host's number plus `offset`."""
        netdev, address = self.netdevs[network], f"{NETWORKS[network]}.{self.number + offset}"
        self.host.run(f"ip -4 address flush dev {netdev} to {NETWORKS[network]}.0/24 &&"
                      f" ip address add {address}/24 dev {netdev}")
        self.addresses[network] = address

    def set_mode(self, mode: str) -> None:
        """Set the IPoIB mode, with the largest MTU that it allows."""
        if mode != self.mode:
            self.host.run(f"echo {mode} >/sys/class/net/ib0/mode &&"
                          f" ip link set ib0 mtu {MTUS[mode]}")
        self.mode = mode

    def unload(self) -> None:
        self.host.load_rds("none")
        self.host.use("none")

    def reload(self, module: str) -> None:
        """IPoIB and RDS need the CM, so they are reloaded with it."""
        if module == "cm":
            self.unload()
            self.host.use(self.stack)
        if module != "rds":
            self.host.load_ipoib(self.stack)
            self.host.run(f"echo {self.mode} >/sys/class/net/ib0/mode &&"
                          f" ip link set ib0 mtu {MTUS[self.mode]} up")
            self.renumber("ib")
        if module != "ipoib":
            self.host.load_rds(self.stack, "rdma", "tcp")

    def reset(self, stack: str) -> None:
        """Load a stack afresh, with the first settings."""
        self.stack = stack
        self.host.run(f"ip link set {self.host.netdev} mtu {adapters.JUMBO}")
        self.renumber("roce")
        self.reload("cm")
        self._pinned = _pinned_pages(self.host.run(VMSTAT).splitlines())

    def impairments(self) -> str:
        """What netem does to the link, which must be nothing between two operations."""
        shown = self.host.run(f"tc qdisc show dev {self.host.wire} root")
        return re.sub(r".* limit \d+| seed \d+", "", shown).strip()

    def leftovers(self) -> list[str]:
        """What our modules still hold once all of traffic.py's processes have ended."""
        ids, usage, resources, messages, vmstat = (
            part.splitlines() for part in self.host.run("; echo @; ".join([
                f"set -e; cat {DEBUGFS}/ids", f"cat {DEBUGFS}/usage", "rdma resource show cm_id",
                "hawser rds info -kq", VMSTAT
            ])).split("@\n"))
        left = [f"id {line}" for line in ids
                if int(fields(line)["service"], 16) - (ucm.TCP << 16) in PORTS][:3]
        left += [f"usage {line}" for line in usage
                 if any(fields(line)[queue] != "0" for queue in QUEUES)]
        left += [f"cm_id {line}" for line in resources if " pid " in line][:3]
        # The command's own socket is not bound.
        left += [f"rds {line}" for line in messages if fields(line)["local"] != "::"][:3]
        if pinned := _pinned_pages(vmstat) - self._pinned:
            left.append(f"{pinned} pinned pages")
        return left


Nodes = tuple[Node, Node]


def on_each(nodes: Nodes, function: Callable[[Node], T]) -> list[T]:
    """Call `function` for both hosts at the same time."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, nodes))


@contextmanager
def set_up() -> Iterator[Nodes]:
    first, second = hosts.both()
    nodes = Node(first, 1), Node(second, 2)
    with ExitStack() as stack:
        for node, agent in [(node, Agent(node.host)) for node in nodes]:
            node.agent = stack.enter_context(agent)
        for node in nodes:
            host = node.host
            stack.callback(host.use, "hawser")
            stack.callback(host.run,
                           f"ip -4 address flush dev {host.netdev} to {NETWORKS['roce']}.0/24")
            stack.enter_context(adapters.without_rxe(host))
            stack.enter_context(adapters.adapter(host, "shca1", "shca_roce", host.netdev))
            stack.enter_context(host.impaired(""))
        stack.enter_context(adapters.Subnet(first, second))
        stack.callback(lambda: on_each(nodes, Node.unload))
        yield nodes

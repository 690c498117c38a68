# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""IPoIB interfaces on software adapters, each in a network namespace of its own."""

import json
import os
import re
import socket
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import adapters
import races
from adapters import Daemon
from hosts import UNLOAD_IPOIB, Host, arranged, fields, inside
from tap import equal, eventually

ECHO_PORT = 7


class Node:
    """Interface "nodeN" of adapter "shcaN", which lives in the namespace "ipoibN"."""

    def __init__(self, host: Host, index: int, mode: str = "connected", number: int = 0) -> None:
        self.host, self.index, self.mode, self.number = host, index, mode, number or index + 1
        self.device, self.name, self.space = f"shca{index}", f"node{index}", f"ipoib{index}"
        self.address, self.address6 = f"203.0.113.{self.number}", f"2001:db8::{self.number}"
        self.group = f"239.1.1.{self.number}"
        self.enter = f"nsenter --net=/run/netns/{self.space}"

    def _move_commands(self) -> str:
        return f"""set -- /sys/class/infiniband/{self.device}/device/net/*
            ip link set "${{1##*/}}" netns {self.space} name {self.name}"""

    def script(self) -> str:
        """Take the adapter's interface into the namespace, and bring it up."""
        return f"""
            test -e /run/netns/{self.space} || ip netns add {self.space}
            {self._move_commands()}
            {self.enter} sh -ec 'cd /proc/sys/net; echo 0 >ipv4/icmp_echo_ignore_broadcasts
                echo 0 >ipv6/conf/{self.name}/accept_dad; ip -batch -' <<END
link set {self.name} type ipoib mode {self.mode}
link set {self.name} up
link set lo up
address add {self.address}/24 dev {self.name}
address add {self.address6}/64 dev {self.name}
address add {self.group}/32 dev {self.name} autojoin
END
"""

    def run(self, command: str, limit: int = 120) -> str:
        return self.host.run(f"{self.enter} {command}", limit)

    def succeeds(self, command: str) -> bool:
        return self.run(f"{command} >/dev/null 2>&1; echo $?") == "0\n"

    def has_carrier(self) -> bool:
        return "LOWER_UP" in self.link()["flags"]

    def await_carrier(self, expected: bool = True) -> None:
        eventually(self.has_carrier, expected, f"{self.name}'s carrier", 60)

    def ping(self, address: str, size: int = 56, options: str = "") -> None:
        """Ping until two replies have arrived, for up to 60 s."""
        self.run(f"ping -nq -c 2 -i 0.1 -w 60 -s {size} {options} {address}")

    def reaches(self, address: str, size: int = 56, options: str = "") -> None:
        """Retry ping until it succeeds.

        It exits at an ICMP error, such as one that lowers the MTU.
        """
        command = f"ping -nq -c 2 -i 0.1 -w 3 -s {size} {options} {address}"
        eventually(lambda: self.succeeds(command), True, f"{self.name}'s reaching {address}", 45)

    def pinging(self, address: str, options: str = "-i 0.5") -> Daemon:
        return Daemon(self.host, f"ping{self.index}-{address}",
                      f"{self.enter} ping -nq {options} {address}")

    def rping(self, address: str) -> None:
        output = self.run(f"{races.RPING} -c -V -v -C 3 -a {address}")
        equal(output.count("ping data"), 3, f"the pings in {output!r}")

    def link(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self.run(f"ip -d -j link show {self.name}"))[0]
        return found

    def qpn(self) -> int:
        return int(self.link()["address"][3:11].replace(":", ""), 16)

    def counters(self) -> Counter[str]:
        lines = self.run(f"ethtool -S {self.name}").splitlines()[1:]
        return Counter({name.strip(): int(value) for name, value in
                        (line.split(":") for line in lines)})

    def connections(self, **wanted: str) -> list[dict[str, str]]:
        lines = self.host.read(f"/sys/kernel/debug/ipoib/{self.name}_conn").splitlines()
        return [row for row in map(fields, lines) if wanted.items() <= row.items()]

    def gid(self) -> str:
        raw = bytes.fromhex(adapters.port(self.host, self.device, "gids/0").replace(":", ""))
        return socket.inet_ntop(socket.AF_INET6, raw)

    def open(self, kind: int = socket.SOCK_STREAM, family: int = socket.AF_INET) -> socket.socket:
        """Open a socket in the node's namespace. The node must be on this host."""
        sock = inside(self.space, lambda: socket.socket(family, kind))
        sock.settimeout(90)
        return sock

    @contextmanager
    def echo_server(self) -> Iterator[None]:
        with Daemon(self.host, f"echo{self.index}",
                    f"{self.enter} socat -b 65536 TCP-LISTEN:{ECHO_PORT},fork,reuseaddr EXEC:cat"):
            races.await_tcp_listener(self.host, ECHO_PORT, self.enter)
            yield

    def connect(self, other: "Node") -> socket.socket:
        stream = self.open()
        stream.connect((other.address, ECHO_PORT))
        return stream


class Child(Node):
    """A child interface on another node's adapter. That node must be brought up first."""

    def __init__(self, parent: Node, index: int) -> None:
        super().__init__(parent.host, index, parent.mode)
        self.parent, self.device = parent, parent.device

    def _move_commands(self) -> str:
        return (f"{self.parent.enter} ip link add link {self.parent.name} name {self.name}"
                f" type ipoib; {self.parent.enter} ip link set {self.name} netns {self.space}")


def assign_lid(node: Node, lid: int) -> None:
    """Set the node's LID in opensm's cache. opensm must be stopped."""
    cache = Path("/run/hawser-sm/guid2lid")
    guid = adapters.port(node.host, node.device, "gids/0")[20:].replace(":", "")
    cache.write_text(re.sub(f"{guid} .*", f"{guid} {lid:#06x} {lid:#06x}", cache.read_text()))


def echoes(stream: socket.socket, size: int, other_end: socket.socket | None = None) -> None:
    """Check that `size` random bytes come back from an echo server, or else reach `other_end`."""
    data, back = os.urandom(size), bytearray()
    with ThreadPoolExecutor() as thread:
        sending = thread.submit(stream.sendall, data)
        while len(back) < size and (piece := (other_end or stream).recv(1 << 20)):
            back += piece
        sending.result()
    equal(back, data, "the data read back")


def bring_up(nodes: Sequence[Node], stack: str = "hawser", parameters: str = "") -> None:
    """Reload ib_ipoib, set the nodes up and wait for carrier. They must all be on one host."""
    nodes[0].host.load_ipoib(stack, parameters)
    nodes[0].host.run("set -e" + "".join(node.script() for node in nodes))
    for node in nodes:
        node.await_carrier()


@contextmanager
def removed_afterwards(host: Host) -> Iterator[None]:
    """On exit, unload ib_ipoib, and delete the nodes' namespaces with their processes.

    An echo server's children outlive an interface, and their sockets hold its pages.
    """
    with arranged(host, ":", f"{UNLOAD_IPOIB}\n"
                  "for space in /run/netns/ipoib*; do test -e $space || continue\n"
                  "kill -9 $(ip netns pids ${space##*/}) 2>/dev/null || :\n"
                  "ip netns delete ${space##*/}; done"):
        yield


class Cluster(ExitStack):
    """A node for each kind of adapter, on one host's bridge. The first runs opensm."""

    def __init__(self, host: Host, kinds: list[str], partitions: str = "",
                 omni_path: bool = False) -> None:
        super().__init__()
        self.host, self._kinds, self._partitions = host, kinds, partitions
        self._omni_path = omni_path
        self.nodes = [Node(host, index) for index in range(len(kinds))]

    def __enter__(self) -> "Cluster":
        self.host.use("hawser")
        with ExitStack() as stack:
            devices = stack.enter_context(adapters.bridged(
                self.host, self._kinds, adapters.OMNI_PATH if self._omni_path else adapters.JUMBO))
            stack.enter_context(adapters.switch(self.host, "hawser_br",
                                                "--omni-path" * self._omni_path))
            self.opensm = stack.enter_context(adapters.opensm(self.host, "shca0", self._partitions))
            adapters.await_state(self.host, "ACTIVE", *devices)
            stack.enter_context(removed_afterwards(self.host))
            self.push(stack.pop_all())
        return self

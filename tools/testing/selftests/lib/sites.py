# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RoCE hosts made of network namespaces, with software adapters on one bridge."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import races
from adapters import Daemon
from hosts import Host, arranged, inside
from matchers import containing
from tap import eventually

T = TypeVar("T")


class Site:
    """The namespace "siteN". Its adapter shcaN is on the interface "e", whose cable is "pN"."""

    def __init__(self, host: Host, number: int) -> None:
        self.host, self.number = host, number
        self.space, self.device, self.cable = f"site{number}", f"shca{number}", f"p{number}"
        self.address = f"203.0.113.{number}"
        self.enter = f"nsenter --net=/run/netns/{self.space}"

    def run(self, command: str) -> str:
        return self.host.run(f"{self.enter} sh -ec '{command}'")

    def call(self, function: Callable[[], T]) -> T:
        return inside(self.space, function)

    def plug(self, name: str, cable: str) -> None:
        self.host.run(f"ip link add {cable} mtu 9000 up master hawser_br type veth"
                      f" peer {name} mtu 9000 netns {self.space}")

    def add_adapter(self, device: str, netdev: str, address: str) -> None:
        self.run(f"ip link set {netdev} up; ip address add {address}/24 dev {netdev};"
                 f"rdma link add {device} type shca_roce netdev {netdev}")
        self.await_gid(device, address)

    def await_gid(self, device: str, address: str) -> None:
        eventually(lambda: self.host.run(f"ibv_devinfo -v -d {device}"),
                   containing(f"ffff:{address},"), "the GIDs")

    @contextmanager
    def serving(self, options: str = "") -> Iterator[None]:
        with Daemon(self.host, "rping", f"{self.enter} {races.RPING} -s -V {options}"):
            races.await_cm_listener(self.host, "rping")
            yield

    def why(self, words: str = "") -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = json.loads(self.run(f"hawser -j why {words}"))
        return found


@contextmanager
def sites(host: Host, *members: Site, bonded: bool = False) -> Iterator[None]:
    """With `bonded`, the first site's interface is a bond of s0 and s1. The history is empty."""
    def bond(site: Site) -> None:
        host.run("modprobe bonding max_bonds=0")
        for leg in "01":
            site.plug(f"s{leg}", f"{site.cable}s{leg}")
        site.run("ip link add e mtu 9000 type bond mode active-backup miimon 100;"
                 "ip link set s0 master e; ip link set s1 master e")

    host.use("none")
    host.use("hawser")
    with arranged(host, "ip link add hawser_br up type bridge",
                  "for device in $(ls /sys/class/infiniband | grep shca); do"
                  " rdma link delete $device; done;"
                  "for cable in /sys/class/net/hawser_br/brif/*; do"
                  " ip link delete ${cable##*/}; done; ip link delete hawser_br;"
                  + "".join(f"ip netns delete {site.space};" for site in members)):
        for site in members:
            host.run(f"ip netns add {site.space}; {site.enter} ip link set lo up")
            if bonded and site is members[0]:
                bond(site)
            else:
                site.plug("e", site.cable)
            site.add_adapter(site.device, "e", site.address)
        yield

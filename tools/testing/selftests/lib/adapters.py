# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Software adapters and InfiniBand subnets, each for the length of a "with"."""

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import hosts
from hosts import Host, arranged
from matchers import lacking, other_than
from tap import eventually

PROFILE = "/sys/module/rdma_shca/parameters/profile"
# The smallest netdev MTU that gives a port InfiniBand's largest MTU, 4,096 bytes.
JUMBO = 4200
# The same for Omni-Path's 10,240 bytes.
OMNI_PATH = 10400
# For netem: one packet in a hundred is lost, one is copied, and one comes late.
LOSSY = "loss 1% duplicate 1% delay 1ms reorder 99%"


class Daemon:
    """A program that runs until it is stopped, and may then be started again."""

    def __init__(self, host: Host, name: str, command: str, grace: int = 5) -> None:
        self._host, self._files = host, f"/run/hawser-{name}"
        self._command = f"timeout --foreground -k {grace} 3000 {command}"

    def start(self) -> None:
        # opensm never ends by itself once its adapter is gone.
        self._host.run(f"setsid {self._command} >{self._files}.log 2>&1"
                       f" </dev/null & echo $! >{self._files}.pid")

    def stop(self) -> None:
        self._host.run(f"pid=$(cat {self._files}.pid); rm {self._files}.pid; kill $pid;"
                       " while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.1; done")

    def paused(self) -> AbstractContextManager[None]:
        group = f"-- -$(cat {self._files}.pid)"
        return arranged(self._host, f"kill -s STOP {group}", f"kill -s CONT {group}")

    def signal(self, name: str) -> None:
        self._host.run(f"pkill -{name} -P $(cat {self._files}.pid)")

    def output(self) -> str:
        return self._host.run(f"cat {self._files}.log")

    def __enter__(self) -> "Daemon":
        self.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop()


def switch(host: Host, netdev: str, options: str = "") -> Daemon:
    return Daemon(host, "switch", f"shca-switch {options} {netdev}")


def opensm(host: Host, device: str, partitions: str = "") -> Daemon:
    """Run opensm with its files in /run. It learns of changes only from the switch's traps.

    It sweeps only at its start, so this first waits for its own port to have a link.
    """
    eventually(lambda: states(host, device), other_than(["DOWN"]), f"the state of {device}", 60)
    guid = host.run(f"mkdir -p /run/hawser-sm; printf %s {shlex.quote(partitions)}"
                    f" >/run/hawser-sm/partitions; cat /sys/class/infiniband/{device}/node_guid")
    return Daemon(host, "opensm",
                  "env OSM_CACHE_DIR=/run/hawser-sm OSM_TMP_DIR=/run/hawser-sm opensm -s 0 -t 1000"
                  f" -g 0x{guid.strip().replace(':', '')} -f stdout"
                  + (" -P /run/hawser-sm/partitions" if partitions else ""))


def port(host: Host, device: str, name: str) -> str:
    """Read one of the port's files in sysfs."""
    return host.run(f"cat /sys/class/infiniband/{device}/ports/1/{name}").strip()


def states(host: Host, *devices: str) -> list[str]:
    paths = (f"/sys/class/infiniband/{device}/ports/1/state" for device in devices)
    return host.run(f"cat {' '.join(paths)}").split()[1::2]


def await_state(host: Host, state: str, *devices: str) -> None:
    eventually(lambda: states(host, *devices), [state] * len(devices), "the ports' state", 60)


def await_carrier(host: Host) -> None:
    eventually(lambda: host.run("cat /sys/class/net/ib0/carrier"), "1\n", "IPoIB's carrier", 60)


def counters(host: Host, device: str) -> Counter[str]:
    lines = host.run(f"cd /sys/class/infiniband/{device}/ports/1/hw_counters; grep . *").split()
    return Counter({name: int(value) for name, value in (line.split(":") for line in lines)})


@contextmanager
def without_rxe(host: Host) -> Iterator[None]:
    """rxe holds UDP port 4791 for as long as it is loaded."""
    device = host.device()
    with arranged(host, f"rdma link delete {device}" if hosts.PROFILE else "rmmod rdma_rxe",
                  f"rdma link add {device} type {hosts.ROCE} netdev {host.netdev}"):
        yield


@contextmanager
def adapter(host: Host, name: str, kind: str, netdev: str) -> Iterator[None]:
    with arranged(host, f"rdma link add {name} type {kind} netdev {netdev}",
                  f"rdma link delete {name}"):
        yield


def profile(host: Host, name: str) -> AbstractContextManager[None]:
    """Give this profile to the adapters that are added meanwhile."""
    return arranged(host, f"modprobe rdma_shca; echo {name} >{PROFILE}",
                    f"echo {hosts.PROFILE or 'none'} >{PROFILE}")


def second_port(host: Host, netdev: str) -> AbstractContextManager[None]:
    """Give a second port to the adapters that are added meanwhile."""
    path = Path(PROFILE).with_name("second_port")
    return arranged(host, f"modprobe rdma_shca; echo {netdev} >{path}", f"echo >{path}")


def inject(device: str, fault: str) -> None:
    """Make an adapter of this host fail."""
    Path("/sys/class/infiniband", device, "fault").write_text(fault)


@contextmanager
def roce(*ends: Host) -> Iterator[None]:
    """Replace rxe by a RoCE adapter, shca0, on each host."""
    with ExitStack() as stack:
        for host in ends:
            stack.enter_context(without_rxe(host))
            stack.enter_context(adapter(host, "shca0", "shca_roce", host.netdev))
        yield


def _if_there(path: str, command: str) -> str:
    """Return a shell line that runs `command` only if `path` still exists."""
    return f"! test -e {path} || {command}\n"


def _delete_adapter(number: int) -> str:
    return _if_there(f"/sys/class/infiniband/shca{number}", f"rdma link delete shca{number}")


def keep_order(*veths: str) -> str:
    """Return a shell line that makes the veths receive on one CPU.

    A veth receives on the CPU that sent. If the sender moves, or a qdisc is drained on two CPUs,
    the link itself reorders packets.
    """
    return "; ".join(f"echo 1 >/sys/class/net/{veth}/queues/rx-0/rps_cpus" for veth in veths)


@contextmanager
def namespaces(host: Host, prefix: str) -> Iterator[None]:
    """RoCE adapters shca0 and shca1 in namespaces hawser0 and hawser1, on a veth called v."""
    script = ("ip netns add hawser0; ip netns add hawser1;"
              "ip link add v netns hawser0 type veth peer v netns hawser1")
    for n in 0, 1:
        script += f"""
        ip netns exec hawser{n} sh -ec 'echo 0 >/proc/sys/net/ipv6/conf/v/accept_dad
            {keep_order("v")}
            ip link set v up; rdma link add shca{n} type shca_roce netdev v
            ip address add {prefix}{n + 1}/24 dev v'"""
    undo = "".join(_delete_adapter(n) +
                   _if_there(f"/run/netns/hawser{n}", f"ip netns del hawser{n}") for n in (0, 1))
    with arranged(host, script, undo):
        gids = "cat /sys/class/infiniband/shca?/ports/1/gids/1"
        eventually(lambda: host.run(gids), lacking("0000:" * 7), "the GIDs")
        yield


@contextmanager
def bridged(host: Host, kinds: list[str], mtu: int = JUMBO) -> Iterator[list[str]]:
    """Adapters on veths hawser_v0 and so on, to the bridge hawser_br. Yields their names.

    A kind is a type of adapter, or a profile for one of the type shca_ib.
    """
    def add(number: int, kind: str) -> str:
        if kind.startswith("shca_"):
            return f"\nrdma link add shca{number} type {kind} netdev hawser_v{number}"
        return (f"\nmodprobe rdma_shca; echo {kind} >{PROFILE}{add(number, 'shca_ib')}"
                f"\necho {hosts.PROFILE or 'none'} >{PROFILE}")

    numbers = range(len(kinds))
    links = "".join(f"link add hawser_v{n} mtu {mtu} up type veth peer hawser_p{n} mtu {mtu}\n"
                    f"link set hawser_p{n} master hawser_br up\n" for n in numbers)
    adapters = "".join(map(add, numbers, kinds))
    with arranged(host, "modprobe ib_umad; ip link add hawser_br address 02:00:00:00:00:99 up"
                        f" type bridge; printf '{links}' | ip -batch -{adapters}",
                  "".join(_delete_adapter(n)
                          + _if_there(f"/sys/class/net/hawser_v{n}", f"ip link del hawser_v{n}")
                          for n in numbers) + "ip link delete hawser_br"):
        yield [f"shca{n}" for n in numbers]


def jumbo(host: Host) -> AbstractContextManager[None]:
    """Load ib_umad, and raise the MTU of the host's interface for InfiniBand."""
    mtu = host.run(f"cat /sys/class/net/{host.netdev}/mtu").strip()
    return arranged(host, f"modprobe ib_umad; ip link set {host.netdev} mtu {JUMBO}",
                    f"ip link set {host.netdev} mtu {mtu}")


class Subnet(ExitStack):
    """shca0 on both hosts' interfaces. The first runs the switch and opensm."""

    def __init__(self, first: Host, second: Host) -> None:
        super().__init__()
        self._hosts = first, second
        self.switch = switch(first, first.netdev)

    def __enter__(self) -> "Subnet":
        with ExitStack() as stack:
            for host in self._hosts:
                stack.enter_context(jumbo(host))
                stack.enter_context(adapter(host, "shca0", "shca_ib", host.netdev))
            stack.enter_context(self.switch)
            self.opensm = stack.enter_context(opensm(self._hosts[0], "shca0"))
            for host in self._hosts:
                await_state(host, "ACTIVE", "shca0")
            self.push(stack.pop_all())
        return self


class IpoibHost(Host):
    """A host whose address is on stock IPoIB over shca0. use() sets ib0 up again each time."""

    def __init__(self, host: Host, number: int) -> None:
        super().__init__(host.shell, f"203.0.113.{number}")
        self.netdev = "ib0"

    def use(self, stack: str) -> None:
        if stack == self._stack:
            return
        super().use(stack)
        self.load_ipoib("stock")
        self.run(f"ip address replace {self.address}/24 dev ib0 && ip link set ib0 up")
        await_carrier(self)

    def device(self) -> str:
        return "shca0"

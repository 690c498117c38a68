# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""shca_roce beside rxe, under perftest and rping."""

import json
import math
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import adapters
import hosts
import races
from compare import Row, paired, point, row
from hosts import Host, arranged, free_kib
from programs import perftest

CLIENT, SERVER = hosts.both()
QPS = 10000

BOND = f"""modprobe bonding max_bonds=0; ip link add br0 up type bridge
    ip address delete {CLIENT.address}/24 dev {CLIENT.netdev}
    ip link set {CLIENT.netdev} master br0
    ip link add bond0 address 02:00:00:00:00:b0 type bond mode active-backup miimon 100
    for n in 0 1; do
        ip link add s$n master bond0 type veth peer p$n; ip link set p$n master br0 up
    done
    ip link set bond0 up; ip address add {CLIENT.address}/24 dev bond0
    sleep 1; ip link set bond0 type bond active_slave s0"""
NO_BOND = ("for link in s0 s1 bond0 br0; do ip link delete $link; done;"
           f"ip address add {CLIENT.address}/24 dev {CLIENT.netdev}")

# 1% of the RoCE packets that arrive. netem would take a whole batch for one packet.
LOSS = ("nft 'add table inet hawser;"
        " add chain inet hawser in { type filter hook input priority 0; };"
        f" add rule inet hawser in udp dport 4791 meta random < {2 ** 32 // 100} drop'")
# What 20 Mb/s carries in packets of 1,024 bytes with 58 of headers, in perftest's MB of 2^20 bytes.
SHAPED = 20e6 / 8 * 1024 / (1024 + 58) / 2 ** 20

# Columns of perftest's reports.
MEGABYTES, MESSAGES, TYPICAL_US = 3, 4, 4


def beside_rxe(rounds: int, ends: list[Host],
               measure: Callable[[], list[float]]) -> list[tuple[float, float, float]]:
    with ExitStack() as ours:
        def load(stack: str) -> None:
            ours.close()
            if stack == "hawser":
                ours.enter_context(adapters.roce(*ends))

        figures = paired(rounds, load, measure)
    return figures


def _tcp(megabytes: int) -> float:
    """The kernel's TCP, in perftest's MB/s."""
    serving = SERVER.start("iperf3 -s -1")
    races.await_tcp_listener(SERVER, 5201)
    report = json.loads(CLIENT.run(f"iperf3 -J -c {SERVER.address} -l 64K -n {megabytes}M"))
    hosts.finish(serving)
    return float(report["end"]["sum_received"]["bits_per_second"]) / 8 / 2 ** 20


def _writes_and_tcp(mtu: int, count: int, *others: Callable[[], float]) -> Iterator[Row]:
    """TCP runs after each of our rounds. The rows of `others` are for 64-byte sends."""
    tcp: list[tuple[float, float]] = []

    def measure() -> list[float]:
        writes = perftest(f"ib_write_bw -s 65536 -n {count}", CLIENT, SERVER)[MEGABYTES]
        if CLIENT.device() == "shca0":
            tcp.append((_tcp(count // 8), writes))
        return [writes, *(other() for other in others)]

    writes, *sends = beside_rxe(7, [CLIENT, SERVER], measure)
    yield row(f"ib_write_bw, 64 KiB, MTU {mtu:,}", "MB/s", writes, "3x", lambda ratio: ratio >= 3)
    theirs, ours = map(statistics.median, zip(*tcp))
    yield row("  beside TCP, in stock's column", "MB/s",
              (theirs, ours, statistics.median(b / a for a, b in tcp)), "no slower",
              lambda ratio: ratio >= 1)
    for each in sends:
        yield row("ib_send_bw, 64 bytes, two guests", "k/s", each, "3x", lambda ratio: ratio >= 3)


def between() -> Iterator[Row]:
    return _writes_and_tcp(
        1500, 500, lambda: perftest("ib_send_bw -s 64 -n 20000", CLIENT, SERVER)[MESSAGES] * 1000)


def between_jumbo() -> Iterator[Row]:
    with adapters.jumbo(CLIENT), adapters.jumbo(SERVER):
        yield from _writes_and_tcp(adapters.JUMBO, 1000)


def shaper() -> Iterator[Row]:
    """16 QPs share 20 Mb/s, with a queue of 420 ms. perftest's QPs time out after 67 ms.

    rxe is left out: on Linux 7.3 it warns as it destroys these QPs, which stops the guest.
    """
    def share(program: str = "ib_write_bw", count: int = 12) -> float:
        ends = (SERVER, CLIENT) if program == "ib_read_bw" else (CLIENT, SERVER)
        report = perftest(f"{program} -s 65536 -q 16 -t 4 -n {count}", *ends)
        return 100 * report[MEGABYTES] / SHAPED

    root, no_loss = f"dev {CLIENT.netdev} root", "nft delete table inet hawser"
    with (adapters.roce(CLIENT, SERVER),
          arranged(CLIENT, f"tc qdisc add {root} tbf rate 20mbit burst 32k limit 1m",
                   f"tc qdisc del {root}")):
        clean = statistics.median(share() for _ in range(3))
        reads = {count: share("ib_read_bw", count) for count in (12, 48)}
        with arranged(CLIENT, LOSS, no_loss), arranged(SERVER, LOSS, no_loss):
            lossy = statistics.median(share() for _ in range(3))
    yield "16 QPs through 20 Mb/s: the link's use", "", f"{clean:.0f}%", "95%", clean >= 95
    yield "  at 1% loss each way", "", f"{lossy:.0f}%", "70% of that", lossy >= 0.7 * clean
    for count, used in reads.items():
        yield f"  with {count} reads on each QP", "", f"{used:.0f}%", "95%", used >= 95


def _longest_pause(seconds: float) -> float:
    """The longest time in which the bond receives nothing; infinite if that has not ended."""
    path = Path("/sys/class/net/bond0/statistics/rx_packets")
    began = last = time.monotonic()
    seen, longest = int(path.read_text()), 0.0
    while (now := time.monotonic()) < began + seconds:
        # ARP and retransmits make fewer.
        if (count := int(path.read_text())) > seen + 10:
            seen, longest, last = count, max(longest, now - last), now
        time.sleep(0.005)
    return longest if now - last < seconds / 2 else math.inf


def failover() -> Iterator[Row]:
    """The client's adapter is on a bond, whose active leg loses its carrier under rping."""
    def pause(kind: str) -> float:
        with (arranged(CLIENT, BOND, NO_BOND), adapters.adapter(CLIENT, "bonded", kind, "bond0"),
              adapters.Daemon(SERVER, "rping", f"{races.RPING} -s")):
            races.await_cm_listener(SERVER, "rping")
            time.sleep(2)
            with adapters.Daemon(CLIENT, "rping", f"{races.RPING} -c -a {SERVER.address}"):
                if math.isinf(_longest_pause(4)):
                    raise RuntimeError("rping has not begun")
                with subprocess.Popen("sleep 1; ip link set p0 down", shell=True):
                    return _longest_pause(12)

    pauses = []
    with adapters.without_rxe(CLIENT):
        for stack, kind in ("hawser", "shca_roce"), ("stock", "rxe"):
            for host in CLIENT, SERVER:
                host.use(stack)
            SERVER.run(f"ip neighbour flush dev {SERVER.netdev}")
            pauses.append(max(pause(kind) for _ in range(3 if stack == "hawser" else 1)))
    ours, stock = ("never resumes" if math.isinf(each) else f"{each:.2f} s" for each in pauses)
    yield "The pause in a bond's failover", stock, ours, "under 1 s", pauses[0] < 1


def size_curve() -> Iterator[Row]:
    sizes = [4 ** power for power in range(3, 10)]

    def measure() -> list[float]:
        return [perftest(f"ib_write_bw -s {size} -n {min(5000, (16 << 20) // size)} -t 32",
                         CLIENT, SERVER)[MEGABYTES] for size in sizes]

    for size, (theirs, ours, _) in zip(sizes, beside_rxe(3, [CLIENT, SERVER], measure)):
        yield point("size", size, theirs, ours)


def within() -> Iterator[Row]:
    def measure() -> list[float]:
        return [perftest("ib_write_bw -s 65536 -n 2000", CLIENT, CLIENT)[MEGABYTES],
                perftest("ib_send_lat -s 2 -n 5000", CLIENT, CLIENT)[TYPICAL_US]]

    writes, sends = beside_rxe(3, [CLIENT], measure)
    yield row("ib_write_bw, 64 KiB, one guest", "MB/s", writes, "4x", lambda ratio: ratio >= 4)
    yield row("ib_send_lat, 2 bytes, one guest", "us", sends, "no slower", lambda ratio: ratio <= 1)


def xrc() -> Iterator[Row]:
    """Our RC stands in stock's column."""
    option = ""

    def load(stack: str) -> None:
        nonlocal option
        option = "-c XRC" if stack == "hawser" else "-c RC"

    def measure() -> list[float]:
        return [perftest(f"ib_write_bw {option} -s 65536 -n 500", CLIENT, SERVER)[MEGABYTES],
                perftest(f"ib_send_lat {option} -s 2 -n 2000", CLIENT, SERVER)[TYPICAL_US]]

    with adapters.roce(CLIENT, SERVER):
        writes, sends = paired(11, load, measure)
    yield row("ib_write_bw, RC and XRC", "MB/s", writes, "within 10%", lambda ratio: ratio >= 0.9)
    yield row("ib_send_lat, RC and XRC", "us", sends, "within 10%", lambda ratio: ratio <= 1.1)


@contextmanager
def _stepped(*command: str) -> Iterator[Callable[[], None]]:
    """A program that has no QPs yet, and how to have it make them."""
    def step() -> None:
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        if process.stdout.readline() != "all\n":
            raise RuntimeError(f"{command[0]} has failed")

    with subprocess.Popen(["timeout", "600", hosts.LIB / command[0], *command[1:]], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        yield step


def all_to_all() -> Iterator[Row]:
    def qps() -> int:
        summary = CLIENT.run("rdma resource show shca0").split()
        return int(summary[summary.index("qp") + 1])

    def measure(design: str) -> tuple[int, int]:
        with _stepped("all_to_all", design, "shca0") as connect:
            before, free = qps(), free_kib()
            connect()
            used = free - free_kib()
            return qps() - before, used

    with adapters.roce(CLIENT):
        rounds = [[measure(design) for design in ("rc", "xrc")] for _ in range(5)]
    rc, ours = (sorted(samples)[len(samples) // 2] for samples in zip(*rounds))
    yield "QPs among 16 processes, RC and XRC", str(rc[0]), str(ours[0]), "", True
    yield "Their memory", f"{rc[1]} KiB", f"{ours[1]} KiB", "", True


def idle_qps() -> Iterator[Row]:
    def packet_us() -> float:
        return min(1 / perftest("ib_write_bw -s 64 -n 20000", CLIENT, CLIENT)[MESSAGES]
                   for _ in range(2))

    def measure() -> list[float]:
        with _stepped("qp_hoard", str(QPS)) as hoard:
            alone, free = packet_us(), free_kib()
            hoard()
            return [(free - free_kib()) / QPS, packet_us() / alone]

    memory, (theirs, ours, _) = beside_rxe(3, [CLIENT], measure)
    yield row("Memory of an idle QP", "KiB", memory, "no more", lambda ratio: ratio <= 1)
    yield (f"A packet with {QPS:,} QPs open, over none", f"{theirs:.2f}x", f"{ours:.2f}x",
           "flat", ours < 1.25)

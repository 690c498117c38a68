# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What clusters do, in one guest whose clock counts instructions: each takes 1 ns."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address
from types import SimpleNamespace

import adapters
import hosts
import nvme
from compare import STACKS, Row
from hosts import arranged
from ipoib import Cluster, bring_up
from job import Job, Member, Part, Phase, all_to_all
from lab import exclusive_adapters
from programs import cm_storm
from sites import Site, sites

HOST = hosts.alone()


@dataclass(frozen=True)
class Setting:
    """The adapters, and whether connections have QPs."""

    name: str
    qps: bool
    profile: str = "none"


NO_QPS, QPS, MLX5 = Setting("no QPs", False), Setting("QPs", True), Setting("mlx5", True, "mlx5")


@dataclass(frozen=True)
class Result:
    """Seconds until the last connect, the same for disconnects, and each connect's seconds."""

    connect: float
    disconnect: float
    failed: int
    times: list[float]


def reload(stack: str) -> None:
    HOST.use("none")
    HOST.use(stack)


def lift_shared_limits() -> None:
    """Real hosts would each have these to themselves."""
    HOST.run("sysctl -q net.core.netdev_max_backlog=64000 net.ipv4.neigh.default.gc_thresh2=32768"
             " net.ipv4.neigh.default.gc_thresh3=65536")


@contextmanager
def roce(count: int, setting: Setting) -> Iterator[list[Site]]:
    """Each host sees only its own adapter, as a real one does."""
    members = [Site(HOST, number + 1) for number in range(count)]
    lift_shared_limits()
    with (exclusive_adapters(), adapters.profile(HOST, setting.profile), sites(HOST, *members),
          arranged(HOST, ";".join(f"rdma dev set {each.device} netns {each.space}"
                                  for each in members),
                   ";".join(f"{each.enter} rdma link delete {each.device}" for each in members))):
        yield members


def run(parts: Sequence[Part], setting: Setting, window: int = 0, options: str = "") -> Result:
    with Job(parts, window, setting.qps, options=options) as job:
        connect, disconnect = job.phase(), job.phase()
        return Result(connect.seconds, disconnect.seconds, disconnect.failed, job.connect_times())


def on_both(work: Callable[[], Result], load: Callable[[str], None] = reload) -> list[Result]:
    results = []
    for stack in STACKS:
        load(stack)
        results.append(work())
    return results


def middle_of_three(work: Callable[[], Result]) -> list[Result]:
    """With many processes, the scheduler's choices move stock's time by several percent."""
    return [sorted(runs, key=lambda each: each.connect + each.disconnect)[1]
            for runs in zip(*(on_both(work) for _ in range(3)))]


def resolve_neighbours(work: Callable[[], Result]) -> None:
    """Otherwise only the first stack would wait for ARP, since neighbours outlive a reload."""
    reload("stock")
    work()


def faster(work: str, seconds: Sequence[float], goal: float = 0) -> Row:
    stock, ours = seconds
    return (work, f"{stock * 1e3:.2f} ms", f"{ours * 1e3:.2f} ms, {stock / ours:.2f}x",
            f"{goal:g}x faster" if goal else "", stock >= goal * ours)


def spread(work: str, times: Sequence[list[float]]) -> Iterator[Row]:
    yield faster(f"  {work}: median", [statistics.median(each) for each in times])
    yield faster("    99th percentile", [sorted(each)[len(each) * 99 // 100] for each in times])
    yield faster("    slowest", [max(each) for each in times])


def rows(work: str, results: list[Result], life: float = 0, connect: float = 0) -> Iterator[Row]:
    """`life` and `connect` are the goals for the whole job, and for its last connect."""
    stock, ours = results
    yield faster(work, [each.connect + each.disconnect for each in results], life)
    yield faster("  until the last connect", [each.connect for each in results], connect)
    yield from spread("a connect", [each.times for each in results])
    yield "  ends that failed", str(stock.failed), str(ours.failed), "none", not ours.failed


def pair(client: Member, server: Member, count: int) -> list[Part]:
    return [Part(server, accepts=count), Part(client, [server], count)]


def _between_two(work: str, counts: dict[Setting, int], window: int, goal: float) -> Iterator[Row]:
    for setting, count in counts.items():
        with roce(2, setting) as (client, server):
            def warm_run() -> Result:
                run(pair(client, server, 20), setting, 1)
                return run(pair(client, server, count), setting, window)

            yield from rows(f"{count:,} {work}, {setting.name}", on_both(warm_run), goal)


def job_single() -> Iterator[Row]:
    yield from _between_two("one at a time", {NO_QPS: 1000, QPS: 300, MLX5: 300}, 1, 1.2)


def job_window() -> Iterator[Row]:
    yield from _between_two("64 at a time", {NO_QPS: 2000, QPS: 1000, MLX5: 1000}, 64, 1)


def job_loss() -> Iterator[Row]:
    def work() -> Result:
        return run(pair(client, server, 2000), NO_QPS, 64)

    def seconds(results: list[Result]) -> list[float]:
        return [each.connect + each.disconnect for each in results]

    with roce(2, NO_QPS) as (client, server):
        resolve_neighbours(lambda: run(pair(client, server, 1), NO_QPS))
        clean = on_both(work)
        for site in client, server:
            HOST.run(f"tc qdisc add dev {site.cable} root netem loss 2%")
        lossy = middle_of_three(work)
    yield from rows("2,000 64 at a time, 2% loss", lossy)
    stock, ours = (after / before for before, after in zip(seconds(clean), seconds(lossy)))
    yield "  over the time with no loss", f"{stock:.2f}x", f"{ours:.2f}x", "1.2x", ours <= 1.2


def job_burst() -> Iterator[Row]:
    yield from _between_two("at once", {NO_QPS: 20000}, 0, 2)


def job_burst_qps() -> Iterator[Row]:
    yield from _between_two("at once", {QPS: 5000, MLX5: 5000}, 0, 2)


def _incast(setting: Setting) -> Iterator[Row]:
    def work(count: int) -> Result:
        return run([Part(server, accepts=64 * count),
                    *(Part(each, [server], count) for each in clients)], setting)

    with roce(65, setting) as (server, *clients):
        resolve_neighbours(lambda: work(1))
        yield from rows(f"Incast of 64 x 100, {setting.name}", on_both(lambda: work(100)),
                        connect=5)


def job_incast() -> Iterator[Row]:
    yield from _incast(NO_QPS)


def job_incast_qps() -> Iterator[Row]:
    yield from _incast(QPS)


def job_incast_mlx5() -> Iterator[Row]:
    yield from _incast(MLX5)


def _all_to_all(members: Sequence[Member], setting: Setting) -> Result:
    return run(all_to_all(members), setting)


def _all_to_all_roce(setting: Setting) -> Iterator[Row]:
    with roce(32, setting) as members:
        resolve_neighbours(lambda: _all_to_all(members, NO_QPS))
        yield from rows(f"All-to-all of 32, RoCE, {setting.name}",
                        middle_of_three(lambda: _all_to_all(members, setting)), 2)


def job_all_roce() -> Iterator[Row]:
    yield from _all_to_all_roce(NO_QPS)


def job_all_roce_qps() -> Iterator[Row]:
    for setting in QPS, MLX5:
        yield from _all_to_all_roce(setting)


def _all_to_all_ib(setting: Setting) -> Iterator[Row]:
    def load(stack: str) -> None:
        reload(stack)
        bring_up(cluster.nodes, stack)

    lift_shared_limits()
    with Cluster(HOST, ["mlx5" if setting is MLX5 else "shca_ib"] * 32) as cluster:
        for node in cluster.nodes:
            node.mode = "datagram"
        yield from rows(f"All-to-all of 32, InfiniBand, {setting.name}",
                        on_both(lambda: _all_to_all(cluster.nodes, setting), load), 2)


def job_all_ib() -> Iterator[Row]:
    yield from _all_to_all_ib(NO_QPS)


def job_all_ib_qps() -> Iterator[Row]:
    yield from _all_to_all_ib(QPS)


def job_all_ib_mlx5() -> Iterator[Row]:
    yield from _all_to_all_ib(MLX5)


def _connect_beside_dead_hosts(client: Site, server: Site) -> str:
    """The time of one connect, a second after those to the dead hosts were started."""
    dead = [SimpleNamespace(address=str(IPv4Address("198.18.0.1") + n)) for n in range(6000)]
    with Job([Part(client, dead, 1)]) as stuck, Job(pair(client, server, 1), timeout=10) as live:
        stuck.begin()
        time.sleep(1)
        connect = live.phase()
    return "none in 10 s" if connect.failed else f"{connect.seconds * 1e3:.2f} ms"


def job_dead_hosts() -> Iterator[Row]:
    """They are behind a host that answers ARP and forwards nothing."""
    def sent() -> int:
        return int(HOST.read(f"/sys/class/net/{client.cable}/statistics/rx_packets"))

    def scatter(stack: str) -> tuple[float, float, int]:
        reload(stack)
        run(pair(client, router, 20), NO_QPS, 1)
        before = sent()
        took = hosts.fields(client.run(cm_storm("scatter -n 6000 -w 64 198.18.0.1")))
        return float(took["resolve_ms"]) / 1e3, float(took["destroy_ms"]) / 1e3, sent() - before

    middle, live = [], []
    with roce(2, NO_QPS) as (client, router):
        client.run(f"ip route add 198.18.0.0/16 via {router.address}")
        for stack in STACKS:
            runs = [scatter(stack) for _ in range(5)]
            middle.append(sorted(runs, key=lambda each: each[0] + each[1])[2])
            live.append(_connect_beside_dead_hosts(client, router))
    starts, ends, packets = zip(*middle)
    yield faster("Connects to 6,000 dead hosts", [sum(each) for each in zip(starts, ends)], 1)
    yield faster("  starting them", starts)
    yield faster("  destroying them", ends)
    yield "  packets sent", str(packets[0]), str(packets[1]), "", True
    yield "  a connect to a live host meanwhile", live[0], live[1], "", True


def job_nvme() -> Iterator[Row]:
    """cm_job plays the initiators: one kernel's nvme-rdma connects only one queue at a time."""
    def work() -> Result:
        with arranged(HOST, nvme.TARGET.format(address=target.address), nvme.NO_TARGET):
            return run([Part(each, [target], 32) for each in initiators], setting, 1, "-N -p 4420")

    # The target listens only in the initial namespace.
    target = Site(HOST, 250)
    for setting in QPS, MLX5:
        with (roce(16, setting) as initiators,
              arranged(HOST, "ip link add target mtu 9000 up type veth peer target_p mtu 9000;"
                       "ip link set target_p master hawser_br up;"
                       "sysctl -q net.ipv4.conf.hawser_br.arp_ignore=1;"
                       f"ip address add {target.address}/24 dev target", "ip link delete target"),
              adapters.adapter(HOST, target.device, "shca_roce", "target")):
            target.await_gid(target.device, target.address)
            resolve_neighbours(work)
            yield from rows(f"NVMe, 16 x 32 queues, {setting.name}", on_both(work), connect=1.2)


def _kill(client: Member, server: Member, setting: Setting,
          count: int) -> tuple[Phase, list[float]]:
    """Five processes hold the connections, since a destination has only 28,232 local ports.

    With no QPs each makes all of its own at once, which is the fastest way to set up so many.
    """
    window = 64 if setting.qps else 0
    with ExitStack() as stack:
        # It binds while a local port is still free.
        bystander = stack.enter_context(Job(pair(client, server, 100), 1, setting.qps))
        victims = [stack.enter_context(Job(pair(client, server, count // 5), window,
                                           setting.qps, 10))
                   for _ in range(5)]
        for job in victims:
            job.phase()

        began = time.monotonic_ns()
        for job in victims:
            job.kill(client)
        connecting = bystander.begin()
        ends = [job.finish(began) for job in victims]
        bystander.finish(connecting)
        bystander.phase()
        return (Phase(max(end.seconds for end in ends), sum(end.failed for end in ends)),
                bystander.connect_times())


def _killed(setting: Setting, count: int) -> Iterator[Row]:
    results = []
    with roce(2, setting) as (client, server):
        resolve_neighbours(lambda: run(pair(client, server, 1), setting))
        for stack in STACKS:
            reload(stack)
            results.append(_kill(client, server, setting, count))
    (stock, stock_times), (ours, our_times) = results
    yield faster(f"A job of {count:,} is killed, {setting.name}", [stock.seconds, ours.seconds], 2)
    yield from spread("a new connect", [stock_times, our_times])
    yield "  ends never told", str(stock.failed), str(ours.failed), "none", not ours.failed


def job_killed() -> Iterator[Row]:
    yield from _killed(NO_QPS, 100000)


def job_killed_qps() -> Iterator[Row]:
    for setting in QPS, MLX5:
        yield from _killed(setting, 5000)

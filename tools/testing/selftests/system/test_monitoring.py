#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""hawser monitor, stats and top; the history of failures; and dumps of many connections."""

import itertools
import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from errno import ENETUNREACH
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from command import NOBODY, establish, hawser, records, refuse, running
from consumer import has
from hosts import arranged, inside
from matchers import above, at_least, below, containing, matching
from programs import cm_storm, storm
from tap import equal, eventually
from ucm import Channel, refused

HOST = hosts.alone()
SERVER = (HOST.address, 4000)
UNIT = Path("/usr/lib/systemd/system/hawser-monitor.service")

# Connections to ourselves, each with two ends. One listener takes at most 20,000.
FEW, MANY = (5000, 50000) if os.environ.get("SHRINK") else (500, 4000)
PER_LISTENER = 20000
_ports = itertools.count(9000)


def afresh():
    HOST.load_rds("none")
    HOST.use("none")
    HOST.use("hawser")


@contextmanager
def monitor(command):
    """A test that waits for a line in vain fails when the time runs out."""
    with running(f"timeout --foreground 120 {command}") as process:
        equal(process.stdout.readline(), containing("started"))
        try:
            yield process
        finally:
            process.terminate()
            process.stdout.read()


def next_event(process):
    return json.loads(process.stdout.readline())


def refuse_many(ours, ports):
    for port in ports:
        client = ours.routed((HOST.address, port))
        refuse(client)
        client.destroy()


def monitor_streams_connects_disconnects_and_failures():
    afresh()
    with (monitor("hawser -j monitor") as every, monitor("hawser monitor dir out") as text,
          monitor("hawser -j monitor -f") as failures, Channel() as ours):
        ours.listener(SERVER)
        client = ours.routed(SERVER)
        server = establish(client, ours)
        client.disconnect()
        server.expect_event("disconnected")
        refuse_many(ours, [9])

        # Each end's events are in order. The two ends run on different CPUs.
        events = sorted((next_event(every) for _ in range(6)),
                        key=lambda each: each["direction"] == "in")
        equal([(each["event"], each["direction"], each.get("ended_by") or each.get("reason"))
               for each in events],
              [("connect", "out", None), ("disconnect", "out", "local"),
               ("failure", "out", "peer_no_listener"), ("connect", "in", None),
               ("disconnect", "in", "peer"), ("failure", "in", "no_listener")])
        has(events[0], pid=os.getpid(), dst=f"{HOST.address}:4000", state="ESTABLISHED",
            time=above(time.time() - 60) & below(time.time()))
        equal(next_event(failures)["event"], "failure")
        for pattern in (rf"connect +dev=rxe0 dir=out .* dst={HOST.address}:4000 .*/{os.getpid()} ",
                        "disconnect ended_by=local ", "failure +reason=peer_no_listener code=8 "):
            equal(text.stdout.readline(), matching(rf"^\d{{4}}-\S+ [\d:.]{{12}} {pattern}"))


def monitor_says_when_it_has_missed_events():
    HOST.use("hawser")
    with running("hawser -j monitor") as process, Channel() as ours:
        equal(next_event(process)["event"], "started")
        process.send_signal(signal.SIGSTOP)
        storm(HOST, HOST, "cycle", 3000, window=64)
        process.send_signal(signal.SIGCONT)
        equal(next_event(process)["event"], "missed")
        # Netlink goes on dropping events until the socket's queue is empty.
        with ThreadPoolExecutor() as pool:
            later = pool.submit(lambda: any(":39" in line and "no_listener" in line
                                            for line in process.stdout))
            try:
                eventually(lambda: refuse_many(ours, [39]) or later.done(), True, "the event", 60)
            finally:
                process.terminate()
        equal(later.result(), True, "whether a later event came")


def the_unit_logs_failures_at_a_limited_rate():
    settings = dict(line.split("=", 1) for line in UNIT.read_text().splitlines() if "=" in line)
    name, limit = settings["Environment"].split("=")
    equal(settings["AmbientCapabilities"], "CAP_NET_ADMIN")
    command = ("setpriv --reuid=61234 --inh-caps=+net_admin --ambient-caps=+net_admin "
               + settings["ExecStart"].replace(f"${{{name}}}", limit))
    HOST.use("none")
    with running(f"timeout --foreground 120 {command}") as process:
        equal(process.stdout.readline(), containing("waiting"))
        HOST.use("hawser")
        equal(process.stdout.readline(), containing("started"))
        with Channel() as ours:
            ours.listener(SERVER)
            establish(ours.routed(SERVER), ours)
            refuse_many(ours, [9] * 25)
            client = ours.routed(SERVER)
            client.connect()
            ours.request().reject()
            client.expect_event("rejected")
        lines = [process.stdout.readline() for _ in range(2 * int(limit) + 2)]
        equal(sorted(re.search(r"failure +reason=(\w+)", line)[1] for line in lines),
              ["consumer_reject", *["no_listener"] * 10, "peer_consumer",
               *["peer_no_listener"] * 10])
        process.terminate()
        equal(sorted(re.findall(r"suppressed (\d+) more of (\w+)", process.stdout.read())),
              [("15", "no_listener"), ("15", "peer_no_listener")])


def monitor_ends_when_the_module_goes():
    HOST.use("hawser")
    with monitor("hawser monitor") as process:
        HOST.use("none")
        equal((process.stdout.read(), process.wait()), (containing("unloaded"), 1))


def a_namespace_gets_its_own_events():
    HOST.use("hawser")
    with (adapters.without_rxe(HOST), adapters.namespaces(HOST, "203.0.113."), Channel() as ours,
          monitor("hawser -j monitor") as host, monitor("hawser -j monitor --all-netns") as every,
          monitor("nsenter --net=/run/netns/hawser1 hawser -j monitor") as second):
        inside("hawser1", lambda: ours.listener(("203.0.113.2", 4000)))
        establish(inside("hawser0", lambda: ours.routed(("203.0.113.2", 4000))), ours)
        refused(ENETUNREACH, ours.create().resolve, ("203.0.113.2", 4000))
        has(next_event(second), event="connect", direction="in")
        has(next_event(host), reason="no_route")
        equal([next_event(every)["direction"] for _ in range(3)], ["out", "in", None])


def a_flood_does_not_push_a_failure_out_of_the_history():
    def history():
        found = records("why -n 1000")
        return {reason: sum(each["count"] for each in found if each["reason"] == reason
                            and each["dst"].endswith((":4000", ":9")))
                for reason in ("peer_consumer", "peer_no_listener")}

    afresh()
    with Channel() as ours:
        ours.listener(SERVER)
        client = ours.routed(SERVER)
        client.connect()
        ours.request().reject()
        client.expect_event("rejected")
        refuse_many(ours, [9] * 300)
        equal(history(), {"peer_consumer": 1, "peer_no_listener": 300}, "after one refused port")
        equal(hawser("why"), containing("peer_consumer"))
        refuse_many(ours, range(5000, 5400))
        equal(history()["peer_consumer"], 1, "after a scan of 400 ports")
        has(records("why -n 1")[0], dst=f"{HOST.address}:5399")


def series(user=None, options=""):
    lines = hawser(f"stats -P {options}", user=user).splitlines()
    return {name.removeprefix("hawser_cm_"): float(value) for name, value in
            (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


def stats_need_no_root_and_have_histograms():
    afresh()
    with Channel() as ours:
        ours.listener(SERVER)
        for _ in range(3):
            establish(ours.routed(SERVER), ours)
        slow = ours.routed(SERVER)
        slow.connect()
        server = ours.request()
        time.sleep(2.2)
        server.accept()
        slow.expect_event("connect_response")
        slow.establish()
        server.expect_event("established")
        slow.disconnect()
        server.expect_event("disconnected")
        refuse_many(ours, [9])
        HOST.load_rds("hawser", "tcp")
        found = series(NOBODY)
        HOST.load_rds("none")

    out, peer = 'dev="rxe0",direction="out"', f'{{dev="rxe0",port="1",peer="{HOST.address}",'
    peer += f'local="{HOST.address}"}}'
    has(found, **{
        'connections{state="ESTABLISHED"}': 6, 'connections{state="LISTEN"}': 1,
        'connections{state="DREQ_SENT"}': 1, 'connections{state="REQ_SENT"}': 0,
        f'connect_seconds_bucket{{{out},le="3.2e-05"}}': 0,
        f'connect_seconds_bucket{{{out},le="2.097152"}}': 3,
        f'connect_seconds_bucket{{{out},le="4.194304"}}': 4,
        f'connect_seconds_bucket{{{out},le="+Inf"}}': 4, f"connect_seconds_count{{{out}}}": 4,
        f"connect_seconds_sum{{{out}}}": above(2.2) & below(5),
        'connect_seconds_count{dev="rxe0",direction="in"}': 4,
        'rtt_seconds_count{dev="rxe0"}': at_least(3), 'rtt_seconds_sum{dev="rxe0"}': above(0),
        f"peer_connections{peer}": 6, f"peer_connects_total{peer}": 8,
        f"peer_failures_total{peer}": 2, "hawser_rds_connections_up": 0})


@contextmanager
def peers(count):
    """Yields addresses of this host, each of which is a peer of its own."""
    addresses = [f"192.0.2.{100 + n}" for n in range(count)]
    batch = "".join(f"address VERB {address}/24 dev {HOST.netdev}\n" for address in addresses)
    with arranged(HOST, *(f"printf '{batch.replace('VERB', verb)}' | ip -batch -"
                          for verb in ("add", "del"))):
        eventually(lambda: HOST.run("cat /sys/class/infiniband/rxe0/ports/1/gids/[0-9]"
                                    " /sys/class/infiniband/rxe0/ports/1/gids/[1-3][0-9]"),
                   containing(f"c000:02{99 + count:02x}"), "the GIDs")
        yield addresses
        # rxe ends QP1 for good if an address goes while a MAD from it is in the send queue.
        HOST.use("none")


def the_busiest_and_the_worst_peers_are_shown():
    def shown(options=""):
        return sorted(re.search('peer="(.*?)"', name)[1] for name in series(options=options)
                      if name.startswith("peer_connections"))

    afresh()
    with peers(25) as addresses, Channel() as ours:
        busy, bad = addresses[7], addresses[13]
        ours.listener(("0.0.0.0", 4000))
        for address in addresses + [busy] * 2:
            establish(ours.routed((address, 4000), (address, 0)), ours)
        refuse(ours.routed((bad, 9), (bad, 0)))
        equal(len(shown()), 20)
        equal((shown("-n 2"), shown("-n 0")), ([busy, bad], []))

        frame = records("top -c 1 -w 0.1 -n 3", user=NOBODY)
        has(frame, peers=25, connections=54)
        equal([(len(frame[key]), frame[key][0]["peer"]) for key in ("busiest", "worst")],
              [(3, busy), (3, bad)])
        equal(hawser("top -c 1 -w 0.1 -n 1"),
              matching(rf"Busiest\nDEV .*\nrxe0 +1 +{busy} +6 .*\n\nWorst\nDEV .*\nrxe0 +1 +{bad}"))

        # What happens now counts for more than the totals.
        with running("hawser -j top -w 0.5 -c 60") as top:
            top.stdout.readline()
            establish(ours.routed((addresses[0], 4000), (addresses[0], 0)), ours)
            busiest = next(filter(lambda peer: peer["connects/s"],
                                  (json.loads(line)["busiest"][0] for line in top.stdout)))
            equal(busiest["peer"], addresses[0])


def hold(cleanup, count):
    for done in range(0, count, PER_LISTENER):
        common = f"-n {min(count - done, PER_LISTENER)} -p {next(_ports)} {HOST.address}"
        for mode, ready in ("listen -t 3600", "listening"), ("hold -w 64", "holding"):
            process = cleanup.enter_context(running(cm_storm(f"{mode} {common}")))
            equal(process.stdout.readline(), containing(ready))


def dump_seconds(ends):
    began = time.monotonic()
    lines = int(HOST.run("hawser conns | wc -l"))
    equal(lines, 1 + ends, "the lines")
    return time.monotonic() - began


def a_dump_takes_linear_time_and_stalls_no_connect():
    def connect_seconds():
        client = ours.routed(SERVER)
        began = time.monotonic()
        server = establish(client, ours)
        seconds = time.monotonic() - began
        client.destroy()
        server.expect_event("disconnected")
        server.destroy()
        return seconds

    afresh()
    with ExitStack() as cleanup, Channel() as ours:
        hold(cleanup, FEW)
        few = min(dump_seconds(2 * FEW) for _ in range(2))
        hold(cleanup, MANY - FEW)
        many = dump_seconds(2 * MANY)
        print(f"# {2 * FEW} ends in {few:.2f} s, and {2 * MANY} in {many:.2f} s")
        equal(many / MANY, below(2 * few / FEW), "the seconds for each connection")

        # The reader stops when its pipe is full, in the middle of the dump.
        ours.listener(SERVER)
        with running("hawser -j conns") as dump, ThreadPoolExecutor() as pool:
            start = dump.stdout.read(1000)
            times = [connect_seconds() for _ in range(5)]
            rest = pool.submit(dump.stdout.read)
            while not rest.done():
                times.append(connect_seconds())
        print(f"# {len(times)} connects during a dump: median"
              f" {sorted(times)[len(times) // 2] * 1000:.0f} ms, most {max(times) * 1000:.0f} ms")
        equal(max(times), below(1), "the seconds of the slowest connect")
        held = re.findall(r'"local_id":"(\w+)"[^}]*"process":"cm_storm"', start + rest.result())
        equal((len(held), len(set(held))), (2 * MANY, 2 * MANY), "the ids, and the distinct ones")


tap.run(tap.named(monitor_streams_connects_disconnects_and_failures,
                  monitor_says_when_it_has_missed_events, the_unit_logs_failures_at_a_limited_rate,
                  monitor_ends_when_the_module_goes, a_namespace_gets_its_own_events,
                  a_flood_does_not_push_a_failure_out_of_the_history,
                  stats_need_no_root_and_have_histograms,
                  the_busiest_and_the_worst_peers_are_shown,
                  a_dump_takes_linear_time_and_stalls_no_connect))

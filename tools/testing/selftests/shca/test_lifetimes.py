#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Adapters come and go, while in use."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import nvme
import races
import tap
from hosts import arranged
from matchers import above, at_least, containing, other_than
from programs import perftest, run_stock_program, start_perftest
from tap import equal, eventually

HOST, OTHER = hosts.both()
LOAD = "ib_write_bw -b -q 4 -s 20000 -D 60 -u 10"
ROUNDS = int(os.environ.get("ROUNDS", 3))


def ours():
    return sorted(path.name for path in Path("/sys/class/infiniband").glob("shca*"))


def error_of(command):
    process = HOST.start(command)
    output = process.communicate()[0]
    equal(process.returncode, other_than(0), f"the exit status of {command}")
    return output.strip().removeprefix("error: ")


def impossible_adapters_are_refused():
    add = "rdma link add shca9 type"
    equal(error_of(f"{add} shca_roce netdev {HOST.netdev}"), "Address already in use")
    equal(HOST.run("dmesg | tail"), containing("if by rdma_rxe, unload it"), "the log")
    equal(error_of(f"{add} shca_ib netdev lo"), "Protocol not supported")
    with adapters.adapter(HOST, "shca0", "shca_ib", HOST.netdev):
        equal(error_of(f"{add} shca_ib_nosrq netdev {HOST.netdev}"), "File exists")
    equal(ours(), [])


def a_vlan_takes_infiniband_and_leaves_roce_to_its_parent():
    with adapters.namespaces(HOST, "10.9.0."):
        HOST.run("for n in 0 1; do ip -n hawser$n link add link v name v.5 up type vlan id 5;"
                 " ip -n hawser$n address add 10.5.0.$((n + 1))/24 dev v.5; done")
        add = "ip netns exec hawser0 rdma link add shca9 type {} netdev v.5"
        equal(error_of(add.format("shca_roce")), "Operation not permitted")
        equal(HOST.run("dmesg | tail"), containing("add it to v,"), "the log")
        with adapters.Daemon(HOST, "rping", "ip netns exec hawser1 rping -s -P -a 10.5.0.2"):
            eventually(lambda: HOST.run("ip netns exec hawser0 rping -c -V -v -C 5 -a 10.5.0.2"
                                        " || :").count("ping data"), 5, "the pings")
        with (arranged(HOST, add.format("shca_ib"), "rdma link delete shca9"),
              adapters.Daemon(HOST, "switch", "ip netns exec hawser1 shca-switch v.5")):
            adapters.await_state(HOST, "INIT", "shca9")


def ends_under_load(removal, left, devices, server=HOST):
    """The programs poll for ever on what is gone, so we end them."""
    processes = start_perftest(LOAD, HOST, server, devices)
    try:
        before = adapters.counters(HOST, devices[0])
        eventually(lambda: (adapters.counters(HOST, devices[0]) - before)["rx_packets"], above(300),
                   "the traffic")
        HOST.run(removal, limit=60)
        eventually(ours, left, "what is left")
    finally:
        for process in processes:
            process.terminate()
            process.communicate()


def roce_removal(removal, left):
    with adapters.namespaces(HOST, "10.9.0."):
        ends_under_load(removal, left, ("shca0", "shca1"))


def infiniband_removal(removal, left):
    with ExitStack() as stack:
        devices = stack.enter_context(adapters.bridged(HOST, ["shca_ib"] * 2))
        stack.enter_context(adapters.switch(HOST, "hawser_br"))
        stack.enter_context(adapters.opensm(HOST, "shca0"))
        adapters.await_state(HOST, "ACTIVE", *devices)
        ends_under_load(removal, left, devices)


def a_namespace_reaches_the_other_host():
    """rxe would claim the macvlan's address too."""
    with adapters.without_rxe(HOST), arranged(
            HOST, f"""
            ip netns add hawser0
            ip link add link {HOST.netdev} name m netns hawser0 type macvlan
            ip netns exec hawser0 sh -ec 'ip link set dev m up
                rdma link add shca0 type shca_roce netdev m
                ip address add {HOST.address}01/24 dev m'""",
            "! test -e /run/netns/hawser0 || ip netns delete hawser0"):
        with adapters.Daemon(OTHER, "rping", f"rping -s -V -a {OTHER.address}"):
            races.await_cm_listener(OTHER, "rping")
            output = HOST.run(f"ip netns exec hawser0 {races.RPING} -c -V -v -C 5"
                              f" -a {OTHER.address}")
        equal(output.count("ping data"), 5)
        equal(adapters.counters(HOST, "shca0")["rx_packets"], at_least(20), "the packets received")
    eventually(ours, [], "what is left")


def processes_come_and_go():
    """Each connects, registers, reads and writes, and disconnects."""
    def objects():
        return HOST.run("rdma resource show shca0; grep -E 'Unevictable|Mlocked' /proc/meminfo")

    HOST.use("hawser")
    with adapters.roce(HOST):
        before = objects()
        for number in range(ROUNDS):
            output = run_stock_program("rping", HOST, HOST, f"-S {100 + number * 7919 % 65000}")
            equal(output.count("ping data"), 10)
        eventually(objects, before, "what is held")


def two_writers_on_a_bad_link():
    """netem takes a batch of ours for one packet, so a round may lose none. Each must succeed."""
    def one_round():
        writers = [pool.submit(perftest, f"ib_write_bw -t 8 -D {ROUNDS + 1}", HOST, OTHER,
                               limit=ROUNDS + 120) for _ in range(2)]
        equal([writer.result()[1] for writer in writers], [above(0)] * 2, "their progress")
        return adapters.counters(HOST, "shca0")["resent_packets"] > 0

    with (adapters.roce(HOST, OTHER), HOST.impaired(adapters.LOSSY), OTHER.impaired(adapters.LOSSY),
          ThreadPoolExecutor() as pool):
        eventually(one_round, True, "a packet's loss", timeout=120)


def the_module_is_unloaded_under_nvme():
    writes = []

    def write(file):
        with suppress(OSError):
            while len(writes) < 10000:
                writes.append(os.pwrite(file.fileno(), bytes(1 << 17), 0))
                os.fsync(file)

    HOST.use("hawser")
    with adapters.without_rxe(HOST):
        HOST.run(f"rdma link add shca0 type shca_roce netdev {HOST.netdev}")
        with nvme.target(HOST, OTHER), nvme.disk(OTHER) as file:
            writer = threading.Thread(target=write, args=[file])
            writer.start()
            eventually(lambda: len(writes), above(3), "the traffic")
            HOST.run("rmmod rdma_shca", limit=60)
            writer.join()
    equal(ours(), [])


tap.run([
    ("what cannot be is refused", impossible_adapters_are_refused),
    ("a VLAN takes InfiniBand, and leaves RoCE to its parent",
     a_vlan_takes_infiniband_and_leaves_roce_to_its_parent),
    ("a RoCE adapter is deleted under load",
     partial(roce_removal, "rdma link delete shca0", ["shca1"])),
    ("its namespace is deleted under load", partial(roce_removal, "ip netns delete hawser1", [])),
    ("an InfiniBand adapter is deleted under load, and under opensm",
     partial(infiniband_removal, "rdma link delete shca0", ["shca1"])),
    ("its interface is deleted under load",
     partial(infiniband_removal, "ip link delete hawser_v1", ["shca0"])),
    ("an adapter in a namespace reaches the other host", a_namespace_reaches_the_other_host),
    ("processes come and go", processes_come_and_go),
    ("two writers on a bad link", two_writers_on_a_bad_link),
    ("the module is unloaded under NVMe", the_module_is_unloaded_under_nvme)])

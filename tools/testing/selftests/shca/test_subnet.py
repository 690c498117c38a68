#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Five InfiniBand adapters on a bridge, as the subnet's managers see them."""

import random
import re
import socket
import struct
import time
from contextlib import ExitStack, contextmanager

import lib_path  # noqa: F401
import adapters
import hosts
import srp
import tap
from adapters import Daemon, await_state
from fabric import ETH_P_ADAPTER, with_crcs
from hosts import arranged
from matchers import above, at_least, below, containing
from programs import perftest, start_perftest
from tap import equal, eventually

HOST = hosts.alone()
DEVICES = [f"shca{n}" for n in range(5)]

# Only shca0 is a full member of partition 2.
PARTITIONS = "Default=0x7fff, ipoib: ALL=full;\nTwo=0x0002: ALL=limited, SELF=full;\n"


@contextmanager
def subnet():
    """The adapters are created before the switch. One case recreates the last one after it."""
    with ExitStack() as stack:
        stack.enter_context(adapters.bridged(HOST, ["shca_ib"] * 4 + ["shca_ib_nosrq"]))
        equal(set(adapters.states(HOST, *DEVICES)), {"DOWN"}, "the states with no switch")
        stack.enter_context(adapters.switch(HOST, "hawser_br"))
        await_state(HOST, "INIT", *DEVICES)
        stack.enter_context(adapters.opensm(HOST, "shca0", PARTITIONS))
        await_state(HOST, "ACTIVE", *DEVICES)
        yield


def lid(device):
    return int(adapters.port(HOST, device, "lid"), 16)


def figures(command):
    return dict(re.findall(r"^(\w+):\.*(.*)$", HOST.run(command), re.MULTILINE))


def fails(command):
    process = HOST.start(command)
    process.communicate()
    return process.returncode != 0


def ibstat():
    output = HOST.run("ibstat shca3")
    equal([line for line in ("State: Active", "Rate: 10", f"Base lid: {lid('shca3')}",
                             f"SM lid: {lid('shca0')}", "Link layer: InfiniBand")
           if line not in output], [], f"what is missing from {output}")


def topology():
    found = re.findall(r'^\[\d+\]\t"H-.*"shca (\w+)" lid (\d+) 4xSDR',
                       HOST.run("ibnetdiscover -C shca1"), re.MULTILINE)
    equal(sorted(found), [(device, str(lid(device))) for device in DEVICES])
    equal(HOST.run("iblinkinfo -C shca1").count("Active/  LinkUp"), 10, "the active ends")


def sa_queries():
    equal(HOST.run("saquery -C shca2 -N").count("Channel Adapter"), 5, "the adapters")
    path = HOST.run(f"saquery -C shca2 --src-to-dst {lid('shca1')}:{lid('shca3')}")
    equal(re.findall(r"(?:mtu|rate)\.+(\w+)", path), ["0x85", "0x83"], "the MTU and the rate")


def ibping():
    with Daemon(HOST, "ibping", "ibping -S -C shca4"):
        eventually(lambda: HOST.run(f"ibping -C shca1 -c 1 {lid('shca4')} || :"),
                   containing("1 received"), "ibping's output")


def switch_ports():
    """The switch's LID, and its port for each adapter."""
    output = HOST.run("ibnetdiscover -C shca0")
    ports = re.findall(r'^\[(\d+)\]\t"H-.*"shca (\w+)"', output, re.MULTILINE)
    return re.search(r"port 0 lid (\d+)", output)[1], {name: port for port, name in ports}


def data_goes_directly_and_is_counted():
    switch, ports = switch_ports()
    HOST.run(f"perfquery -C shca0 -R {lid('shca1')} 1; perfquery -C shca0 -x -R {lid('shca2')} 1;"
             f"perfquery -C shca0 -R {switch} {ports['shca1']}")
    perftest("ib_write_bw -s 65536 -n 100 -t 2", HOST, HOST, ("shca1", "shca2"))
    sent = figures(f"perfquery -C shca0 {lid('shca1')} 1")
    received = figures(f"perfquery -C shca0 -x {lid('shca2')} 1")
    relayed = figures(f"perfquery -C shca0 {switch} {ports['shca1']}")
    for words in sent["PortXmitData"], received["PortRcvData"]:
        equal(int(words), above(100 * 65536 // 4) & below(120 * 65536 // 4), "the words sent")
    equal(int(relayed["PortRcvPkts"]), above(0) & below(int(sent["PortXmitPkts"]) // 2),
          "the packets relayed")
    equal(int(adapters.port(HOST, "shca1", "counters/port_xmit_packets")), at_least(1600))


def partitions_are_enforced():
    equal([adapters.port(HOST, device, "pkeys/1") for device in DEVICES[:3]],
          ["0x8002", "0x0002", "0x0002"])
    command = "ib_write_bw -s 8 -n 5 -u 10 --pkey_index 1"
    equal(perftest(command, HOST, HOST, ("shca1", "shca0"))[1], 5, "the writes")
    client, server = start_perftest(command, HOST, HOST, ("shca1", "shca2"))
    equal(client.communicate()[0], containing("Failed status 12"), "the client's output")
    server.communicate()
    violations = figures(f"smpquery -C shca0 portinfo {lid('shca2')}")["PkeyViolations"]
    equal(int(violations), above(0), "the violations")


def a_disabled_port_is_down():
    switch, ports = switch_ports()
    HOST.run(f"ibportstate -C shca0 {switch} {ports['shca3']} disable")
    await_state(HOST, "DOWN", "shca3")
    HOST.run(f"ibportstate -C shca0 {switch} {ports['shca3']} enable")
    await_state(HOST, "ACTIVE", "shca3")


def the_mtu_follows_the_interface():
    def mtu():
        return re.findall(r"(?:state|active_mtu):\s+(\w+)", HOST.run("ibv_devinfo -d shca3"))

    with arranged(HOST, "ip link set hawser_v3 mtu 1500",
                  f"ip link set hawser_v3 mtu {adapters.JUMBO}"):
        eventually(mtu, ["PORT_ACTIVE", "1024"], "the port", 60)
    eventually(mtu, ["PORT_ACTIVE", "4096"], "the port", 60)


def an_adapter_comes_back_as_it_was():
    old = lid("shca4")
    HOST.run("rdma link delete shca4")
    eventually(lambda: len(switch_ports()[1]), 4, "the number of adapters")
    HOST.run("rdma link add shca4 type shca_ib_nosrq netdev hawser_v4")
    await_state(HOST, "ACTIVE", "shca4")
    equal(lid("shca4"), old, "its LID")


def a_new_mac_is_followed():
    command = "ib_write_bw -s 8 -n 50 -t 1"
    perftest(command, HOST, HOST, ("shca1", "shca2"))
    HOST.run("ip link set hawser_v2 address 02:00:00:00:00:77")
    equal(perftest(f"{command} -u 17", HOST, HOST, ("shca1", "shca2"))[1], 50, "the writes")


def kernel_verbs():
    HOST.run(f"insmod {hosts.LIB}/verbs_test.ko device=shca1 && rmmod verbs_test ||"
             " { dmesg | grep verbs_test:; false; }")


def ipoib_connects_with_no_srq():
    equal(re.findall(r"max_srq:\s+(\d+)", HOST.run("ibv_devinfo -v -d shca4")), ["0"])
    HOST.use("hawser")
    HOST.load_ipoib("stock")
    script = "ip netns add hawser0"
    for n, place in (3, ""), (4, "-n hawser0"):
        script += f"""
            name=$(ls /sys/class/infiniband/shca{n}/device/net)
            echo connected >/sys/class/net/$name/mode
            {place and "ip link set $name netns hawser0"}
            ip {place} address add 203.0.113.{n}/24 dev $name; ip {place} link set $name up"""
    with arranged(HOST, script, f"{hosts.UNLOAD_IPOIB}; ip netns delete hawser0"):
        eventually(lambda: fails("ping -c 1 -W 1 -s 60000 -M do 203.0.113.4"), False, "failure", 60)


def noise_is_counted():
    """Send random frames, most of which start with valid headers."""
    rng, dlid = random.Random(1), lid("shca3")
    mac = bytes.fromhex(HOST.run("cat /sys/class/net/hawser_v3/address").replace(":", ""))
    before = adapters.counters(HOST, "shca3")
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("hawser_p3", 0))
        for _ in range(600):
            words = rng.randrange(15, 90)
            frame = with_crcs(
                mac + b"\2\0\0\0\0\7" +
                struct.pack(">H2B3H2B", ETH_P_ADAPTER, rng.choice([0, 0xf0]),
                            rng.choice([2, 2, 3]), dlid, words + 1, 1, rng.randrange(0x70), 0)
                + rng.randbytes(4 * words - 10))
            start = rng.choice([b""] * 5 + [bytes([2, rng.randrange(4, 9)]), b"\3\0"])
            sent = (start + frame[14 + len(start):])[:rng.choice([None, None, rng.randrange(60)])]
            wire.send(frame[:14] + sent)
    expected = {"bad_length", "bad_header", "bad_opcode", "bad_control", "wrong_destination",
                "unknown_qp"}
    eventually(lambda: expected - set(adapters.counters(HOST, "shca3") - before), set(),
               "what was never counted")
    equal(figures(f"smpquery -C shca0 portinfo {lid('shca3')}")["LinkState"], "Active")


def an_m_key_guards_a_port():
    target = f"-C shca0 {lid('shca2')} 1"
    HOST.run(f"ibportstate {target} mkey 0x77 mkeyprot 2")
    try:
        equal(fails(f"smpquery -t 200 portinfo {target}"), True, "a query's failure")
        info = figures(f"smpquery -y 0x77 portinfo {target}")
        equal(int(info["MkeyViolations"]), above(0), "the violations")
    finally:
        HOST.run(f"ibportstate -y 0x77 {target} mkey 0 mkeyprot 0")


def the_sa_learns_of_an_srp_target():
    """Initiators ask the SA for the ports that have IsDeviceManagementSupported."""
    def is_listed():
        return srp.is_listed(HOST, "shca2", lid("shca1"))

    guid, client = (adapters.port(HOST, device, "gids/0")[20:] for device in ("shca1", "shca2"))
    equal(is_listed(), False, "the port's being listed")
    with srp.target(HOST, guid, client):
        eventually(is_listed, True, "the port's being listed")


def the_sa_learns_a_new_description():
    """The manager's own port sends its trap to itself. The other's first trap is lost."""
    def describe(text):
        return "".join(f"printf '{text}{n}' >/sys/class/infiniband/shca{n}/node_desc;"
                       for n in (0, 3))

    def sent():
        return adapters.counters(HOST, "shca3")["tx_packets"]

    with arranged(HOST, "", describe("shca shca")):
        with arranged(HOST, "tc qdisc add dev hawser_v3 root netem loss 100%",
                      "tc qdisc del dev hawser_v3 root"):
            before = sent()
            HOST.run(describe("renamed"))
            eventually(sent, above(before), "the traps sent")
        eventually(lambda: HOST.run("saquery -C shca2 -N").count("renamed"), 2, "the new names")
        before = sent()
        time.sleep(2.5)
        equal(sent() - before, 0, "the traps after the manager's repress")
    eventually(lambda: HOST.run("saquery -C shca2 -N").count("renamed"), 0, "the new names")


tap.run(tap.fixture.around(subnet, tap.named(
    ibstat, topology, sa_queries, the_sa_learns_a_new_description,
    the_sa_learns_of_an_srp_target, ibping, data_goes_directly_and_is_counted,
    partitions_are_enforced, a_disabled_port_is_down, the_mtu_follows_the_interface,
    an_adapter_comes_back_as_it_was, ipoib_connects_with_no_srq, noise_is_counted,
    an_m_key_guards_a_port, a_new_mac_is_followed, kernel_verbs)))

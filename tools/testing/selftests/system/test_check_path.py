#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The path that hawser check walks to a peer, with each step in turn the first to fail.

Both ends are namespaces of one host, and neither end runs as root.
"""

import json
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import lib_path  # noqa: F401
import adapters
import hosts
import races
import tap
from adapters import Daemon
from hosts import arranged
from ipoib import Cluster, Node, bring_up
from matchers import containing, matching
from tap import equal, eventually

HOST = hosts.alone()
STEPS = ["route", "gid", "neighbour", "cm", "responder", "mtu", "traffic-class"]
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
TCP_PORT = 18520
FAR, FAR6, NEAR6 = "198.18.2.2", "2001:db8:2::2", "2001:db8:1::2"
ROUTER_MAC = "02:00:00:00:01:01"
FAR_IB = "203.0.113.2"


def hawser(words, space="near"):
    return subprocess.run(f"ip netns exec {space} {NOBODY} hawser {words}".split(),
                          capture_output=True, text=True, timeout=60)


def walk(words, failing=None, why="", space="near"):
    """Only the steps before `failing` must pass. Returns each row's detail."""
    result = hawser(f"-j check {words}", space)
    equal(result.stderr, "", "the errors")
    report = json.loads(result.stdout)
    rows = [(row["check"], row["result"], row["detail"]) for row in report["checks"]]
    good = STEPS.index(failing) if failing else len(STEPS)
    expected = [(step, "passed", matching(".")) for step in STEPS[:good]]
    if failing:
        expected += [(failing, "failed", matching(why)),
                     *((step, "skipped", f"{failing} failed") for step in STEPS[good + 1:])]
    equal(rows[:len(STEPS)], expected, f"the steps of {words}")
    # RDS is not loaded, so its rows are skipped.
    equal((report["first_failure"], result.returncode), (failing, 1 if failing else 3),
          f"the first failure and the status, with {rows}")
    return {check: detail for check, _, detail in rows}


def at_once(*walks):
    """Each of `walks` is the arguments of walk()."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda arguments: walk(*arguments), walks))


def walk_both_families(options, failing=None, why=""):
    return at_once(*((f"{options} {peer}", failing, why) for peer in (FAR, FAR6)))


def ip(space, change, undo):
    return arranged(HOST, f"ip -n {space} -batch - <<END\n{change}\nEND",
                    f"ip -n {space} -batch - <<END\n{undo}\nEND")


def nft(family, hook, rules, enter=""):
    commands = [f"add table {family} path",
                f"add chain {family} path c {{ type filter hook {hook} priority 0; }}",
                *(f"add rule {family} path c {rule}" for rule in rules)]
    return arranged(HOST, f"{enter} nft '{'; '.join(commands)}'",
                    f"{enter} nft delete table {family} path")


def in_the_router(*rules):
    return nft("inet", "forward", rules, "ip netns exec router")


@contextmanager
def responder(space="far"):
    enter = f"ip netns exec {space}"
    with Daemon(HOST, f"check-{space}", f"{enter} {NOBODY} hawser check --serve"):
        races.await_tcp_listener(HOST, TCP_PORT, enter)
        yield


@contextmanager
def routed():
    """shca1 in "near" and shca2 in "far", each on a link of MTU 9,000 to "router".

    Both interfaces are called "v", so a name alone does not identify a port.
    """
    script = """for space in near far router; do
        ip netns add $space
        ip netns exec $space sh -ec 'cd /proc/sys/net; echo 0 >ipv6/conf/default/accept_dad
            test $0 != router || echo 1 | tee ipv4/ip_forward >ipv6/conf/all/forwarding' $space
    done"""
    for n, space in enumerate(("near", "far"), 1):
        script += f"""
        ip -n router -batch - <<END
link add to_{space} address 02:00:00:00:0{n}:01 mtu 9000 up type veth peer v mtu 9000 netns {space}
address add 198.18.{n}.1/24 dev to_{space}
address add 2001:db8:{n}::1/64 dev to_{space}
END
        ip -n {space} -batch - <<END
link set lo up
link set v up
address add 198.18.{n}.2/24 dev v
address add 2001:db8:{n}::2/64 dev v
route add 198.18.0.0/16 via 198.18.{n}.1
route add 2001:db8::/32 via 2001:db8:{n}::1
END
        ip netns exec {space} rdma link add shca{n} type shca_roce netdev v"""
    HOST.use("hawser")
    with arranged(HOST, script, "rdma link delete shca1; rdma link delete shca2;"
                  "for space in near far router; do ip netns delete $space; done"):
        adapters.await_state(HOST, "ACTIVE", "shca1", "shca2")
        with responder():
            yield


def every_step_passes_through_a_router():
    four, six = walk_both_families("")
    equal(four["route"], "from 198.18.1.2 on v, through the router 198.18.1.1")
    equal(six["route"], "from 2001:db8:1::2 on v, through the router 2001:db8:1::1")
    for details, gid in (four, "ffff:c612:0102"), (six, "2001:0db8:0001"):
        index = details["gid"].split()[1]
        equal(adapters.port(HOST, "shca1", f"gids/{index}"), containing(gid), "the row's GID")
        equal([details[step] for step in ("neighbour", "mtu", "traffic-class")],
              [ROUTER_MAC, "4096 bytes, by each end; both interfaces have an MTU of 9000",
               "all 64 DSCPs kept, in both directions"])


def no_route_fails_the_route():
    walk("198.19.0.1", "route", "198.19.0.1: Network is unreachable")
    walk("fe80::1", "route", "needs its interface")
    with ip("near", f"route add blackhole {FAR6}", f"route del blackhole {FAR6}"):
        text = hawser(f"check {FAR6}").stdout
    equal(text, matching("(?m)^- +- +route +failed +.* a blackhole") &
          containing("\nThe first step that fails is route.\n"))


def a_route_without_a_gid_fails_the_gid():
    with ip("near", "link add other up type veth peer other_end\nlink set other_end up\n"
            "address add 198.19.0.2/24 dev other", "link del other"):
        walk("198.19.0.1", "gid", "leaves by other, which is not on an RDMA port")
        with ip("near", f"route add {FAR} via 198.18.1.1 src 198.19.0.2", f"route del {FAR}"):
            walk(FAR, "gid", "198.19.0.2: the route leaves by v, which does not have that address")
            walk(f"-I 198.18.1.2 -P {TCP_PORT + 1} {FAR}", "responder", "refused")
        with ip("near", "link add red up type vrf table 5\nlink set other master red",
                "link del red"):
            walk("198.19.0.1", "gid", "leaves by other,", "near ip vrf exec red")


def a_silent_next_hop_fails_the_neighbour():
    """So does a dead host whose entry is stale, though that entry resolves at first."""
    timers = "ntable change name arp_cache dev v delay_probe {} retrans {}"
    with ip("near", f"route add {FAR} via 198.18.1.9\n{timers.format(500, 100)}\n"
            "neighbour replace 198.18.1.8 lladdr 02:00:00:00:00:08 dev v nud stale",
            f"route del {FAR}\n{timers.format(5000, 1000)}"):
        at_once(("-w 2 198.18.1.8", "neighbour", "198.18.1.8 on v: its entry was stale"),
                (f"-w 2 {FAR}", "neighbour", "the router 198.18.1.9 on v: .* not answer ARP"),
                ("-w 2 2001:db8:1::9", "neighbour", "not answer neighbour discovery"))


def a_firewall_fails_the_cm():
    """It blocks the responder's TCP port too."""
    with in_the_router("meta l4proto { tcp, udp } drop"):
        walk_both_families("-w 2", "cm", "no answer within 2 s; a firewall may drop UDP port 4791")


def the_cm_is_reached_without_a_responder():
    with in_the_router("meta nfproto ipv6 meta l4proto tcp drop"):
        for details in at_once(
                (f"-P {TCP_PORT + 1} {FAR}", "responder", "refused; .* run hawser check --serve"),
                (f"-w 2 {FAR6}", "responder", "timed out; .* firewall")):
            equal(details["connect"], "the responder was not reached")


def a_narrow_hop_fails_the_mtu():
    """IPv4 is narrow on the way out, and IPv6 on the way back."""
    with in_the_router("meta nfproto . iifname . meta length"
                       " { ipv4 . to_near . 1501-65535, ipv6 . to_far . 3001-65535 } drop"):
        four, six = walk_both_families("-w 6", "mtu", "connections from this host use 4096; both"
                                       " interfaces have an MTU of 9000, so a hop between them")
    equal(four["mtu"], matching("client's 2048-byte .* passes is 1024, .* packets of 2108 bytes"))
    equal(six["mtu"], matching("responder's 4096-byte .* passes is 2048, .* packets of 4176 bytes"))


def a_rewritten_or_dropped_class_fails_the_traffic_class():
    """The router also marks congestion, which is no fault."""
    with in_the_router("iifname to_near ip dscp 26 ip dscp set 0", "ip dscp 48 drop",
                       "iifname to_far udp dport 4791 ip6 dscp set 10",
                       "udp dport 4791 ip ecn set ce"):
        kept, *_ = at_once(
            (f"-Q 98 {FAR}",),
            (f"-Q 192 {FAR}", "traffic-class", r"DSCP 48 \(ToS 192\) does not arrive$"),
            (FAR, "traffic-class", r"^to the peer: DSCP 26 .* arrives as DSCP 0; 1 of the 64"),
            (FAR6, "traffic-class", r"^from the peer: DSCP 0 .* as DSCP 10; 63 of the 64"))
    equal(kept["traffic-class"], "DSCP 24 kept, in both directions")


def a_port_that_is_down_fails_the_gid():
    with ip("router", "link set to_near down", "link set to_near up\n"
            "address add 2001:db8:1::1/64 dev to_near"):
        adapters.await_state(HOST, "DOWN", "shca1")
        walk(FAR, "gid", "the port of v is DOWN")
    adapters.await_state(HOST, "ACTIVE", "shca1")


def a_smaller_end_fails_the_mtu_on_stock():
    """Stock takes the MTU of the interface that connects, whatever the route and the peer have."""
    ends = "this host's interface has an MTU of {}, and the peer's interface {}$"
    with ExitStack() as stack:
        stack.callback(HOST.use, "hawser")
        HOST.use("stock")
        stack.enter_context(responder("near"))
        stack.enter_context(ip("far", "link set v mtu 1500", "link set v mtu 9000"))
        stack.enter_context(ip("near", f"route add {FAR} via 198.18.1.1 mtu 1000",
                               f"route del {FAR}"))
        at_once((f"-w 6 {FAR}", "mtu", "passes is 512, .* this host's route has an MTU of 1000"),
                (f"-w 6 {FAR6}", "mtu", "passes is 1024, but connections from this host use 4096; "
                 + ends.format(9000, 1500)),
                (f"-w 6 {NEAR6}", "mtu", "passes is 1024, but connections from the peer use 4096; "
                 + ends.format(1500, 9000), "far"))


def a_full_table_fails_the_gid():
    with ip("near", "\n".join(f"address add 198.19.{n // 250}.{n % 250 + 1}/32 dev v"
                              for n in range(1024)), "address flush dev v to 198.19.0.0/16"):
        eventually(lambda: adapters.port(HOST, "shca1", "gids/1023"), containing("ffff"), "a GID")
        walk(f"-w 3 -I 198.19.4.24 {FAR}", "gid", "GID table has no entry")


@contextmanager
def infiniband():
    with Cluster(HOST, ["shca_ib"] * 2,
                 "Default=0x7fff, ipoib: ALL=full;\n"
                 "Limited=0x12, ipoib: ALL=limited;\n") as cluster:
        infiniband.opensm = cluster.opensm
        bring_up([Node(HOST, index, "datagram") for index in (0, 1)])
        with responder("ipoib1"):
            yield


def walk_infiniband(words, failing=None, why=""):
    return walk(words, failing, why, "ipoib0")


def in_the_fabric(rule):
    return nft("netdev", "ingress device hawser_p0", [rule])


def every_step_passes_on_infiniband():
    details = walk_infiniband(FAR_IB)
    near, far = (int(adapters.port(HOST, device, "lid"), 16) for device in ("shca0", "shca1"))
    equal([details[step] for step in ("gid", "neighbour", "mtu", "traffic-class")],
          [f"{Node(HOST, 0).gid()}, LID {near}", f"{Node(HOST, 1).gid()}, LID {far}, P_Key 0xffff",
           "4096 bytes, by each end; both ports have an MTU of 4096",
           "service level 0 and all 64 DSCPs kept, in both directions"])


def a_link_local_peer_is_reached():
    address = json.loads(Node(HOST, 1).run("ip -j -6 address show node1 scope link"))[0]
    local = next(entry["local"] for entry in address["addr_info"] if entry)
    details = walk_infiniband(f"-P {TCP_PORT + 1} {local}%node0", "responder", "refused")
    equal(details["ipoib-tcp"], "the responder was not reached")


def a_missing_partition_fails_the_gid():
    with ip("ipoib0", "link add link node0 name child up type ipoib pkey 0x8005\n"
            "address add 198.19.0.2/24 dev child", "link del child"):
        walk_infiniband("-w 1 198.19.0.1", "gid", "child has no carrier")


def limited_members_fail_the_neighbour():
    with ip("ipoib0", "link add link node0 name child up type ipoib pkey 0x8012\n"
            "address add 198.19.0.2/24 dev child", "link del child"):
        eventually(lambda: Node(HOST, 0).run("ip link show child"), containing("LOWER_UP"),
                   "the carrier")
        walk_infiniband("-w 5 198.19.0.1", "neighbour", "limited member of partition 0x0012")


def a_stopped_subnet_manager_fails_the_neighbour():
    """rdma_cm keeps a path for 1 s."""
    Node(HOST, 0).ping(FAR_IB)
    with infiniband.opensm.paused():
        time.sleep(1)
        walk_infiniband(f"-w 3 {FAR_IB}", "neighbour", "the subnet manager may have stopped")


def a_narrow_link_fails_the_mtu_on_infiniband():
    with in_the_fabric("meta length gt 3000 drop"):
        walk_infiniband(f"-w 5 {FAR_IB}", "mtu", "passes is 2048, .* drops payloads of 4096 bytes")


def a_rewritten_service_level_fails_the_traffic_class():
    """The rule picks the step's datagrams by the LRH's length, and mends their VCRC."""
    headers, size = 8 + 40 + 12, 8 + 40 + 12 + 8 + 16 + 4
    crc = zlib.crc32(b"\0\x30".ljust(headers, b"\0")) ^ zlib.crc32(bytes(headers))
    change = (crc & 0xff) << 8 | crc >> 8 & 0xff
    first, vcrc = "@nh,0,16", f"@nh,{8 * size},16"
    with in_the_fabric(f"@nh,32,16 {size // 4} {first} set {first} ^ 0x30"
                       f" {vcrc} set {vcrc} ^ {change}"):
        walk_infiniband(FAR_IB, "traffic-class", "to the peer: service level 0 arrives as 3")


ON_ROCE = tap.named(
    every_step_passes_through_a_router, no_route_fails_the_route,
    a_route_without_a_gid_fails_the_gid, a_silent_next_hop_fails_the_neighbour,
    a_firewall_fails_the_cm, the_cm_is_reached_without_a_responder, a_narrow_hop_fails_the_mtu,
    a_rewritten_or_dropped_class_fails_the_traffic_class,
    a_port_that_is_down_fails_the_gid, a_smaller_end_fails_the_mtu_on_stock,
    a_full_table_fails_the_gid)
ON_IB = tap.named(
    every_step_passes_on_infiniband, a_link_local_peer_is_reached,
    a_missing_partition_fails_the_gid, limited_members_fail_the_neighbour,
    a_narrow_link_fails_the_mtu_on_infiniband, a_rewritten_service_level_fails_the_traffic_class,
    a_stopped_subnet_manager_fails_the_neighbour)

tap.run([*tap.fixture.around(routed, ON_ROCE), *tap.fixture.around(infiniband, ON_IB)])

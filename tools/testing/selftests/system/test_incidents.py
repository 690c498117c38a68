#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What "hawser why" says of common incidents, with default settings. The manual quotes it."""

import json
import time
from contextlib import contextmanager

import lib_path  # noqa: F401
import adapters
import hosts
import races
import tap
from adapters import Daemon
from hosts import arranged, inside
from ipoib import Cluster, Node, bring_up
from matchers import above, containing, lacking
from sites import Site, sites
from tap import equal, eventually
from ucm import Channel

HOST = hosts.alone()
NEAR, FAR = Site(HOST, 1), Site(HOST, 2)
PORT = 4000


def reasons(site, device=""):
    """An ongoing one ends in an exclamation mark."""
    return {each["reason"] + "!" * each.get("ongoing", False)
            for each in site.why(f"dev {device or site.device}") if not each["harmless"]}


def says(site, expected, guess, device=""):
    eventually(lambda: reasons(site, device), expected, f"the reasons at {site.space}")
    text = site.run(f"hawser why dev {device or site.device}")
    print("".join(f"# {line}\n" for line in text.splitlines()), end="")
    equal(text, containing(guess) & lacking("gave up"), "the text")


@contextmanager
def channels():
    with sites(HOST, NEAR, FAR), Channel() as near, Channel() as far:
        yield near, far


def connect(site, channel, address):
    id = site.call(lambda: channel.routed((address, PORT)))
    id.connect()
    return id


def finish(client, server):
    server.accept()
    client.expect_event("connect_response")
    client.establish()
    server.expect_event("established")


def a_firewall_drops_roce():
    with channels() as (near, _):
        FAR.run('nft "add table inet f; add chain inet f i { type filter hook input priority 0; };'
                ' add rule inet f i udp dport 4791 drop"')
        client = connect(NEAR, near, FAR.address)
        says(NEAR, {"no_answer", "no_answer!"}, "A firewall drops UDP port 4791")
        client.destroy()
        says(NEAR, {"no_answer"}, "A firewall drops UDP port 4791")


def the_server_takes_6_s_to_accept():
    with channels() as (near, far):
        FAR.call(lambda: far.listener((FAR.address, PORT)))
        client, began = connect(NEAR, near, FAR.address), time.monotonic()
        server = far.request()
        says(FAR, {"slow_accept!"}, "overloaded")
        says(NEAR, {"peer_slow_accept!"}, "The network works")
        time.sleep(max(0, began + 6 - time.monotonic()))
        finish(client, server)
        says(FAR, {"slow_accept"}, "overloaded")
        says(NEAR, {"peer_slow_accept"}, "The network works")


def a_connection_dies_in_a_link_flap():
    """The server's cable is pulled for 12 s, so the client's own link stays up."""
    write = "ib_write_bw -R -F -D 60 -s 4096"
    with sites(HOST, NEAR, FAR), Daemon(HOST, "server", f"{FAR.enter} {write} -d {FAR.device}"):
        races.await_cm_listener(HOST, "ib_write_bw")
        with Daemon(HOST, "client", f"{NEAR.enter} {write} -d {NEAR.device} {FAR.address}"):
            eventually(lambda: adapters.counters(HOST, FAR.device)["rx_packets"], above(500),
                       "the packets")
            began = time.monotonic()
            with arranged(HOST, f"ip link set {FAR.cable} down", f"ip link set {FAR.cable} up"):
                says(FAR, {"port_down"}, "A cable")
                says(NEAR, {"no_answer"}, "a link is down")
                time.sleep(max(0, began + 12 - time.monotonic()))
        eventually(lambda: adapters.states(HOST, FAR.device), ["ACTIVE"], "the port's state")
        says(FAR, {"port_down"}, "A cable")
        says(NEAR, {"no_answer"}, "a link is down")


def the_wrong_roce_port_answers_arp():
    second = "203.0.113.3"
    with channels() as (near, far):
        FAR.plug("e2", "p3")
        FAR.add_adapter("shca3", "e2", second)
        mac = json.loads(FAR.run("ip -j link show e"))[0]["address"]
        NEAR.run(f"ip neighbour replace {second} dev e lladdr {mac}")
        FAR.call(lambda: far.listener(("0.0.0.0", PORT)))
        connect(NEAR, near, second)
        says(FAR, {"wrong_netdev"}, "the wrong one answered ARP")


def the_listeners_address_moves_to_another_adapter():
    with channels() as (near, far):
        FAR.call(lambda: far.listener((FAR.address, PORT)))
        FAR.run(f"ip address delete {FAR.address}/24 dev e")
        FAR.plug("e2", "p3")
        FAR.add_adapter("shca3", "e2", FAR.address)
        connect(NEAR, near, FAR.address).expect_event("rejected")
        says(FAR, {"listener_elsewhere"}, "address has moved", "shca3")


def a_listener_in_another_namespace_is_not_elsewhere():
    with channels() as (near, _):
        NEAR.call(lambda: near.listener((NEAR.address, PORT)))
        connect(NEAR, near, FAR.address).expect_event("rejected")
        says(FAR, {"no_listener"}, "The server is not running")


def the_wrong_infiniband_port_answers_arp():
    client, first, second = nodes = [Node(HOST, index, "datagram") for index in range(3)]
    with Cluster(HOST, ["shca_ib"] * 3), Channel() as near, Channel() as far:
        bring_up(nodes)
        second.run(f"ip link set {second.name} netns {first.space}")
        second.enter = first.enter
        first.run(f"ip address add {second.address}/24 dev {second.name}")
        first.run(f"ip link set {second.name} up")
        second.await_carrier()
        client.run(f"ip neighbour replace {second.address} dev {client.name}"
                   f" lladdr {first.link()['address']}")
        inside(first.space, lambda: far.listener((second.address, PORT)))
        id = inside(client.space, lambda: near.routed((second.address, PORT)))
        id.connect()
        id.expect_event("rejected")
        # A request that no listener has taken belongs to the adapter's namespace.
        eventually(lambda: HOST.run(f"hawser why dev {first.device}"),
                   containing("listener_elsewhere") & containing("wrong port answered ARP"),
                   "the text")


def crossed_connects_are_healthy():
    with channels() as (near, far):
        NEAR.call(lambda: near.listener((NEAR.address, PORT)))
        FAR.call(lambda: far.listener((FAR.address, PORT)))
        ids = [site.call(lambda: channel.routed((other.address, PORT)))
               for site, channel, other in ((NEAR, near, FAR), (FAR, far, NEAR))]
        for id in ids:
            id.connect()
        near.request().reject()
        ids[1].expect_event("rejected")
        finish(ids[0], far.request())
        for site in NEAR, FAR:
            equal([each["reason"] for each in site.why(f"dev {site.device}")], ["crossed"])
            says(site, set(), "No such failure is on record.\nHarmless events are left out")


def refusals_both_ways_are_not_healthy():
    with channels() as (near, far):
        NEAR.call(lambda: near.listener((NEAR.address, PORT)))
        FAR.call(lambda: far.listener((FAR.address, PORT)))
        ids = connect(NEAR, near, FAR.address), connect(FAR, far, NEAR.address)
        for channel, id in zip((far, near), ids):
            channel.request().reject()
            id.expect_event("rejected")
        equal((reasons(NEAR), reasons(FAR)),
              (containing("consumer_reject"), containing("peer_consumer")))


tap.run(tap.named(
    a_firewall_drops_roce, the_server_takes_6_s_to_accept, a_connection_dies_in_a_link_flap,
    the_wrong_roce_port_answers_arp, the_listeners_address_moves_to_another_adapter,
    a_listener_in_another_namespace_is_not_elsewhere,
    crossed_connects_are_healthy, refusals_both_ways_are_not_healthy,
    the_wrong_infiniband_port_answers_arp))

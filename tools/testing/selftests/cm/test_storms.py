#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Many connections between two hosts, over a link that loses, copies and reorders."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from matchers import at_least, below, containing
from programs import storm
from tap import equal, eventually

CLIENT, SERVER = hosts.both()
MANY = int(os.environ.get("ROUNDS", 100))


def load(server_stack):
    CLIENT.use("hawser")
    SERVER.use(server_stack)
    storm(CLIENT, SERVER, "cycle", 5, window=1)


def all_went_through(result, count):
    equal((result.client["established"], result.client["disconnected"], result.client["failed"],
           result.server["requests"], result.server["disconnected"]),
          (count, count, 0, count, count), f"the outcome of {result}")
    eventually(lambda: CLIENT.table("ids"), [], "what is left")


def first_three_lost(message, receiver, retransmitted):
    load("hawser")
    with receiver.dropping_first(message, count=3):
        result = storm(CLIENT, SERVER, "burst", 1)
    all_went_through(result, 1)
    retries = result.client_counters + result.server_counters
    equal(retries[f"tx_retries.{retransmitted}"], at_least(3), f"the resends in {retries}")


def without_bundles(host):
    path = f"{hosts.PARAMETERS}/bundles"
    return hosts.arranged(host, f"echo N >{path}", f"echo Y >{path}")


def every_first_lost(message, receiver):
    """The firewall's rule does not see into a bundle."""
    load("hawser")
    with without_bundles(CLIENT), without_bundles(SERVER), receiver.dropping_each_once(message):
        result = storm(CLIENT, SERVER, "burst", MANY)
    all_went_through(result, MANY)
    equal(result.client_counters["tx_retries.dreq"], at_least(MANY), "the DREQs resent")


def every_bundle_lost():
    load("hawser")
    with CLIENT.dropping_bundles(), SERVER.dropping_bundles():
        result = storm(CLIENT, SERVER, "burst", MANY)
    all_went_through(result, MANY)
    equal(result.server_counters["rx_msgs.dreq"], below(result.client_counters["tx_msgs.dreq"]),
          "the DREQs that arrived")


def a_stock_peer_gets_no_bundle():
    load("stock")
    with SERVER.dropping_bundles():
        for ends in (CLIENT, SERVER), (SERVER, CLIENT):
            all_went_through(storm(*ends, "burst", MANY), MANY)
        equal(SERVER.run("nft list table inet hawser"), containing("counter packets 0 "))


def slow_listener(options):
    load("hawser")
    all_went_through(storm(CLIENT, SERVER, "burst", 2 * MANY, options=f"-d 3 {options}"), 2 * MANY)


def bad_link():
    load("hawser")
    netem = "loss 5% duplicate 5% delay 2ms 2ms"
    with CLIENT.impaired(netem), SERVER.impaired(netem):
        all_went_through(storm(CLIENT, SERVER, "cycle", 300, window=32), 300)


def burst(server_stack):
    load(server_stack)
    result = storm(CLIENT, SERVER, "burst", 700)
    all_went_through(result, 700)
    for message in "req", "dreq":
        equal(result.server_counters[f"rx_msgs.{message}"],
              result.client_counters[f"tx_msgs.{message}"], f"how many of {message} arrived")


def crossed_bursts():
    load("hawser")
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda ends: storm(*ends, "burst", 300),
                           [(CLIENT, SERVER), (SERVER, CLIENT)])
    for result in results:
        all_went_through(result, 300)


def destroy():
    """No DREQ may be lost, so each must be sent once.

    Retransmits are held back: any pause of the peer would cause a fast one, and on the debug kernel
    the peer needs more than the default 4.6 s.
    """
    load("stock")
    with (hosts.changed("/sys/module/rdma_cm/parameters/response_timeout_ms", 60000),
          hosts.changed(f"{hosts.PARAMETERS}/early_resend", "N")):
        result = storm(CLIENT, SERVER, "destroy", 600, window=64)
    equal((result.client_counters["tx_msgs.dreq"], result.server["disconnected"]), (600, 600))


tap.run([("three REQs lost", partial(first_three_lost, "req", SERVER, "req")),
         ("three REPs lost", partial(first_three_lost, "rep", CLIENT, "rep")),
         ("three DREQs lost", partial(first_three_lost, "dreq", SERVER, "dreq")),
         ("three DREPs lost", partial(first_three_lost, "drep", CLIENT, "dreq")),
         ("every first DREQ lost", partial(every_first_lost, "dreq", SERVER)),
         ("every first DREP lost", partial(every_first_lost, "drep", CLIENT)),
         *tap.named(every_bundle_lost, a_stock_peer_gets_no_bundle),
         ("a slow listener gets all of RC's", partial(slow_listener, "")),
         ("a slow listener gets all of XRC's", partial(slow_listener, "-x")),
         ("loss, copies and reordering", bad_link),
         ("a burst overruns no ring of ours", partial(burst, "hawser")),
         ("a burst overruns no stock ring", partial(burst, "stock")),
         ("two hosts storm each other", crossed_bursts),
         ("a stock peer gets a DREQ for every destroy", destroy)])

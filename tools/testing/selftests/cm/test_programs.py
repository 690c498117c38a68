#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock programs between two hosts, in each pairing of our ib_cm and the stock one."""

from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from programs import STOCK_PROGRAMS, run_stock_program

CLIENT, SERVER = hosts.both()
PAIRINGS = [("stock", "hawser"), ("hawser", "stock"), ("hawser", "hawser")]


def connects(program, client_stack, server_stack):
    CLIENT.use(client_stack)
    SERVER.use(server_stack)
    before = SERVER.counters()
    run_stock_program(program, CLIENT, SERVER)
    request = "rx_msgs.sidr_req" if program == "udaddy" else "rx_msgs.req"
    tap.equal((SERVER.counters() - before)[request] > 0, True, "the CM having been used")


def loopback():
    CLIENT.use("hawser")
    tap.equal(run_stock_program("rping", CLIENT, CLIENT).count("ping data:"), 10)


tap.run([*((f"{program}, {client} to {server}", partial(connects, program, client, server))
           for client, server in PAIRINGS for program in STOCK_PROGRAMS),
         ("rping within one host", loopback)])

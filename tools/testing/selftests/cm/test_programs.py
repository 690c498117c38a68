#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock programs between two hosts, in each pairing of our modules and the stock ones."""

from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from programs import STOCK_PROGRAMS, check_stock_program, run_stock_program

CLIENT, SERVER = hosts.both()

# The client's stack, the server's, and what runs between them.
# cmtime's two ends must be of one rdma-core release, and the second host may have another.
EACH_WAY = [name for name in STOCK_PROGRAMS if name != "cmtime"]
PAIRINGS = [("hawser", "stock", EACH_WAY), ("stock", "hawser", EACH_WAY),
            ("stock_ucm", "stock_ucm", ["rping", "udaddy"]),
            ("mixed", "hawser", ["rping"]), ("hawser", "mixed", ["rping"]),
            ("hawser", "hawser", list(STOCK_PROGRAMS))]


def connects(program, client_stack, server_stack):
    CLIENT.use(client_stack)
    SERVER.use(server_stack)
    check_stock_program(program, CLIENT, SERVER)


def loopback():
    CLIENT.use("hawser")
    tap.equal(run_stock_program("rping", CLIENT, CLIENT).count("ping data:"), 10)


tap.run([*((f"{program}, {client} to {server}", partial(connects, program, client, server))
           for client, server, programs in PAIRINGS for program in programs),
         ("rping within one host", loopback)])

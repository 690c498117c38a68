#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock programs between two hosts, in each pairing of our modules and the stock ones."""

import re
from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
from programs import GROUP, STOCK_PROGRAMS, run_both_ends, run_stock_program

CLIENT, SERVER = hosts.both()

# The client's stack, the server's, and what runs between them.
EACH_WAY = ["rping", "ucmatose", "udaddy", "ib_send_bw"]
PAIRINGS = [("hawser", "stock", EACH_WAY), ("stock", "hawser", EACH_WAY),
            ("mixed", "hawser", ["rping"]), ("hawser", "mixed", ["rping"]),
            ("hawser", "hawser", list(STOCK_PROGRAMS))]

# Lines that the client must print, and what the server's CM must at least have received.
RESULTS = {
    "rping": ([r"ping data: rdma-ping-9: .*"], {"req": 1}),
    "ucmatose": (["data transfers complete", "return status 0"], {"req": 8}),
    "udaddy": (["data transfers complete", "return status 0"], {"sidr_req": 4}),
    "ib_send_bw": ([r" *4096 +200 .*"], {"req": 1}),
    "mckey": ([f"mckey: joined dgid: ::ffff:{GROUP} .*", "data transfers complete"], {}),
    "cmtime": ([rf"{step} *:( *\d+\.\d\d){{4}}" for step in
                ("resolve addr", "resolve route", "connect", "disconnect")],
               {"req": 16, "rtu": 16, "dreq": 16}),
    "rstream": ([r"custom +4k +10 +5 +400k .*"], {"req": 1}),
}
# Their servers print the same lines.
SYMMETRIC = {"ucmatose", "udaddy", "mckey", "rstream"}


def prints(output, lines):
    """Some of the programs report an error and still exit with 0."""
    tap.equal([line for line in lines if not re.search(f"^{line}$", output, re.MULTILINE)], [],
              f"what is missing from {output!r}")
    tap.equal(re.findall(r".*(?:error|fail).*", output, re.IGNORECASE), [], "what it reported")


def connects(program, client_stack, server_stack):
    lines, messages = RESULTS[program]
    CLIENT.use(client_stack)
    SERVER.use(server_stack)
    before = SERVER.counters()
    client_output, server_output = run_both_ends(program, CLIENT, SERVER)
    prints(client_output, lines)
    prints(server_output, lines if program in SYMMETRIC else [])
    moved = SERVER.counters() - before
    tap.equal({name: min(moved[f"rx_msgs.{name}"], count) for name, count in messages.items()},
              messages, "what the server's CM received")


def loopback():
    CLIENT.use("hawser")
    tap.equal(run_stock_program("rping", CLIENT, CLIENT).count("ping data:"), 10)


tap.run([*((f"{program}, {client} to {server}", partial(connects, program, client, server))
           for client, server, programs in PAIRINGS for program in programs),
         ("rping within one host", loopback)])

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""shca_roce on this host, against stock rxe on the other."""

import socket
import struct
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from nvme import nvme_returns_what_was_written
from programs import check_stock_program, perftest, run_stock_program
from tap import equal, eventually

OURS, RXE = hosts.both()
WAYS = {"to rxe": (OURS, RXE), "from rxe": (RXE, OURS)}
ETH_P_ALL = 3


def runs(program, client, server):
    size = 8 if "atomic" in program else 5000
    command = f"{program} -n 30" + ("" if "atomic" in program else f" -s {size}")
    equal(perftest(command, client, server)[:2], [size, 30], "the size and the count")


def survives_a_bad_link(client, server):
    """netem takes a batch of ours for one packet, so a round may lose none. Each must succeed."""
    def one_round():
        # rping -V stops at the first wrong byte.
        equal(run_stock_program("rping", client, server, "-S 65535").count("ping data"), 10)
        equal(perftest("ib_write_bw -s 65536 -n 40 -t 8", client, server)[1], 40, "the writes")
        moved = adapters.counters(OURS, "shca0") - before
        return [name for name in ("resent_packets", "out_of_sequence") if not moved[name]]

    before = adapters.counters(OURS, "shca0")
    with client.impaired(adapters.LOSSY), server.impaired(adapters.LOSSY):
        eventually(one_round, [], "what never happened", timeout=120)


def tshark_decodes():
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap_socket:
        tap_socket.bind((OURS.netdev, ETH_P_ALL))
        tap_socket.setblocking(False)
        run_stock_program("rping", OURS, RXE)
        capture = struct.pack("=IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
        try:
            while frame := tap_socket.recv(65535):
                capture += struct.pack("=IIII", 0, 0, len(frame), len(frame)) + frame
        except BlockingIOError:
            pass
    with TemporaryDirectory() as directory:
        Path(directory, "capture").write_bytes(capture)
        lines = OURS.run(f"tshark -n -r {directory}/capture -T fields -e _ws.col.Protocol"
                         " -e infiniband.bth.opcode -e _ws.malformed"
                         f" -Y 'udp && ip.src == {OURS.address}' 2>/dev/null")
    # A send, a read's response, an ACK, and the CM's datagrams.
    equal({tuple(line.split()) for line in lines.splitlines()},
          {("RRoCE", str(opcode)) for opcode in (4, 16, 17, 100)})


def ours():
    OURS.use("hawser")
    RXE.use("hawser")
    return adapters.roce(OURS)


tap.run(tap.fixture.around(ours, [
    *((f"{program} {way}", partial(check_stock_program, program, *ends))
      for program in ("rping", "udaddy") for way, ends in WAYS.items()),
    ("mckey to rxe", partial(check_stock_program, "mckey", OURS, RXE)),
    *((f"ib_{verb}_{figure} {way}", partial(runs, f"ib_{verb}_{figure}", *ends))
      for verb in ("send", "write", "read", "atomic") for figure in ("bw", "lat")
      for way, ends in WAYS.items()),
    *((f"loss, copies and reordering {way}", partial(survives_a_bad_link, *ends))
      for way, ends in WAYS.items()),
    ("NVMe to rxe", partial(nvme_returns_what_was_written, OURS, RXE)),
    ("NVMe within the adapter", partial(nvme_returns_what_was_written, OURS, OURS)),
    ("tshark decodes our packets as RoCEv2", tshark_decodes)]))

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The rig's guard against qperf's listen race, with that race forced."""

import errno
import socket

import lib_path  # noqa: F401
import races
import tap
from matchers import above
from rds_hosts import SECOND, Pair
from tap import equal


def qperf_runs_when_its_server_listens_late():
    pair = Pair("rxe")
    with pair.set_up():
        pair.load("hawser", "hawser")
        # With -D, qperf stays the process that is started and stopped.
        late = "strace -D -f --seccomp-bpf -e trace=listen -e inject=listen:delay_enter=500ms qperf"
        equal(pair.qperf("-t 1 rds_lat", late)["latency"], above(0), "the latency")


def a_missing_rds_listener_is_still_refused():
    SECOND.load_rds("none")
    with races.syn_waits_for_listen(SECOND), socket.socket() as client:
        client.settimeout(60)
        equal(client.connect_ex((SECOND.address, races.RDS_TCP_PORT)), errno.ECONNREFUSED,
              "the connect's error")


tap.run(tap.named(qperf_runs_when_its_server_listens_late, a_missing_rds_listener_is_still_refused))

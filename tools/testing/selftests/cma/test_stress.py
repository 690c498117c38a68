#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Racing calls through rdma_ucm, while the device and the address come and go."""

import os
import subprocess
import time

import lib_path  # noqa: F401
import hosts
import tap
from cma_harness import US, routes
from hosts import ROCE, sh
from tap import equal, eventually

HOST, _ = hosts.both()
ROUNDS = int(os.environ.get("ROUNDS", 6))

ADD = [f"rdma link add hawser_rxe type {ROCE} netdev hawser0",
       f"ip address add {US}/24 dev hawser0"]
DELETE = ["rdma link delete hawser_rxe", f"ip address delete {US}/24 dev hawser0"]
MUST_HAPPEN = """create bind listen resolve route connect accept reject disconnect option destroy
    query migrate close
    ADDR_ERROR CONNECT_REQUEST ESTABLISHED REJECTED DISCONNECTED DEVICE_REMOVAL""".split()


def stress():
    HOST.use("hawser")
    sh("ip link add hawser0 up type veth peer hawser1; ip link set hawser1 up")
    with subprocess.Popen([hosts.LIB / "ucm_stress", "1", US], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as racer:
        try:
            for number in range(ROUNDS):
                order = 1 if number % 2 else -1
                sh("\n".join(ADD[::order]))
                time.sleep(2)
                sh("\n".join(DELETE[::order]))
        finally:
            sh("ip link delete hawser0")
        counts = hosts.fields(racer.communicate()[0])
    print(f"# {counts}")
    equal(racer.returncode, 0, "the status")
    equal([name for name in MUST_HAPPEN if counts[name] == "0"], [], "what never happened")
    eventually(lambda: (HOST.table("ids"), routes(), sh("rdma resource show cm_id")), ([], [], ""),
               "what is left")


tap.run([("calls race each other, and removals", stress)])

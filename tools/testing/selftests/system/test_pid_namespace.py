#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The PIDs that "hawser conns" shows inside a PID namespace."""

import json

import lib_path  # noqa: F401
import hosts
import tap
from programs import cm_storm
from tap import equal
from ucm import Channel

HOST = hosts.alone()


def a_pid_is_that_of_the_readers_namespace():
    HOST.use("hawser")
    script = (cm_storm(f"listen -p 4001 {HOST.address}") + " >/dev/null & echo $!;"
              " until hawser conns -l | grep -q :4001; do :; done; hawser -j conns -l")
    with Channel() as outside:
        outside.listener((HOST.address, 4000))
        pid, listeners = HOST.run(f"unshare --pid --fork sh -c '{script}'", 60).splitlines()
    equal({each["dst"]: each["pid"] for each in json.loads(listeners)},
          {f"{HOST.address}:4000": None, f"{HOST.address}:4001": int(pid)})


tap.run(tap.named(a_pid_is_that_of_the_readers_namespace))

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A stock listener must see each request once.

It forgets a REQ that it has answered, so a fast retransmit that crosses the answer would look new.
"""

import random
import time
from functools import partial

import lib_path  # noqa: F401
import hosts
import tap
import ucm
from programs import cm_storm
from tap import equal

LISTENER, CALLER = hosts.both()
REQUESTS = 300
PORT = 6210


def slow_listener(netem):
    LISTENER.use("stock")
    CALLER.use("hawser")
    rng = random.Random(1)
    seen = 0
    with ucm.Channel() as channel, CALLER.impaired(netem):
        channel.listener((LISTENER.address, PORT))
        caller = CALLER.start(cm_storm(f"cycle -n {REQUESTS} -w 1 -p {PORT} {LISTENER.address}"))
        while channel.poll(0.5) or caller.poll() is None:
            if not channel.events:
                continue
            request = channel.request()
            seen += 1
            if seen % 5 == 0:
                time.sleep(rng.uniform(0, 0.025))
            request.reject()
            request.destroy()
    equal((seen, hosts.fields(caller.communicate()[0])["failed"]), (REQUESTS, str(REQUESTS)),
          "the requests that were shown and rejected")


tap.run((f"a listener that takes up to 25 ms sees each request once, {netem}",
         partial(slow_listener, netem)) for netem in ("delay 0ms", "delay 1ms"))

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One user or consumer at a limit of rdma_cm's, while a second carries on."""

from contextlib import contextmanager, suppress
from errno import EADDRNOTAVAIL
from pathlib import Path

import lib_path  # noqa: F401
from cm_harness import main, script, tracing
from cma_harness import PORT, US, channel, connected, ip, request
from hosts import LIB, ROCE, changed, sh
from matchers import at_least, containing, lacking
from tap import equal, eventually
from ucm import ip_header, refused
from wires import Roce

HOG, OTHER = 2001, 2002
SILENT = ip(9)
WORK = "workqueue/workqueue_execute_start"


@contextmanager
def blocker(parameters):
    """Yields a function that counts the callbacks that have blocked."""
    sh(f"insmod {LIB}/cma_blocker.ko port={PORT} {parameters}")
    try:
        yield lambda: int(Path("/sys/module/cma_blocker/parameters/blocked").read_text())
    finally:
        sh("rmmod cma_blocker")


@script(Roce)
def blocked_callbacks_delay_no_other_owner(s):
    for user in 0, 1:
        with blocker(f"address={SILENT} resolvers=600 user={user}") as blocked:
            eventually(blocked, at_least(64), "the blocked callbacks")
            id = channel(s, OTHER).create()
            id.resolve((SILENT, PORT), timeout_ms=1200)
            id.expect_event("addr_error")
            equal(blocked(), 64, "the workers that one owner holds")


@script(Roce)
def a_wildcard_listener_serves_devices_in_parallel(s):
    """Stock does so too, if the two requests happen to arrive on different CPUs."""
    sh("ip link add hawser2 up type veth peer hawser3; ip link set hawser3 up\n"
       "ip address add 198.18.0.1/24 dev hawser2;"
       f"rdma link add hawser_2 type {ROCE} netdev hawser2")
    s.cleanup.callback(sh, "rdma link delete hawser_2; ip link delete hawser2")
    id = channel(s).routed(("198.18.0.1", PORT))
    with blocker("") as blocked:
        s.send(request(s))
        eventually(blocked, 1, "the requests under way")
        id.connect()
        eventually(blocked, 2, "the requests under way")
    s.expect("rej", reason=28)
    id.expect_event("rejected", status=28)


@script(Roce)
def a_programs_events_wait_for_no_work_item(s):
    ours = channel(s)
    ours.listener((US, PORT))
    with tracing(WORK) as trace:
        s.send(request(s))
        ours.request()
        id, c = connected(s, ours)
        s.send(c.message("dreq"))
        id.expect_event("disconnected")
        equal(trace.read_text(), lacking("cm_dispatch_work") & lacking("cm_rx_inbox_work"))


@script(Roce)
def a_blocked_listener_beside_a_programs_does_not_stop_the_port(s):
    """The two share one listener of ib_cm, which has direct calls for the program's sake."""
    sh(f"ip address add {ip(77)}/32 dev hawser0")
    s.cleanup.callback(sh, f"ip address delete {ip(77)}/32 dev hawser0")
    ours = channel(s)
    ours.listener((US, PORT))
    with blocker(f"address={ip(77)} user=1") as blocked, tracing(WORK) as trace:
        s.send(request(s, ip_header((ip(), 50000), ip(77))))
        eventually(blocked, 1, "the requests under way")
        connected(s, ours)
        equal(trace.read_text(), containing("cm_dispatch_work"))
    s.expect("rej", reason=28)


@script(Roce)
def a_user_cannot_take_the_last_ports(s):
    def bind(user, port):
        id = user.create()
        id.bind(("0.0.0.0", port))
        return id

    hog, other, root = channel(s, HOG), channel(s, OTHER), channel(s)
    ports = set(range(40000, 40256))
    with changed("/proc/sys/net/ipv4/ip_local_port_range", "40000 40255"):
        with suppress(OSError):
            while True:
                ports.remove(bind(hog, 0).ends()[0][1])
        equal(len(ports), 3, "the number of ports left")
        for port in ports:
            refused(EADDRNOTAVAIL, bind, hog, port)
        id = other.resolved((ip(), PORT))
        refused(EADDRNOTAVAIL, hog.resolved, (ip(3), PORT))
        id.destroy()
        other.listener((US, 0))
        for _ in range(2):
            bind(root, 0)
        refused(EADDRNOTAVAIL, bind, root, 0)


main()

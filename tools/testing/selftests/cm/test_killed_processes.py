#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Processes with thousands of connections are stopped and killed, and the CM carries on."""

import time
from contextlib import ExitStack, contextmanager

import lib_path  # noqa: F401
import hosts
import tap
from hosts import fields
from programs import cm_storm, storm
from tap import equal, eventually

CLIENT, SERVER = hosts.both()
PORT = 6200


class Job:
    """A cm_storm whose input stays open, so that it holds its connections until it is killed."""

    def __init__(self, host, arguments):
        self.host = host
        self.process = host.start("input=$(mktemp -u); mkfifo $input; exec <>$input; rm $input;"
                                  f"echo $$; exec {cm_storm(f'-t 120 {arguments}')}")
        self.pid = int(self.process.stdout.readline())

    def read_until(self, word):
        while word not in (line := self.process.stdout.readline()):
            equal(bool(line), True, f"there being more output before {word!r}")
        return line

    def signal(self, name):
        self.host.run(f"kill -{name} {self.pid}")

    def kill(self):
        if self.process.poll() is None:
            self.host.run(f"kill -KILL {self.pid} || :")
        self.process.communicate()


@contextmanager
def jobs():
    def start(host, arguments, until=None):
        job = Job(host, arguments)
        cleanup.callback(lambda: job.process.stdout.closed or job.kill())
        if until:
            job.read_until(until)
        return job

    CLIENT.use("hawser")
    SERVER.use("hawser")
    with ExitStack() as cleanup:
        yield start


def connects(client, server):
    result = storm(client, server, "cycle", 1, timeout=10)
    equal((result.client["disconnected"], result.client["failed"]), (1, 0), f"{result}")


def drains(host):
    eventually(lambda: {row["unsent"] for row in host.table("usage")}, {"0"}, "what is unsent")


def a_local_client_exits_while_its_server_is_busy():
    with jobs() as start:
        common = f"-n 2000 -p {PORT} {CLIENT.address}"
        server = start(CLIENT, f"listen {common}", "listening")
        client = start(CLIENT, f"hold -w 64 {common}", "holding")
        server.signal("STOP")
        client.kill()
        time.sleep(2)
        server.signal("CONT")
        connects(CLIENT, CLIENT)
        equal(fields(server.read_until("disconnected="))["disconnected"], "2000")
        drains(CLIENT)


def a_job_is_killed_on_two_hosts_in_mid_connect():
    directions = [(CLIENT, SERVER), (SERVER, CLIENT)]
    with jobs() as start:
        ends = [(client, server, f"-n 900 -p {port} {server.address}")
                for client, server in directions for port in (PORT + 1, PORT + 2)]
        job = [start(server, f"listen {common}", "listening") for _, server, common in ends]
        for listener in job:
            listener.signal("STOP")
        job += [start(client, f"burst {common}") for client, _, common in ends]
        for host, _ in directions:
            eventually(lambda: sum(int(row["pending"]) for row in host.table("usage")), 1800,
                       "the requests that wait", timeout=60)
        for signal in "STOP", "KILL":
            for killer in [host.start(f"kill -{signal} " + " ".join(
                    str(process.pid) for process in job if process.host is host))
                    for host, _ in directions]:
                hosts.finish(killer)
        for process in job:
            process.kill()
        for client, server in directions:
            connects(client, server)
            drains(client)


def the_peer_of_a_killed_process_gets_every_dreq_despite_loss():
    with jobs() as start, CLIENT.impaired("loss 0%"):
        common = f"-n 1000 -p {PORT + 3} {SERVER.address}"
        server = start(SERVER, f"listen {common}", "listening")
        client = start(CLIENT, f"hold -w 64 {common}", "holding")
        with CLIENT.impaired("loss 3%"):
            client.kill()
            eventually(lambda: SERVER.run(f"grep -c ESTABLISHED {hosts.DEBUGFS}/ids || :"), "0\n",
                       "how many stay established", timeout=30)
        equal(fields(server.read_until("disconnected="))["disconnected"], "1000")


tap.run(tap.named(a_local_client_exits_while_its_server_is_busy,
                  a_job_is_killed_on_two_hosts_in_mid_connect,
                  the_peer_of_a_killed_process_gets_every_dreq_despite_loss))

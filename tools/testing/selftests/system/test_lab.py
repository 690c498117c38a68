#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""hawser lab: its hosts, faults and captures on both link layers, and that it leaves nothing."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from command import NOBODY, hawser, running
from hosts import arranged
from lab import Lab, exclusive_adapters, lab
from matchers import above, at_least, containing, other_than
from tap import equal, eventually

MACHINE = hosts.alone()
LABS = Path("/run/hawser-lab")
WITHOUT_A_MAIN_THREAD = ("python3 -uc 'import ctypes, threading; threading.Timer(1, print).start();"
                         "threading.Timer(100, print).start(); ctypes.CDLL(None).pthread_exit(0)'")
shared = SimpleNamespace()


def machine():
    """All that a lab might change, but for the modules that it loads."""
    return MACHINE.run(
        "ls /run/hawser-lab /run/netns /dev/infiniband /sys/class/infiniband /sys/class/net"
        " /sys/bus/platform/devices 2>&1; cat /proc/self/mounts /etc/hosts /etc/hostname"
        f" {adapters.PROFILE} 2>&1; rdma system; readlink /proc/[0-9]*/ns/net | sort -u")


@contextmanager
def leaving_nothing():
    MACHINE.use("hawser")
    MACHINE.run("modprobe -a rdma_shca ib_umad")
    before = machine()
    yield
    equal(machine(), before, "the machine")


@contextmanager
def two_labs():
    """They have the same addresses."""
    with leaving_nothing(), lab(3, name="ib") as ib, lab(3, "--roce", "roce") as roce:
        shared.ib, shared.roce = ib, roce
        # At once, and with one packet: a lab that is up must need no waiting for.
        roce[1].run("ping -c 1 h3")
        with ib[2].serving(), roce[2].serving():
            yield


def cm_count(host, direction, message):
    path = f"/sys/class/infiniband/{host.device}/ports/1/cm_{direction}_msgs/{message}"
    return int(Path(path).read_text())


def hosts_talk_by_name(net):
    net[1].rping(net[2])
    net[3].rping(net[2])
    equal(net[1].run("hostname; getent hosts h3").split(), ["h1", "10.0.0.3", "h3"])


def a_host_sees_only_its_own_adapter(net):
    equal(net[3].run("ls /sys/class/infiniband; ibstat -l; ibv_devinfo -l | tail -n +2").split(),
          [net[3].device] * 3)


def echoes_received(host):
    return int(host.run("nstat -asz IcmpInEchos").split()[-2])


def pings_arrive(client, server):
    """The server's own count, so that a slow reply is not taken for a loss."""
    before = echoes_received(server)
    client.succeeds(f"ping -c 1 -W 0.3 {server.name}")
    return echoes_received(server) > before


def a_cable_is_pulled_and_put_back(net):
    eventually(lambda: pings_arrive(net[3], net[1]), True, "the ping's arrival")
    net.fault("h1 delay 1ms unplug")
    eventually(lambda: [net.status()["h1"][key] for key in ("state", "faults")],
               ["DOWN", "unplugged,delay=1ms"], "the host")
    equal(pings_arrive(net[3], net[1]), False, "the ping's arrival")
    net.fault("h1 plug")
    equal(net.status()["h1"]["state"], "ACTIVE")
    net[1].rping(net[2])
    net.fault("h1 unplug clear")
    equal(net.status()["h1"]["faults"], None)


def impairments_add_up_and_are_cleared(net):
    net[3].run("ping -c 1 h2")
    net.fault("h3 delay 40 ms")
    fastest = re.search(r"= ([\d.]+)/", net[3].run("ping -c 1 h2"))[1]
    equal(float(fastest), at_least(80), "the round trip")
    net.fault("h3 LOSS 100")
    equal(net.status()["h3"]["faults"], "loss=100%,delay=40ms")
    equal(pings_arrive(net[3], net[2]), False, "the ping's arrival")
    net.fault("h3 delay 0 damage 0.5 %")
    equal(net.status()["h3"]["faults"], "loss=100%,damage=0.5%")
    net.fault("h3 loss=5% delay 10msec")
    equal(net.status()["h3"]["faults"], "loss=5%,delay=10ms,damage=0.5%")
    net.fault("all clear")
    equal(net.status()["h3"]["faults"], None)
    equal(net[3].run("tc qdisc").count("netem"), 0)
    net[3].run("ping -c 1 -W 5 h2")


def damage_is_caught_by_the_crc(net):
    """A REQ with a flipped bit in its MAC gets through, and rping exits when that connect fails.

    So this has a server of its own.
    """
    def damaged():
        return adapters.counters(MACHINE, net[1].device)["bad_icrc"] - before

    with net[1].serving():
        before = adapters.counters(MACHINE, net[1].device)["bad_icrc"]
        net[3].rping(net[1])
        net[3].run("ping -c 1 h1")
        equal(damaged(), 0, "the damaged packets")
        net.fault("h3 damage 100%")
        # On InfiniBand the connect may get no further than its path query. IPoIB has its path.
        with (running(f"{net[3].enter} ping -q -i 0.2 h1"),
              running(f"{net[3].enter} rping -c -C 1 -a h1") as client):
            eventually(damaged, above(0), "the damaged packets")
            equal(client.poll(), other_than(0), "the client's status")
    net.fault("h3 clear")


def only_the_named_message_is_dropped(net):
    def lost():
        return Counter({name: cm_count(net[1], "tx", name) - cm_count(net[2], "rx", name)
                        for name in ("req", "rtu", "dreq")})

    before = lost()
    net.fault("h2 drop REQ 2 drop sidr-req drop rtu")
    net[1].rping(net[2])
    eventually(lambda: {name: count - before[name] for name, count in lost().items()},
               {"req": 2, "rtu": 1, "dreq": 0}, "the messages lost")
    net.fault("h2 clear")
    equal(net[2].run("nft list ruleset"), "")


def an_adapter_is_reset(net):
    net[1].run("ping -c 1 h3")
    watcher = MACHINE.start(f"{net[3].enter} stdbuf -oL ibv_asyncwatch", 30)
    watcher.stdout.readline()
    net.fault("h3 reset")
    event = watcher.stdout.readline()
    watcher.terminate()
    watcher.communicate()
    equal(event, containing("IBV_EVENT_DEVICE_FATAL"))
    net[1].run("ping -c 1 -W 5 h3")
    net[3].rping(net[2])
    a_host_sees_only_its_own_adapter(net)


@contextmanager
def capturing(net, host, path):
    with subprocess.Popen(["hawser", "lab", "capture", "-l", net.name, *host, path]) as process:
        eventually(lambda: path.exists() and path.stat().st_size, above(0), "the file's size")
        try:
            yield
        finally:
            # timeout(1) signals its child, and then its own process group.
            for _ in range(2):
                process.send_signal(signal.SIGINT)
                time.sleep(0.001)
    equal(process.returncode, 0, "the capture's status")


def wireshark_decodes_a_capture(net):
    def decoded(path):
        rows = MACHINE.run(f"tshark -nr '{path}' -T fields -e _ws.col.Info")
        return Counter(re.findall("ConnectRequest|ReadyToUse|Write|Malformed", rows))

    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, name) for name in ("the lab", "h1", "h3")]
        with (capturing(net, [], paths[0]), capturing(net, ["h1"], paths[1]),
              capturing(net, ["h3"], paths[2])):
            before = cm_count(net[1], "tx", "req")
            net[1].rping(net[2])
            requests = cm_count(net[1], "tx", "req") - before
        equal([decoded(path) for path in paths[:2]],
              [{"ConnectRequest": requests, "ReadyToUse": at_least(1), "Write": at_least(3)}]
              * 2)
        equal([b"rdma-ping-" in path.read_bytes() for path in paths], [True, True, False])


def the_subnet_manager_is_stopped_and_started():
    net = shared.ib
    lids = [row["lid"] for row in net.status().values()]
    equal(net[1].run("sminfo"), containing("SMINFO_MASTER"))
    net.fault("sm stop")
    equal(net.status()["sm"]["faults"], "stopped")
    equal(MACHINE.run("pgrep -x opensm -r D,R,S || :"), "", "the managers that run")
    net.fault("sm restart")
    equal(net[1].run("sminfo"), containing("SMINFO_MASTER"))
    equal([row["lid"] for row in net.status().values()], lids)
    net[1].rping(net[2])


def exec_passes_words_status_and_directory():
    with tempfile.TemporaryDirectory(suffix=" a'b") as directory:
        words = "sh", "-c", 'pwd; echo "$1"; exit 7', "-", "-l $x  *"
        result = subprocess.run(["hawser", "lab", "exec", "h1", *words], cwd=directory,
                                capture_output=True, text=True,
                                env={**os.environ, "HAWSER_LAB": "roce"})
    equal((result.returncode, result.stdout), (7, f"{directory}\n-l $x  *\n"))
    equal(hawser("lab exec -l ib h1 hawser lab rsh h3 echo '$(hostname)' '$HAWSER_LAB'"), "h3 ib\n")
    equal(hawser("lab exec -l ib h1 nonesuch", 127), containing("nonesuch"))


def mistakes_are_named():
    for words, (status, complaint) in {
            "up -l ib 2": (1, "there is a lab 'ib'"), "up 0": (2, "1 to 253"),
            "up 254": (2, "1 to 253"), "up -l ../x 2": (2, "a lab's name"), "up": (2, "usage"),
            "exec h1 true": (1, "no lab 'lab'"), "exec -l ib h4 true": (2, "h1 to h3"),
            "exec -l ib h1 hawser lab up -l x 1": (1, "a lab's host"), "sideways": (2, "lab down"),
            "fault -l ib h1 unplug explode": (2, "'explode'"), "fault -l roce sm stop": (2, "RoCE"),
            "fault -l ib h1 delay 5": (2, "5ms"), "fault -l ib h1 loss 101%": (2, "percentage"),
            "fault -l ib h1 loss 0,5%": (2, "'0,5%'"), "fault -l ib h1 loss": (2, "needs a per"),
            "fault -l ib h1 drop syn": (2, "dreq"), "fault -l ib sm reset": (2, "restart"),
            "fault -l ib h1 drop": (2, "needs a CM message"),
            "capture -l ib h1": (2, "needs a FILE"), "capture -l ib -t 1s h9": (2, "needs a FILE"),
            "-l ib status": (2, "options follow")}.items():
        equal(hawser(f"lab {words}", status), containing(complaint), words)
    equal(hawser("lab down -l ib", 1, user=NOBODY), containing("needs root"))
    rows = [line.split() for line in hawser("lab status").splitlines()[1:]]
    equal([(row[0], row[5], row[-1]) for row in rows],
          [("ib", "ACTIVE", "-")] * 4 + [("roce", "ACTIVE", "-")] * 3)


def a_failure_leaves_nothing():
    with leaving_nothing(), tempfile.TemporaryDirectory() as directory:
        equal(hawser("lab up --profile mlx6 2", 2), containing("not a profile; use mlx5"))
        equal(hawser("lab up --profile qedr 2", 2), containing("only for RoCE"))
        Path(directory, "opensm").symlink_to("/bin/false")
        equal(hawser("lab up 1", 1, f"env PATH={directory}:{os.environ['PATH']}"),
              containing("opensm has ended"))


def it_keeps_off_an_adapter_that_has_its_name():
    with (arranged(MACHINE, "ip link add mine type veth peer other", "ip link delete mine"),
          adapters.adapter(MACHINE, "lab_h2", "shca_ib", "mine"), leaving_nothing()):
        equal(hawser("lab up --roce 2", 1), containing("lab_h2 already"))


def interrupted(number, sign):
    """Send a signal to "hawser lab up" once there is the file `sign`."""
    with subprocess.Popen(["hawser", "lab", "up", "--profile", "mlx4", "3"], process_group=0,
                          stderr=subprocess.DEVNULL) as process:
        eventually(Path(sign).exists, True, sign, 60)
        os.killpg(process.pid, number)
    return process.returncode


def an_interrupt_leaves_nothing():
    for sign in LABS / "lab/hosts", "/sys/class/infiniband/lab_h1", LABS / "lab/opensm.log":
        with leaving_nothing():
            equal(interrupted(signal.SIGINT, sign), 130, f"the status at {sign}")


def down_removes_what_a_killed_up_has_left():
    with leaving_nothing():
        interrupted(signal.SIGKILL, "/sys/class/infiniband/lab_h1")
        hawser("lab down")


def down_ends_the_hosts_processes_and_no_others():
    def sleeper(prefix, program="sh -c 'echo; exec sleep 100'"):
        process = MACHINE.start(f"exec {prefix} {program}")
        process.stdout.readline()
        return process

    with leaving_nothing(), running("sleep 100") as outside:
        MACHINE.run("hawser lab up --roce 2 <&-")
        inside = [sleeper("hawser lab exec h1 unshare --net"), sleeper("hawser lab exec h2"),
                  sleeper("hawser lab exec h1", WITHOUT_A_MAIN_THREAD)]
        capture = subprocess.Popen(["hawser", "lab", "capture", "-"], stdout=subprocess.PIPE)
        capture.stdout.read(1)
        os.kill(Lab("lab", 2).status()["h2"]["pid"], signal.SIGKILL)
        eventually(lambda: Lab("lab", 2).status()["h2"]["state"], "GONE", "the host")
        hawser("lab down")
        for process in *inside, capture:
            process.communicate(timeout=20)
        equal((outside.poll(), capture.returncode), (None, 0), "the other processes' status")


def no_user_can_hold_up_a_command():
    with leaving_nothing(), lab(1, "--roce"), ExitStack() as stack:
        for path in LABS, LABS / "lab", LABS / "lab/locks", adapters.PROFILE:
            holder = MACHINE.start(f"exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
                                   f" flock -F {path} sh -c 'echo; exec sleep 100'")
            stack.callback(holder.communicate)
            stack.callback(holder.terminate)
            holder.stdout.readline()
        MACHINE.run("hawser lab fault h1 reset", 30)


def names_outlive_a_change_of_the_machines():
    with leaving_nothing(), lab(1, "--roce") as net:
        MACHINE.run("sed -i '' /etc/hosts")
        equal(net[1].run("getent hosts h1; grep ^hosts /etc/nsswitch.conf").split(),
              ["10.0.0.1", "h1", "hosts:", "files"])


def with_exclusive_adapters(options):
    with leaving_nothing(), exclusive_adapters(), lab(2, options) as net:
        equal(MACHINE.run("rdma dev").count("lab_"), 0, "the lab's adapters on the machine")
        net.fault("h1 reset")
        with net[2].serving():
            net[1].rping(net[2])


def a_profile_is_only_the_labs():
    with leaving_nothing(), lab(1, "--roce --profile QEDR") as net:
        equal(net[1].run("ibv_devinfo -v").split("max_sge:")[1].split()[0], "4")
        equal(Path(adapters.PROFILE).read_text(), "none\n")


def a_large_lab_needs_no_room_in_the_neighbour_table():
    with leaving_nothing(), lab(17) as net:
        net.fault("h17 reset")
        equal(net[1].run("ip -4 neighbour").count("PERMANENT"), 16)
        net[1].run("ping -c 1 -W 10 h17")


def on_link(name, check):
    check(getattr(shared, name))


ON_BOTH = tap.named(hosts_talk_by_name, a_host_sees_only_its_own_adapter,
                    a_cable_is_pulled_and_put_back, impairments_add_up_and_are_cleared,
                    damage_is_caught_by_the_crc, only_the_named_message_is_dropped,
                    an_adapter_is_reset, wireshark_decodes_a_capture)
tap.run([
    *tap.named(a_failure_leaves_nothing, it_keeps_off_an_adapter_that_has_its_name,
               an_interrupt_leaves_nothing, down_removes_what_a_killed_up_has_left,
               down_ends_the_hosts_processes_and_no_others, a_profile_is_only_the_labs,
               names_outlive_a_change_of_the_machines, no_user_can_hold_up_a_command,
               a_large_lab_needs_no_room_in_the_neighbour_table),
    ("exclusive adapters on InfiniBand", partial(with_exclusive_adapters, "")),
    ("exclusive adapters on RoCE", partial(with_exclusive_adapters, "--roce")),
    *tap.fixture.around(two_labs, [
        *((f"{link}: {name}", partial(on_link, link, check))
          for link in ("ib", "roce") for name, check in ON_BOTH),
        *tap.named(the_subnet_manager_is_stopped_and_started,
                   exec_passes_words_status_and_directory, mistakes_are_named)])])

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The hawser command, as an operator uses it."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from command import establish, hawser, records, refuse
from consumer import has
from hosts import arranged
from matchers import above, at_most, containing, lacking, matching
from tap import equal, eventually
from ucm import TCP, UDP, Channel

HOST = hosts.alone()
ODD_NAME = 'a"b\\$c'


@contextmanager
def connected():
    HOST.use("hawser")
    with Channel() as ours:
        ours.listener((HOST.address, 4000))
        establish(ours.routed((HOST.address, 4000)), ours)
        yield ours


def refused(ours, port, space=TCP):
    refuse(ours.routed((HOST.address, port), space=space))


def status_says_whether_each_module_is_ours():
    HOST.use("mixed")
    found = records("status")
    equal([tuple(each.values()) for each in found["modules"][:4]],
          [("ib_cm", "hawser", "hawser", None), ("rdma_cm", "stock", "hawser", None),
           ("rdma_ucm", "stock", "hawser", None), ("ib_ipoib", None, "hawser", None)])
    has(found["ports"][0], dev="rxe0", port=1, state="ACTIVE", link="Ethernet", netdev=HOST.netdev)
    text = hawser("STATUS", user=65534)
    equal(re.findall(r"Stock's (\w+) is still", text), ["rdma_cm", "rdma_ucm"])
    equal(text, matching(r"(?m)^rxe0 +1 +Ethernet +ACTIVE "))


def status_knows_another_makers_module():
    updates = Path("/lib/modules", os.uname().release, "updates")
    stock = next((updates.parent / "kernel").glob("net/rds/rds.ko*"))
    with arranged(HOST, f"mount --bind {stock} {updates}/rds.ko", f"umount {updates}/rds.ko"):
        equal([each["modprobe"] for each in records("status")["modules"][3:5]], ["hawser", "stock"])


def an_adapters_name_stays_text():
    def rename(old, new):
        subprocess.run(["rdma", "dev", "set", old, "name", new], check=True)

    HOST.load_rds("none")
    name, shown = b"a port=7\n\\101\xff\xc3\xa9", "a port=7\n\\101?\xe9"
    with connected() as ours:
        rename("rxe0", name)
        try:
            refused(ours, 8)
            for table in records("conns"), records("peers"), records("why -n 1"):
                equal({(each["dev"], each["port"]) for each in table}, {(shown, 1)})
            equal({each.get("dev") for each in records("stats -a")}, {None, shown})
            equal(len(hawser("conns").splitlines()), 3)
        finally:
            rename(name, "rxe0")


def conns_are_filtered():
    with connected():
        first, second = records("conns")
        has(first, state="ESTABLISHED", dev="rxe0", dst=f"{HOST.address}:4000", src=second["src"],
            local_qpn=second["remote_qpn"])
        listener, = records("conns -l port 4000")
        has(listener, state="LISTEN", dst=f"{HOST.address}:4000", peer=None)
        counts = {"-a": 3, "state Established": 2, "state listen": 1, "state req-sent": 0,
                  "dev rxe0": 2, "dev rxe1": 0, f"PEER {HOST.address}": 2, "peer lid:1": 0,
                  "src 192.0.2.0/25 port 4000": 2, "dst 192.0.2.128/25": 0, "dst ::1": 0,
                  "port 4001": 0, f"port {first['src'].split(':')[1]}": 2}
        equal({words: len(records(f"conns {words}")) for words in counts}, counts)
        equal([line.split()[:2] for line in hawser("conns").splitlines()],
              [["STATE", "DEV"], ["ESTABLISHED", "rxe0"], ["ESTABLISHED", "rxe0"]])
        peer, = json.loads(hawser("peers -p --json peer 192.0.2.0/24"))
        equal((peer["peer"], peer["rtt_us"]), (HOST.address, above(0)))
        equal(records("peers dev other"), [])


def why_explains_and_groups():
    HOST.load_rds("none")
    with connected() as ours:
        for port in 9, 9, 9, 10:
            refused(ours, port)
        equal([(each["reason"], each["count"]) for each in records("why port 9")],
              [("no_listener", 3), ("peer_no_listener", 3)])
        heading, what, cause, check = hawser("why -n 1").splitlines()
        equal(heading,
              containing("peer_no_listener") & containing(f"to {HOST.address}:10"))
        equal(["Nothing listens" in what, "not running" in cause, "conns -l" in check], [True] * 3)
        equal(hawser("why port 11"), "No such failure is on record.\n")
        refused(ours, 10, UDP)
        equal([each["count"] for each in records("why port 10")], [1] * 4, "two spaces' counts")


def rds_is_covered_too():
    HOST.use("hawser")
    HOST.load_rds("hawser", "rdma")
    hawser(f"rds ping -c 1 {HOST.address}")
    # One end only: a late reset of the other would give this one a new reason.
    active, = (each["id"] for each in records("rds info") if not each["passive"])
    hawser(f"rds reset {active}")
    hawser(f"rds ping -c 1 {HOST.address}")
    equal([each["reason"] for each in records("why") if each["module"] == "rds"],
          containing("reset"))
    has(records("rds info")[0], peer=HOST.address, tos=0)
    equal(hawser("stats -P"), matching(r"(?m)^hawser_rds_drop_reset_total 1$"), "the metrics")
    hawser(f"rds reset {HOST.address}")
    eventually(lambda: hawser("stats -P"), matching(r"(?m)^hawser_rds_drop_reset_total [23]$"),
               "the metrics, after a reset by address")
    with arranged(HOST, f"ip address add 2001:db8::77/64 dev {HOST.netdev} nodad",
                  f"ip address del 2001:db8::77/64 dev {HOST.netdev}"):
        hawser("rds ping -c 1 2001:db8::77")
        hawser("rds reset 2001:db8::77")
        hawser("rds ping -c 1 2001:db8::77")
        equal([len(records(f"why peer 2001:db8::77 {words}"))
               for words in ("state UP", "state waiting", "port 77")], [above(0), 0, 0])
    HOST.load_rds("none")


def stats_are_watched():
    def requests(line):
        return sum(each["value"] for each in json.loads(line)
                   if (each["name"], each.get("msg")) == ("cm_tx_msgs_total", "req"))

    with connected() as ours, subprocess.Popen(
            "hawser -j stats -w 0.5 -c 200".split(), stdout=subprocess.PIPE) as watch:
        before = requests(watch.stdout.readline())
        equal((before, requests(watch.stdout.readline())), (above(0), 0))
        refused(ours, 9)
        grown = next(filter(None, map(requests, watch.stdout)))
        watch.terminate()
        watch.stdout.read()
        equal((grown, watch.wait()), (above(0) & at_most(requests(hawser("-j stats")) - before), 0))
    equal(hawser("stats -w 0.1 -c 2").count("# "), 2)
    equal(len(hawser("stats -a")), above(2 * len(hawser("stats"))),
          "the length of the output with zeroes")


def stats_suit_node_exporter():
    HOST.use("hawser")
    label = r'[a-z]+="(?:[^"\\]|\\.)*"'
    with (adapters.adapter(HOST, f"'{ODD_NAME}'", "shca_ib", HOST.netdev),
          arranged(HOST, "modprobe -i ib_ipoib", "rmmod ib_ipoib"),
          TemporaryDirectory() as directory):
        equal(hawser(f"stats -o {directory}/h.prom"), "")
        equal((os.listdir(directory), os.stat(f"{directory}/h.prom").st_mode & 0o777),
              (["h.prom"], 0o644))
        lines = Path(directory, "h.prom").read_text().splitlines()
        equal([port["dev"] for port in records("status")["ports"]], containing(ODD_NAME))
    declared = []
    for line in lines:
        if match := re.fullmatch(r"# HELP (\w+) [A-Z].*\.", line):
            equal(line, lacking("later release"), "the help")
            declared.append(match[1])
        else:
            match = (re.fullmatch(r"# TYPE (\w+) (counter|gauge|histogram)", line) or
                     re.fullmatch(r"(\w+?)(_bucket|_sum|_count)?"
                                  rf"(\{{{label}(,{label})*\}})? \d+(\.\d+)?", line))
            equal(match and match[1], declared[-1], f"the name in {line}")
    equal((len(set(declared)), len(set(lines))), (len(declared), len(lines)), "what is unique")
    equal({"hawser_cm_failures_total", "hawser_cm_pending", "hawser_ipoib_faults_total"}
          - set(declared), set(), "what is missing")
    equal(lines, containing('hawser_cm_pending{dev="rxe0"} 0'), "the metrics")
    equal(lines, containing('hawser_shca_bad_icrc_total{dev="a\\"b\\\\$c",port="1"} 0'))


def mistakes_are_named():
    HOST.use("hawser")
    for words, complaint in {
            "": "usage", "cons": "'cons' is not a command", "rds pong": "'rds pong' is not",
            "status now": "usage", "conns -x": "invalid option", "conns colour red": "'colour'",
            "conns dev": "'dev' is not a filter with", "conns state down": "ESTABLISHED",
            "conns peer 1.2.3": "'1.2.3' is not", "conns dst ::/129": "'129'", "why -n 0": "'0'",
            "conns port http": "'http'", "peers port 1": "no port", "stats -c 2": "needs -w",
            "-j stats -P": "either", "-j rds ping ::1": "no JSON",
            "rds stress --pretty ::1": "usage", "check -t 5": "needs --serve",
            "check --serve ::1": "no peer", "check -w 60": "'60'",
            "conns dir up": "'up'", "conns service smtp": "'smtp'", "conns id z": "'z'",
            "status --all-netns": "does not take", "monitor -r 0": "'0'", "top now": "usage",
            "conns --serve": "usage"}.items():
        equal(hawser(words, 2), containing(complaint), f"the error for {words}")
    equal(hawser("stats -o /dev/null", 1), containing("not a regular file"))
    equal(hawser("stats -o /missing/h.prom", 1), containing("No such file"))
    with arranged(HOST, "mount -t tmpfs none /sys/kernel/debug", "umount /sys/kernel/debug"):
        for command in "conns", "peers", "why", "stats":
            equal(hawser(command, user=65534), matching("."), f"{command}, with no debugfs")
    HOST.load_rds("none")
    HOST.run("! test -e /sys/module/rdma_shca || rmmod rdma_shca")
    HOST.use("stock")
    equal(hawser("why", 1), containing("not Hawser's"))
    HOST.use("none")
    equal(hawser("stats", 1), containing("not loaded"))


def help_manual_and_completion_agree():
    def completes(line):
        return subprocess.check_output(
            ["bash", "-c", ". /usr/share/bash-completion/completions/hawser; COMP_WORDS=(\"$@\");"
             " COMP_CWORD=$(($# - 1)); _hawser; echo ${COMPREPLY[*]}", "-", *line.split(" ")],
            text=True).split()

    commands = re.findall(r"hawser (?:\[-j \[-p]] )?((?:rds |lab )?[a-z]+)", hawser("--help"))
    manual = Path("/usr/share/man/man1/hawser.1").read_text()
    equal(len(commands), 21)
    for command in commands:
        equal(hawser(f"{command} --help"), matching("^usage:"))
        equal(manual, matching(f'(?m)^.TP\n.BR? "?{command}'), command)
        equal(completes(f"hawser -j {command[:-1]}").count(command.split()[-1]), 1, command)
    equal(completes("hawser conns state es"), ["established"])
    equal(completes("hawser check --s"), ["--serve"])
    equal(completes("hawser why dev r"), ["rxe0"])
    equal({"-P", "-o", "-w"} - set(completes("hawser stats -")), set())


tap.run(tap.named(status_says_whether_each_module_is_ours, status_knows_another_makers_module,
                  an_adapters_name_stays_text, conns_are_filtered,
                  why_explains_and_groups, rds_is_covered_too, stats_are_watched,
                  stats_suit_node_exporter, mistakes_are_named, help_manual_and_completion_agree))

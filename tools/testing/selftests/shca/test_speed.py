#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A port's speed follows its interface's."""

import re
from contextlib import contextmanager

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from hosts import arranged
from tap import equal, eventually

HOST = hosts.alone()
TAPS = "hawser_t0", "hawser_t1"


@contextmanager
def taps():
    """Two interfaces that socat joins, each of which reports any speed that it is given."""
    ends = " ".join(f"TUN,tun-type=tap,iff-no-pi,iff-up,tun-name={name}" for name in TAPS)
    with (arranged(HOST, "modprobe -a ib_umad tun\n" +
                   "".join(f"ip tuntap add {name} mode tap\n" for name in TAPS),
                   "".join(f"ip link delete {name}\n" for name in TAPS)),
          adapters.Daemon(HOST, "socat", f"socat {ends}")):
        yield


def set_speed(netdev, mbps):
    """A real NIC loses its carrier while it changes speed."""
    HOST.run(f"ethtool -s {netdev} speed {mbps} duplex full;"
             f" ip link set {netdev} carrier off; ip link set {netdev} carrier on")


def rate(device):
    return adapters.port(HOST, device, "rate")


def roce_has_the_speed_of_its_interface():
    with adapters.without_rxe(HOST), adapters.adapter(HOST, "shca0", "shca_roce", TAPS[0]):
        for mbps, expected in (25000, "25 Gb/sec (1X EDR)"), (100000, "100 Gb/sec (4X EDR)"):
            set_speed(TAPS[0], mbps)
            equal(rate("shca0"), expected)


def an_unknown_speed_is_not_logged():
    with (adapters.without_rxe(HOST),
          arranged(HOST, "modprobe dummy numdummies=0; ip link add hawser_d up type dummy",
                   "ip link delete hawser_d"),
          adapters.adapter(HOST, "shca0", "shca_roce", "hawser_d")):
        equal(rate("shca0"), "2.5 Gb/sec (1X SDR)")
        equal(HOST.run("dmesg").count("hawser_d speed is unknown"), 0, "the warnings")


def infiniband_has_the_speed_of_its_interface():
    def path_rate():
        lids = ":".join(str(int(adapters.port(HOST, f"shca{n}", "lid"), 16)) for n in (0, 1))
        return re.findall(r"rate\.+(\w+)", HOST.run(f"saquery -C shca0 --src-to-dst {lids} || :"))

    set_speed(TAPS[0], 400000)
    with (adapters.adapter(HOST, "shca0", "shca_ib", TAPS[0]),
          adapters.adapter(HOST, "shca1", "shca_ib", TAPS[1]), adapters.switch(HOST, TAPS[0]),
          adapters.opensm(HOST, "shca0")):
        equal(rate("shca0"), "200 Gb/sec (4X HDR)")
        # The last is the path record's selector and rate. IPoIB's default group needs 10 Gb/s.
        for mbps, gbps, name, code in ((1000, 10, "SDR", "0x83"), (50000, 40, "QDR", "0x87"),
                                       (100000, 100, "EDR", "0x90")):
            set_speed(TAPS[1], mbps)
            eventually(lambda: rate("shca1"), f"{gbps} Gb/sec (4X {name})", "the rate")
            eventually(path_rate, [code], "the path's rate", 60)
        equal(sorted(re.findall(r"4x(\w+)", HOST.run("ibnetdiscover -C shca0"))),
              ["EDR", "EDR", "HDR", "HDR"], "the speeds at the links' ends")


tap.run(tap.fixture.around(taps, tap.named(roce_has_the_speed_of_its_interface,
                                           an_unknown_speed_is_not_logged,
                                           infiniband_has_the_speed_of_its_interface)))

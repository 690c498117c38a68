#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""FLUSH to persistence, on the region that HAWSER_PMEM names. This overwrites that region."""

import os
import uuid
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from c_cases import Program
from hosts import arranged

HOST = hosts.alone()
REGION = hosts.setting("HAWSER_PMEM")
CASES = Program("pmem_cases", "shca0", "shca1")
TRACING = "/sys/kernel/tracing"

MAKE_DEVICE = f"""
    modprobe -a device_dax dax_pmem nd_e820
    cd /sys/bus/nd/devices; cat ndbus0/wait_probe; cd dax{REGION}.0
    echo {uuid.uuid4()} >uuid; echo ram >mode; echo 4096 >align; echo namespace{REGION}.0 >namespace
    echo dax{REGION}.0 >/sys/bus/nd/drivers/dax_pmem/bind"""
REMOVE_DEVICE = f"echo dax{REGION}.0 >/sys/bus/nd/drivers/dax_pmem/unbind"


def writes_back(case, expected):
    with arranged(HOST, f"cd {TRACING}; echo 'p:hawser/wb arch_wb_cache_pmem size=$arg2:u32'"
                  " >>kprobe_events; : >trace; echo 1 >events/hawser/enable",
                  f"cd {TRACING}; echo 0 >events/hawser/enable; echo -:hawser/wb >>kprobe_events"):
        CASES.run(case)
        lines = Path(TRACING, "trace").read_text().splitlines()
    tap.equal(sum(int(hosts.fields(line)["size"]) for line in lines if " wb: " in line), expected,
              "the bytes that were written back")


os.environ["PMEM_DEVICE"] = f"/dev/dax{REGION}.0"
with arranged(HOST, MAKE_DEVICE, REMOVE_DEVICE), adapters.namespaces(HOST, "10.9.0."), CASES:
    tap.run([("a pinned MR is written back", partial(writes_back, "pinned", 3008)),
             ("an on-demand MR is written back", partial(writes_back, "on_demand", 3008)),
             ("an MR without the right is not", partial(writes_back, "without_the_right", 0))])

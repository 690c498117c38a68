#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma-core's own tests, unchanged. One that does not pass on shca_roce must not pass on rxe."""

import gc
import importlib
import os
import subprocess
import sys
import unittest
from functools import partial

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from matchers import above, containing, matching
from tap import equal

HOST = hosts.alone()
RDMA_CORE = hosts.LIB.with_name("rdma-core")
MODULES = sorted(path.stem for path in RDMA_CORE.glob("tests/test_*.py"))
# Every test in these needs something that the adapter does not offer.
UNSUPPORTED = {"test_cuda_dmabuf": "GPU memory", "test_flow": "flow steering",
               "test_parent_domain": "parent domains", "test_rss_traffic": "RSS",
               "test_shared_pd": "imported contexts", "test_tag_matching": "tag matching"}


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def child(device, names):
    """Print each test's name, and whether it passed or why not."""
    # Collecting a cycle can close a device before its CQs, and pyverbs then uses freed memory.
    gc.disable()
    sys.path.insert(0, str(RDMA_CORE))
    sys.argv[1:] = ["--dev", device, "--gid", "1"]
    importlib.import_module("args_parser").parser.parse_args()
    # The original looks under the device's sysfs parent, where neither adapter has its netdev.
    importlib.import_module("tests.base").RDMATestCase._get_ip_mac = (
        lambda self, *where: self.args.append([*where, HOST.address, "02:00:00:00:00:01"]))
    for test in flatten(unittest.defaultTestLoader.loadTestsFromNames(names)):
        result = unittest.TestResult()
        test.run(result)
        outcomes = [*(text.splitlines()[-1] for _, text in result.errors + result.failures),
                    *(f"skipped: {text}" for _, text in result.skipped), "passed"]
        print("RESULT", test.id(), outcomes[0], flush=True)
    os._exit(0)


def results(names):
    output = subprocess.check_output([__file__, HOST.device(), *names], text=True, timeout=800)
    return dict(line.split(" ", 2)[1:] for line in output.splitlines() if line.startswith("RESULT"))


OURS, RXE = {}, {}


def run_all():
    HOST.use("hawser")
    with adapters.roce(HOST):
        OURS.update(results([f"tests.{module}" for module in MODULES]))
    RXE.update(results([name for name, result in OURS.items() if result != "passed"]))
    print(f"# {len(OURS) - len(RXE)} of {len(OURS)} pass")
    equal(len(OURS) - len(RXE), above(100), "the tests that pass")


def ours(part):
    """Our results in the tests whose names contain `part`, of which there must be some."""
    if not OURS:
        run_all()
    found = {name: result for name, result in OURS.items() if part in name}
    equal(len(found), above(0), f"the tests of {part}")
    return found


def keeps_up(module):
    found = ours(f".{module}.")
    equal({name: result for name, result in found.items() if RXE.get(name) == "passed"}, {},
          "what only rxe passes")
    if module in UNSUPPORTED:
        equal(found, dict.fromkeys(found, matching("^skipped: ")), "the results")
    else:
        equal(list(found.values()), containing("passed"), "the results")


def case_name(module):
    if module in UNSUPPORTED:
        return f"{module} finds that the adapter has no {UNSUPPORTED[module]}, nor has rxe"
    return module


def xrc_passes():
    equal(list(ours("xrc").values()), ["passed"] * 7)


def paging_passes():
    equal({name: result for name, result in ours(".test_odp.").items()
           if "huge" not in name and result != "passed"}, {}, "what fails")


if len(sys.argv) > 1:
    child(sys.argv[1], sys.argv[2:])
else:
    tap.run([*((case_name(module), partial(keeps_up, module)) for module in MODULES),
             ("every XRC test", xrc_passes),
             ("every test of on-demand paging that needs no huge pages", paging_passes)])

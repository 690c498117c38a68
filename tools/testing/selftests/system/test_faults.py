#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each allocation of each module's loading fails in turn.

On every kernel the load must succeed or fail cleanly, with no warning. The debug kernel also finds
leaks.
"""

import ctypes
import itertools
import os
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import adapters
import hosts
import tap
from hosts import LIB, arranged, changed
from matchers import above
from tap import equal

HOST = hosts.alone()
LIBC = ctypes.CDLL(None, use_errno=True)
NTH = Path("/sys/module/fail_init/parameters/nth")
FAILSLAB = "/sys/kernel/debug/failslab"
KMEMLEAK = Path("/sys/kernel/debug/kmemleak")


def leaks():
    for pause in 5, 0:
        KMEMLEAK.write_text("scan")
        time.sleep(pause)
    return KMEMLEAK.read_text().split("unreferenced object")[1:]


@contextmanager
def failslab_and_kmemleak():
    """SLUB itself leaks the name of a cache that it cannot show in sysfs."""
    with changed(f"{FAILSLAB}/ignore-gfp-wait", "N"), changed(f"{FAILSLAB}/verbose", 0):
        yield
    equal([leak for leak in leaks() if "sysfs_slab_add" not in leak], [], "what has leaked")
    KMEMLEAK.write_text("clear")


@contextmanager
def injecting():
    HOST.load_rds("none")
    HOST.use("none")
    with (failslab_and_kmemleak() if Path(FAILSLAB).exists() else nullcontext(),
          arranged(HOST, f"insmod {LIB}/fail_init.ko", "rmmod fail_init")):
        yield
    HOST.use("hawser")


def in_turn(module):
    path = HOST.run(f"modprobe -i {module}; rmmod {module}; modinfo -n {module}").strip()
    image, refusals = Path(path).read_bytes(), 0
    for nth in itertools.count(1):
        NTH.write_text(str(nth))
        refused = LIBC.init_module(image, ctypes.c_ulong(len(image)), b"")
        equal(Path("/sys/module", module).exists(), not refused, f"its being there at fault {nth}")
        refusals += bool(refused)
        if not refused:
            equal(LIBC.delete_module(module.encode(), os.O_NONBLOCK), 0, "its unloading")
        if int(NTH.read_text()):
            break
    NTH.write_text("0")
    print(f"# {nth - 1} faults, of which {refusals} failed the load")
    equal((refused, nth), (0, above(1)), "the refusal with no fault, and the last fault's number")
    equal(refusals, above(0), "the loads that a fault failed")


def with_an_adapter(module):
    """For IPoIB to make an interface for."""
    with adapters.adapter(HOST, "shca0", "shca_ib", HOST.netdev):
        in_turn(module)


tap.run(tap.fixture.around(injecting, [
    *((module, partial(in_turn, module))
      for module in ("rdma_shca", "ib_cm", "rdma_cm", "rdma_ucm", "rds", "rds_rdma", "rds_tcp")),
    ("ib_ipoib", partial(with_an_adapter, "ib_ipoib"))]))

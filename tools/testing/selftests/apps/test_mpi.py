#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Open MPI and UCX in a lab of two hosts, on each link layer. No option is there to tune them."""

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import TestCase

import lib_path  # noqa: F401
import hosts
import tap
from lab import Lab, lab
from link_layers import carrying
from tap import equal

MACHINE = hosts.alone()
H1, H2 = Lab("lab", 2).hosts
MPIRUN = "mpirun --allow-run-as-root -H h1,h2"
PROGRAM = "/run/mpi_check"
PASSED_ON = (2 << 20) - 4

# Debian's configuration of Open MPI turns both libraries off, so a job must name one.
LIBRARIES = {"UCX": "--mca pml ucx", "libfabric": "--mca pml cm --mca mtl ofi"}


def job_is_right(choice):
    with ExitStack() as stack:
        for host in H1, H2:
            stack.enter_context(carrying(host, host.device, PASSED_ON, PASSED_ON))
        said = H1.run(f"{MPIRUN} {choice} {PROGRAM}", 240)
    equal(sorted(said.splitlines()),
          [f"rank {rank} on h{rank + 1} passed on {PASSED_ON} bytes" for rank in (0, 1)])


def tcp_is_not_taken_for_rdma():
    with TestCase().assertRaisesRegex(AssertionError, "the bytes of RDMA"):
        job_is_right("--mca pml ob1 --mca btl self,tcp")


def tagged_sends_arrive(choice, share):
    """With no terminal, Debian's ucx_perftest meets its peer through MPI. It checks no data."""
    count, size = 50, 65536
    with carrying(H1, H1.device, 0, count * size * share):
        said = H1.run(f"{MPIRUN} {choice} ucx_perftest -t tag_bw -s {size} -n {count} -w 2", 240)
    equal(re.findall(r"Final: +(\d+)", said), [str(count)], f"the messages in {said!r}")


def cases(layer, options):
    return tap.fixture.around(
        partial(lab, 2, options),
        [*((f"Open MPI over {name} [{layer}]", partial(job_is_right, choice))
           for name, choice in LIBRARIES.items()),
         # By default UCX spreads these messages over RDMA and TCP.
         (f"ucx_perftest tag_bw [{layer}]", partial(tagged_sends_arrive, "", 0.25)),
         (f"ucx_perftest tag_bw on RC alone [{layer}]",
          partial(tagged_sends_arrive, "-x UCX_TLS=rc", 1)),
         (f"a job over TCP is not taken for RDMA [{layer}]", tcp_is_not_taken_for_rdma)])


MACHINE.run(f"mpicc -Wall -Werror -o {PROGRAM} {Path(__file__).with_name('mpi_check.c')}")
tap.run(cases("RoCE", "--roce") + cases("InfiniBand", ""))

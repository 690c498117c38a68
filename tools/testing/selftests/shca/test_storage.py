#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The kernel's storage protocols between two software adapters, on each link layer."""

from functools import partial

import lib_path  # noqa: F401
import nfs
import tap
from iser import iser_returns_what_was_written
from link_layers import INFINIBAND, ROCE, carrying, on
from nvme import nvme_returns_what_was_written
from srp import srp_returns_what_was_written

# What each protocol's check writes, and reads back.
SIZE = 1 << 20


def nfs_returns_what_was_written(client, server):
    with nfs.serving(client, server):
        nfs.file_returns_what_was_written(client, server, "data")


def over_rdma(check, client, server):
    with carrying(client, "shca0", SIZE, SIZE):
        check(client, server)


CASES = {f"{name} returns what was written": partial(over_rdma, check) for name, check in (
    ("NVMe", nvme_returns_what_was_written), ("SRP", srp_returns_what_was_written),
    ("iSER", iser_returns_what_was_written), ("NFS", nfs_returns_what_was_written))}

tap.run(on(ROCE, CASES) + on(INFINIBAND, CASES))

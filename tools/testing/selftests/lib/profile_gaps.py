# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The cases that need what the profile "strict" refuses. A run with PROFILE names each of them."""

import os
import re

GAPS = {
    r"^(udaddy|mckey), |^test_rdmacm_.*(multicast|udp)_traffic": "qedr has no UD QP but QP1",
    r"^atomics return what|^an operation is never sent twice": "mlx5 refuses the kernel's atomics",
    r"^a masked atomic is refused": "irdma and bnxt_re claim masked atomics",
    r"^infiniband peers have names": "stock ib_srpt does not sync the data that it has read",
    r"^mistakes are named": "it unloads rdma_shca",
    r"^short_and_unknown \[Roce": "ib_core drops a MAD of 24 bytes, since qedr counts no GRH"}


def gap(case: str) -> str:
    """Why this run cannot have the case of that name, or "" if it can."""
    return next((reason for pattern, reason in GAPS.items()
                 if os.environ.get("HAWSER_PROFILE") and re.search(pattern, case)), "")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the tests must expect of this kernel's own modules, going by the build's probes."""

import os
from pathlib import Path

_FEATURES = Path(__file__).with_name("features.h").read_text().split()


def has(feature: str) -> bool:
    return f"HAVE_{feature}" in _FEATURES


RXE_FLUSHES = has("IB_FLUSH")
STOCK_ROCE_LIFE = 16 if has("IB_FLUSH") else 18
IPOIB_QUEUE_LEN = "1000" if has("RDMA_DEV_NET") else "512"  # with send_queue_size=256

# A consumer can only arm an MRA, which has no data and is sent when the peer asks again.
MRA_IS_ONLY_ARMED = has("IB_PREPARE_CM_MRA")

# A newer MAD layer treats a failed send that awaits a response as lost, and retries it.
STOCK_REPORTS_SEND_ERRORS = not has("RDMA_RESOLVE_IB_SERVICE")

# From Linux 7.0, RDS over TCP takes a socket's path from its source port.
STOCK_INDEXES_PATHS = int(os.uname().release.split(".")[0]) >= 7

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A SCSI disk in a target's memory, for SRP and iSER."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from hosts import Host, arranged
from nvme import opens
from tap import equal, eventually

TARGETS = "/sys/kernel/config/target"
DISK = f"{TARGETS}/core/rd_mcp_0/hawser"


def ram_disk(server: Host, module: str) -> AbstractContextManager[None]:
    """Load the target's `module`, and make DISK."""
    return arranged(server, f"modprobe {module}; mkdir -p {DISK};"
                            f" echo rd_pages=512 >{DISK}/control; echo 1 >{DISK}/enable",
                    f"set -e; rmdir {DISK} {Path(DISK).parent}; rmmod {module}")


def disk_returns_what_was_written(parent: str) -> None:
    """`parent` is a glob, below /sys/class, for the parent of the one SCSI target."""
    def disks() -> list[Path]:
        return [Path("/dev", path.name)
                for path in Path("/sys/class").glob(f"{parent}/t*/*/block/*")]

    data = os.urandom(1 << 20)
    eventually(lambda: [opens(disk) for disk in disks()], [True], "the disk's being ready", 60)
    with disks()[0].open("r+b", buffering=0) as file:
        file.write(data)
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        equal(os.pread(file.fileno(), len(data), 0), data, "the data read back")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NVMe over RDMA, from this host to a disk in another's memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hosts import PROFILE, Host, arranged, fields
from tap import equal, eventually

TARGET = """
modprobe nvmet-rdma; modprobe brd rd_nr=1 rd_size=8192; cd /sys/kernel/config/nvmet
mkdir subsystems/hawser subsystems/hawser/namespaces/1 ports/77
echo 1 >subsystems/hawser/attr_allow_any_host
printf /dev/ram0 >subsystems/hawser/namespaces/1/device_path
echo 1 >subsystems/hawser/namespaces/1/enable
echo rdma >ports/77/addr_trtype; echo ipv4 >ports/77/addr_adrfam
echo {address} >ports/77/addr_traddr; echo 4420 >ports/77/addr_trsvcid
ln -s $PWD/subsystems/hawser ports/77/subsystems/
"""
NO_TARGET = """
cd /sys/kernel/config/nvmet && rm ports/77/subsystems/hawser &&
rmdir ports/77 subsystems/hawser/namespaces/1 subsystems/hawser && rmmod nvmet-rdma brd
"""


def opens(path: Path) -> bool:
    try:
        path.open("rb").close()
    except OSError:
        return False
    return True


@contextmanager
def target(client: Host, server: Host, listen_at: str = "") -> Iterator[None]:
    client.run("modprobe nvme-rdma")
    with arranged(server, TARGET.format(address=listen_at or server.address), NO_TARGET):
        yield


@contextmanager
def disk(server: Host, options: str = "", bounced: bool = bool(PROFILE)) -> Iterator[BinaryIO]:
    """nvme-rdma does not keep its requests within what swiotlb can map, which is 256 KiB."""
    with open("/dev/nvme-fabrics", "r+b", buffering=0) as fabrics:
        fabrics.write(f"transport=rdma,traddr={server.address},trsvcid=4420,nqn=hawser,"
                      f"queue_size=16,keep_alive_tmo=60,{options}".encode())
        instance = fields(fabrics.read(256).decode().replace(",", " "))["instance"]
    delete = Path(f"/sys/class/nvme/nvme{instance}/delete_controller")
    try:
        path = Path(f"/dev/nvme{instance}n1")
        with suppress(AssertionError):
            eventually(lambda: opens(path), True, "the disk's being ready")
        for queue in Path("/sys/block").glob(f"nvme{instance}[cn]*/queue") if bounced else ():
            (queue / "max_sectors_kb").write_text("128")
        with path.open("r+b") as file:
            yield file
    finally:
        # The controller is already gone if its adapter was removed.
        if delete.exists():
            delete.write_text("1")


def nvme_returns_what_was_written(client: Host, server: Host,
                                  bounced: bool = bool(PROFILE)) -> None:
    data = os.urandom(1 << 20)
    with target(client, server):
        with disk(server, bounced=bounced) as file:
            file.write(data)
            file.flush()
            os.fsync(file)
        # A new connection, so that no cache can answer.
        with disk(server, bounced=bounced) as file:
            equal(file.read(len(data)), data, "the data read back")

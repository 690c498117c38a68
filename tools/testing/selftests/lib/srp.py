# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""SCSI over RDMA, from this host to a disk in another's memory."""

import os
from collections.abc import Callable
from pathlib import Path

from hosts import Host, arranged
from nvme import opens
from tap import equal, eventually

PORT = 5555
TARGET = """
modprobe ib_srpt; cd /sys/kernel/config/target; disk=$PWD/core/rd_mcp_0/hawser
mkdir -p $disk srpt; echo rd_pages=512 >$disk/control; echo 1 >$disk/enable
echo {port} >srpt/discovery_auth/rdma_cm_port
mkdir -p srpt/{guid}/tpgt_1; cd srpt/{guid}/tpgt_1; mkdir -p lun/lun_0 acls/{client}/lun_0
ln -s $disk lun/lun_0/disk; ln -s $PWD/lun/lun_0 acls/{client}/lun_0/disk; echo 1 >enable
"""
NO_TARGET = """
set -e; cd /sys/kernel/config/target/srpt/{guid}/tpgt_1; echo 0 >enable
rm acls/*/lun_0/disk lun/lun_0/disk; rmdir acls/*/lun_0 acls/* lun/lun_0; cd ../../..
echo 0 >srpt/discovery_auth/rdma_cm_port
rmdir srpt/{guid}/tpgt_1 srpt/{guid} srpt core/rd_mcp_0/hawser core/rd_mcp_0; rmmod ib_srpt
"""


def _port(host: Host, name: str) -> str:
    return host.run(f"cat /sys/class/infiniband/{host.device()}/ports/1/{name}").strip()


def disk_returns_what_was_written(parent: str) -> None:
    """`parent` matches what the one SCSI target hangs from, in /sys/class."""
    def disks() -> list[Path]:
        return [Path("/dev", path.name)
                for path in Path("/sys/class").glob(f"{parent}/t*/*/block/*")]

    data = os.urandom(1 << 20)
    eventually(lambda: [opens(disk) for disk in disks()], [True], "the disk's being ready", 60)
    with disks()[0].open("r+b", buffering=0) as file:
        file.write(data)
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        equal(os.pread(file.fileno(), len(data), 0) == data, True, "the data's return")


def srp_returns_what_was_written(client: Host, server: Host,
                                 then: Callable[[], None] = lambda: None) -> None:
    """On InfiniBand both ends are ib_cm's own consumers, and on RoCE rdma_cm's."""
    gid = _port(server, "gids/0")
    native = _port(client, "link_layer") == "InfiniBand"
    # Through rdma_cm, the target knows a session by the address that it came to.
    names = dict(guid=gid[20:], port=PORT,
                 client=_port(client, "gids/0")[20:] if native else server.address)
    with (arranged(server, TARGET.format(**names), NO_TARGET.format(**names)),
          arranged(client, "modprobe -a ib_srp sd_mod", "rmmod ib_srp")):
        service = server.run("cat /sys/module/ib_srpt/parameters/srpt_service_guid").strip()
        where = (f"dgid={gid.replace(':', '')},pkey=ffff,service_id={service}" if native else
                 f"dest={server.address}:{PORT}")
        Path(f"/sys/class/infiniband_srp/srp-{client.device()}-1/add_target").write_text(
            f"id_ext={service},ioc_guid={service},{where},ch_count=1,queue_size=16")
        disk_returns_what_was_written("srp_remote_ports/*/device/..")
        then()

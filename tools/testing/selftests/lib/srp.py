# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""SCSI over RDMA, from this host to a disk in another's memory."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hosts import Host, arranged
from scsi import DISK, TARGETS, disk_returns_what_was_written, ram_disk

PORT = 5555
TARGET = """
cd {targets}; mkdir -p srpt; echo {port} >srpt/discovery_auth/rdma_cm_port
mkdir -p srpt/{guid}/tpgt_1; cd srpt/{guid}/tpgt_1; mkdir -p lun/lun_0 acls/{client}/lun_0
ln -s {disk} lun/lun_0/disk; ln -s $PWD/lun/lun_0 acls/{client}/lun_0/disk; echo 1 >enable
"""
NO_TARGET = """
set -e; cd {targets}/srpt/{guid}/tpgt_1; echo 0 >enable
rm acls/*/lun_0/disk lun/lun_0/disk; rmdir acls/*/lun_0 acls/* lun/lun_0; cd ../../..
echo 0 >srpt/discovery_auth/rdma_cm_port
rmdir srpt/{guid}/tpgt_1 srpt/{guid} srpt
"""


def _port(host: Host, name: str) -> str:
    return host.run(f"cat /sys/class/infiniband/{host.device()}/ports/1/{name}").strip()


def is_listed(host: Host, device: str, lid: int) -> bool:
    """Whether the SA has IsDeviceManagementSupported for this port. Initiators look for that."""
    record = host.run(f"saquery -C {device} PIR {lid}")
    return bool(int(re.findall(r"(?:capability_mask|CapMask)\W+(\w+)", record)[0], 16) & 1 << 19)


@contextmanager
def target(host: Host, guid: str, client: str) -> Iterator[None]:
    """A disk on the port that has `guid`, for one initiator."""
    names = dict(guid=guid, client=client, port=PORT, targets=TARGETS, disk=DISK)
    with (ram_disk(host, "ib_srpt"),
          arranged(host, TARGET.format(**names), NO_TARGET.format(**names))):
        yield


def srp_returns_what_was_written(client: Host, server: Host,
                                 then: Callable[[], None] = lambda: None) -> None:
    """On InfiniBand both ends are ib_cm's own consumers, and on RoCE rdma_cm's."""
    gid = _port(server, "gids/0")
    native = _port(client, "link_layer") == "InfiniBand"
    # Through rdma_cm, the target knows a session by the address that it came to.
    with (target(server, gid[20:], _port(client, "gids/0")[20:] if native else server.address),
          arranged(client, "modprobe -a ib_srp sd_mod", "rmmod ib_srp")):
        service = server.run("cat /sys/module/ib_srpt/parameters/srpt_service_guid").strip()
        where = (f"dgid={gid.replace(':', '')},pkey=ffff,service_id={service}" if native else
                 f"dest={server.address}:{PORT}")
        Path(f"/sys/class/infiniband_srp/srp-{client.device()}-1/add_target").write_text(
            f"id_ext={service},ioc_guid={service},{where},ch_count=1,queue_size=16")
        disk_returns_what_was_written("srp_remote_ports/*/device/..")
        then()

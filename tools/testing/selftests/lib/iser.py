# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""iSCSI over RDMA, from this host to a disk in another's memory."""

from collections.abc import Callable
from pathlib import Path

from hosts import Host, arranged
from matchers import containing
from scsi import DISK, TARGETS, disk_returns_what_was_written, ram_disk
from tap import eventually

NAME = "iqn.2003-01.org.example:hawser"
TARGET = """
cd {targets}; mkdir -p iscsi/{name}/tpgt_1; cd iscsi/{name}/tpgt_1; mkdir -p lun/lun_0 np/{portal}
ln -s {disk} lun/lun_0/disk; echo 1 >np/{portal}/iser; echo 1 >attrib/generate_node_acls
echo 0 >attrib/authentication; echo 0 >attrib/demo_mode_write_protect; echo 1 >enable
"""
NO_TARGET = """
set -e; cd {targets}/iscsi/{name}/tpgt_1; echo 0 >enable
echo 0 >np/{portal}/iser; rm lun/lun_0/disk; rmdir np/{portal} lun/lun_0; cd ../../..
rmdir iscsi/{name}/tpgt_1 iscsi/{name} iscsi
"""
INITIATOR = f"""
modprobe -a ib_iser sd_mod; mkdir -p /run/lock /var/lib/iscsi
echo InitiatorName={NAME}-client >/etc/iscsi/initiatorname.iscsi
"""


def iser_returns_what_was_written(client: Host, server: Host,
                                  then: Callable[[], None] = lambda: None) -> None:
    portal = f"{server.address}:3260"
    node = f"iscsiadm -m node -T {NAME} -p {portal} -I iser"
    names = dict(name=NAME, portal=portal, targets=TARGETS, disk=DISK)
    with (ram_disk(server, "ib_isert"),
          arranged(server, TARGET.format(**names), NO_TARGET.format(**names)),
          arranged(client, INITIATOR, "rmmod ib_iser"), client.start("exec iscsid -f") as daemon):
        try:
            eventually(lambda: Path("/proc/net/unix").read_text(), containing("@ISCSIADM"),
                       "the sockets, of which iscsid must have one", 60)
            with arranged(client, f"{node} -o new; {node} -l", f"{node} -u; {node} -o delete"):
                disk_returns_what_was_written("iscsi_session/*/device")
                then()
        finally:
            daemon.terminate()

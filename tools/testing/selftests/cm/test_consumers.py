#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The distribution's own modules on ours."""

import os
from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import tap
from tap import equal, eventually

CLIENT, SERVER = hosts.both()
CONSUMERS = """rdma_cm rdma_ucm ib_ipoib rds_rdma nvme-rdma nvmet-rdma rpcrdma ib_srp ib_srpt
    ib_iser ib_isert 9pnet_rdma""".split()
PAIRINGS = [("hawser", "hawser"), ("hawser", "stock")]

TARGET = f"""
modprobe nvmet-rdma && modprobe brd rd_nr=1 rd_size=8192 && cd /sys/kernel/config/nvmet &&
mkdir subsystems/hawser subsystems/hawser/namespaces/1 ports/77 &&
echo 1 >subsystems/hawser/attr_allow_any_host &&
printf /dev/ram0 >subsystems/hawser/namespaces/1/device_path &&
echo 1 >subsystems/hawser/namespaces/1/enable &&
echo rdma >ports/77/addr_trtype && echo ipv4 >ports/77/addr_adrfam &&
echo {SERVER.address} >ports/77/addr_traddr && echo 4420 >ports/77/addr_trsvcid &&
ln -s $PWD/subsystems/hawser ports/77/subsystems/
"""
NO_TARGET = """
cd /sys/kernel/config/nvmet && rm ports/77/subsystems/hawser &&
rmdir ports/77 subsystems/hawser/namespaces/1 subsystems/hawser && rmmod nvmet-rdma brd
"""


def loads(module):
    ours = ["ib_cm"] if module == "rdma_cm" else ["ib_cm", "rdma_cm"]
    CLIENT.use("mixed" if module == "rdma_cm" else "hawser")
    CLIENT.run(f"modprobe {module}")
    sysfs = Path("/sys/module", module.replace("-", "_"))
    equal((sysfs / "initstate").read_text(), "live\n")
    equal((sysfs / "taint").read_text(), "\n", "its taint, were it ours or forced,")
    for name in ours:
        equal("O" in Path("/sys/module", name, "taint").read_text(), True, f"{name} being ours")


def opens(path):
    try:
        path.open("rb").close()
    except OSError:
        return False
    return True


def with_nvme_disk(action):
    with open("/dev/nvme-fabrics", "r+b", buffering=0) as fabrics:
        fabrics.write(f"transport=rdma,traddr={SERVER.address},trsvcid=4420,nqn=hawser,"
                      "queue_size=16,keep_alive_tmo=60".encode())
        instance = hosts.fields(fabrics.read(256).decode().replace(",", " "))["instance"]
    controller = Path(f"/sys/class/nvme/nvme{instance}")
    try:
        path = Path(f"/dev/nvme{instance}n1")
        eventually(lambda: opens(path), True, "the disk's being ready")
        with path.open("r+b") as disk:
            return action(disk)
    finally:
        (controller / "delete_controller").write_text("1")


def nvme(client_stack, server_stack):
    CLIENT.use(client_stack)
    SERVER.use(server_stack)
    CLIENT.run("modprobe nvme-rdma")
    SERVER.run(TARGET)
    try:
        data = os.urandom(1 << 20)
        with_nvme_disk(lambda disk: (disk.write(data), disk.flush(), os.fsync(disk)))
        # A new connection, so that no cache can answer.
        equal(with_nvme_disk(lambda disk: disk.read(len(data))) == data, True, "the data's return")
    finally:
        SERVER.run(NO_TARGET)


def all_unload():
    CLIENT.use("none")
    equal([name for name in CONSUMERS if Path("/sys/module", name.replace("-", "_")).exists()], [])


tap.run([*((f"{module} loads", partial(loads, module)) for module in CONSUMERS),
         *((f"an NVMe target returns what was written, {client} to {server}",
            partial(nvme, client, server)) for client, server in PAIRINGS),
         ("all unload", all_unload)])

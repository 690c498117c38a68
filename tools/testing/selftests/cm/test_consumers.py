#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The distribution's own modules on ours."""

from functools import partial
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import tap
from iser import iser_returns_what_was_written
from matchers import containing
from nvme import nvme_returns_what_was_written
from srp import srp_returns_what_was_written
from tap import equal

CLIENT, SERVER = hosts.both()
CONSUMERS = """rdma_cm rdma_ucm ib_ipoib rds_rdma nvme-rdma nvmet-rdma rpcrdma ib_srp ib_srpt
    ib_iser ib_isert 9pnet_rdma""".split()
SCSI = {"SRP": srp_returns_what_was_written, "iSER": iser_returns_what_was_written}
PAIRINGS = [("hawser", "hawser"), ("hawser", "stock"), ("mixed", "hawser")]


def loads(module):
    ours = ["ib_cm"] if module == "rdma_cm" else ["ib_cm", "rdma_cm"]
    CLIENT.use({"rdma_cm": "mixed", "rdma_ucm": "stock_ucm"}.get(module, "hawser"))
    if module == "ib_ipoib":
        CLIENT.load_ipoib("stock")
    elif module == "rds_rdma":
        CLIENT.load_rds("stock", "rdma")
    else:
        CLIENT.run(f"modprobe {module}")
    sysfs = Path("/sys/module", module.replace("-", "_"))
    equal((sysfs / "initstate").read_text(), "live\n")
    equal((sysfs / "taint").read_text(), "\n", "its taint, were it ours or forced,")
    for name in ours:
        equal(Path("/sys/module", name, "taint").read_text(), containing("O"),
              f"the taint of {name}")


def nvme(client_stack, server_stack):
    CLIENT.use(client_stack)
    SERVER.use(server_stack)
    nvme_returns_what_was_written(CLIENT, SERVER)


def scsi(kind, check):
    CLIENT.use("hawser")
    SERVER.use("hawser")
    check(CLIENT, SERVER, lambda: equal(CLIENT.switch_blockers(), containing(f"The {kind} host")))


def all_unload():
    CLIENT.use("none")
    equal([name for name in CONSUMERS if Path("/sys/module", name.replace("-", "_")).exists()], [])


tap.run([*((f"{module} loads", partial(loads, module)) for module in CONSUMERS),
         *((f"an NVMe target returns what was written, {client} to {server}",
            partial(nvme, client, server)) for client, server in PAIRINGS),
         *((f"an {kind} target returns what was written, and blocks a switch",
            partial(scsi, kind, check)) for kind, check in SCSI.items()),
         ("all unload", all_unload)])

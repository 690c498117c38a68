#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A container of another Debian release, with that release's rdma-core, uses the adapter.

/dev/vdc has the container's root, and /dev/vdd what "make install-provider" made in that root.
"""

import re
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import races
import tap
from hosts import arranged, finish
from link_layers import INFINIBAND, ROCE, carrying, on
from matchers import containing, lacking, other_than
from tap import equal

HOST = hosts.both()[0]
TOP = "/run/container"
# The options of Documentation/admin/containers.md, and what a guest with no init needs.
PODMAN = ("podman --root /run/podman --cgroup-manager cgroupfs --events-backend none run --rm"
          " --network host --device /dev/infiniband --ulimit memlock=-1")
ROOTS = f"""
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir {TOP}; cd {TOP}; mkdir suite provider built copied copy
mount -t erofs -o ro /dev/vdc suite; mount -t erofs -o ro /dev/vdd provider
cp --parents /etc/libibverbs.d/shca.driver /usr/lib/*/libibverbs/libshca-* copy
for pair in built:provider copied:copy; do
    mkdir ${{pair%:*}}.upper ${{pair%:*}}.work
    mount -t overlay -o lowerdir=${{pair#*:}}:suite \\
        -o upperdir=${{pair%:*}}.upper,workdir=${{pair%:*}}.work container ${{pair%:*}}
done
"""
NO_ROOTS = f"cd {TOP}; umount built copied provider suite /sys/fs/cgroup; cd /; rm -r {TOP}"


def inside(root, command):
    """races.RPING needs SYS_NICE."""
    return f"{PODMAN} --cap-add SYS_NICE --rootfs {TOP}/{root} {command}"


def release_in(root):
    library, = Path(root).glob("usr/lib/*/libibverbs.so.1.*.*")
    return library.name.split(".")[4]


def moves_data(client, server):
    """rping -V stops at the first wrong byte. Each round is a read and a write by the server."""
    equal(release_in(f"{TOP}/built"), other_than(release_in("/")), "the container's rdma-core")
    options = f"-a {server.address} -C 20 -S 60000 -V"
    serving = server.start(f"{races.RPING} -s {options}", 120)
    races.await_cm_listener(server, "rping")
    with carrying(client, "shca0", 20 * 60000, 20 * 60000):
        said = client.run(inside("built", f"{races.RPING} -c -v {options}"), 120)
        finish(serving)
    equal(len(re.findall("ping data: rdma-ping", said)), 20, "the rounds")


def the_hosts_provider_is_refused(client, _):
    said = client.run(inside("copied", "ibv_devices"), 120)
    equal(said, lacking("shca0") & containing(
        f"built for rdma-core {release_in('/')}, but libibverbs is from rdma-core "
        + release_in(f"{TOP}/copied")))


with arranged(HOST, ROOTS, NO_ROOTS):
    tap.run(on(ROCE, {"a container with its own provider moves data": moves_data,
                      "a copy of the host's provider says why it hides the adapter":
                      the_hosts_provider_is_refused})
            + on(INFINIBAND, {"a container with its own provider moves data": moves_data}))

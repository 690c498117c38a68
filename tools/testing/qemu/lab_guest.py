# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The guest's end of tools/run-in-lab: mount the caller's directory, start the lab, and serve."""

import json
import os
import subprocess
import sys
from pathlib import Path

from relay import Channel, Kind, serve

ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "USER": "root",
    "LANG": "C.UTF-8",
    # Root is the guest's only user, and does not own the caller's files.
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}

GREETING = """This guest has a lab of {hosts} hosts, h1 and up. Try "hawser lab status", and
"hawser lab exec h1 COMMAND". Only {directory} is shared with your machine.
"exit" ends the guest.
"""


def run(*command: str) -> None:
    if subprocess.run(command, env=ENVIRONMENT, check=False).returncode:
        sys.exit(1)


def share(wanted: Path) -> Path:
    """The directory keeps its path, unless it would hide files of the guest's."""
    path = Path("/work") if wanted.exists() and any(wanted.iterdir()) else wanted
    path.mkdir(parents=True, exist_ok=True)
    run("modprobe", "-a", "9pnet_virtio", "9p")
    run("mount", "-t", "9p", "-o", "trans=virtio,msize=512000,cache=mmap", "shared", str(path))
    return path


def main() -> None:
    port, = (name.parent.name for name in Path("/sys/class/virtio-ports").glob("*/name")
             if name.read_text() == "relay\n")
    channel = Channel(os.open(f"/dev/{port}", os.O_RDWR))
    request = json.loads(channel.receive()[1])
    directory = share(Path(request["directory"]))
    run("modprobe", "ib_core", "netns_mode=0")
    run("hawser", "lab", "up", *request["options"], request["hosts"])

    os.chdir(directory)
    environment = {**ENVIRONMENT, "PWD": str(directory)}
    if terminal := request["terminal"]:
        environment["TERM"] = terminal
        greeting = GREETING.format(hosts=request["hosts"], directory=directory)
        channel.send(Kind.OUTPUT, os.fsencode(greeting.replace("\n", "\r\n")))
    status = serve(channel, request["command"] or ["bash"], environment, bool(terminal))
    os.sync()
    channel.send(Kind.STATUS, bytes([status]))
    # Closing the port would drop what the host has not yet read.
    os.read(os.pipe()[0], 1)


if __name__ == "__main__":
    main()

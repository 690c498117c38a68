#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""test_tutorial.py PRISTINE SCRATCH RELEASE: the tutorial's commands, as the page has them.

A guest has no route to the archive, so the section "Install" runs on the host's root before that
is booted. The other sections run in the guest, in one shell. A block of text after a block of
commands has lines that those must print, in that order; "..." stands for any text.
"""

import os
import re
import shutil
import sys
from functools import cache, partial
from pathlib import Path

TOP = Path(__file__).resolve().parents[3]
sys.dont_write_bytecode = True
sys.path += [f"{TOP}/tools/testing/{part}" for part in ("qemu", "selftests/lib")]

import tap  # noqa: E402
from host import CLONE, Host  # noqa: E402
from matchers import matching  # noqa: E402
from tap import equal  # noqa: E402

PRISTINE, SCRATCH = map(Path, sys.argv[1:3])
RELEASE = sys.argv[3]
MARK = "hawser-tutorial: next block"


def read_sections():
    """For each heading, its blocks of commands, each with the lines that it must print."""
    sections = {}
    page = (TOP / "Documentation/admin/tutorial.md").read_text()
    for heading, kind, block in re.findall(r"(?ms)^## (.*?)$|^```(\w*)\n(.*?)^```", page):
        if heading:
            blocks = sections[heading] = []
        elif kind == "sh":
            blocks.append((block, []))
        else:
            equal(kind, "text", "the kind of a block")
            blocks[-1][1].extend(block.splitlines())
    return {heading: blocks for heading, blocks in sections.items() if blocks}


def install():
    """The reader answers yes to apt, and runs the kernel that the guest will."""
    HOST.write("/etc/apt/apt.conf.d/yes", 'APT::Get::Assume-Yes "true";\n')
    HOST.run(f"apt-get update; apt-get install linux-image-{RELEASE}; cd /root; {CLONE} hawser")
    HOST.run(f"uname() {{ echo {RELEASE}; }}; cd /root/hawser\n"
             + "".join(commands for commands, _ in INSTALL))
    HOST.run("rm -r /root/hawser; apt-get clean")


@cache
def outputs():
    """What each block has printed. The first that fails ends the shell, and prints no mark."""
    blocks = [commands for section in IN_GUEST.values() for commands, _ in section]
    HOST.write("/root/tutorial", "".join(f"{commands}echo {MARK}\n" for commands in blocks))
    with HOST.snapshot("installed", RELEASE).booted("tutorial", systemd=True, cpus=2) as shell:
        said = shell.run("cd /root; HOME=/root timeout 900 bash -e tutorial 2>&1 || :")
    (SCRATCH / "tutorial.log").write_text(said)
    *done, rest = said.split(MARK)
    return dict(zip(blocks, done)), rest


def pattern(lines):
    """Runs of blanks may differ, and other lines may come between."""
    return "(?m)" + r"(?s:.*)".join(
        r"^\s*" + r"\s+".join(map(re.escape, line.split())).replace(r"\.\.\.", ".*") + r"\s*$"
        for line in lines)


def runs_as_written(section):
    done, rest = outputs()
    for commands, lines in section:
        if commands not in done:
            raise AssertionError(f"this block did not end well:\n{commands}The last said:\n{rest}")
        equal(done[commands], matching(pattern(lines)), "the output")


IN_GUEST = read_sections()
INSTALL = IN_GUEST.pop("Install")
shutil.rmtree(SCRATCH, ignore_errors=True)
SCRATCH.mkdir(parents=True)
print(f"rig: the installation's log is {SCRATCH}/host.log", flush=True)
HOST = Host(PRISTINE, SCRATCH, Path(os.environ["HAWSER_CACHE"], "ccache"), TOP)
try:
    tap.run([("Install", install), *((heading, partial(runs_as_written, section))
                                     for heading, section in IN_GUEST.items())])
except SystemExit as end:
    if not end.code:
        for directory in filter(Path.is_dir, SCRATCH.iterdir()):
            shutil.rmtree(directory)
    raise

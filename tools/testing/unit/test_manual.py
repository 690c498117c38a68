#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The manual's links, and the source files that it names, exist."""

import os
import re
import sys
from pathlib import Path

TOP = Path(os.environ["TOP"]).resolve()
sys.dont_write_bytecode = True
sys.path.append(f"{TOP}/tools/testing/selftests/lib")

import tap  # noqa: E402

INDEX = TOP / "Documentation/README.md"
MANUAL = sorted(INDEX.parent.rglob("*.md"))
PAGES = [*MANUAL, TOP / "README.md", TOP / "CHANGELOG.md"]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def every_link_has_its_target():
    tap.equal([f"{page.name}: {target.name}#{anchor}"
               for page in PAGES for target, anchor in links(page)
               if not target.exists() or anchor and anchor not in anchors(target)], [], "broken")


def the_index_lists_every_page():
    tap.equal(set(MANUAL) - {target for target, _ in links(INDEX)}, {INDEX}, "what it leaves out")


def every_named_source_file_exists():
    ours = "\n".join(f"{path}$" for part in ("drivers", "include", "net", "tools")
                     for path in (TOP / part).rglob("*"))
    # The build writes the first, and the others are the kernel's or rdma-core's.
    others = {"include/compat/features.h", "cm.c", "cma.c", "ib_pack.h", "linux/rds.h",
              "libibverbs/driver.h"}
    tap.equal([f"{page.name}: {name}" for page in PAGES
               for name in re.findall(r"`([\w/]+\.(?:c|h|py))`", prose(page))
               if name not in others and f"/{name}$" not in ours], [], "what is missing")


tap.run(tap.named(every_link_has_its_target, the_index_lists_every_page,
                  every_named_source_file_exists))

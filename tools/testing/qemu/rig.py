#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Run the tests, a program or a shell in guests. The Makefile calls this."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from guests import GuestFailure, Guests, Machines, accelerator
from image import KSELFTEST, Image
from workers import Program, Workers
from tally import Tally


def run_on_host(program: Path) -> "subprocess.CompletedProcess[str]":
    """With the CPU time that the guests leave."""
    return subprocess.run(["nice", program], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, check=False)


def show(results: "Iterator[subprocess.CompletedProcess[str]]", tally: Tally) -> None:
    for number, result in enumerate(results, 1):
        outcome = "not ok" if result.returncode else "ok"
        for line in [*(f"# {line}" for line in result.stdout.splitlines()),
                     f"{outcome} {number} unit:{result.args[-1].name}"]:
            print(line, flush=True)
            tally.feed(line)


def test(machines: Machines, logs: Path, unit: Path, names: list[str], but: list[str]) -> bool:
    """Run the test programs whose names contain one of `names`, or all, and none of `but`."""
    def wanted(name: str) -> bool:
        return ((not names or any(part.lower() in name for part in names)) and
                not any(part.lower() in name for part in but))

    kselftest = machines.images[0].kselftest
    on_host = [path for path in sorted(unit.glob("test_*"))
               if os.access(path, os.X_OK) and wanted(f"unit:{path.name}")]
    known = (kselftest / "kselftest-list.txt").read_text().split()
    in_guests = [Program.read(kselftest, name) for name in known if wanted(name)]
    left_out = "".join(f"rig: not run on this kernel: {line}\n"
                       for line in (kselftest / "left-out.txt").read_text().splitlines()
                       if wanted(line.split()[0]))
    if not on_host and not in_guests:
        sys.exit(left_out.strip() or
                 f"no test matches {' '.join(names)}; there are: unit {' '.join(known)}")

    tally = Tally(filtered=bool(os.environ.get("CASE")))
    with ThreadPoolExecutor(1) as pool:
        results = pool.map(run_on_host, on_host)
        if in_guests:
            workers = int(os.environ.get("WORKERS") or min(len(os.sched_getaffinity(0)), 4))
            Workers(accelerated(machines, logs), in_guests, logs, tally).run(
                workers, debug=machines.images[0].is_debug)
        show(results, tally)
    if not tally.passed and not tally.failures:
        tally.failures.append("no case matches CASE")
    print(left_out + tally.summary())
    return not tally.failures


def accelerated(machines: Machines, logs: Path) -> Machines:
    accel = accelerator(machines, logs)
    print(f"rig: booting guests under {accel.upper()}; their logs are in {logs}", file=sys.stderr)
    return replace(machines, accel=accel)


def run(guests: Guests, command: str, log: Path) -> None:
    """Show what `command` prints, and a sign of life whenever that has been nothing for 30 s."""
    def remind() -> None:
        while True:
            if not heard.wait(30):
                print(f"rig: still running, after {time.monotonic() - began:.0f} s",
                      file=sys.stderr)
            heard.clear()

    heard, began = threading.Event(), time.monotonic()
    threading.Thread(target=remind, daemon=True).start()
    guests.boot()
    with log.open("w") as file:
        for line in guests.run(command):
            heard.set()
            print(line, flush=True)
            print(line, file=file, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, required=True, help="as image.py made it")
    parser.add_argument("--peer", type=Path, required=True, help="the same for guest 2")
    parser.add_argument("--logs", type=Path, required=True, help="a directory, which is emptied")
    parser.add_argument("--disk", type=Path, action="append", default=[],
                        help="one more read-only disk for each guest")
    commands = parser.add_subparsers(dest="command", required=True)
    test_parser = commands.add_parser("test")
    test_parser.add_argument("--unit", type=Path, required=True)
    test_parser.add_argument("--but", default="")
    test_parser.add_argument("names", nargs="*")
    run_parser = commands.add_parser("run")
    run_parser.add_argument("--counted", action="store_true",
                            help="in one guest, whose clock counts instructions")
    run_parser.add_argument("program", help="within the selftests")
    run_parser.add_argument("arguments", nargs=argparse.REMAINDER)
    commands.add_parser("shell")
    args = parser.parse_args()

    # Unwind, so that no guest outlives the rig.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    shutil.rmtree(args.logs, ignore_errors=True)
    args.logs.mkdir(parents=True)
    machines = Machines((Image(args.image), Image(args.peer)), int(os.environ.get("CPUS") or 2),
                        interactive=args.command == "shell", profile=os.environ.get("PROFILE", ""),
                        bounce_all=bool(os.environ.get("BOUNCE")), disks=tuple(args.disk))

    if args.command == "test":
        sys.exit(0 if test(machines, args.logs, args.unit, args.names, args.but.split()) else 1)
    counted = args.command == "run" and args.counted
    machines = machines.counting() if counted else accelerated(machines, args.logs)
    try:
        with Guests(machines, args.logs / "console") as guests:
            if machines.interactive:
                guests.interact()
            else:
                run(guests, shlex.join([f"{KSELFTEST}/{args.program}", *args.arguments]),
                    args.logs / "output.log")
    except GuestFailure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()

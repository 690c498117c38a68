#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Run the tests, a program or a shell in two guests. The Makefile calls this."""

import argparse
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from guests import GuestFailure, Guests
from image import HERE, Image
from tally import Tally

# Both guests unload our modules and look for leaks, side by side.
LEAK_CHECK = f"""
((HAWSER_GUESTS == 1)) || "$HAWSER_REMOTE" {HERE}/leaks.sh & remote=$!
{HERE}/leaks.sh && wait $remote
"""

# What the tests take from the environment.
KNOBS = "CASE", "SEED", "ROUNDS", "SHRINK"

GREETING = """
echo "This is guest 1, $HAWSER_ADDR, with rxe0 on eth0. 'rsh COMMAND' runs in guest 2,"
echo "$HAWSER_REMOTE_ADDR. 'stack.sh stock|hawser' swaps modules; 'exit' ends both guests."
"""


def run_on_host(programs: list[Path], tally: Tally) -> None:
    for number, program in enumerate(programs, 1):
        result = subprocess.run([program], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                text=True, check=False)
        verdict = "not ok" if result.returncode else "ok"
        for line in [*(f"# {line}" for line in result.stdout.splitlines()),
                     f"{verdict} {number} unit: {program.name}"]:
            print(line, flush=True)
            tally.feed(line)


def run_in_guests(guests: Guests, programs: list[str], tally: Tally,
                  show: Callable[[str], None]) -> None:
    if not programs:
        return
    job = " ".join(f"{name}={shlex.quote(os.environ[name])}" for name in KNOBS
                   if name in os.environ) + " ./run_kselftest.sh"
    job += "".join(f" -t {program}" for program in programs) + LEAK_CHECK
    expected = tally.programs + len(programs)
    try:
        for line in guests.run(job):
            show(line)
            tally.feed(line)
    except GuestFailure as failure:
        show(str(failure))
        tally.failures.append("guests: " + str(failure).splitlines()[0])
    if tally.programs != expected:
        tally.failures.append(f"{expected - tally.programs} test programs did not finish")


def run_side_by_side(guests: Guests, programs: list[str], tally: Tally) -> None:
    """Programs that need only one guest get one of their own. Its output comes last.

    Meanwhile it is in alone.log, beside the consoles.
    """
    def marked(*marks: str) -> list[str]:
        texts = ((guests.image.build / "kselftest" / name.replace(":", "/")).read_text()
                 for name in programs)
        return [name for name, text in zip(programs, texts) if any(mark in text for mark in marks)]

    show: Callable[[str], None] = partial(print, flush=True)
    scripts, no_ipv6 = marked("@script(", "hosts.alone()"), marked("hosts.without_ipv6()")
    others = [program for program in programs if program not in scripts + no_ipv6]
    second = Guests(guests.image, guests.cpus, alone=True)
    third = Guests(guests.image, guests.cpus, alone=True, ipv6=False)

    log = guests.image.build / "alone.log"
    aside = Tally(filtered=tally.filtered)
    with log.open("w") as file, ThreadPoolExecutor() as pool:
        keep: Callable[[str], None] = partial(print, file=file, flush=True)
        running = pool.submit(run_in_guests, second, scripts, aside,
                              keep if others + no_ipv6 else show)
        try:
            run_in_guests(guests, others, tally, show)
            run_in_guests(third, no_ipv6, tally, show)
            running.result()
        finally:
            second.stop()
    show(log.read_text())
    tally.passed += aside.passed
    tally.failures += aside.failures


def test(guests: Guests, unit: Path, names: list[str], but: list[str]) -> bool:
    """Run the test programs whose names contain one of `names`, or all, and none of `but`."""
    def wanted(name: str) -> bool:
        return ((not names or any(part.lower() in name for part in names)) and
                not any(part.lower() in name for part in but))

    on_host = [path for path in sorted(unit.glob("test_*"))
               if os.access(path, os.X_OK) and wanted(f"unit:{path.name}")]
    known = (guests.image.build / "kselftest/kselftest-list.txt").read_text().split()
    in_guests = [name for name in known if wanted(name)]
    if not on_host and not in_guests:
        sys.exit(f"no test matches {' '.join(names)}; there are: unit {' '.join(known)}")

    tally = Tally(filtered=bool(os.environ.get("CASE")))
    run_on_host(on_host, tally)
    run_side_by_side(guests, in_guests, tally)
    if not tally.passed and not tally.failures:
        tally.failures.append("no case matches CASE")
    print(tally.summary())
    return not tally.failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", type=Path, required=True, help="as setup.sh prints it")
    parser.add_argument("--build", type=Path, required=True, help="our build for that kernel")
    commands = parser.add_subparsers(dest="command", required=True)
    test_parser = commands.add_parser("test")
    test_parser.add_argument("--unit", type=Path, required=True)
    test_parser.add_argument("--but", default="")
    test_parser.add_argument("names", nargs="*")
    run_parser = commands.add_parser("run")
    run_parser.add_argument("--log", type=argparse.FileType("w"), default=os.devnull)
    run_parser.add_argument("--silence", type=float, default=900, help="how long it may last")
    run_parser.add_argument("program", nargs=argparse.REMAINDER)
    commands.add_parser("shell")
    args = parser.parse_args()

    # Unwind, so that no guest outlives the rig.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    image = Image(args.kernel, args.build)
    image.update()
    guests = Guests(image, int(os.environ.get("CPUS") or 2))

    if args.command == "test":
        sys.exit(0 if test(guests, args.unit, args.names, args.but.split()) else 1)
    print("booting two guests", file=sys.stderr)
    try:
        if args.command == "shell":
            guests.interact(f"{GREETING}PATH=$PATH:$PWD/lib:{HERE} exec bash --norc -i")
        else:
            for line in guests.run(shlex.join(args.program), args.silence):
                print(line, flush=True)
                print(line, file=args.log, flush=True)
    except GuestFailure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's end of tools/run-in-lab: boot the guest, and exit as its command does."""

import argparse
import fcntl
import json
import os
import signal
import socket
import sys
import termios
import tty
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from guests import CommandFailure, GuestFailure, Guests, Machines, accelerator
from image import RIG, Image
from relay import Channel, Kind, attach

# As timeout, env and container runtimes report a failure of their own.
OUR_FAILURE = 125


@dataclass(frozen=True)
class LabMachine(Machines):
    """One guest with no adapter of its own. It mounts /shared, and connects to `relay`."""

    relay: Path = Path()

    def kernel_options(self, number: int) -> str:
        return "HAWSER_NO_RXE=1"

    def command(self, number: int, log: Path, cables: list[int]) -> list[str]:
        # A CI system may end us with SIGKILL.
        return ["setpriv", "--pdeathsig", "KILL", *super().command(number, log, cables),
                "-virtfs", "local,path=/shared,mount_tag=shared,security_model=none,"
                           "multidevs=remap",
                "-chardev", f"socket,id=relay,path={self.relay}",
                "-device", "virtserialport,chardev=relay,name=relay"]


@contextmanager
def raw_terminal(channel: Channel) -> Iterator[None]:
    """The guest's terminal gets every key, and the size of ours."""
    def send_size(*_: object) -> None:
        pool.submit(channel.send, Kind.WINDOW, fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))

    saved = termios.tcgetattr(0)
    with ThreadPoolExecutor(1) as pool:
        signal.signal(signal.SIGWINCH, send_size)
        send_size()
        tty.setraw(0, termios.TCSANOW)
        try:
            yield
        finally:
            signal.signal(signal.SIGWINCH, signal.SIG_DFL)
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


def watch(guests: Guests) -> str:
    """Start the guest's end. If that or the guest fails, end the guest and return why."""
    lines = []
    try:
        for line in guests.run(f"python3 -B {RIG}/lab_guest.py", silence=float("inf")):
            lines.append(line)
    except CommandFailure:
        lines.append("run-in-lab: the lab did not start")
    except GuestFailure as failure:
        lines.append(str(failure))
    finally:
        guests.kill()
    return "\n".join(lines)


def run(args: argparse.Namespace, scratch: Path) -> int:
    interactive = not args.command and os.isatty(0)
    request = {"directory": args.directory, "hosts": args.hosts, "command": args.command,
               "options": ["--roce"] * args.roce + ["--profile", args.profile] * bool(args.profile),
               "terminal": interactive and os.environ.get("TERM", "dumb")}
    images = (Image(args.image),)
    # The caller's programs may be built for any extension of x86.
    machine = LabMachine(images, args.cpus, accelerator(Machines(images), scratch),
                         memory=args.memory, x86_cpu="max,la57=off", relay=scratch / "relay")
    print(f"rig: booting the guest under {machine.accel.upper()}", file=sys.stderr)
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(str(machine.relay),
                                                            family=socket.AF_UNIX))
        guests = stack.enter_context(Guests(machine, scratch / "console"))
        guests.boot()
        os.close(args.lock)
        channel = Channel(listener.accept()[0].detach())
        watcher = stack.enter_context(ThreadPoolExecutor(1)).submit(watch, guests)
        stack.callback(guests.kill)
        try:
            channel.send(Kind.REQUEST, json.dumps(request).encode())
            if interactive:
                stack.enter_context(raw_terminal(channel))
            # Reading a terminal from a background job would stop us.
            stdin = os.open(os.devnull, os.O_RDONLY) if os.isatty(0) and args.command else 0
            return attach(channel, stdin, 1, 2)
        except (EOFError, ConnectionResetError):
            raise GuestFailure(watcher.result()) from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, required=True, help="as image.py made it")
    parser.add_argument("--lock", type=int, required=True, help="closed once the guest is up")
    parser.add_argument("--directory", required=True, help="the caller's name for /shared")
    parser.add_argument("--hosts", default="2")
    parser.add_argument("--roce", action="store_true")
    parser.add_argument("--profile", default="")
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--memory", default="2G")
    # argparse would drop a "--" among the command's own arguments.
    end = sys.argv.index("--")
    args = parser.parse_args(sys.argv[1:end], argparse.Namespace(command=sys.argv[end + 1:]))

    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    # root.sh gives us a /var/tmp of our own, so nothing is left even after SIGKILL.
    with TemporaryDirectory(dir="/var/tmp") as scratch:
        try:
            return run(args, Path(scratch))
        except BrokenPipeError:
            return 128 + signal.SIGPIPE
        except GuestFailure as failure:
            print(failure, file=sys.stderr)
            return OUR_FAILURE


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""plots.py FIGURES DIR: draw the points in what bench.py has printed. This runs on the host."""

import re
import subprocess
import sys
from pathlib import Path

# Each with its title, its axes, and the rest of what gnuplot needs.
PLOTS = {
    "loss": ("500 connects between two guests, 64 at a time", "Loss each way, %", "Seconds",
             "set key left; set yrange [0:]"),
    "open": ("One connection's cost, in one guest", "Connections open", "Milliseconds",
             "set key bottom; set yrange [0:]"),
    "brownout": ("RDS: from the link's return until traffic flows", "Length of the cut, s",
                 "Seconds", "set key center right; set yrange [0:]"),
    "size": ("ib_write_bw between two guests; stock is rxe", "Message size, bytes", "MB/s",
             "set key left; set logscale x 4; set yrange [0:]"),
}
POINT = re.compile(r"^(\w+) at ([\d.]+) +([\d.]+|nan) +([\d.]+|nan)", re.MULTILINE)


def draw(name: str, points: list[str]) -> bytes:
    title, x, y, settings = PLOTS[name]
    script = [
        "set terminal svg size 560,340 font 'sans,13' noenhanced background 'white'",
        f'set title "{title}"; set xlabel "{x}"; set ylabel "{y}"; set grid; {settings}',
        "$points <<END", *points, "END",
        "plot $points using 1:2 with linespoints lw 2 pt 5 lc '#888888' title 'Stock',"
        " '' using 1:3 with linespoints lw 2 pt 7 lc '#0072b2' title 'Hawser'"]
    return subprocess.check_output("gnuplot", input="\n".join(script).encode())


def main() -> None:
    figures, directory = map(Path, sys.argv[1:])
    directory.mkdir(parents=True, exist_ok=True)
    found = POINT.findall(figures.read_text())
    print(f"figures: {figures}")
    for name in PLOTS:
        if points := [" ".join(point) for plot, *point in found if plot == name]:
            (directory / f"{name}.svg").write_bytes(draw(name, points))
            print(f"plot: {directory}/{name}.svg")


if __name__ == "__main__":
    main()

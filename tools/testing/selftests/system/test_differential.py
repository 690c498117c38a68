#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The same random operations on the stock modules and on ours, which must do no worse.

SEED picks the sequence, or several with spaces between them. ROUNDS is the length of each.
"""

import itertools
import os
import time
from functools import partial

import lib_path  # noqa: F401
import adapters
import operations
import tap
import testbed
from rds import STOCK_CAN_CONNECT
from tap import equal, eventually
from trial import Trial

SEEDS = (os.environ.get("SEED") or "1").split()
ROUNDS = int(os.environ.get("ROUNDS") or len(operations.CHOICES))
# A pause of the machine can make a probe late. So lateness, and no other fault, must recur.
ATTEMPTS = 3


def load(nodes, stack):
    """Every path must work before the first operation, on stock too."""
    def failures():
        trial = Trial(nodes)
        trial.probe()
        return trial.notes

    testbed.on_each(nodes, lambda node: node.reset(stack))
    for node in nodes:
        adapters.await_carrier(node.host)
    eventually(failures, [], f"what fails on a fresh {stack} stack", 120)


def attempt(nodes, operation, stock_times=None):
    trial, began = Trial(nodes, stock_times), time.monotonic()
    try:
        operation.run(trial)
        trial.leaves_nothing()
    finally:
        trial.kill_all()
    seconds, name = max((seconds, name) for times in trial.times for name, seconds in times.items())
    print(f"# {nodes[0].stack}, {time.monotonic() - began:.0f} s: {operation};"
          f" slowest: {name}, {seconds:.1f} s",
          *(f"#   {note[:300]}" for note in trial.notes + trial.late), sep="\n", flush=True)
    return trial


def times_on_stock(nodes, chosen):
    # Lockdep reports stock RDS, so on that kernel ours runs alone.
    if not STOCK_CAN_CONNECT:
        return [None] * len(chosen)
    load(nodes, "stock")
    return [attempt(nodes, operation).times for operation in chosen]


def check(nodes, operation, stock_times):
    for _ in range(ATTEMPTS):
        if not (late := attempt(nodes, operation, stock_times).late):
            return
    raise AssertionError(f"late {ATTEMPTS} times in a row: {late}")


def no_worse_than_stock(nodes, seed):
    """After a fault the modules are loaded afresh, and the sequence goes on."""
    chosen = list(itertools.islice(operations.sequence(seed), ROUNDS))
    stock_times = times_on_stock(nodes, chosen)
    load(nodes, "hawser")
    failed = []
    for number, (operation, times) in enumerate(zip(chosen, stock_times), 1):
        try:
            check(nodes, operation, times)
        except AssertionError as fault:
            print(f"# FAULT in round {number}: {operation}\n#   {fault}", flush=True)
            failed.append(f"round {number}, {operation}: {fault}")
            load(nodes, "hawser")
    equal(failed, [], "the list of failed rounds")


with testbed.set_up() as both:
    tap.run([(f"no worse than stock, seed {seed}", partial(no_worse_than_stock, both, seed))
             for seed in SEEDS])

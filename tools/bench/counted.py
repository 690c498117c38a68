#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The benchmarks for a guest whose clock counts instructions. Arguments pick them by name."""

import lib_path  # noqa: F401
import adapters
import jobs
import labs
import transfers
from compare import print_rows

if __name__ == "__main__":
    with adapters.without_rxe(jobs.HOST):
        print_rows({name: each for module in (jobs, transfers, labs)
                    for name, each in vars(module).items() if name.startswith("job_")})

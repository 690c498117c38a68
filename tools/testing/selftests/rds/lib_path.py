# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Importing this puts the shared test library on the path."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

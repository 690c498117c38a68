# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the tests must expect of 6.1's own modules, where they differ from 6.12's."""

import os

_OLD = os.uname().release.startswith("6.1.")

RXE_FLUSHES = not _OLD
STOCK_ROCE_LIFE = 18 if _OLD else 16

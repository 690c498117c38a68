# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Expected values that stand for a condition, so that a failed check shows what it got.

    equal(resends, at_least(3), "the resends")  # the resends: got 1, expected at least 3
"""

import re
from collections.abc import Callable
from typing import Any


class Matcher:
    """Equal to each value that passes `test`. With `&`, both tests must pass."""

    def __init__(self, text: str, test: Callable[[Any], object]) -> None:
        self._text, self._test = text, test

    def __eq__(self, actual: object) -> bool:
        return bool(self._test(actual))

    def __and__(self, other: "Matcher") -> "Matcher":
        return Matcher(f"{self} and {other}", lambda actual: self == actual and other == actual)

    def __repr__(self) -> str:
        return self._text


def above(limit: float) -> Matcher:
    return Matcher(f"above {limit}", lambda actual: actual > limit)


def at_least(limit: float) -> Matcher:
    return Matcher(f"at least {limit}", lambda actual: actual >= limit)


def below(limit: float) -> Matcher:
    return Matcher(f"below {limit}", lambda actual: actual < limit)


def at_most(limit: float) -> Matcher:
    return Matcher(f"at most {limit}", lambda actual: actual <= limit)


def one_of(*values: object) -> Matcher:
    return Matcher(f"one of {values}", lambda actual: actual in values)


def other_than(*values: object) -> Matcher:
    return Matcher(f"none of {values}", lambda actual: actual not in values)


def containing(part: object) -> Matcher:
    return Matcher(f"something that contains {part!r}", lambda actual: part in actual)


def lacking(part: object) -> Matcher:
    return Matcher(f"something without {part!r}", lambda actual: part not in actual)


def matching(pattern: str) -> Matcher:
    return Matcher(f"text that matches {pattern!r}", re.compile(pattern).search)

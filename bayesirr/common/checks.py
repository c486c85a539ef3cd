"""Checks of options. Each returns the value in plain form or raises `RatingsError`."""

import math
import secrets
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError, quoted


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    """One of a fixed set of words."""
    if not isinstance(value, str) or value not in options:
        raise RatingsError(f"`{name}` is {value!r}. The choices are {quoted(options, most=20)}.")
    return value


def number(name: str, value: Any) -> float:
    """A finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise RatingsError(f"`{name}` must be a finite number, not {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    """A finite number above zero."""
    if number(name, value) <= 0:
        raise RatingsError(f"`{name}` must be above 0, not {value}.")
    return float(value)


def at_least(name: str, value: Any, least: float) -> float:
    """A finite number no smaller than `least`."""
    if number(name, value) < least:
        raise RatingsError(f"`{name}` must be at least {least:g}, not {value}.")
    return float(value)


def whole(name: str, value: Any, *, least: int = 1, most: int = 10_000_000) -> int:
    """A whole number within limits."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise RatingsError(f"`{name}` must be a whole number, not {value!r}.")
    if not least <= int(value) <= most:
        raise RatingsError(
            f"`{name}` must be from {least:,} to the limit of {most:,}, not {value}."
        )
    return int(value)


def share(name: str, value: Any, *, zero: bool = False, one: bool = False) -> float:
    """A proportion; `zero` and `one` say whether the ends are allowed."""
    x = number(name, value)
    if not (0 < x < 1 or (zero and x == 0) or (one and x == 1)):
        ends = f"{'at least' if zero else 'above'} 0 and {'at most' if one else 'below'} 1"
        raise RatingsError(f"`{name}` must be {ends} (write 18% as 0.18), not {value}.")
    return x


def several(name: str, values: Any) -> list[Any]:
    """One value or many, as a list that is not empty."""
    many = isinstance(values, Iterable) and not isinstance(values, str)
    result = list(values) if many else [values]
    if not result:
        raise RatingsError(f"`{name}` is empty. Give at least one value.")
    return result


def probabilities(level: Any) -> np.ndarray:
    """The probabilities of the median and of the limits of an equal-tailed interval."""
    tail = (1 - share("level", level)) / 2
    return np.array([0.5, tail, 1 - tail])


def seed(value: Any) -> int:
    """The user's seed, or a fresh one that the result can record."""
    if value is None:
        return secrets.randbits(31)
    return whole("seed", value, least=0, most=2**63 - 1)


def child_seed(parent: int, *key: int) -> int:
    """An independent seed for one part of a job, small enough for Stan."""
    return int(np.random.SeedSequence(parent, spawn_key=key).generate_state(1)[0] >> 1)

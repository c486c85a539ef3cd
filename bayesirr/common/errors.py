"""What the package raises, and the helpers that word its messages."""

from collections.abc import Sequence
from typing import Any


class RatingsError(ValueError):
    """A fault in the user's data or options. `status` is its short form, for a row of a table."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status or message


class StanError(RuntimeError):
    """Stan could not be installed, compiled or run."""


class NoStanError(StanError):
    """Stan cannot be had on this machine for now, whatever the data."""


class ConvergenceWarning(UserWarning):
    """Sampling failed its checks, even after trying harder."""


def counted(n: int, noun: str) -> str:
    """Return '1 item' or '2,076 items'."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(values: Sequence[Any] | Any, *, most: int = 8) -> str:
    """Return 'a, b and c', cut short after `most` values."""
    words = [str(value) for value in values[:most]]
    if len(values) > most:
        words.append(f"{len(values) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(values: Sequence[Any] | Any, *, most: int = 8) -> str:
    """Return `listed` with each value in quotes, and any long one cut short."""
    texts = map(str, values)
    return listed([repr(x if len(x) <= 60 else f"{x[:57]}...") for x in texts], most=most)

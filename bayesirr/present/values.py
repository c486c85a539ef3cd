"""Turning the words of a command line into the values that the Python functions take."""

import ast
import re
from decimal import Decimal
from typing import Any

from bayesirr.common.errors import RatingsError, listed
from bayesirr.models.priors import FAMILIES, Prior

MOST_VALUES = 10_000
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)"


def words(given: list[str]) -> list[str]:
    """Several words, or one with commas in it. first:last and first:last:step are ranges."""
    result = []
    for word in given[0].split(",") if len(given) == 1 else given:
        if not re.fullmatch(rf"{_NUMBER}(?::{_NUMBER}){{1,2}}", word):
            result.append(word)
            continue
        first, last, step, *_ = map(Decimal, [*word.split(":"), "1"])
        if step <= 0 or not 0 <= (last - first) / step < MOST_VALUES or (last - first) % step:
            raise RatingsError(
                f"'{word}' is not a range. Write first:last or first:last:step, rising, in whole "
                f"steps, with at most {MOST_VALUES:,} values."
            )
        result += [str(first + n * step) for n in range(int((last - first) / step) + 1)]
    return result


def one_or_many(given: list[str]) -> Any:
    """One name as it is, commas and all, or several as a list."""
    return given[0] if len(given) == 1 else given


def _pairs(given: list[str]) -> list[tuple[str, str]]:
    if not all("=" in word for word in given):
        raise RatingsError("Write each as NAME=VALUE.")
    return [(name, value) for name, _, value in (word.partition("=") for word in given)]


def seats(given: list[str]) -> Any:
    """Columns of scores, or SCORE=NAME for each."""
    names = words(given)
    # A header such as 'Ann (1=poor)' holds no pair.
    pairs = [re.split(r"=(?![^()]*\))", name) for name in names]
    return {pair[0]: pair[1] for pair in pairs} if all(len(x) == 2 for x in pairs) else names


def labels(given: list[str]) -> list[str]:
    """Labels as they are, or the word none for no labels."""
    return [] if given == ["none"] else given


def listed_labels(given: list[str]) -> list[str]:
    """Several labels, or one word with commas between them and no spaces."""
    return given[0].split(",") if len(given) == 1 and " " not in given[0] else given


def score(word: str) -> Any:
    """A number, or else a grade."""
    return number(word) if re.fullmatch(_NUMBER, word) else word


def stages(given: list[str]) -> Any:
    """A column of stages, or STAGE=COLUMN for each."""
    return given[0] if len(given) == 1 and "=" not in given[0] else dict(_pairs(words(given)))


def conditions(given: list[str]) -> dict[str, list[str]]:
    """COLUMN=VALUE, with a column repeated to allow several values."""
    found: dict[str, list[str]] = {}
    for name, value in _pairs(given):
        found.setdefault(name, []).append(value)
    return found


def truth(word: str) -> bool:
    """true or false."""
    if word.lower() not in ("true", "false", "yes", "no"):
        raise RatingsError("Write true or false.")
    return word.lower() in ("true", "yes")


def number(word: str) -> Any:
    """A whole number if it is written as one."""
    try:
        return int(word) if word.strip().lstrip("+-").isdecimal() else float(word)
    except ValueError:
        raise RatingsError(f"'{word}' is not a number.") from None


def numbers(given: list[str]) -> list[int | float]:
    """`words`, as numbers."""
    return [number(word) for word in words(given)]


def by_panel(given: list[str]) -> Any:
    """One number for every panel, or PANEL=NUMBER for each."""
    if len(given) == 1 and "=" not in given[0]:
        in_thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", given[0])
        return number(given[0].replace(",", "") if in_thousands else given[0])
    pairs = [word.rpartition("=") for word in words(given)]
    amounts = {name: number(value) for name, _, value in pairs if name}
    if len(amounts) < len(pairs):
        raise RatingsError("Give one number, or PANEL=NUMBER once for each panel.")
    return amounts


def weights(given: list[str]) -> Any:
    """Numbers in the order of the criteria, or COLUMN=NUMBER for each."""
    return by_panel(given) if "=" in given[0] else numbers(given)


def chosen(given: list[str]) -> dict[str, list[Any]]:
    """COLUMN=VALUE,VALUE for each column."""
    return {name: list(map(score, words([text]))) for name, text in _pairs(given)}


def one_prior(text: str) -> Prior:
    """A prior written as in Python, such as HalfT(2.5, df=4). Nothing is evaluated."""
    families = {name.lower(): family for name, family in FAMILIES.items()}
    name, bracket, rest = text.strip().partition("(")
    try:
        call: Any = ast.parse(f"f{bracket}{rest}", mode="eval").body
        values = [ast.literal_eval(value) for value in call.args]
        named = {option.arg: ast.literal_eval(option.value) for option in call.keywords}
        return families[re.sub(r"[-_ ]", "", name).lower()](*values, **named)
    except RatingsError:
        raise
    except (AttributeError, KeyError, SyntaxError, TypeError, ValueError):
        raise RatingsError(
            f"'{text}' is not a prior. Write it like 'HalfT(2.5, df=3)' or 'BetaIRR(2, 4)'. The "
            f"families are {listed(list(FAMILIES))}."
        ) from None


def _name_and_prior(word: str) -> tuple[str, Any]:
    name, text = word.split("=", 1) if "=" in word.partition("(")[0] else ("", word)
    if text == "brms":
        return name.strip(), text
    return name.strip(), number(text) if name == "thresholds" else one_prior(text)


def prior(given: list[str]) -> Any:
    """One prior, or NAME=PRIOR for each parameter."""
    named = dict(map(_name_and_prior, given))
    if len(named) < len(given) or ("" in named and len(named) > 1):
        raise RatingsError("Give one prior, or NAME=PRIOR once for each parameter.")
    return named.get("", named)


def priors(given: list[str]) -> dict[str, Any]:
    """Priors to compare, each with an optional LABEL= before it."""
    return {name or str(value): value for name, value in map(_name_and_prior, given)}


def assumed_irr(word: str) -> Any:
    """A number, or a BetaIRR."""
    return one_prior(word) if "(" in word else number(word)

"""The one reader of numbers: for scores, costs, ranks and counts."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError, quoted

_CURRENCY = (
    r"[A-Z]{0,3}[$€£¥₹₩₪₺₽]|kr\.?|zł|Kč|Ft|Fr\.|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HUF|INR|JPY|"
    r"MXN|NOK|NZD|PLN|SEK|USD|ZAR"
)
_MONTHS = (
    "jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec|mrz|mär|mai|okt|dez|janv|févr|mars|avr|juin|"
    "juil|août|déc|ene|abr|ago|dic"
)
_CELL = re.compile(
    rf"""(?P<sign>[+-]?)\s*(?P<before>{_CURRENCY})?\s*
    (?P<digits>[+-]?(?:\d|[.,]\d)(?:[\d.,]|[ '’](?=\d))*?)(?P<power>e[+-]?\d+)?
    (?: \s*(?:[.,]-)?\s*(?P<after>{_CURRENCY})? | \s*(?P<percent>%) | \s*(?:/|out\ of)\s*(?P<of>\d+)
      # A point of a scale with its wording, but not a doubt such as '3 (or 4)'.
      | \s*(?:[:=)(–—]|\.\s|-)\s*(?!(?:or|to)\b)
        # Nor a date that Excel made of '7/10', nor two such points in one cell.
        (?!(?:{_MONTHS})\b[-. \d]*$) (?!.*[;,|]\s*\d+\s*[:=(]) [^\W\d_].* )""",
    re.VERBOSE | re.IGNORECASE,
)
_TRUTH = {"true": 1.0, "false": 0.0}
_NAME_THE_MARK = 'Name the decimal mark with decimal="." or decimal=",".'


@dataclass(frozen=True)
class Marks:
    """The `decimal` mark if it is known, and the one that is `usual` in this kind of file."""

    decimal: str | None = None
    usual: str = "."


def read_numbers(
    cells: Sequence[Any] | np.ndarray, marks: Marks, *, money: bool = False
) -> tuple[np.ndarray, Marks]:
    """Cells as numbers, with NaN for any that is not one, and the marks that they showed.

    Thousands marks, currency signs, '70%', '7/10' and '6: good' are read. The cells decide the
    decimal mark if it is not known. Three digits after a lone mark are refused as ambiguous, unless
    the kind of file, or their being `money`, settles it.
    """
    if marks.decimal != "," and _plainly_decimal(cells):
        numbers = np.array(cells, object).astype(float)
        return np.where(np.isfinite(numbers), numbers, np.nan), Marks(".", marks.usual)
    numbers = np.full(len(cells), np.nan)
    found: dict[int, re.Match[str]] = {}
    for at, cell in enumerate(cells):
        if isinstance(cell, Number | np.bool_):
            numbers[at] = cell
        elif isinstance(cell, str):
            text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
            if match := _CELL.fullmatch(text):
                found[at] = match
            else:
                numbers[at] = _TRUTH.get(text.lower(), np.nan)
    currencies = {(match["before"] or match["after"] or "").upper() for match in found.values()}
    if len(currencies := currencies - {""}) > 1:
        raise RatingsError(f"The amounts are in {quoted(sorted(currencies))}. Use one currency.")
    digits = [match["digits"] for match in found.values()]
    decimal = marks.decimal or _decimal_mark(digits, marks.usual, money or bool(currencies))
    form = _number_form(decimal or marks.usual)
    for at, match in found.items():
        if parts := form.fullmatch(match["sign"] + match["digits"]):
            whole = re.sub(r"\D", "", parts["whole"])
            numbers[at] = float(
                f"{parts['sign']}0{whole}.{parts['rest'] or 0}{match['power'] or ''}"
            )
    _drop_mixed_units(numbers, found)
    return np.where(np.isfinite(numbers), numbers, np.nan), Marks(decimal, marks.usual)


def _plainly_decimal(cells: Sequence[Any] | np.ndarray) -> bool:
    """Whether all are bare numbers, and one settles the point. Many such are read at once."""
    if set(map(type, cells)) != {str}:
        return False
    text = "\n".join(cells) + "\n"
    bare = re.fullmatch(r"(?:-?\d++(?:\.\d++)?(?:e[+-]?\d++)?\n)*+", text, re.ASCII)
    return bool(bare and text.count("\n") == len(cells) and re.search(r"\.(?!\d{3}\n)", text))


def _grouped(marks: str) -> str:
    """Digits in threes, or in India's twos and a three."""
    return rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+|[1-9]\d?(?:[{marks}]\d\d)+[{marks}]\d{{3}}"


def _number_form(decimal: str) -> re.Pattern[str]:
    whole = _grouped(", '’" if decimal == "." else ". '’")
    return re.compile(rf"(?P<sign>[+-]?)(?P<whole>{whole}|\d*)(?:[{decimal}](?P<rest>\d*))?")


def _decimal_mark(digits: list[str], usual: str, money: bool) -> str | None:
    """The mark under which every number can be read, or None if none of them has one."""
    marked = [text for text in digits if re.search(r"[.,]\d", text)]
    forms = {mark: _number_form(mark).fullmatch for mark in ".,"}
    only = {
        mark: next((x for x in marked if forms[mark](x) and not forms[other](x)), None)
        for mark, other in (".,", ",.")
    }
    if only["."] and only[","]:
        raise RatingsError(
            f"The numbers use both commas ('{only[',']}') and points ('{only['.']}') as the "
            "decimal mark. Correct them, so that all use one."
        )
    either = [text for text in marked if forms["."](text) and forms[","](text)]
    settled = next((mark for mark in only if only[mark]), None)
    if not either:
        return settled
    seen = {mark for mark in ".," for text in either if mark in text}
    if settled and (money or seen == {settled}):
        return settled
    if not settled and len(seen) == 1:
        # Money is not counted in thousandths, and other numbers seldom have thousands.
        if (usual in seen) != money:
            return usual
        # A point is taken at face value unless it stands among unmarked numbers in the hundreds.
        if seen == {"."} and not money and not any(re.fullmatch(r"\d{3}", x) for x in digits):
            return "."
    raise RatingsError(
        f"'{either[0]}' could have a decimal mark or a thousands separator. {_NAME_THE_MARK}"
    )


def _drop_mixed_units(numbers: np.ndarray, found: dict[int, re.Match[str]]) -> None:
    """Unread any fraction or percentage that may not be on the same footing as the rest."""
    fractions = [at for at, match in found.items() if match["of"]]
    percents = [at for at, match in found.items() if match["percent"]]
    plain = np.delete(numbers, fractions + percents)
    if percents and (fractions or np.any((plain > 0) & (plain < 1))):
        numbers[percents] = np.nan
    if fractions:
        totals = np.array([float(found[at]["of"]) for at in fractions])
        # Among plain scores, '3/4' is a rater's doubt between two points.
        doubt = np.isfinite(plain).any() and np.all(numbers[fractions] + 1 == totals)
        if doubt or np.ptp(totals) or np.any(numbers[fractions] > totals):
            numbers[fractions] = np.nan

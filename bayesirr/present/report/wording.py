"""The page's words for items and raters, and the hiding of raters' names."""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from bayesirr.common.errors import RatingsError

_OUR_NOUN = (
    r"(?P<article>\b[Aa]n? )?(?<![-\w\[])"
    r"(?P<noun>[Ii]tem|[Rr](?:ater|eader|eviewer))(?P<many>s?)\b(?![-_ ]*\d|\[)"
)
_IN_QUOTES = r"(?<!\w)'[^'\n]*'(?!\w)"
_WORD = re.compile(r"[^\W_]+")
_SET_OFF = re.compile(rf'{_IN_QUOTES}|"[^"\n]*"|\[[^\[\]]*\]')


def _plain(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(x for x in letters if not unicodedata.combining(x))


def _words(name: str) -> tuple[str, ...]:
    return tuple(map(_plain, _WORD.findall(name)))


def _is_wordy(words: tuple[str, ...]) -> bool:
    return len(joined := "".join(words)) > 1 and not joined.isdigit()


def _forms(option: str, given: str) -> tuple[str, str]:
    """The singular and the plural, from 'proposal' or 'thesis/theses'."""
    if not isinstance(given, str) or not given.strip(" /"):
        raise RatingsError(f"`{option}` must be a word, such as 'proposal' or 'thesis/theses'.")
    one, _, many = (part.strip() for part in given.partition("/"))
    if re.search(r"[^aeiou]y$", one):
        return one, many or f"{one[:-1]}ies"
    return one, many or one + ("es" if re.search(r"(s|x|ch|sh)$", one) else "s")


@dataclass(frozen=True)
class Wording:
    """`labels` is the user's own text, which stays as it is. `secrets` are the labels to hide."""

    item_name: str | None = None
    rater_name: str | None = None
    labels: frozenset[str] = frozenset()
    secrets: frozenset[str] = frozenset()
    hide_names: bool = False
    _nouns: dict[str, tuple[str, str]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for option, given in (("item_name", self.item_name), ("rater_name", self.rater_name)):
            if given is not None:
                self._nouns[option[0]] = _forms(option, given)

    @cached_property
    def _ours(self) -> re.Pattern[str]:
        """Our nouns, or else a stretch of the user's text that holds one."""
        theirs = sorted((x for x in self.labels if re.search(_OUR_NOUN, x)), key=len, reverse=True)
        longer = [re.escape(x) for x in theirs if not re.fullmatch(_OUR_NOUN, x)]
        return re.compile("|".join([_IN_QUOTES, *longer, _OUR_NOUN]))

    def _renamed(self, found: re.Match[str]) -> str:
        noun = found["noun"]
        if not noun or noun[0].lower() not in self._nouns:
            return found[0]
        word = self._nouns[noun[0].lower()][bool(found["many"])]
        if article := found["article"]:
            vowel = re.match(r"(?!u[^n]|uni|eu)[aeiou]", word.lower())
            return f"{article[0]}{'n' if vowel else ''} {word}"
        return word[0].upper() + word[1:] if noun[0].isupper() else word

    def prose(self, text: str) -> str:
        """Our own words, in which only what is quoted of the user's can hold a rater's name."""
        if self.secrets:
            text = self._quoted_labels.sub(lambda x: self.label(x[0]), text)
        return self._ours.sub(self._renamed, text) if self._nouns else text

    @cached_property
    def _quoted_labels(self) -> re.Pattern[str]:
        named = [x for x in self.labels - self.secrets if self.label(x) != x]
        named += [x for x in self.secrets if len(_words(x)) > 1]
        longest_first = map(re.escape, sorted(named, key=len, reverse=True))
        return re.compile("|".join([_SET_OFF.pattern, *longest_first]))

    @cached_property
    def _stand_ins(self) -> dict[tuple[str, ...], str]:
        """Each secret's words, and what replaces it. The numbers follow no order of the names."""
        shuffled = sorted(self.secrets, key=lambda name: zlib.crc32(name.encode()))
        return {_words(name): f"(hidden name {n})" for n, name in enumerate(shuffled, 1)}

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted({len(words) for words in self._stand_ins if words}, reverse=True)

    def label(self, text: str) -> str:
        """The user's text, less any rater's name, whatever its case, accents and spacing."""
        if not self.secrets:
            return text
        text = _SET_OFF.sub(self._if_secret, unicodedata.normalize("NFC", text))
        found = list(_WORD.finditer(text))
        words = [_plain(word[0]) for word in found]
        end = len(words)
        while end:
            runs = (tuple(words[end - n : end]) for n in self._lengths if n <= end)
            # A label such as '7' or 'A' could be a score, so it is hidden only where set off.
            name = next((x for x in runs if x in self._stand_ins and _is_wordy(x)), None)
            if name:
                before, after = found[end - len(name)].start(), found[end - 1].end()
                text = text[:before] + self._stand_ins[name] + text[after:]
            end -= len(name) if name else 1
        return text

    def _if_secret(self, found: re.Match[str]) -> str:
        """A label in quotes or brackets, which may have been cut short."""
        start, *cut = re.split(r"…|\.\.\.$", found[0][1:-1], maxsplit=1)
        if cut and any(name.startswith(start) for name in self.secrets):
            return f"{found[0][0]}(hidden name){found[0][-1]}"
        if start in self.secrets and not _is_wordy(_words(start)):
            return f"{found[0][0]}{self._stand_ins[_words(start)]}{found[0][-1]}"
        return found[0]

    def each(self, texts: Iterable[str]) -> list[str]:
        """`prose` for several."""
        return list(map(self.prose, texts))

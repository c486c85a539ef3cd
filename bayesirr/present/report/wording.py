"""The page's words for items and raters, and the hiding of raters' names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from bayesirr.common.errors import RatingsError

HIDDEN = "(name hidden)"
_OUR_NOUN = (
    r"(?P<article>\b[Aa]n? )?(?<![-\w\[])"
    r"(?P<noun>[Ii]tem|[Rr](?:ater|eader|eviewer))(?P<many>s?)\b(?![-_ ]*\d|\[)"
)
_IN_QUOTES = r"(?<!\w)'[^'\n]*'(?!\w)"
_WORD = re.compile(r"\w+")
_SET_OFF = re.compile(r"(?<!\w)'([^'\n]*)'(?!\w)|\[([^\[\]]*)\]")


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
        """Our own words, which may quote the user's."""
        return self.label(self._ours.sub(self._renamed, text) if self._nouns else text)

    @cached_property
    def _by_first_word(self) -> dict[str, list[str]]:
        """Labels such as '7' or 'A' could be our own words, so they are hidden only if set off."""
        found: dict[str, list[str]] = {}
        for name in sorted(self.secrets, key=len, reverse=True):
            if len(name) > 1 and any(map(str.isalpha, name)):
                found.setdefault(_WORD.findall(name)[0], []).append(name)
        return found

    def label(self, text: str) -> str:
        """The user's text, less any rater's name."""
        if not self.secrets:
            return text
        for word in self._by_first_word.keys() & _WORD.findall(text):
            for name in self._by_first_word[word]:
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", HIDDEN, text)
        return _SET_OFF.sub(lambda x: HIDDEN if self._is_secret(x[1] or x[2] or "") else x[0], text)

    def _is_secret(self, text: str) -> bool:
        """Whether it is a rater's label, whole or cut short."""
        start, *cut = re.split(r"…|\.\.\.$", text, maxsplit=1)
        return any(x.startswith(start) for x in self.secrets) if cut else text in self.secrets

    def each(self, texts: Iterable[str]) -> list[str]:
        """`prose` for several."""
        return list(map(self.prose, texts))

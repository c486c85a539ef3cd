"""The words with which people label totals, means and the like."""

import re

from bayesirr.data.cells import folded

_PLAIN = (
    "total|totals|subtotal|overall|mean|means|average|averages|avg|median|stdev|stddev|std|"
    "deviation|variance|count|number|maximum|minimum|range|rank|ranking|weight|weights|possible|"
    "out of|cut off|cutoff|threshold|summe|zwischensumme|gesamt|insgesamt|ergebnis|gesamtergebnis|"
    "mittelwert|durchschnitt|maximale|moyenne|somme|promedio|totale|totaal|gemiddelde|celkem|"
    "průměr|razem|średnia|итого|среднее|合計|合计|平均"
)
# These are people's names or initials too, so they need some other sign.
_SHORT = "max|min|sum|sd|n|all|media|média|suma|soma|summa|var|ave"
_FILLERS = (
    "scores?|points?|pts|punkte|punktzahl|marks?|grade|ratings?|raters?|reviewers?|judges?|items?|"
    "proposals?|applications?|column|row|per|of|by|for|the|grand|sub|standard|dev|st|weighted|"
    "available|given|awarded|panels?|final"
)
_ANY = re.compile(rf"\b(?:{_PLAIN}|{_SHORT})\b")
_ONLY = re.compile(rf"(?:(?:{_PLAIN}|{_SHORT}|{_FILLERS})\b ?)+")


def _words(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", folded(re.sub(r"\(.*\)", "", label))))


def hints(label: str) -> bool:
    """Whether a label holds such a word, as 'Biology total' does, and 'Total Recall' too."""
    text = _words(label)
    return bool(_ANY.search(text)) and not re.fullmatch(_SHORT, text)


def says_summary(label: str, odd: bool) -> bool:
    """Whether a label is made of such words alone. One that may be a name must also be `odd`."""
    text = _words(label)
    return odd if re.fullmatch(_SHORT, text) else hints(label) and bool(_ONLY.fullmatch(text))

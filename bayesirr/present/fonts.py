"""Fonts for labels in scripts that matplotlib's own font lacks."""

import warnings
from functools import cache
from typing import Any

from bayesirr.common.errors import quoted


@cache
def _has(path: str, character: str) -> bool:
    from matplotlib.font_manager import get_font

    try:
        return bool(get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError):
        return False


@cache
def _family_with(character: str) -> str | None:
    from matplotlib.font_manager import fontManager

    # The font of last resort has every character, as a box.
    fonts = (x for x in fontManager.ttflist if "Last Resort" not in x.name and x.style == "normal")
    return next((font.name for font in fonts if _has(font.fname, character)), None)


def find_fonts(texts: list[Any]) -> None:
    """Give each text of a plot the installed fonts it needs, or warn that none will do."""
    from matplotlib.font_manager import findfont

    boxed = []
    for text in texts:
        label = text.get_text()
        if label.isascii():
            continue
        usual = findfont(text.get_fontproperties())
        families = [_family_with(x) for x in label if not x.isspace() and not _has(usual, x)]
        text.set_fontfamily([*text.get_fontfamily(), *dict.fromkeys(filter(None, families))])
        if None in families:
            boxed.append(label)
    if boxed:
        labels = quoted(list(dict.fromkeys(boxed)), most=3)
        warnings.warn(
            f"No installed font can draw {labels}, so the plot shows boxes there. "
            "Install one for that script, such as Noto Sans, or use the report, which the browser "
            "draws.",
            stacklevel=3,
        )

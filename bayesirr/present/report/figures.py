"""A plot as two pictures for the page: one for a wide screen, and one for a phone."""

import base64
import io
import threading
import warnings
from dataclasses import dataclass
from typing import Any

from bayesirr.common.result import Result
from bayesirr.present.plots import figure_of
from bayesirr.present.report.wording import Wording

_RASTER_DPI = 130
# Matplotlib's parsers and the warning filters are shared by all threads.
_drawing = threading.Lock()


@dataclass(frozen=True)
class Picture:
    """An SVG file in base 64. `box` is where its axes are, in percent from the left and the top."""

    content: str
    box: dict[str, float]


def pictures(result: Result, kind: str, wording: Wording) -> dict[str, Picture]:
    """The plot at both widths, in the page's words."""
    with _drawing, warnings.catch_warnings():
        # Text stays text, so the browser draws any script that matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return {
            width: _picture(figure_of(result, kind, narrow=width == "narrow", words=wording))
            for width in ("wide", "narrow")
        }


def _picture(figure: Any) -> Picture:
    from matplotlib.backends.backend_mixed import MixedModeRenderer
    from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG

    # `savefig` does this only by a global setting, which would be the user's too.
    class TextAsText(RendererSVG):
        _draw_text_as_path = RendererSVG._draw_text_as_text

    FigureCanvasSVG(figure)
    figure.dpi = 72
    width, height = figure.get_size_inches()
    content = io.StringIO()
    svg = TextAsText(
        72 * width, 72 * height, content, image_dpi=_RASTER_DPI, metadata={"Date": None}
    )
    figure.draw(MixedModeRenderer(figure, width, height, _RASTER_DPI, svg))
    svg.finalize()
    place = figure.axes[0].get_position()
    box = {"left": place.x0, "width": place.width, "top": 1 - place.y1, "height": place.height}
    encoded = base64.b64encode(content.getvalue().encode()).decode()
    return Picture(encoded, {side: round(100 * x, 2) for side, x in box.items()})

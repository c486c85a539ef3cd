"""Filling in the templates, and packing what a page's script needs."""

import base64
import gzip
import hashlib
import json
from datetime import date
from functools import cache
from importlib import resources
from typing import Any

from bayesirr.common.version import __version__


def _file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def _template(name: str) -> Any:
    import jinja2

    engine = jinja2.Environment(
        loader=jinja2.FunctionLoader(_file),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    # Any character may be written as its code, which no CSS or HTML parser can misread.
    engine.filters["css"] = lambda text: "".join(
        x if x.isalnum() else f"\\{ord(x):x} " for x in text
    )
    return engine.get_template(name)


def render(name: str, **values: Any) -> str:
    """A whole page. The browser is told to run our one script, and to fetch nothing."""
    script = _file("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    shared = {"script": script, "digest": digest, "today": date.today(), "version": __version__}
    return _template(name).render(**shared, **values)


def packed(data: Any) -> str:
    """JSON, compressed and in base 64, so that it is small and no label in it can be markup."""
    text = json.dumps(data, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()

"""One module for each result or family of results, with its plots, its words and its command.

Importing a module registers them. A result's first plot is its default.
"""

from importlib import import_module

for _view in (
    "ratings",
    "reliability",
    "groups",
    "restriction",
    "sensitivity",
    "planning",
    "ranks",
    "funding",
    "merits",
    "checks",
    "evidence",
    "criteria",
    "referees",
    "overview",
):
    import_module(f"{__name__}.{_view}")

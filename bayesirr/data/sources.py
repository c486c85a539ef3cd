"""Opening whatever holds the ratings: frames, text, workbooks and statistics packages' files."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data import workbooks
from bayesirr.data.cells import as_text
from bayesirr.data.table import SOURCE, Table, stacked
from bayesirr.data.text import read_text

MOST_BYTES = 2_000_000_000


def open_table(
    source: Any,
    wanted: Sequence[Any],
    sheet: Any = None,
    encoding: str | None = None,
    scores: Sequence[Any] = (),
) -> Table:
    """The table whose header holds the `wanted` columns. Several files or sheets are stacked.

    A merged cell is repeated down its rows, unless it is in one of the columns of `scores`.
    """
    sources = checks.several("source", source) if isinstance(source, list | tuple) else [source]
    sheets = None if sheet is None else [str(name) for name in checks.several("sheet", sheet)]
    own = [name for name in wanted if name != SOURCE]
    tables = []
    for one, name in zip(sources, _names(sources), strict=True):
        found = _open(one, own, sheets, encoding, scores)
        for table in found:
            parts = [name] if len(sources) > 1 or len(found) == 1 else []
            if len(found) > 1:
                parts.append(table.source.names[0])
            label = np.array(["/".join(parts)], object)
            tables.append(replace(table, source=replace(table.source, names=label)))
    if len({table.source.names[0] for table in tables}) < len(tables):
        raise RatingsError("One file or sheet is named twice. Name each once.")
    for table in tables if len(tables) > 1 else []:
        if not table.levels and (lacking := [name for name in own if not table.has(name)]):
            raise RatingsError(
                f"'{table.source.names[0]}' has no column {quoted(lacking)}. Give every file or "
                f"sheet the same names. Its columns are {quoted(table.header, most=12)}."
            )
    whole = stacked(tables)
    return whole.with_source() if len(tables) > 1 or SOURCE in wanted else whole


def _names(sources: Sequence[Any]) -> list[str]:
    """Each file's stem or, where stems repeat, its path from the folder that they share."""
    if not all(isinstance(one, str | os.PathLike) for one in sources):
        return [f"table {at}" for at in range(1, len(sources) + 1)]
    paths = [Path(one).expanduser().resolve() for one in sources]
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]


def _open(
    source: Any,
    wanted: Sequence[Any],
    sheets: list[str] | None,
    encoding: Any,
    scores: Sequence[Any],
) -> list[Table]:
    if type(source).__module__.startswith("polars") and hasattr(source, "lazy"):
        source = pd.DataFrame(source.lazy().collect().to_dict(as_series=False))
    if isinstance(source, pd.DataFrame):
        return [_from_frame(source, "table")]
    if not isinstance(source, str | os.PathLike):
        raise RatingsError(f"Expected a path or a DataFrame, but got {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.exists() or path.is_dir():
        raise RatingsError(f"There is no file '{source}'. Check the name and the folder.")
    if path.stat().st_size > MOST_BYTES:
        raise RatingsError(
            f"'{path.name}' is over the limit of {MOST_BYTES / 1e9:g} GB. "
            "Save only the columns that the analysis needs."
        )
    ending = path.suffix.lower()
    if ending in workbooks.ENDINGS:
        return workbooks.read_workbook(path, wanted, sheets, scores)
    if ending in _PACKAGES:
        return _from_package(path, sheets)
    return [read_text(path, wanted, encoding)]


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    if isinstance(frame.columns, pd.MultiIndex) and frame.columns.nlevels == 2:
        frame = frame.reset_index() if any(frame.index.names) else frame
        levels = tuple((as_text(upper), as_text(lower)) for upper, lower in frame.columns)
        names = [" ".join(filter(None, pair)) for pair in levels]
        return replace(Table.of(frame.set_axis(names, axis=1), name), levels=levels)
    in_index = [x for x in frame.index.names if x is not None and x not in frame.columns]
    return Table.of(frame.reset_index(in_index) if in_index else frame, name)


def _r_objects(path: Path) -> dict[str, Any]:
    import rdata

    return {"": rdata.read_rds(path)} if path.suffix.lower() == ".rds" else rdata.read_rda(path)


def _labelled(path: Path) -> dict[str, Any]:
    """Stata's or SPSS's stored values, and not their labels, which would lose a score's number."""
    if path.suffix.lower() == ".dta":
        return {"": pd.read_stata(path, convert_categoricals=False)}
    import pyreadstat

    return {"": pyreadstat.read_sav(path)[0]}


_PACKAGES: dict[str, Callable[[Path], dict[str, Any]]] = {
    **dict.fromkeys((".dta", ".sav", ".zsav"), _labelled),
    **dict.fromkeys((".rda", ".rdata", ".rds"), _r_objects),
    ".parquet": lambda path: {"": pd.read_parquet(path)},
}


def _from_package(path: Path, sheets: list[str] | None) -> list[Table]:
    """The data frame in a file. An R workspace's frames are chosen as sheets are."""
    try:
        with warnings.catch_warnings(action="ignore"):
            objects = _PACKAGES[path.suffix.lower()](path)
    except ImportError as error:
        library = "pyarrow" if path.suffix.lower() == ".parquet" else "pyreadstat"
        raise RatingsError(
            f"Reading '{path.name}' needs {library}. Install it with `pip install {library}`."
        ) from error
    except MemoryError:
        raise
    except Exception as error:
        # Each library has its own kinds of exception for a damaged file.
        raise RatingsError(
            f"'{path.name}' is not a readable {path.suffix} file. Save it again, or as .csv."
        ) from error
    frames = {str(name): x for name, x in objects.items() if isinstance(x, pd.DataFrame)}
    if not frames:
        raise RatingsError(f"'{path.name}' holds no data frame. Save the ratings as one.")
    if len(frames) > 1 and not (sheets and set(sheets) <= set(frames)):
        raise RatingsError(f"'{path.name}' holds {quoted(list(frames))}. Name one in `sheet`.")
    return [_from_frame(frames[x], x) for x in (sheets if len(frames) > 1 and sheets else frames)]

"""Public peer-review data, fetched on first use and checked against its checksum."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.files import cache_folder, require_cache
from bayesirr.data.ratings import Ratings
from bayesirr.data.reader import read_ratings

_HOST = "https://raw.githubusercontent.com"
_SHINY = f"{_HOST}/patriciamar/ShinyItemAnalysis/15a8f5b6602acf35465026be2e2c1dd7b43f82b4/data"
_LOTTERY = f"{_HOST}/akgoldberg/lottery/75013172ed03ef2ddebfe611abb5bf4a665b6ddd/data/SwissNSFData"


@dataclass(frozen=True)
class Source:
    """Where a data set lives, and whose it is."""

    folder: str
    file: str
    sha256: str
    credit: str


SOURCES = {
    "aibs": Source(
        _SHINY,
        "AIBS.rda",
        "0ab9087f10283715aa6bb9d50745a0580ee7902ca2bca3daa8f870b20c6bf57f",
        "AIBS; Gallo 2021, doi:10.6084/m9.figshare.12728087",
    ),
    "nih": Source(
        _SHINY,
        "NIH.rda",
        "5f137a5573705cfbf50282801b3aa9cdc00ceb613fa439ea13a76bc99f9df0eb",
        "NIH; Erosheva et al. 2020, doi:10.17605/OSF.IO/4D6RX",
    ),
    "snsf": Source(
        _LOTTERY,
        "mint_sections.csv",
        "0d8a60a1269abdb831cc75859c76beeab4c97db045964583be7200588a57f488",
        "SNSF; Heyard et al. 2022, doi:10.5281/zenodo.4531160",
    ),
}
CRITERIA = {
    "aibs": ["Innovation", "Approach", "Investig", "Signif"],
    "nih": ["Significance", "Investigator", "Innovation", "Approach", "Environment"],
}


def load(name: str, *, criteria: bool | Sequence[str] = False, weights: Any = None) -> Ratings:
    """Load "aibs", "nih" or "snsf", with its scale, best end and other columns.

    The file is downloaded once into the cache. If `BAYESIRR_DATA` names a folder, it is read
    from there and nothing is downloaded.

    Parameters
    ----------
    criteria, weights
        True reads the criteria of AIBS or NIH in place of the overall score, and a list reads
        some of them. AIBS's "Impact" is mostly blank, so it is read only if it is listed.

    Returns
    -------
    Ratings
        Its `source` credits the data's owners.

    Examples
    --------
    >>> bi.datasets.load("aibs")
    """
    source = SOURCES[checks.choice("name", name, list(SOURCES))]
    if criteria and name not in CRITERIA:
        raise RatingsError(f"The {name} data have no criteria. Those of aibs and nih do.")
    if weights is not None and not criteria:
        raise RatingsError("`weights` are for the criteria. Give criteria=True too.")
    path = _fetch(source)
    columns = CRITERIA[name] if criteria is True else list(criteria or ["Score"])
    ratings = _snsf(path) if name == "snsf" else _erosheva(path, name, columns, weights)
    return replace(ratings, source=source.credit)


def _fetch(source: Source) -> Path:
    url = f"{source.folder}/{source.file}"
    if folder := os.environ.get("BAYESIRR_DATA"):
        path = Path(folder).expanduser() / source.file
        if not path.is_file():
            raise RatingsError(
                f"BAYESIRR_DATA ('{folder}') has no {source.file}. Get it from {url}."
            )
        if hashlib.sha256(path.read_bytes()).hexdigest() != source.sha256:
            raise RatingsError(f"'{path}' fails its checksum. Get it again from {url}.")
        return path
    import pooch

    kept = cache_folder() / "data"
    if not os.path.isfile(kept / source.file):  # noqa: PTH113 - Path.is_file can raise.
        require_cache(kept)
    try:
        return Path(pooch.retrieve(url, source.sha256, source.file, kept))
    except (OSError, ValueError) as error:
        reason = "it fails its checksum" if isinstance(error, ValueError) else type(error).__name__
        raise RatingsError(
            f"Could not download {url} ({reason}). Try again, or put the file in a folder and "
            "set BAYESIRR_DATA to that folder."
        ) from error


def _erosheva(path: Path, name: str, columns: list[str], weights: Any) -> Ratings:
    import rdata

    return read_ratings(
        rdata.read_rda(path)[name.upper()],
        item="ID",
        rater="RevID",
        score=columns,
        incomplete="average" if len(columns) > 1 else None,
        weights=weights,
        panel="SRG" if name == "nih" else None,
        best="low",
        scale=range(1, 10) if name == "nih" else np.arange(10, 51) / 10,
    )


def _snsf(path: Path) -> Ratings:
    table = pd.read_csv(path, dtype=str)
    # Each section calls its own members voter1 to voter9.
    table["assessor"] = table["section"] + "_" + table["assessor"]
    return read_ratings(
        table.rename(columns={"Fund": "funded"}),
        item="proposal",
        rater="assessor",
        score="grade",
        panel="section",
        best="high",
        scale=["D", "C", "BC", "B", "AB", "A"],
    )

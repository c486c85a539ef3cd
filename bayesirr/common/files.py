"""Where files are cached, and writing that cannot damage an earlier file."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from bayesirr.common.errors import RatingsError

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    """The folder in `BAYESIRR_CACHE`, or the user's cache folder."""
    chosen = os.environ.get("BAYESIRR_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else user_cache_path("bayesirr", False)


def writable(path: PathLike) -> Path:
    """The full path of an output file, refused if it plainly cannot be written."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise RatingsError(f"Cannot write '{path}': its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise RatingsError(f"Cannot write '{path}': it is not a plain file. Give a file name.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = writable(path)
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        scratch.touch()
        if target.exists():
            # Scores are often confidential, so a file that was made private stays private.
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)

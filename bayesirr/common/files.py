"""Where files are cached, and writing that cannot damage an earlier file."""

import os
import secrets
import shutil
import tempfile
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


def require_cache(folder: Path, fault: type[Exception] = RatingsError) -> None:
    """Make a folder in the cache, or raise `fault` if it cannot be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe = folder / f".{secrets.token_hex(6)}"
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise fault(
            f"Cannot write to the cache, '{cache_folder()}' ({error.strerror}). Set "
            "BAYESIRR_CACHE to a folder that you can write to."
        ) from error


def writable(path: PathLike) -> Path:
    """The full path of an output file, refused if a trial shows that it cannot be written."""
    target = Path(path).expanduser().resolve()
    if len(os.fsencode(target.name)) > 255:
        raise RatingsError(f"Cannot write '{path}': the name is too long. Shorten it.")
    if not os.path.isdir(target.parent):  # noqa: PTH112 - Path.is_dir raises if access is denied.
        raise RatingsError(f"Cannot write '{path}': its folder does not exist. Create it first.")
    if os.path.exists(target) and not target.is_file():  # noqa: PTH110
        raise RatingsError(f"Cannot write '{path}': it is not a plain file. Give a file name.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
        if target.exists():
            target.open("r+b").close()
    except OSError as error:
        raise RatingsError(
            f"Cannot write '{path}' ({error.strerror}). Close it if another program has it open, "
            "or choose another place."
        ) from error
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
    except OSError as error:
        # The scratch name would mean nothing to the user.
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)

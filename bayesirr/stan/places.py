"""Folders that Stan's tools can work in, whatever the user's own folders are called.

`make` cannot take a path with a space, CmdStan reads a comma as a list of files, and on Windows
it reads paths in the local code page.
"""

import atexit
import hashlib
import os
import re
import stat
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from bayesirr.common.errors import NoStanError

_PLAIN = re.compile(r"[\w./\\:~+-]+", re.ASCII)
# It waits for this process to end, however that happens, and removes the folders named to it.
_SWEEPER = """
import os, shutil, sys, time
folders = [os.fsdecode(name) for name in sys.stdin.buffer.read().split(b"\\0") if name]
for _ in range(100):
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    if not any(map(os.path.exists, folders)):
        break
    time.sleep(0.1)
"""
_lock = threading.Lock()


def is_plain(path: Path) -> bool:
    """Whether `make` and the shell take the path as it is."""
    return bool(_PLAIN.fullmatch(str(path)))


def system_temp() -> Path:
    """The temp folder that belongs to no user."""
    return Path(os.environ["SYSTEMROOT"], "Temp") if os.name == "nt" else Path("/tmp")


def new_folder(*, for_make: bool = False) -> Path:
    """A temp folder that only this user can open, and that cannot outlast this process.

    It is in the user's own temp folder if the tool that needs it can work there.
    """
    parent = Path(tempfile.gettempdir()).resolve()
    misread = "," in str(parent) or (os.name == "nt" and not str(parent).isascii())
    if misread or (for_make and not is_plain(parent)):
        parent = system_temp()
    folder = Path(tempfile.mkdtemp(prefix="bayesirr-", dir=parent)).resolve()
    # Without a sweeper, the folder is still removed on every end that Python lives through.
    with _lock, suppress(OSError):
        names = _sweeper().stdin
        assert names is not None
        names.write(os.fsencode(folder) + b"\0")
    return folder


@cache
def _sweeper() -> "subprocess.Popen[bytes]":
    # With no terminal of its own, it survives the closing of ours.
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _SWEEPER],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=Path(sys.executable).anchor,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )

    @atexit.register
    def dismiss() -> None:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=1)

    return process


def plain_name(folder: Path) -> Path:
    """A lasting name for a folder that `make` can take. The files stay where they are."""
    if is_plain(folder):
        return folder
    name = _short_name(folder) if os.name == "nt" else _link_to(folder)
    if name is None or not is_plain(name):
        raise NoStanError(
            f"Stan cannot be built in '{folder}', and no private name could be made for it. Set "
            "BAYESIRR_CACHE to a folder of yours whose path has only plain letters and digits."
        )
    return name


def _short_name(folder: Path) -> Path:
    from cmdstanpy.utils import windows_short_path

    return Path(windows_short_path(str(folder)))


def _link_to(folder: Path) -> Path | None:
    """A symbolic link, in a folder that is checked each time to be this user's alone."""
    links = system_temp() / f"bayesirr-links-{os.getuid()}"
    link = links / hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    with suppress(OSError):
        links.mkdir(mode=0o700, exist_ok=True)
        found = links.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o22:
            with suppress(FileExistsError):
                link.symlink_to(folder)
            return link if link.readlink() == folder else None
    return None

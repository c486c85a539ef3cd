"""Finding the user's CmdStan, or installing conda-forge's into the cache."""

import asyncio
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bayesirr.common.errors import NoStanError, StanError
from bayesirr.common.files import cache_folder, require_cache
from bayesirr.stan.places import plain_name

INSTALLED_VERSION = "2.39"
OLDEST_VERSION = (2, 37)
CHANNEL = "conda-forge"
WAYS_OUT = (
    'Without Stan, `fit_irr` with engine="exact" fits the normal one-way and crossed models, with '
    "no covariates, and `fund` then gives a funding list. To get Stan, set CMDSTAN, install a "
    "self-contained wheel, or run `bayesirr setup` online, with 2 GB of free disk."
)
# After a failed install, the network is left alone for this long, except by `setup`.
QUIET_SECONDS = 3600
_INDEX_SECONDS = 120


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder and, if we installed it, the conda environment that holds its compiler."""

    cmdstan: Path
    environment: Path | None = None

    @property
    def version(self) -> tuple[int, ...]:
        """The release, or () if the folder is not a CmdStan."""
        makefile = self.cmdstan / "makefile"
        text = makefile.read_text(encoding="utf-8") if makefile.is_file() else ""
        found = re.search(r"^CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", text, re.MULTILINE)
        return tuple(map(int, found.groups())) if found else ()

    @property
    def libraries(self) -> list[Path]:
        """Where its programs find TBB and the compiler's libraries on Windows."""
        if self.environment is None:
            return [self.cmdstan / "stan/lib/stan_math/lib/tbb"]
        inside = ("Library/bin", "Library/ucrt64/bin", "Library/mingw-w64/bin", ".")
        return [self.environment / folder for folder in inside]

    def activation(self) -> str:
        """Shell lines that put the compiler on the path."""
        if self.environment is None:
            return ""
        from rattler.shell import ActivationVariables, Shell, activate

        shell = Shell.cmd_exe if os.name == "nt" else Shell.bash
        return activate(self.environment, ActivationVariables(), shell).script

    def __str__(self) -> str:
        owner = "yours" if self.environment is None else "installed by bayesirr"
        return f"CmdStan {'.'.join(map(str, self.version))} at {self.cmdstan} ({owner})"


def say(message: str) -> None:
    """Tell the user about slow work, keeping standard output for results."""
    print(message, file=sys.stderr, flush=True)


def find_toolchain() -> Toolchain:
    """The CmdStan in `CMDSTAN`, else the newest in ~/.cmdstan, else ours, installed if need be."""
    if named := os.environ.get("CMDSTAN"):
        own = Toolchain(Path(named).expanduser().resolve())
        if own.version < OLDEST_VERSION:
            raise StanError(
                f"CMDSTAN is '{named}', which is not a CmdStan 2.37 or later. Correct it, or "
                "unset it and bayesirr will install its own."
            )
        return own
    found = [Toolchain(folder) for folder in Path.home().glob(".cmdstan/cmdstan-*")]
    usable = [one for one in found if one.version >= OLDEST_VERSION]
    return max(usable, key=lambda one: one.version) if usable else _managed()


def forget_failure() -> None:
    """Let the next search try to install at once."""
    with suppress(OSError):
        _failure_note().unlink()


def require_command_line_tools() -> None:
    """On a Mac, conda-forge's compiler needs Apple's headers and linker."""
    if platform.system() != "Darwin":
        return
    with suppress(OSError):
        # Unlike `xcrun`, this opens no dialogue when the tools are missing.
        asked = subprocess.run(["xcode-select", "--print-path"], capture_output=True, text=True)
        if asked.returncode == 0 and Path(asked.stdout.strip()).is_dir():
            return
    raise NoStanError(
        "On a Mac, Stan needs Apple's Command Line Tools. Install them with `xcode-select "
        f"--install`, and try again. {WAYS_OUT}"
    )


def _failure_note() -> Path:
    return cache_folder() / "failed-install.txt"


def _managed() -> Toolchain:
    folder = cache_folder() / f"cmdstan-{INSTALLED_VERSION}"
    # A conda environment records its own path and cannot be renamed into place, so a marker
    # written last says that it is whole.
    marker = folder / "complete"
    if not os.path.exists(marker):  # noqa: PTH110 - Path.exists raises if access is denied.
        require_command_line_tools()
        require_cache(folder.parent, NoStanError)
        with FileLock(f"{folder}.lock"):
            if not marker.exists():
                _refuse_after_failure()
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(exist_ok=True)
                _install(folder, plain_name(folder))
                marker.touch()
    environment = plain_name(folder)
    inside = "Library/bin/cmdstan" if os.name == "nt" else "bin/cmdstan"
    return Toolchain(environment / inside, environment)


def _refuse_after_failure() -> None:
    note = _failure_note()
    if note.exists() and abs(time.time() - note.stat().st_mtime) < QUIET_SECONDS:
        raise NoStanError(
            "Could not install CmdStan when it was last tried, within the hour "
            f"({note.read_text(encoding='utf-8')}). {WAYS_OUT}"
        )


def _install(environment: Path, known_as: Path) -> None:
    say(f"No CmdStan found. Installing CmdStan {INSTALLED_VERSION} and a compiler, once.")
    packages = environment.with_name("downloads")
    loop = asyncio.new_event_loop()
    task = loop.create_task(_download(environment, known_as, packages))
    # A notebook already runs an event loop in this thread, so ours needs another.
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(loop.run_until_complete, task).result()
        except Exception as error:
            first_line = str(error).strip().split("\n")[0]
            reason = re.sub(r" for url \(.*\)", "", first_line) or "the network did not answer"
            say("The install failed.")
            with suppress(OSError):
                _failure_note().write_text(reason, encoding="utf-8")
            raise NoStanError(f"Could not install CmdStan ({reason}). {WAYS_OUT}") from error
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.submit(loop.close)
    shutil.rmtree(packages, ignore_errors=True)


async def _download(environment: Path, known_as: Path, packages: Path) -> None:
    import rattler

    async with asyncio.timeout(_INDEX_SECONDS):
        records = await rattler.solve(
            [CHANNEL],
            [f"cmdstan={INSTALLED_VERSION}"],
            gateway=rattler.Gateway(cache_dir=packages / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    size = sum(record.size or 0 for record in records) / 1e6
    say(f"Fetching {len(records)} packages ({size:.0f} MB) from {CHANNEL} into {environment}")
    await rattler.install(
        records,
        environment,
        cache_dir=packages,
        show_progress=True,
        alternative_target_prefix=known_as,
    )

"""Finding the user's CmdStan, or installing conda-forge's into the cache."""

import asyncio
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bayesirr.common.errors import StanError
from bayesirr.common.files import cache_folder

INSTALLED_VERSION = "2.39"
OLDEST_VERSION = (2, 37)
CHANNEL = "conda-forge"
WAYS_OUT = (
    'You can: use engine="exact" (--engine exact), which fits the one-way model without Stan; '
    "set CMDSTAN to a CmdStan 2.37 or later that you have; or run `bayesirr setup` again once "
    "the machine is online and has 2 GB of free disk."
)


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


def _managed() -> Toolchain:
    environment = cache_folder() / f"cmdstan-{INSTALLED_VERSION}"
    # A conda environment records its own path and cannot be renamed into place, so a marker
    # written last says that it is whole.
    marker = environment / "complete"
    if not marker.exists():
        if " " in str(environment):
            raise StanError(
                f"CmdStan cannot be built in a path with a space ('{environment}'). "
                "Set BAYESIRR_CACHE to a folder without one."
            )
        environment.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{environment}.lock"):
            if not marker.exists():
                shutil.rmtree(environment, ignore_errors=True)
                _install(environment)
                marker.touch()
    inside = "Library/bin/cmdstan" if os.name == "nt" else "bin/cmdstan"
    return Toolchain(environment / inside, environment)


def _install(environment: Path) -> None:
    say(f"No CmdStan found. Installing CmdStan {INSTALLED_VERSION} and a compiler, once.")
    packages = environment.with_name("downloads")
    loop = asyncio.new_event_loop()
    task = loop.create_task(_download(environment, packages))
    # A notebook already runs an event loop in this thread, so ours needs another.
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(loop.run_until_complete, task).result()
        except Exception as error:
            reason = str(error).strip().split("\n")[0]
            raise StanError(f"Could not install CmdStan ({reason}). {WAYS_OUT}") from error
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.submit(loop.close)
    shutil.rmtree(packages, ignore_errors=True)


async def _download(environment: Path, packages: Path) -> None:
    import rattler

    records = await rattler.solve(
        [CHANNEL],
        [f"cmdstan={INSTALLED_VERSION}"],
        gateway=rattler.Gateway(cache_dir=packages / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    size = sum(record.size or 0 for record in records) / 1e6
    say(f"Fetching {len(records)} packages ({size:.0f} MB) from {CHANNEL} into {environment}")
    await rattler.install(records, environment, cache_dir=packages, show_progress=True)

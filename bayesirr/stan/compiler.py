"""Compiling each Stan program once, into a locked cache."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from filelock import FileLock

from bayesirr.common.errors import NoStanError
from bayesirr.common.files import cache_folder, replacing, require_cache
from bayesirr.stan.jobs import run_jobs, scratch_folder
from bayesirr.stan.toolchain import (
    WAYS_OUT,
    Toolchain,
    find_toolchain,
    forget_failure,
    require_command_line_tools,
    say,
)

_BUILD = "import sys, cmdstanpy; cmdstanpy.compile_stan_file(sys.argv[1], {})"
_SUFFIX = ".exe" if os.name == "nt" else ""
# Only a self-contained wheel has this folder, with every program and the libraries they need.
BUNDLED = Path(__file__).resolve().parents[1] / "programs"


def source_folder() -> Path:
    """`stan_models/`: inside the package in a wheel, and beside it in a clone."""
    package = Path(__file__).parents[1]
    inside = package / "stan_models"
    return inside if inside.is_dir() else package.parent / "stan_models"


def program_names() -> list[str]:
    """The Stan programs that ship with the package."""
    return sorted(file.stem for file in source_folder().glob("*.stan"))


@cache
def source_of(name: str) -> str:
    """A program that ships with the package, as one text."""
    return with_includes((source_folder() / f"{name}.stan").read_text(encoding="utf-8"))


def with_includes(program: str) -> str:
    """The program with its included files in place, so that one text decides its cache key."""
    return "\n".join(
        (source_folder() / line.split()[1]).read_text(encoding="utf-8")
        if line.strip().startswith("#include")
        else line
        for line in program.splitlines()
    )


def executable(name: str, source: str | None = None, *, optimised: bool = True) -> Path:
    """The compiled program, built now if this source and this CmdStan have not met before.

    One that is not `optimised` runs more slowly, and compiles far sooner if it has many functions.
    """
    if source is None and (bundled := BUNDLED / f"{name}{_SUFFIX}").is_file():
        return bundled
    script = _BUILD.format("stanc_options={'O1': True}" if optimised else "cpp_options={'O': '0'}")
    source = source_of(name) if source is None else source
    toolchain = find_toolchain()
    # The program finds its libraries by absolute path, so the toolchain's place is in the key.
    key = "\0".join([source, script, str(toolchain), platform.machine()])
    digest = hashlib.sha256(key.encode()).hexdigest()[:16]
    target = cache_folder() / "models" / digest / f"{name}{_SUFFIX}"
    if not _is_whole(target):
        require_cache(target.parent, NoStanError)
        with FileLock(target.with_name("lock")):
            if not _is_whole(target):
                when = "again, since its copy is damaged" if _sum_file(target).exists() else "once"
                say(f"Compiling the Stan program '{name}', {when} (up to a few minutes).")
                _build(source, script, toolchain, target)
    return target


def libraries(program: Path) -> list[Path]:
    """The folders in which Windows must look for a program's libraries."""
    return [BUNDLED] if program.parent.resolve() == BUNDLED else find_toolchain().libraries


def _sum_file(program: Path) -> Path:
    return program.with_name("sha256")


@cache
def _checksum(program: Path, *stamp: int) -> bytes:
    """`stamp` changes with the file, so an untouched one is read once."""
    return hashlib.sha256(program.read_bytes()).digest()


def _is_whole(program: Path) -> bool:
    with suppress(OSError):
        found = program.stat()
        checksum = _checksum(program, found.st_size, found.st_mtime_ns, found.st_ino)
        can_run = bool(found.st_mode & 0o100)
        return can_run and checksum == _sum_file(program).read_bytes()
    return False


def _build(source: str, build: str, toolchain: Toolchain, target: Path) -> None:
    require_command_line_tools()
    with scratch_folder(for_make=True) as folder:
        program = folder / f"{target.stem}.stan"
        program.write_text(source, encoding="utf-8")
        (folder / "build.py").write_text(build, encoding="utf-8")
        # Python's path goes in a variable, since a Windows script cannot hold accents.
        if os.name == "nt":
            script = folder / "build.bat"
            shell = ["cmd", "/c"]
            python = "%BAYESIRR_PYTHON%"
        else:
            script = folder / "build.sh"
            shell = ["bash"]
            python = "$BAYESIRR_PYTHON"
        line = f'"{python}" build.py {program.name}'
        script.write_text(f"{toolchain.activation()}\n{line}\n", encoding="utf-8")
        log = folder / "build.log"
        variables = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(folder))
        variables |= {"CMDSTAN": str(toolchain.cmdstan), "BAYESIRR_PYTHON": sys.executable}
        with log.open("wb") as output:
            # Not subprocess.run: on an interrupt it kills the shell alone and orphans the compiler.
            subprocess.Popen(
                [*shell, str(script)],
                env=variables,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            ).wait()
        built = folder / target.name
        if not built.exists():
            ending = log.read_text(encoding="utf-8", errors="replace")[-2500:]
            raise NoStanError(f"Could not compile with {toolchain}:\n{ending}\n{WAYS_OUT}")
        _publish(built, target)


def _publish(built: Path, target: Path) -> None:
    # A damaged copy may be read-only, and would pass its mode on.
    target.unlink(missing_ok=True)
    with replacing(target) as staged:
        shutil.copy(built, staged)
    _sum_file(target).write_bytes(_checksum(built))


def setup() -> str:
    """Install CmdStan if need be and compile every program.

    Returns
    -------
    str
        The CmdStan and the programs that were found.

    Examples
    --------
    >>> print(bi.setup())
    """
    # The longest goes first, so that no core is left to wait for it.
    names = sorted(program_names(), key=lambda name: -len(source_of(name)))
    if BUNDLED.is_dir():
        return f"This wheel holds its {len(names)} Stan programs, compiled, in {BUNDLED}"
    forget_failure()
    toolchain = find_toolchain()
    # A compiler takes about 2 GB, and a user's CmdStan may build shared parts on first use.
    workers = psutil.virtual_memory().available // 3_000_000_000 if toolchain.environment else 1
    built = run_jobs(executable, names, label="", progress=False, most_workers=max(1, workers))
    lines = [f"{name}: {path}" for name, path in zip(names, built, strict=True)]
    return "\n".join([str(toolchain), *lines])

"""Compiling each Stan program once, into a locked cache."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import psutil
from filelock import FileLock

from bayesirr.common.errors import StanError
from bayesirr.common.files import cache_folder, replacing
from bayesirr.stan.jobs import run_jobs, scratch_folder
from bayesirr.stan.toolchain import WAYS_OUT, Toolchain, find_toolchain, say

_BUILD = "import sys, cmdstanpy; cmdstanpy.compile_stan_file(sys.argv[1], stanc_options={})"
_SUFFIX = ".exe" if os.name == "nt" else ""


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
    script = _BUILD.format({"O1": True} if optimised else {})
    source = source_of(name) if source is None else source
    toolchain = find_toolchain()
    # The program finds its libraries by absolute path, so the toolchain's place is in the key.
    key = "\0".join([source, script, str(toolchain), platform.machine()])
    digest = hashlib.sha256(key.encode()).hexdigest()[:16]
    target = cache_folder() / "models" / digest / f"{name}{_SUFFIX}"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name("lock")):
            if not target.exists():
                say(f"Compiling the Stan program '{name}', once (under a minute or so).")
                _build(source, script, toolchain, target)
    return target


def _build(source: str, build: str, toolchain: Toolchain, target: Path) -> None:
    with scratch_folder() as folder:
        program = folder / f"{target.stem}.stan"
        program.write_text(source, encoding="utf-8")
        command = [sys.executable, "-c", build, str(program)]
        if os.name == "nt":
            script = folder / "build.bat"
            shell = ["cmd", "/c"]
            line = subprocess.list2cmdline(command)
        else:
            script = folder / "build.sh"
            shell = ["bash"]
            line = shlex.join(command)
        script.write_text(f"{toolchain.activation()}\n{line}\n", encoding="utf-8")
        log = folder / "build.log"
        variables = os.environ | {"CMDSTAN": str(toolchain.cmdstan), "TMPDIR": str(folder)}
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
            raise StanError(f"Could not compile with {toolchain}:\n{ending}\n{WAYS_OUT}")
        with replacing(target) as staged:
            shutil.copy(built, staged)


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
    toolchain = find_toolchain()
    names = program_names()
    # A compiler takes about 2 GB, and a user's CmdStan may build shared parts on first use.
    workers = psutil.virtual_memory().available // 3_000_000_000 if toolchain.environment else 1
    built = run_jobs(executable, names, label="", progress=False, most_workers=max(1, workers))
    lines = [f"{name}: {path}" for name, path in zip(names, built, strict=True)]
    return "\n".join([str(toolchain), *lines])

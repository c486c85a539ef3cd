"""Build a wheel that holds the compiled Stan programs: python scripts/build_wheel.py [FOLDER]

The wheel is for this kind of machine, and needs no download and no compiler where it is installed.
It goes in `dist` unless a folder is given. First run `pip install -e ".[wheel]"`.
"""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from bayesirr.stan import compiler
from bayesirr.stan.toolchain import Toolchain, find_toolchain

PROJECT = Path(__file__).resolve().parents[1]
# The libraries that the programs need and the system may lack, within conda-forge's environment.
LIBRARIES = {
    "Linux": ["lib/libtbb.so.12", "lib/libstdc++.so.6", "lib/libgcc_s.so.1"],
    "Darwin": ["lib/libtbb.12.dylib", "lib/libc++.1.dylib"],
    "Windows": [
        "Library/bin/tbb*.dll",
        "Library/**/libstdc++*.dll",
        "Library/**/libgcc_s*.dll",
        "Library/**/libwinpthread*.dll",
        "vcruntime140*.dll",
        "msvcp140.dll",
    ],
}
NOTICE = """These programs were compiled from bayesirr/stan_models with CmdStan {version}.
They contain or load these works, each under its own licence:

- CmdStan, Stan, Stan Math and SUNDIALS: BSD 3-clause
- Eigen: Mozilla Public License 2.0
- Boost: Boost Software License 1.0
- RapidJSON: MIT
- oneTBB: Apache License 2.0
- the compiler's run-time libraries: GPL 3 with the GCC Runtime Library Exception or, on a Mac,
  Apache License 2.0 with the LLVM exceptions

The libraries are conda-forge's builds. `licences` has the texts that came with them.
"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def make_movable(file: Path, environment: Path) -> None:
    """Have a program or library look for libraries in its own folder, and nowhere else."""
    if platform.system() == "Linux":
        run(next(environment.glob("bin/*-strip")), "--strip-unneeded", file)
        run(Path(sysconfig.get_path("scripts"), "patchelf"), "--set-rpath", "$ORIGIN", file)
    elif platform.system() == "Darwin":
        headers = subprocess.check_output(["otool", "-l", file], text=True)
        for old in set(re.findall(r"LC_RPATH\n.*\n +path (.+) \(offset", headers)):
            run("install_name_tool", "-delete_rpath", old, file)
        run("install_name_tool", "-add_rpath", "@loader_path", file)
        run("codesign", "--force", "--sign", "-", file)


def platform_tag(files: list[Path]) -> str:
    """On Linux, the tag names the oldest glibc that has all that the files ask for."""
    if platform.system() == "Darwin":
        return f"macosx_{platform.mac_ver()[0].split('.')[0]}_0_{platform.machine()}"
    if platform.system() == "Windows":
        return sysconfig.get_platform().replace("-", "_")
    asked = [int(x) for file in files for x in re.findall(rb"GLIBC_2\.(\d+)", file.read_bytes())]
    return f"manylinux_2_{max(asked)}_{platform.machine()}"


def add_programs(folder: Path, toolchain: Toolchain, environment: Path) -> list[Path]:
    """Fill the folder, and return its programs and libraries."""
    folder.mkdir()
    sources = [compiler.executable(name) for name in compiler.program_names()]
    sources += [x for pattern in LIBRARIES[platform.system()] for x in environment.glob(pattern)]
    files = [Path(shutil.copy(source, folder)) for source in sources]
    for file in files:
        make_movable(file, environment)
    version = ".".join(map(str, toolchain.version))
    (folder / "NOTICE").write_text(NOTICE.format(version=version), encoding="utf-8")
    (folder / "licences").mkdir()
    texts = [*toolchain.cmdstan.rglob("LICENSE*"), *toolchain.cmdstan.rglob("COPYING*")]
    for text in [*texts, *environment.glob("share/licenses/*/*")]:
        if text.is_file():
            shutil.copy(text, folder / "licences" / f"{text.parent.name}-{text.name}")
    return files


def build(output: Path) -> Path:
    """Build the plain wheel, add the programs to it, and tag it for this platform."""
    compiler.setup()
    toolchain = find_toolchain()
    if toolchain.environment is None:
        sys.exit(f"The wheel needs conda-forge's CmdStan, and not {toolchain}. Move that aside.")
    output.mkdir(parents=True, exist_ok=True)
    wheel = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, PROJECT)
        (plain,) = scratch.glob("*.whl")
        run(*wheel, "unpack", "--dest", scratch / "open", plain)
        (root,) = (scratch / "open").iterdir()
        programs = root / "bayesirr" / compiler.BUNDLED.name
        tag = f"py3-none-{platform_tag(add_programs(programs, toolchain, toolchain.environment))}"
        (facts,) = root.glob("*.dist-info/WHEEL")
        text = facts.read_text(encoding="utf-8").replace("py3-none-any", tag)
        facts.write_text(text.replace("Purelib: true", "Purelib: false"), encoding="utf-8")
        run(*wheel, "pack", "--dest-dir", output, root)
    return output / f"{root.name}-{tag}.whl"


if __name__ == "__main__":
    built = build(Path(sys.argv[1]) if sys.argv[1:] else PROJECT / "dist")
    print(f"{built} ({built.stat().st_size / 1e6:.1f} MB)")

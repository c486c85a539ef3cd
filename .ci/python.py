"""Install a Python from conda-forge: python .ci/python.py VERSION FOLDER [PLATFORM]"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(version: str, folder: str, other: str | None = None) -> None:
    """`other` is a platform that is not this machine's, such as win-64."""
    platform = rattler.Platform(other) if other else rattler.Platform.current()
    records = await rattler.solve(
        ["conda-forge"],
        [f"python={version}", *([] if other else ["pip"])],
        platforms=[platform, rattler.Platform("noarch")],
        virtual_packages=None if other else rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, Path(folder).resolve(), platform=platform, show_progress=False)


asyncio.run(install(*sys.argv[1:]))

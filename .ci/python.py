"""Install a Python from conda-forge: python .ci/python.py VERSION FOLDER"""

import asyncio
import sys

import rattler


async def install(version: str, folder: str) -> None:
    wanted = [f"python={version}", "pip"]
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=virtual)
    await rattler.install(records, folder, show_progress=False)


asyncio.run(install(*sys.argv[1:]))

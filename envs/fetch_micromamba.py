"""Install conda-forge's micromamba, for machines that have no conda of any kind."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str) -> None:
    records = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


asyncio.run(main(sys.argv[1]))
os._exit(0)  # rattler's threads can crash the interpreter's ordinary shutdown

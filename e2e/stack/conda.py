"""Install conda-forge packages into a folder: `python conda.py PREFIX SPEC...`."""

import asyncio
import os
import sys

import rattler


async def install(prefix, specs):
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    megabytes = sum(record.size or 0 for record in records) // 10**6
    print(f"Fetching {len(records)} packages ({megabytes} MB)", file=sys.stderr, flush=True)
    await rattler.install(records, prefix, show_progress=True)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    # py-rattler's threads sometimes crash the interpreter's shutdown, so skip it.
    os._exit(0)

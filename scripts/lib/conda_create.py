"""Installs conda-forge packages where there is no micromamba.

usage: conda_create.py CACHE PREFIX [--no-deps] SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, MatchSpec, VirtualPackage, install, solve


async def create(cache: Path, prefix: Path, specs: list[str], with_dependencies: bool) -> None:
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache),
        virtual_packages=VirtualPackage.detect(),
    )
    if not with_dependencies:
        records = [r for r in records if any(MatchSpec(spec).matches(r) for spec in specs)]
    await install(records, target_prefix=prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--no-deps"]
    asyncio.run(create(Path(words[0]), Path(words[1]), words[2:], "--no-deps" not in sys.argv))
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down.

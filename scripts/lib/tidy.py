"""Runs clang-tidy on each source that is, or includes, one of the given files.

usage: tidy.py BUILD CACHE FILE...   (from the top of the checkout)

A clean result is remembered under a hash of the tool, its settings, the compile command and all
of the project's files that the source includes.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    folders = [file.parent, ROOT / "src", ROOT, ROOT / "tests"]
    paths = [f / name.decode() for name in INCLUDE.findall(file.read_bytes()) for f in folders]
    return [path.resolve() for path in paths if path.is_file()]


def inputs(source: Path) -> set[Path]:
    found, pending = {source}, [source]
    while pending:
        new = set(direct_includes(pending.pop())) - found
        found |= new
        pending += new
    return found


def main(build: Path, cache: Path, files: set[Path]) -> int:
    database = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    tool = subprocess.check_output(["clang-tidy", "--version"]) + Path(".clang-tidy").read_bytes()
    ours = {path for path in commands if build not in path.parents}
    sources = ours | {path for path in files if path.suffix == ".cpp"}
    cache.mkdir(parents=True, exist_ok=True)

    def is_clean(source: Path) -> bool:
        key = hashlib.sha256(tool + commands.get(source, "").replace(str(ROOT), "").encode())
        for path in sorted(inputs(source)):
            key.update(path.read_bytes())
        stamp = cache / key.hexdigest()
        if stamp.exists():
            return True
        # The compiler's own warnings are GCC's to give.
        command = ["clang-tidy", "--quiet", "--extra-arg=-w", "-p", str(build), str(source)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode == 0:
            stamp.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    chosen = sorted(source for source in sources if inputs(source) & files)
    with ThreadPoolExecutor(int(os.environ.get("JETPROF_JOBS", "1"))) as pool:
        return 0 if all(list(pool.map(is_clean, chosen))) else 1


if __name__ == "__main__":
    arguments = [Path(argument).resolve() for argument in sys.argv[1:]]
    sys.exit(main(arguments[0], arguments[1], set(arguments[2:])))

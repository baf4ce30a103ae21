"""Sorts C++ sources into groups that can be compiled as one, so that their headers are read once.

usage: unity.py SOURCE...   (prints a group number for each, as a CMake list)

A file stays apart from those that know one of its private names as something else. Names are found
by clang-format's layout and not by parsing, so callers fall back on single files if a group fails.
"""

import functools
import re
import sys
from pathlib import Path

MAX_FILES = 12
DEFINITION = re.compile(
    r"^(?:(?:struct|class|enum class|enum|using|#define) (\w+)\b(?!::)"
    r"|(?!namespace|template|using)[\w\[].*?[ *&](\w+)(?:\(|\[| =|\{|;))",
    re.MULTILINE,
)
ROOT = Path(__file__).resolve().parents[2]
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


@functools.cache
def names_in(file: Path) -> set[str]:
    return {a or b for a, b in DEFINITION.findall(file.read_text())}


def groups(sources: list[Path]) -> list[list[Path]]:
    found: list[tuple[list[Path], set[str], set[str]]] = []
    for source in sources:
        declared = set().union(*map(names_in, inputs(source) - {source}))
        borrowed = set(re.findall(r"^using [\w:]+::(\w+);", source.read_text(), re.MULTILINE))
        own, seen = names_in(source) - declared | borrowed, names_in(source) | declared
        for members, their_own, they_see in found:
            if len(members) < MAX_FILES and not own & they_see and not seen & their_own:
                members.append(source)
                their_own |= own
                they_see |= seen
                break
        else:
            found.append(([source], own, seen))
    return [members for members, _, _ in found]


if __name__ == "__main__":
    files = [Path(argument) for argument in sys.argv[1:]]
    number = {file: n for n, members in enumerate(groups(files)) for file in members}
    print(";".join(str(number[file]) for file in files), end="")

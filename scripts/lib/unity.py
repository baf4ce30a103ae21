"""Sorts C++ sources into groups that can be compiled as one, so that their headers are read once.

usage: unity.py SOURCE...   (prints a group number for each, as a CMake list)

Two files that define the same name for their own use go into different groups. The names are found
by clang-format's layout and not by parsing, so callers fall back on single files if a group fails.
"""

import re
import sys
from pathlib import Path

MAX_FILES = 12
DEFINITION = re.compile(
    r"^(?:(?:struct|class|enum class|enum|using|#define) (\w+)\b(?!::)"
    r"|(?!namespace|template|using)[\w\[].*?[ *&](\w+)(?:\(|\[| =|\{|;))",
    re.MULTILINE,
)


def groups(sources: list[Path]) -> list[list[Path]]:
    found: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        names = {a or b for a, b in DEFINITION.findall(source.read_text())}
        for members, taken in found:
            if len(members) < MAX_FILES and not names & taken:
                members.append(source)
                taken |= names
                break
        else:
            found.append(([source], names))
    return [members for members, _ in found]


if __name__ == "__main__":
    files = [Path(argument) for argument in sys.argv[1:]]
    number = {file: n for n, members in enumerate(groups(files)) for file in members}
    print(";".join(str(number[file]) for file in files), end="")

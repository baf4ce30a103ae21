"""Holds the product's includes to the order in docs/architecture.md."""

import posixpath
import re
import unittest

from support import ROOT

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
FOLDER_ROW = re.compile(r"^\| `(?:src/)?(\w+)` \|.*\|(.*)\|$", re.MULTILINE)
# A folder may use those that it names, and what they use.
USES = {folder: re.findall(r"\w+", uses) for folder, uses in FOLDER_ROW.findall(ARCHITECTURE)}


def allowed(folder: str) -> set[str]:
    return {folder}.union(*map(allowed, USES[folder]))


def forbidden_includes(folder: str, text: str) -> list[str]:
    """In quotes, only allowed folders. In brackets, none of our other folders."""
    found = []
    for bracket, path in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE):
        if re.fullmatch(r"\w+\.inc", path):  # Generated into the folder's own build folder.
            continue
        target = posixpath.normpath(path).removeprefix("src/").split("/")[0]
        if target not in allowed(folder) and (bracket == '"' or target in [*USES, "tests"]):
            found.append(path)
    return found


class Layering(unittest.TestCase):
    def test_each_folder_includes_only_what_it_may_use(self) -> None:
        folders = [ROOT / "platform", *(ROOT / "src").iterdir()]
        self.assertEqual({f.name for f in folders if f.is_dir()}, set(USES))
        files = [(f.name, p) for f in folders for p in f.rglob("*") if p.suffix in (".h", ".cpp")]
        wrong = [
            f"{file.relative_to(ROOT)} includes {path}"
            for folder, file in files
            for path in forbidden_includes(folder, file.read_text())
        ]
        self.assertEqual(wrong, [])

    def test_views_work_nothing_out(self) -> None:
        """They get all from report/report.h, or from a finished diff."""
        views = ["report/text", "report/json", "report/nvprof", "export", "top", "web"]
        wrong = [
            f"{file.relative_to(ROOT)} includes {path}"
            for view in views
            for file in (ROOT / "src" / view).glob("*.[ch]*")
            for path in re.findall(r'#include "((?:analysis|profile)/[^"]+)', file.read_text())
            if path != "analysis/diff/diff.h"
        ]
        self.assertEqual(wrong, [])

    def test_the_recipe_for_a_measurement_names_at_most_five_real_files(self) -> None:
        recipe = ARCHITECTURE.split("## Adding a measurement")[1]
        files = re.findall(r"^\| `(src/\S+)` \|", recipe.split("\n## ")[0], re.MULTILINE)
        self.assertIn(len(files), range(1, 6))
        self.assertEqual([name for name in files if not (ROOT / name).is_file()], [])

    def test_a_wrong_include_is_found(self) -> None:
        for folder, line in [
            ("model", '#include "os/fd.h"'),
            ("analysis", '#include "os/file.h"'),
            ("agent", "#include <capture/writer.h>"),
            ("link", '#include "link/../collect/collector.h"'),
            ("apps", '#include "rig/player.h"'),
            ("apps", '#include "../../tests/rig/player.h"'),
        ]:
            self.assertTrue(forbidden_includes(folder, line), line)
        self.assertFalse(forbidden_includes("web", '#include "model/run.h"\n#include <sys/un.h>'))

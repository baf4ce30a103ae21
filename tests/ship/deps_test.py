"""scripts/deps, with made-up recipes in place of downloads."""

import subprocess

from support import ROOT, Case

RECIPES = """
group_made-up() { packages+=(bash); items+=(first second); }
recipe_first() { echo first >>"$LOG"; sleep 0.5; touch "$1/file"; }
recipe_second() { echo second >>"$LOG"; touch "$1/half"; eval "${FAULT:-}"; touch "$1/file"; }
"""


class Deps(Case):
    def setUp(self) -> None:
        super().setUp()
        self.require_programs("apt-get")
        (self.folder / "scripts").mkdir()
        (self.folder / "scripts/lib").symlink_to(ROOT / "scripts/lib")
        text = (ROOT / "scripts/deps").read_text()
        self.script = self.folder / "scripts/deps"
        self.script.write_text(text.replace("\npackages=()\n", f"{RECIPES}\npackages=()\n"))
        self.log, self.deps = self.folder / "log", self.folder / "a folder"

    def command(self, *variables: str) -> list[str]:
        settings = [f"LOG={self.log}", f"JETPROF_DEPS={self.deps}", "CI=", *variables]
        return ["env", *settings, "bash", str(self.script), "made-up"]

    def test_runs_at_the_same_time_fetch_once_and_the_next_is_silent(self) -> None:
        runs = [subprocess.Popen(self.command(), stderr=subprocess.DEVNULL) for _ in range(3)]
        self.assertEqual([run.wait() for run in runs], [0, 0, 0])
        again = self.call(self.command())
        self.assertEqual(again.stdout + again.stderr, "")
        self.assertEqual(self.log.read_text().split(), ["first", "second"])

    def test_an_item_that_was_cut_off_is_fetched_again(self) -> None:
        self.call(self.command("FAULT=kill -9 $$ $BASHPID"), status=-9)
        self.call(self.command())
        self.assertEqual(self.log.read_text().split(), ["first", "second", "second"])
        self.assertTrue((self.deps / "second/file").exists())

    def test_what_cannot_be_had_is_a_warning_and_fails_in_ci(self) -> None:
        self.assertIn("second could not be fetched", self.call(self.command("FAULT=false")).stderr)
        self.assertFalse((self.deps / "second").exists())
        self.call(self.command("FAULT=false", "CI=true"), status=2)

"""What the tests in this folder share."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JETPROF_BUILD_DIR", ROOT / "build"))
DATA = Path(os.environ.get("JETPROF_TEST_DATA") or ROOT.parent / "shared/data")
DEPS = Path(os.environ.get("JETPROF_DEPS") or Path.home() / ".cache/jetprof")
CROSS = DEPS / "aarch64/bin/aarch64-conda-linux-gnu-"
SYSROOT = DEPS / "aarch64/aarch64-conda-linux-gnu/sysroot"

Command = Sequence[str | Path]
T = TypeVar("T")


def cross_tool(name: str) -> Path:
    return Path(f"{CROSS}{name}")


class Case(unittest.TestCase):
    """A test with a folder of its own, in which its commands run."""

    maxDiff = None

    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="jetprof-test-"))
        self.addCleanup(shutil.rmtree, self.folder)

    def require(self, present: object, what: str) -> None:
        if not present and "CI" in os.environ:
            self.fail(f"{what} is missing, and CI needs it")
        if not present:
            self.skipTest(f"{what} is missing")

    def require_programs(self, *names: str | Path) -> None:
        for name in names:
            self.require(shutil.which(name), str(name))

    def package(self, pattern: str) -> Path:
        """One of the packages that scripts/test had scripts/cross make."""
        found = list((BUILD / "dist").glob(pattern))
        self.require(found, f"{BUILD}/dist/{pattern}")
        return max(found, key=lambda path: path.stat().st_mtime)

    def call(
        self, command: Command, status: int | None = 0, env: Mapping[str, str | Path] = {}
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if status is not None:
            self.assertEqual(
                result.returncode, status, f"{command}\n{result.stdout}{result.stderr}"
            )
        return result

    def start(self, command: Command) -> Path:
        """Runs a program until the test ends. Returns the file that holds what it prints."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as log:
            child = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.addCleanup(child.wait)
        self.addCleanup(child.kill)
        return Path(log.name)

    def eventually(self, get: Callable[[], T | None]) -> T:
        """The limit only ends a broken test."""
        deadline = time.monotonic() + 120
        while not (value := get()):
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(0.05)
        return value

    def report(self, *arguments: str | Path) -> Any:
        command: Command = [BUILD / "bin/jetprof", "report", "--format", "json", *arguments]
        return json.loads(self.call(command).stdout)

    def start_receiver(self, *command: str | Path, out: str = "captures") -> str:
        """Returns its address."""
        ports = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        log = self.start([*command, *ports, "--out", out])
        return self.eventually(lambda: re.search(r"listening on (\S+)\n", log.read_text()))[1]

    def complete_report(self) -> Any:
        """Of what the receiver has stored, once that is a whole run."""
        files = list(self.folder.glob("captures/*/*.jprof"))
        report = self.report(*files) if files else {}
        return report if report.get("complete") else None


def calls(rows: list[dict[str, Any]]) -> dict[str, int]:
    return {row["name"]: row["calls"] for row in rows}


def named(rows: list[dict[str, Any]], name: str) -> Any:
    return next(row for row in rows if row["name"] == name)

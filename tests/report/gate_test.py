"""--limit, --fail-over, Markdown and JUnit, as a CI job uses them."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

from web_case import HOSTILE, JETPROF, Device, WebCase

from support import DATA


class Gate(WebCase):
    def setUp(self) -> None:
        super().setUp()
        Device(self, "robot", "a", self.folder / "a.jprof").play(20).end()
        Device(self, "robot", "b", self.folder / "b.jprof").play(20, 10000, 9000).end()

    def status(self, *arguments: str | Path) -> int:
        return self.call([JETPROF, *arguments], None).returncode

    def test_a_report_is_held_against_values(self) -> None:
        # As in made_up_device_main.cpp: 10 ms frames with 8.5 ms of GPU work, 10 a second at 7 W.
        for what, kept, broken in [
            ("p50", "10.1ms", "9.9ms"),
            ("p99", "10100us", "9.9 ms"),
            ("rate", "9.9", "10.1fps"),
            ("gpu", "8.6ms", "8.4ms"),
            ("energy", "0.71J", "690mJ"),
            ("range:frame", "8.6ms", "8.4ms"),
        ]:
            self.assertEqual(self.status("report", "a.jprof", f"--limit={what}={kept}"), 0, what)
            self.assertEqual(self.status("report", "a.jprof", f"--limit={what}={broken}"), 1, what)
        for deadline, status in [("11ms", 0), ("9ms", 1)]:
            flags = ["--limit=late=0%", f"--deadline={deadline}"]
            self.assertEqual(self.status("report", "a.jprof", *flags), status)
        gate = self.report("a.jprof", "--limit=gpu=9ms")["gate"]
        self.assertEqual((gate["result"], gate["limits"][0]["limit"]), ("passed", "gpu=9ms"))

    def test_a_limit_that_is_misspelt_or_cannot_be_judged_never_passes(self) -> None:
        for limit in ["p98=5%", "p99", "=5%", "", "p99=-5%", "p99=5", "range:=5%", "gpu=nan%"]:
            self.assertEqual(self.status("diff", "a.jprof", "a.jprof", "--limit", limit), 2, limit)
            self.assertEqual(self.status("report", "a.jprof", "--limit", limit), 2, limit)
        for what, value, fix in [
            ("late", "1%", "give --deadline"),
            ("range:nms", "1ms", "no range has that name"),
            ("memory", "1GB", "no program's memory"),
        ]:
            for command in [
                ["report", "a.jprof", "--limit=p50=1s", f"--limit={what}={value}"],
                ["diff", "a.jprof", "a.jprof", "--fail-over=5", f"--limit={what}=5%"],
            ]:
                self.assertIn(fix, self.call([JETPROF, *command], 2).stderr)
        shed = self.shed_capture()
        self.assertEqual(self.status("report", shed, "--limit=gpu=9ms"), 2)
        self.assertEqual(self.status("report", shed, "--limit=gpu=8ms"), 1)
        self.assertEqual(self.status("diff", "a.jprof", shed, "--limit=gpu=5%"), 2)

    def test_junit_has_a_case_for_each_limit(self) -> None:
        limits = ["--limit=rate=5%", "--limit=energy=5%", "--limit=range:<&\x01=5%"]
        result = self.call([JETPROF, "diff", "a.jprof", "b.jprof", "--format=junit", *limits], 2)
        (suite,) = ElementTree.fromstring(result.stdout)
        self.assertEqual([suite.get(key) for key in ("tests", "failures", "errors")], list("311"))
        self.assertEqual(
            [(case.get("name"), case[0].tag) for case in suite.iter("testcase")],
            [("rate=5%", "system-out"), ("energy=5%", "failure"), ("range:<&\\x01=5%", "error")],
        )
        self.assertIn("from 700 mJ to 900 mJ (+28.6%)", result.stdout)
        xml = self.call([JETPROF, "report", self.hostile_capture(), "--format=junit"]).stdout
        self.assertIn("</script><b>", ElementTree.fromstring(xml)[0].findtext("system-out", ""))

    def test_markdown_keeps_names_as_text(self) -> None:
        flags = ["--format=markdown", "--limit=p50=5%"]
        text = self.call([JETPROF, "diff", "a.jprof", "b.jprof", *flags], 1).stdout
        self.assertIn("### Gate failed", text)
        self.assertIn("| 8.50 ms | 10.5 ms | +23.5% |", text)
        flags = ["--format=markdown", "--top=0"]
        text = self.call([JETPROF, "report", self.hostile_capture(), *flags]).stdout
        for name in HOSTILE.values():
            self.assertIn(f"` {name} `", text)
        self.assertNotIn("<", re.sub(r"\\.", "", re.sub(r"` .* `", "", text)))

    def test_warm_up_outside_frames_does_not_fail_a_shorter_run(self) -> None:
        runs = [DATA / f"gpu/torch_eager{end}.jprof" for end in ("", "_short")]
        self.require(runs[0].exists(), str(runs[0]))
        for pair, known_us in [(runs, [955, 959]), (runs[::-1], [959, 955])]:
            flags = ["--frame=frame", "--fail-over=5", "--format=json"]
            diff = json.loads(self.call([JETPROF, "diff", *pair, *flags]).stdout)
            gpu = diff["measures"]["gpu_time"]
            self.assertEqual([round(gpu[side] / 1000) for side in "ab"], known_us)
            self.assertAlmostEqual(sum(row["b"] for row in diff["gpu"]), gpu["b"])
            self.assertNotIn("outside frames", str(diff["warnings"]))

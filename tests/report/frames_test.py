"""Several frames, and the processes that run them, from collecting to each view."""

import json
import re
import sys
from typing import Any

from web_case import JETPROF, WebCase

from support import BUILD

PROGRAM = BUILD / "rig/driver-calls"
COLLECT = [f"--cupti={BUILD}/rig/libcupti.so", "--overhead=100"]


def node(name: str, steps: str) -> str:
    """The program takes no ROS arguments, so its own name carries the node's."""
    return f"bash -c 'exec -a __node:={name} {PROGRAM} dlsym stream {steps}'"


def frames_of(report: Any) -> list[Any]:
    return [report["frame"], *report["other_frames"]]


class Frames(WebCase):
    def record(self, name: str, steps: str, *flags: str) -> Any:
        self.call([JETPROF, "run", "-o", name, *COLLECT, *flags, PROGRAM, "dlsym", *steps.split()])
        return self.report(name)

    def test_the_periods_of_the_last_window_outlive_their_process(self) -> None:
        report = self.record("a", "repeat:40 push:frame a:1:1000 sync pop end", "--frame=frame")
        self.assertEqual(report["frame"]["period"]["calls"], 39)

    def test_a_range_that_only_queues_work_is_never_judged_by_its_own_time(self) -> None:
        steps = "stream repeat:30 push:frame a:1:{} pop sync end"
        self.record("a", steps.format(5000), "--frame=frame")
        self.record("b", steps.format(10000), "--frame=frame")
        found = json.loads(self.call([JETPROF, "diff", "--format=json", "a", "b"]).stdout)
        self.assertGreater(found["measures"]["frame_time"]["a"], 5e6)

        self.record("plain", steps.format(10000))
        self.call([JETPROF, "report", "--frame=frame", "--limit=p50=5ms", "plain"], status=2)
        report = self.record("late", steps.format(50000), "--deadline=frame=40ms")
        self.assertIn("deadline_missed", [each["kind"] for each in report["findings"]])

    def test_each_name_in_each_process_is_a_frame_at_both_levels(self) -> None:
        left = node(
            "left", "repeat:30 push:infer a:1:9000 pop sync push:track b:1:3000 pop sync end"
        )
        right = node("right", "repeat:20 push:infer a:1:15000 pop sync end await:done")
        self.receiver()
        for level in ["gpu", "light"]:
            (self.folder / "done").unlink(missing_ok=True)
            flags = [f"--collect={level}", "--frame=track", "--frame=infer", f"--device={level}"]
            script = f"{right} & {left[:-1]} sleep:1200'; touch done; wait"
            run: list[Any] = [
                JETPROF,
                "run",
                f"--send={self.address}",
                "--spool=spool",
                *COLLECT,
                *flags,
            ]
            text = self.call([*run, "--", "sh", "-c", script]).stderr
            self.assertEqual(len(re.findall(r"^Frames +\d+ of range", text, re.MULTILINE)), 3, text)

            report = self.report(f"captures/{level}")
            self.assertEqual(report["frame"]["name"], "infer")
            found = {
                (each["name"], each.get("process", "").split(" ")[0]): each
                for each in frames_of(report)
            }
            for key, count, work_ns in [
                (("infer", "left"), 30, 9e6),
                (("infer", "right"), 20, 15e6),
                (("track", ""), 30, 3e6),
            ]:
                frame = found[key]
                self.assertEqual([frame["count"], frame["period"]["calls"]], [count, count - 1])
                self.assertAlmostEqual(frame["gpu_ns"], work_ns, delta=work_ns / 10)
                self.assertGreater(frame["latency"]["p50_ns"], work_ns * 0.9)

            metrics = self.get("/metrics")[1].decode()
            counts = re.findall(rf'^jetprof_frames_total{{device="{level}".* (\d+)$', metrics, re.M)
            self.assertEqual(sorted(counts), ["20", "30", "30"])

    def test_a_script_has_its_name_cpu_and_memory_in_the_report_and_top(self) -> None:
        (self.folder / "detect.py").write_text(
            "import ctypes, os, time\n"
            f"cuda = ctypes.CDLL('{BUILD}/rig/libcuda.so.1')\n"
            "cuda.cuInit(0)\n"
            "held = b'x' * 100_000_000\n"
            "while not os.path.exists('done'):\n"
            "    cuda.rig_synchronize()\n"
            "    time.sleep(0.01)\n"
        )
        flags = ["--socket=jetprof.sock"]
        self.start(
            [JETPROF, "daemon", *flags, "-o", "run.jprof", *COLLECT, "--frame=a", "--frame=b"]
        )
        self.eventually((self.folder / "jetprof.sock").exists)
        variables = self.call([JETPROF, "env", *flags]).stdout
        self.assertIn("b,a,", variables)
        self.start(["sh", "-c", f"{variables}exec {sys.executable} -u detect.py"])
        row = re.compile(r"\d% +1[0-4]\d MB +\d+  detect.py$", re.MULTILINE)
        top = self.eventually(lambda: row.search(self.call([JETPROF, "top", *flags]).stdout)).string
        self.assertRegex(top, r"no 'b' lately\n.*no 'a' lately")
        in_report = re.compile(r"s +1[0-4]\d MB +detect.py \(pid")
        self.eventually(
            lambda: in_report.search(self.call([JETPROF, "report", "run.jprof"]).stdout)
        )
